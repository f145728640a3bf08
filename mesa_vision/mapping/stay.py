"""One stay in one room, while it lasts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mesa_vision.camera.poses import Pose
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.results import Estimate, Tally
from mesa_vision.mapping.sighting import Sighting
from mesa_vision.mapping.tally import total
from mesa_vision.mapping.track import Track, Votes, add_votes
from mesa_vision.mapping.visibility import FARTHEST_RANGE

STEADY = 3
"""A lower bound must hold for this many frames in a row, since one alone may be a fluke."""


@dataclass(frozen=True)
class Reading:
    """What one frame gave. Any part may be missing."""

    stamp_ns: int | None
    pose: Pose | None = None
    probabilities: Mapping[str, float] | None = None
    """Of each category, and last of 'unknown'."""
    sightings: tuple[Sighting, ...] = ()
    """One for each counter and detector."""
    source: str = ''
    evidence_seconds: float | None = None
    """What it adds towards a change of category, if not the time since the last frame."""
    camera: str = ''
    """The name of the camera's optical frame."""
    frames: int = 1
    """How many frames it stands for, with those that were skipped before it."""

    @property
    def counted(self) -> list[Sighting]:
        """The sightings that may be used."""
        return [sighting for sighting in self.sightings if sighting.familiar]


class Stay:
    """Times are seconds on the site's clock."""

    def __init__(self, first: Reading, time: float) -> None:
        self.source, self.start_ns, self.end_ns = first.source, first.stamp_ns, first.stamp_ns
        self.start = self.end = time
        self.track = Track()
        self.votes: Votes = {}
        self.frames = self.mapped = 0
        self.pose: Array | None = None
        self._latest: dict[tuple[str, str], deque[Mapping[str, float]]] = {}
        self._bounds: dict[str, float] = {}
        self._within_room = True

    def add(self, frame: Reading, time: float, seconds: float, came_from: Array | None) -> None:
        """Take a frame that stands for this many seconds. The last pose was `came_from`."""
        self.end, self.end_ns, self.frames = time, frame.stamp_ns, self.frames + frame.frames
        votes = {name: seconds * p for name, p in (frame.probabilities or {}).items()}
        add_votes(self.votes, votes)
        if frame.pose:
            self.pose = frame.pose.matrix
            self.track.drive(came_from, self.pose, votes)

    def add_bound(self, frame: Reading, sighting: Sighting, layout: Layout | None) -> None:
        """Take a count that has no depth. With a floor map, it leaves out what doors may show."""
        elsewhere: Array = np.zeros(len(sighting.classes))
        if layout and frame.pose and (len(sighting.detections) or sighting.count < 0.5):
            detections = sighting.detections
            beyond = detections[_may_be_elsewhere(detections['ray'], frame.pose.matrix, layout)]
            elsewhere = np.bincount(beyond['label'], beyond['mass'], len(elsewhere))
        else:
            self._within_room = False
        lows = {}
        for (name, estimate), mass in zip(sighting.classes.items(), elsewhere.tolist()):
            count = estimate.count or 0.0
            low = count - math.sqrt(count) if estimate.low is None else estimate.low
            lows[name] = max(low - mass, 0.0)
        latest = self._latest.setdefault((frame.camera, sighting.counter), deque(maxlen=STEADY))
        latest.append(lows)
        if len(latest) == STEADY:
            self._bounds = _raised(self._bounds, latest)

    def bound(self) -> Tally:
        """The most that were surely in view at once. `low` is 0 if they may be in other rooms."""
        bounds = self._bounds
        for latest in self._latest.values():
            bounds = _raised(bounds, latest)
        if not self._latest:
            return Tally()
        classes = {name: Estimate(n, n * self._within_room) for name, n in bounds.items()}
        stamp = None if self.end_ns is None else self.end_ns / 1e9
        return total(classes, lower_bound=True, last_seen=stamp)

    def move(self, motion: Array) -> None:
        """Follow a jump of the localiser."""
        self.track = self.track.moved(motion)
        self.pose = None if self.pose is None else motion @ self.pose


def _raised(bounds: Mapping[str, float], frames: deque[Mapping[str, float]]) -> dict[str, float]:
    """The bounds, raised to what all these frames reached."""
    reached = {name: min(frame.get(name, 0.0) for frame in frames) for name in frames[-1]}
    return {**bounds, **{name: max(n, bounds.get(name, 0.0)) for name, n in reached.items()}}


def _may_be_elsewhere(rays: Array, pose: Array, layout: Layout) -> Array:
    """Whether each ray enters another room before it meets a wall or the ground."""
    directions = np.column_stack([rays, np.ones(len(rays))]) @ pose[:3, :3].T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    steps = np.arange(0, FARTHEST_RANGE, layout.grid.resolution)
    points = pose[:3, 3] + directions[:, None] * steps[:, None]
    numbers = layout.grid.read(layout.numbers, points[..., :2].reshape(-1, 2)).reshape(
        -1, len(steps)
    )
    under_ground = (points[..., 2] < 0) & (pose[2, 3] > 0)
    stopped = np.cumsum((numbers == 0) | under_ground, axis=1) > 0
    return np.asarray(((numbers != layout.rooms_at(pose[None, :2, 3])) & ~stopped).any(axis=1))
