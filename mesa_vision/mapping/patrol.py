"""Takes frames into the store, and divides the drive into visits."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mesa_vision.data.dotted import UNNAMED
from mesa_vision.mapping.agreement import LONGEST_PAUSE, Agreement, Fault, Verdict
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.landmarks import FULL_STEP
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.results import RoomVisit, Tally
from mesa_vision.mapping.room_map import layout_of_path
from mesa_vision.mapping.sighting import Sighting
from mesa_vision.mapping.stay import Reading, Stay
from mesa_vision.mapping.store import Store
from mesa_vision.mapping.tally import tallies
from mesa_vision.mapping.track import winner
from mesa_vision.mapping.visibility import RANGE, PosedView
from mesa_vision.places import visits
from mesa_vision.places.chain import PERIOD

# In seconds.
LATE = 1.0
"""A camera's stamp that goes back by more than this starts a new recording."""
RESTART = 300.0
"""The pause that is assumed between two such recordings."""
LONGEST_STEP = 2.0
"""The most that one frame's vote stands for."""
LOST = 5.0
"""A stay in a room goes on for this long without poses."""
RECENT = 60.0
"""What was found this long before a jump of the localiser is carried along with it."""
HINDSIGHT = 8.0
"""Without a floor map, frames wait this long, as a change of category is known only later."""
THRESHOLD = 0.25 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
"""The robot has left a room when none of these points around it lies in that room."""
MOST_PATH = 2000
"""When the report's sample of the frames has this many rows, every second one goes."""


@dataclass
class _Timed:
    frame: Reading
    time: float
    category: str | None = None


