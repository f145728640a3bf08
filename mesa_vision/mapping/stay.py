"""One stay in one room, while it lasts."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from mesa_vision.camera.poses import Pose
from mesa_vision.mapping.fusion import Fusion
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.sighting import Sighting
from mesa_vision.mapping.track import Track, Votes, add_votes


@dataclass(frozen=True)
class Observation:
    """What one frame gave. Any part may be missing."""

    stamp_ns: int | None
    pose: Pose | None = None
    probabilities: Mapping[str, float] | None = None
    """Of each category, and last of 'unknown'."""
    sighting: Sighting | None = None
    source: str = ''
    evidence_seconds: float | None = None
    """What it adds towards a change of category, if not the time since the last frame."""

    @property
    def counted(self) -> Sighting | None:
        """The sighting, if its count may be used."""
        return self.sighting if self.sighting and self.sighting.familiar else None


class Stay:
    """Times are seconds on the patrol's own clock."""

    def __init__(self, first: Observation, time: float, fusion: Fusion) -> None:
        self.source, self.start_ns, self.end_ns = first.source, first.stamp_ns, first.stamp_ns
        self.start = self.end = self.fusion_start = time
        self.fusion, self.track = fusion, Track()
        self.votes: Votes = {}
        self.frames = self.fused = 0
        self.pose: Array | None = None
        self._counts: deque[float] = deque(maxlen=3)
        self._most = 0.0

    def add(self, frame: Observation, time: float, seconds: float, came_from: Array | None) -> None:
        """Take a frame that stands for this many seconds. The last pose was `came_from`."""
        self.end, self.end_ns, self.frames = time, frame.stamp_ns, self.frames + 1
        votes = {name: seconds * p for name, p in (frame.probabilities or {}).items()}
        add_votes(self.votes, votes)
        if frame.pose:
            self.pose = frame.pose.matrix
            self.track.drive(came_from, self.pose, votes)
        if sighting := frame.counted:
            self._counts.append(sighting.count)
            if len(self._counts) == self._counts.maxlen:
                self._most = max(self._most, statistics.median(self._counts))
            if frame.pose and sighting.view:
                self.fusion.add(sighting.view, frame.pose.matrix)
                self.fused += 1

    def move(self, motion: Array) -> None:
        """Follow a jump of the localiser."""
        self.fusion.move(motion)
        self.track = self.track.moved(motion)
        self.pose = None if self.pose is None else motion @ self.pose

    @property
    def most(self) -> float | None:
        """The highest count that two of three frames in a row reached: one alone may be a fluke."""
        if len(self._counts) == self._counts.maxlen:
            return self._most
        return min(self._counts, default=None)
