"""The whole method: frames become visits, and visits become what is known of each room."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from mesa_vision.mapping.findings import FRESH, Findings
from mesa_vision.mapping.fusion import RANGE, Fusion
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.jumps import Jumps
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.stay import Observation, Stay
from mesa_vision.mapping.trace import Trace
from mesa_vision.places import visits
from mesa_vision.places.chain import PERIOD

# In seconds.
LONGEST_PAUSE = 60.0
"""A longer gap between two frames ends a visit."""
LONGEST_STEP = 2.0
"""The most that one frame's vote stands for."""
LOST = 5.0
"""A stay in a room goes on for this long without poses."""
RECENT = 60.0
"""What was seen this long before a stay still follows a jump of the localiser with it."""
HINDSIGHT = 8.0
"""Without a floor map, frames wait this long, as a change of category is known only later."""
THRESHOLD = 0.25 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
"""The robot has left a room when none of these points around it lies in that room."""


@dataclass
class _Waiting:
    frame: Observation
    time: float
    category: str | None


class Patrol:
    """Takes frames in order, live or recorded. A step back in time starts a new recording."""

    def __init__(self, findings: Findings | None = None, farthest: float = RANGE) -> None:
        self._findings, self._farthest = findings or Findings(), farthest
        self.trace = Trace()
        last = self._findings.visits[-1] if self._findings.visits else None
        self._time = self._mapped_time = self._posed_time = last.end if last else 0.0
        self._stamp_ns = last.end_ns if last else None
        self._waiting: deque[_Waiting] = deque()
        self._tracker: visits.VisitTracker | None = None
        self._labels: list[str] = []
        self._stay: Stay | None = None
        self._category: str | None = None
        self._room = 0
        self._jumps = Jumps()
        self._last_jump: tuple[float, Array] = -np.inf, np.eye(4)

    def add(self, frame: Observation) -> None:
        """Take the next frame."""
        step = PERIOD
        if frame.stamp_ns is not None and self._stamp_ns is not None:
            step = (frame.stamp_ns - self._stamp_ns) / 1e9
        if not 0 <= step <= LONGEST_PAUSE:
            self.end_recording(pause=step if step > 0 else 2 * FRESH)
            step = 0
        self._time, self._stamp_ns = self._time + step, frame.stamp_ns
        self._waiting.append(_Waiting(frame, self._time, None))
        self._follow_category(frame)
        self.catch_up(0 if frame.pose and self._findings.floor_layout else HINDSIGHT)

    def catch_up(self, hindsight: float = 0.0) -> bool:
        """Map the frames that have waited this many seconds, and say whether there were any."""
        before = len(self._waiting)
        while self._waiting and self._waiting[0].time <= self._time - hindsight:
            self._map(self._waiting.popleft())
        return len(self._waiting) < before

    def end_recording(self, pause: float = 0.0) -> None:
        """End the present visit. The next frame comes after a pause of this many seconds."""
        self.catch_up()
        self._end_stay()
        self._time, self._labels, self._jumps = self._time + pause, [], Jumps()

    def use_floor(self, layout: Layout) -> None:
        """Bound the rooms by a floor map from now on, or by a newer one."""
        self._findings = replace(self._findings, floor_layout=layout)
        if self._stay and self._stay.pose is not None:
            self._room = self._rooms_around(self._stay.pose)[0]

    def findings(self) -> Findings:
        """What is known, as if the present visit ended now."""
        return self._findings.after(self._stay) if self._stay else self._findings

    def _map(self, waiting: _Waiting) -> None:
        frame, time, stay = waiting.frame, waiting.time, self._stay
        sighting = frame.counted

        # A jump of the localiser carries the stay with it, and is no change of room.
        if frame.pose and sighting and sighting.view:
            jump = self._jumps.update(time, frame.pose, sighting.view)
            if jump is not None and stay and stay.pose is not None:
                self._follow_jump(stay, jump, time)

        came_from = stay.pose if stay else None
        if stay and self._has_left(stay, waiting):
            self._end_stay()
        if not self._stay:
            self._stay = Stay(frame, time, Fusion(self._farthest))
            self._room = self._rooms_around(frame.pose.matrix)[0] if frame.pose else 0
        stay = self._stay

        # In a long stay, newer views replace older ones instead of being averaged with them.
        if time - stay.fusion_start > FRESH:
            self._findings = self._findings.with_views(stay)
            stay.fusion, stay.fusion_start = Fusion(self._farthest), time

        seconds = min(time - self._mapped_time, LONGEST_STEP) or PERIOD
        stay.add(frame, time, seconds, came_from)
        if sighting:
            margins = self._findings.margins.with_frame(sighting.count, sighting.low, sighting.high)
            self._findings = replace(self._findings, margins=margins)
        self.trace.add(frame, time)
        self._mapped_time, self._category = time, waiting.category
        self._posed_time = time if frame.pose else self._posed_time

    def _follow_jump(self, stay: Stay, jump: Array, time: float) -> None:
        assert stay.pose is not None
        latest, counted = self._findings.latest, self._findings.counted
        # A jump that undoes the last one shows that the visits between them were misplaced.
        then, last = self._last_jump
        at = stay.pose[:, 3]
        by_this, by_both = (np.linalg.norm(motion @ at - at) for motion in (jump, last @ jump))
        if time - then < RECENT and by_both < by_this / 2:
            counted = counted.moved(jump, since=then)
        latest = latest.moved(jump, since=stay.start - RECENT)
        self._findings = replace(self._findings, latest=latest, counted=counted)
        self._last_jump, self._room = (time, jump), self._rooms_around(jump @ stay.pose)[0]
        stay.move(jump)

    def _has_left(self, stay: Stay, waiting: _Waiting) -> bool:
        pose = waiting.frame.pose
        if stay.pose is not None and not pose:
            return waiting.time - self._posed_time > LOST
        if stay.pose is None and pose:
            if waiting.time - stay.start <= LOST:  # The first poses often come a little late.
                self._room = self._rooms_around(pose.matrix)[0]
            return waiting.time - stay.start > LOST
        if pose and self._findings.floor_layout:
            return self._room not in self._rooms_around(pose.matrix)
        return self._category is not None and waiting.category not in (None, self._category)

    def _end_stay(self) -> None:
        self._findings, self._stay = self.findings(), None

    def _rooms_around(self, pose: Array) -> list[int]:
        layout = self._findings.floor_layout
        return list(layout.rooms_at(pose[:2, 3] + THRESHOLD).tolist()) if layout else [0]

    def _follow_category(self, frame: Observation) -> None:
        """Give the waiting frames the category of their visit, from the moment that it began."""
        if frame.probabilities and list(frame.probabilities) != self._labels:
            self._labels = list(frame.probabilities)
            self._tracker = visits.VisitTracker(self._labels[:-1])
        if not (self._labels and self._tracker):
            return
        shares = np.array(list(frame.probabilities.values())) if frame.probabilities else None
        arrived = self._tracker.update(
            visits.Observation(round(self._time * 1e9), shares, frame.evidence_seconds)
        )
        if visit := self._tracker.visit:
            for waiting in self._waiting if arrived else [self._waiting[-1]]:
                if round(waiting.time * 1e9) >= (visit.start_ns or 0):
                    waiting.category = visit.category