class Patrol:
    """Takes the frames of one or several cameras, live or recorded, each camera's in order."""

    def __init__(self, store: Store, farthest: float = RANGE) -> None:
        self.store, self._farthest = store, farthest
        self.frames: Counter[str] = Counter()
        """How many frames came: 'all', and those 'posed', 'sighted', 'counted' and 'with depth'."""
        self.counters: dict[str, str] = {}
        """The name of each counter that has reported, with its training's warning if it has one."""
        self._why_no_depth = ''
        self._layout: Layout | None = None
        self._time = self._posed_time = store.time
        self._newest_ns = store.visits[-1].end_ns if store.visits else None
        self._stamps_ns: dict[str, int | None] = {}
        self._waiting: deque[_Timed] = deque()
        self._gates: dict[str, Agreement[_Timed]] = {}
        self._let_through: dict[str, deque[tuple[int, float]]] = {}
        """The stamps and times of each camera's latest frames that were mapped."""
        self._tracker: visits.VisitTracker | None = None
        self._labels: list[str] = []
        self._stay: Stay | None = None
        self._category: str | None = None
        self._room = 0
        self._last_jump: tuple[float, Array] = -np.inf, np.eye(4)
        self._mapped_at: dict[tuple[str, str], float] = {}
        self._unnamed: dict[str, None] = {}
        self._path_every = 1

    @property
    def faults(self) -> list[Fault]:
        """The disagreements that were found among the inputs."""
        return [fault for gate in self._gates.values() for fault in gate.faults]

    @property
    def advice(self) -> list[str]:
        """A warning for each counter that was no better than a guess."""
        pairs = self.counters.items()
        return [f'The counts of {name} cannot be trusted. {text}' for name, text in pairs if text]

    def use_floor(self, layout: Layout) -> None:
        """Bound the rooms by a floor map's layout from now on, or by a newer one."""
        for gate in self._gates.values():
            if layout.floor and gate.floor is not layout.floor:
                gate.use_floor(layout.floor)
        self._layout = layout
        if self._stay and self._stay.pose is not None:
            self._room = self._rooms_around(self._stay.pose)[0]

    def add(self, frame: Reading) -> None:
        """Take the next frame."""
        self._advance_clock(frame)
        if not self.frames:
            self.store.begin_patrol(self._time)
        self._note(frame)
        self._waiting.append(_Timed(frame, self._time))
        self._follow_category(frame)
        self._pass_on(0 if frame.pose and self._layout else HINDSIGHT)

    def catch_up(self) -> bool:
        """Map all the frames that wait, and say whether there were any."""
        waited = bool(self._waiting)
        self._pass_on(0)
        for camera, gate in self._gates.items():
            waited |= self._map_all(camera, gate.flush())
        return waited

    def end_recording(self) -> None:
        """End the present visit."""
        self.catch_up()
        self._end_stay()
        self._labels = []

    def snapshot(self) -> Store:
        """The store as if the present visit ended now. It shares its parts with the store."""
        if not (stay := self._stay):
            return self.store
        store = replace(self.store, track=self.store.track.joined(stay.track))
        position, tally = None, stay.bound()
        if stay.track.spots and (layout := self._layout or layout_of_path(store)):
            room, position = _main_room(layout, stay.track.points())
            if stay.mapped:
                tally = tallies(store, layout, [room])[room] if room else Tally()
        times = stay.start_ns, stay.end_ns, stay.start, stay.end
        visit = RoomVisit(stay.source, *times, stay.frames, position, *winner(stay.votes), tally)
        return replace(store, visits=[*store.visits, visit])

    def notes(self, why_no_pose: str) -> Iterator[str]:
        """What a reader must know to trust the result."""
        yield from self.advice
        yield from dict.fromkeys(fault.text for fault in self.faults)
        frames, total = self.frames, self.frames['all']
        if frames['posed'] < total:
            yield f'{total - frames["posed"]} of {total} frames have no pose: {why_no_pose}.'
        if left_out := frames['sighted'] - frames['counted']:
            yield (
                f'{left_out} of {total} frames are left out of the counts: '
                'they are unfamiliar to the counter, or show nothing.'
            )
        if frames['bad depth']:
            yield f'{frames["bad depth"]} of {total} frames have no depth: {self._why_no_depth}.'
        if frames['counted'] and not frames['with depth']:
            lacking = 'depth and a calibration' if frames['posed'] else 'poses'
            yield (
                f'Without {lacking}, objects cannot be placed on the map. Each count of this '
                'patrol is only the most that were surely in view at once.'
            )

    def _advance_clock(self, frame: Reading) -> None:
        """The site's clock follows the newest stamp of any camera, and never goes back."""
        stamp, step = frame.stamp_ns, PERIOD
        own = self._stamps_ns.get(frame.camera, None if self._stamps_ns else self._newest_ns)
        self._stamps_ns[frame.camera] = stamp
        if stamp is not None and self._newest_ns is not None:
            step = max(stamp - self._newest_ns, 0) / 1e9
            if own is not None and (own - stamp) / 1e9 > LATE:
                step = RESTART
            elif not step:
                stamp = self._newest_ns
        if step > LONGEST_PAUSE:
            self.end_recording()
        self._time, self._newest_ns = self._time + step, stamp

    def _note(self, frame: Reading) -> None:
        """Count the frame, and keep an even sample of the frames for the report."""
        log, counted = self.store.log, frame.counted
        if self.frames['taken'] % self._path_every == 0:
            x, y = frame.pose.matrix[:2, 3].tolist() if frame.pose else (None, None)
            log.path.append((self._time, x, y, sum(s.count for s in counted) if counted else None))
        if len(log.path) > MOST_PATH:
            log.path, self._path_every = log.path[::2], 2 * self._path_every
        if frame.stamp_ns is not None:
            log.end = frame.stamp_ns / 1e9
            log.start = log.end if log.start is None else log.start
        causes = [sighting.why_no_depth for sighting in counted if sighting.why_no_depth]
        self._why_no_depth = causes[0] if causes else self._why_no_depth
        kinds = {
            'all': True,
            'posed': frame.pose,
            'sighted': frame.sightings,
            'counted': frame.sightings and len(counted) == len(frame.sightings),
            'with depth': frame.pose and any(sighting.view for sighting in counted),
            'bad depth': causes,
        }
        self.frames.update({kind: frame.frames for kind, is_so in kinds.items() if is_so}, taken=1)
        self.counters |= {each.counter: each.advice for each in frame.sightings if each.counter}
        self._unnamed |= {
            s.counter: None for s in frame.sightings if s.counter and UNNAMED in s.classes
        }

    def _pass_on(self, hindsight: float) -> None:
        """Send the frames that have waited this many seconds through their camera's check."""
        while self._waiting and self._waiting[0].time <= self._time - hindsight:
            timed = self._waiting.popleft()
            frame = timed.frame
            if frame.camera not in self._gates:
                self._gates[frame.camera] = Agreement(self._layout.floor if self._layout else None)
                self._let_through[frame.camera] = deque(maxlen=10_000)
            view = next((sighting.view for sighting in frame.counted if sighting.view), None)
            settled = self._gates[frame.camera].add(timed, frame.stamp_ns, frame.pose, view)
            self._map_all(frame.camera, settled)

    def _map_all(self, camera: str, verdicts: Iterable[Verdict[_Timed]]) -> bool:
        mapped = False
        for verdict in verdicts:
            timed, mapped = verdict.frame, True
            frame = timed.frame
            if verdict.countable and frame.stamp_ns is not None:
                self._let_through[camera].append((frame.stamp_ns, timed.time))
            elif not verdict.countable:
                self._take_back(camera)
                frame = replace(frame, sightings=())
            if not verdict.placed:
                frame = replace(frame, pose=None)
            if verdict.jump is not None:
                self._follow_jump(verdict.jump, timed.time)
            self._map(replace(timed, frame=frame))
        return mapped

    def _take_back(self, camera: str) -> None:
        """A fault may reach back over frames that were let through before it was found."""
        since, frames = None, self._let_through[camera]
        while frames and self._gates[camera].doubt(frames[-1][0]):
            since = frames.pop()[1]
        if since is not None:
            self.store.forget(since)

    def _map(self, timed: _Timed) -> None:
        frame, store, stay = timed.frame, self.store, self._stay
        seconds = min(max(timed.time - store.time, 0), LONGEST_STEP) or PERIOD
        time = store.time = max(timed.time, store.time)

        came_from = stay.pose if stay else None
        if stay and self._has_left(stay, timed):
            self._end_stay()
        if not self._stay:
            self._stay = Stay(frame, time)
            self._room = self._rooms_around(frame.pose.matrix)[0] if frame.pose else 0
        self._stay.add(frame, time, seconds, came_from)
        self._category = timed.category
        self._posed_time = time if frame.pose else self._posed_time

        stamp = math.nan if frame.stamp_ns is None else frame.stamp_ns / 1e9
        for sighting in map(self._named, frame.counted):
            if not (frame.pose and sighting.view):
                self._stay.add_bound(frame, sighting, self._layout)
                continue
            key = frame.camera, sighting.counter
            share = min(abs(timed.time - self._mapped_at.get(key, -math.inf)) / FULL_STEP, 1)
            self._mapped_at[key] = timed.time
            view = PosedView(sighting.view, frame.pose.matrix, self._farthest, frame.pose.mount)
            store.add(
                sighting,
                view,
                stamp,
                max(share, 0.01),
                self._rooms_at,
                unnamed_in_use=bool(self._unnamed),
            )
            self._stay.mapped += 1

    def _named(self, sighting: Sighting) -> Sighting:
        """Where several counters have dots without a class, each class takes its counter's name."""
        if len(self._unnamed) > 1:
            self.store.rename(UNNAMED, next(iter(self._unnamed)))
        name = sighting.counter
        if name in self._unnamed and (len(self._unnamed) > 1 or name in self.store.labels):
            classes = {name if key == UNNAMED else key: n for key, n in sighting.classes.items()}
            return replace(sighting, classes=classes)
        return sighting

    def _follow_jump(self, jump: Array, time: float) -> None:
        """A jump of the localiser carries what was just seen with it, and is no change of room."""
        if not self._stay or self._stay.pose is None:
            return
        (then, last), at = self._last_jump, self._stay.pose[:, 3]
        if time - then < LATE and np.allclose(jump @ at, last @ at, atol=0.1):
            return  # Another camera has already reported it.
        # A jump that undoes the last one takes back all that the last one carried.
        by_this, by_both = (np.linalg.norm(motion @ at - at) for motion in (jump, last @ jump))
        undoes = time - then < RECENT and by_both < by_this / 2
        self.store.landmarks.move(jump, since=(then if undoes else time) - RECENT)
        self._last_jump, self._room = (time, jump), self._rooms_around(jump @ self._stay.pose)[0]
        self._stay.move(jump)

    def _has_left(self, stay: Stay, timed: _Timed) -> bool:
        pose = timed.frame.pose
        if stay.pose is not None and not pose:
            return timed.time - self._posed_time > LOST
        if stay.pose is None and pose:
            if timed.time - stay.start <= LOST:  # The first poses often come a little late.
                self._room = self._rooms_around(pose.matrix)[0]
            return timed.time - stay.start > LOST
        if pose and self._layout:
            return self._room not in self._rooms_around(pose.matrix)
        return self._category is not None and timed.category not in (None, self._category)

    def _end_stay(self) -> None:
        ended, self._stay = self.snapshot(), None
        self.store.track, self.store.visits = ended.track, ended.visits

    def _rooms_at(self, points: Array) -> Array:
        return self._layout.rooms_at(points) if self._layout else np.zeros(len(points), int)

    def _rooms_around(self, pose: Array) -> list[int]:
        return list(self._rooms_at(pose[:2, 3] + THRESHOLD).tolist())

    def _follow_category(self, frame: Reading) -> None:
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


def _main_room(layout: Layout, points: Array) -> tuple[int, tuple[float, float]]:
    """The room that holds most of a track, and the point of the track nearest its middle there."""
    rooms = layout.rooms_at(points)
    room = int(np.bincount(rooms).argmax())
    own = points[rooms == room]
    x, y = own[np.square(own - own.mean(axis=0)).sum(axis=1).argmin()].tolist()
    return room, (x, y)
