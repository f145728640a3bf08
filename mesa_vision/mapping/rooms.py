"""What a patrol reports: its rooms and its visits."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from mesa_vision.data.sequences.categories import category_key
from mesa_vision.errors import InputError
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.layer import Layer
from mesa_vision.mapping.layout import Goal, Layout
from mesa_vision.mapping.tally import Tally
from mesa_vision.mapping.track import Votes, add_votes, winner

if TYPE_CHECKING:
    from mesa_vision.mapping.findings import Findings, Visit


@dataclass(frozen=True)
class Room:
    """Metres in the world frame. None is not known."""

    number: int
    polygon: Array
    goal: Goal
    category: str | None = None
    confidence: float | None = None
    tally: Tally = field(default_factory=Tally)
    name: str = ''
    automatic_name: str = ''
    """The name that it was given. If `name` differs, a user chose that."""


@dataclass(frozen=True)
class RoomMap:
    """Without a floor map and without poses there is no layout, and there are no rooms."""

    world_frame: str | None
    layout: Layout | None
    rooms: list[Room] = field(default_factory=list)
    visits: list[tuple[Visit, int]] = field(default_factory=list)
    """Each with the number of its room, or 0."""
    shown: Layer = field(default_factory=Layer)
    """The objects and floor that the counts come from."""
    count: float | None = None
    absent: list[Room] = field(default_factory=list)
    """Rooms of earlier patrols that this one did not reach, kept for their names."""

    def find(self, name: str, near: tuple[float, float] | None = None) -> Room:
        """The room of this name, or else the one of this category that is nearest a point."""
        key = category_key(name)
        found = [room for room in self.rooms if category_key(room.name) == key] or [
            room for room in self.rooms if room.category and category_key(room.category) == key
        ]
        if not found:
            known = ', '.join(room.name for room in self.rooms) or 'none yet'
            raise InputError(f'no room has the name or category {name!r}; the rooms are: {known}')
        return min(found, key=lambda room: math.dist(room.goal[:2], near) if near else 0)


def bare_rooms(layout: Layout) -> list[Room]:
    """A layout's rooms, before anything was seen in them."""
    return [Room(number, layout.polygon(number), goal) for number, goal in layout.goals.items()]


def room_map(findings: Findings, world_frame: str | None) -> RoomMap:
    """Give each room its category from all frames spent in it, and its latest visit's count."""
    if not (layout := findings.layout):
        return RoomMap(None, None, visits=[(visit, 0) for visit in findings.visits])
    votes: dict[int, Votes] = {}
    spots = findings.track.spots.values()
    for spot, number in zip(spots, layout.rooms_at(findings.track.points()).tolist()):
        add_votes(votes.setdefault(number, {}), spot.weighed())
    visits = _visits_by_room(findings, layout)
    latest = {number: index for index, (_, number) in enumerate(visits)}
    counted, glimpsed = (
        layer.split(layout.rooms_at) for layer in (findings.counted, findings.latest)
    )

    rooms, shown, counts = [], [], []
    for room in bare_rooms(layout):
        number = room.number
        if number in latest:
            visit, part = visits[latest[number]][0], counted.get(number, Layer())
            tally = visit.tally
            if not tally.lower_bound:  # The room's borders may have moved since.
                tally = findings.tally(part, number, entered=tally.count is not None)
                visits[latest[number]] = replace(visit, tally=tally), number
        else:
            part = findings.fresh(glimpsed.get(number, Layer()))
            tally = findings.tally(part, number, entered=False)
        if tally.count is not None or len(part.floor):
            counts.append(tally.count or max(float(part.objects['count'].sum()), 0.0))
        shown.append(part)
        category, confidence = winner(votes.get(number, {}))
        rooms.append(replace(room, category=category, confidence=confidence, tally=tally))
    total = sum(counts) if counts else None
    return RoomMap(world_frame, layout, rooms, visits, Layer.joined(shown), total)


def _visits_by_room(findings: Findings, layout: Layout) -> list[tuple[Visit, int]]:
    """Stays that follow one another in one room, parted by a wrong category, are one visit."""
    positions = np.array([visit.position or (0, 0) for visit in findings.visits]).reshape(-1, 2)
    numbers = layout.rooms_at(positions) * [bool(visit.position) for visit in findings.visits]
    visits: list[tuple[Visit, int]] = []
    for visit, number in zip(findings.visits, numbers.tolist()):
        if number and visits and visits[-1][1] == number and visit.follows(visits[-1][0]):
            visit = visits.pop()[0].continued(visit)
        visits.append((visit, number))
    return visits
