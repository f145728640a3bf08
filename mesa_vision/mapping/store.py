"""The one store of all that patrols have seen at a site. Counts and objects are read from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace

import numpy as np

from mesa_vision.data.dotted import UNNAMED
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.landmarks import Landmarks, Look
from mesa_vision.mapping.results import RoomVisit, Tally
from mesa_vision.mapping.seen_floor import SeenFloor
from mesa_vision.mapping.sighting import Sighting
from mesa_vision.mapping.track import Track
from mesa_vision.mapping.visibility import PosedView

MOST_CLASSES = 2000


@dataclass
class Margins:
    """How far a class's intervals reach beyond its counts, summed over frames."""

    counts: float = 0.0
    squares: float = 0.0
    """Of the half widths."""


@dataclass
class PatrolLog:
    """What is kept of the latest patrol for its report. `RoomMap` explains the fields."""

    time: float = 0.0
    """When it began, on the site's clock."""
    start: float | None = None
    end: float | None = None
    live: bool = False
    title: str = ''
    counted_by: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    path: list[tuple[float | None, ...]] = field(default_factory=list)


@dataclass
class Store:
    """Its size follows the area and the things in it. Only `visits` grows with time."""

    world_frame: str | None = None
    time: float = 0.0
    """Seconds on the site's own clock, which never goes back."""
    labels: list[str] = field(default_factory=list)
    """The names of the classes. A landmark's label is an index into them."""
    counters: dict[str, list[int]] = field(default_factory=dict)
    """The classes that each counter looks for, and under '' those that detectors have named."""
    margins: dict[str, Margins] = field(default_factory=dict)
    landmarks: Landmarks = field(default_factory=Landmarks)
    floor: SeenFloor = field(default_factory=SeenFloor)
    track: Track = field(default_factory=Track)
    visits: list[RoomVisit] = field(default_factory=list)
    inherited: list[RoomVisit] = field(default_factory=list)
    """The rooms' counts in a site of version 0.1, which did not know where each object was."""
    log: PatrolLog = field(default_factory=PatrolLog)
    before: Store | None = None
    """The store as it was before the latest patrol."""

    def begin_patrol(self, time: float) -> None:
        """Keep a copy to compare with, and start a new log."""
        if self.visits or self.inherited:
            plain = Landmarks(self.landmarks.rows)
            self.before = deepcopy(
                replace(
                    self, landmarks=plain, track=Track(), visits=[], log=PatrolLog(), before=None
                )
            )
            self.before.visits = [visit for visit in self.visits if visit.tally.lower_bound]
        self.log = PatrolLog(time)

    def add(
        self,
        sighting: Sighting,
        view: PosedView,
        stamp: float,
        share: float,
        rooms_at: Callable[[Array], Array],
        *,
        unnamed_in_use: bool,
    ) -> None:
        """Take one counter's result at the present time, with this share of a frame's weight."""
        labels = np.array([self._label(name) for name in sighting.classes], int)
        key = '' if sighting.any_class else str(labels.tolist())
        looked_for = self.counters.setdefault(key, [])
        looked_for += [label for label in labels.tolist() if label >= 0 and label not in looked_for]
        for name, estimate in sighting.classes.items():
            if estimate.count and estimate.high is not None:
                margins = self.margins.setdefault(name, Margins())
                margins.counts += share * estimate.count
                margins.squares += share * (estimate.high - estimate.count) ** 2

        detections = sighting.detections.copy()
        detections['label'] = labels[detections['label']]
        detections['depth'][detections['label'] < 0] = math.nan
        look = Look(view, tuple(looked_for), self.time, stamp, share)
        self.landmarks.add(look, detections, sighting.pictures, rooms_at)

        # A counter without class names is outdated where a later patrol counts without it. Its
        # objects are mostly those that now have a name, and would count twice.
        unnamed = (
            [self.labels.index(UNNAMED)] if UNNAMED in self.labels and not unnamed_in_use else None
        )
        outdated = [n for n, each in enumerate(self.counters.values()) if each == unnamed]
        self.floor.add(
            view, list(self.counters).index(key), self.time, stamp, outdated, self.log.time
        )

    def moved(self, motion: Array) -> Store:
        """The store after a 4×4 motion of the whole site, as when it was mapped anew."""

        def place(x: float, y: float) -> tuple[float, float]:
            new_x, new_y = (motion[:2, :2] @ (x, y) + motion[:2, 3]).tolist()
            return new_x, new_y

        def visits(visits: list[RoomVisit]) -> list[RoomVisit]:
            return [replace(v, position=v.position and place(*v.position)) for v in visits]

        landmarks = Landmarks(self.landmarks.rows.copy(), self.landmarks.pictures)
        landmarks.move(motion, since=-math.inf)
        return replace(
            self,
            landmarks=landmarks,
            floor=self.floor.moved(motion),
            track=self.track.moved(motion),
            visits=visits(self.visits),
            inherited=visits(self.inherited),
            log=replace(self.log, path=[]),
            before=self.before and self.before.moved(motion),
        )

    def rename(self, old: str, new: str) -> None:
        """Give a class another name, unless that is taken."""
        if old in self.labels and new not in self.labels:
            self.labels[self.labels.index(old)] = new
            self.margins[new] = self.margins.pop(old, Margins())

    def forget(self, since: float) -> None:
        """Undo what was seen from this time on. What earlier patrols knew of it comes back."""
        before = self.before or Store()
        rows, earlier = self.landmarks.rows, before.landmarks.rows
        earlier = earlier[~np.isin(earlier['id'], rows['id'][rows['updated'] < since])]
        kept = (rows['first_time'] < since) & ~np.isin(rows['id'], earlier['id'])
        self.landmarks = Landmarks(np.append(rows[kept], earlier), self.landmarks.pictures)
        cells, earlier = self.floor.cells, before.floor.cells
        cells = cells[cells['time'] < since]
        cells = np.append(cells, earlier[~np.isin(earlier['key'], cells['key'])])
        self.floor = SeenFloor(cells[np.argsort(cells['key'])])
        self.visits = [replace(v, tally=Tally()) if v.end >= since else v for v in self.visits]

    def _label(self, name: str) -> int:
        """The index of a class, whatever its case, or -1 once a detector has named too many."""
        if name in self.labels:
            return self.labels.index(name)
        keys = [category_key(label) for label in self.labels]
        if category_key(name) in keys:
            return keys.index(category_key(name))
        if len(keys) >= MOST_CLASSES:
            return -1
        self.labels.append(name)
        return len(keys)
