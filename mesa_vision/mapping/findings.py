"""All that a patrol keeps of its finished visits. Only their list grows with time."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.layer import CELL, Layer
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.path_rooms import path_layout
from mesa_vision.mapping.stay import Stay
from mesa_vision.mapping.tally import Margins, Tally
from mesa_vision.mapping.track import Track, winner

FRESH = 300.0
"""Seconds for which earlier views stand in for the parts of a room that a visit does not see."""
PAUSE = 5.0
"""Stays in one room that lie at most this many seconds apart are one visit."""
MOSTLY = 0.5
"""A room in which no frame was counted gets a count if this share of it was seen from outside."""


@dataclass(frozen=True)
class Visit:
    """A finished stay."""

    source: str
    start_ns: int | None
    end_ns: int | None
    start: float
    end: float
    """Seconds on the patrol's own clock, which never goes back."""
    frames: int
    position: tuple[float, float] | None
    """A point of its track that lies well inside the room."""
    category: str | None
    confidence: float | None
    tally: Tally

    def follows(self, earlier: Visit) -> bool:
        """Whether it goes on from the other without a pause."""
        return self.start - earlier.end <= PAUSE

    def continued(self, later: Visit) -> Visit:
        """Both as one visit."""
        tally = later.tally
        if tally.count is None or (tally.lower_bound and (self.tally.count or 0) > tally.count):
            tally = self.tally
        frames = self.frames + later.frames
        return replace(self, end_ns=later.end_ns, end=later.end, frames=frames, tally=tally)


@dataclass(frozen=True)
class Findings:
    """Each step makes a new one, so a stay that still lasts can be shown and then go on."""

    floor_layout: Layout | None = None
    track: Track = field(default_factory=Track)
    latest: Layer = field(default_factory=Layer)
    """The latest view of each point, from whichever room."""
    counted: Layer = field(default_factory=Layer)
    """Each room as its latest visit left it."""
    margins: Margins = field(default_factory=Margins)
    visits: tuple[Visit, ...] = ()

    @cached_property
    def layout(self) -> Layout | None:
        """The floor map's rooms, or else those of the track, if there is one."""
        if self.floor_layout or not self.track.spots:
            return self.floor_layout
        floor = self.latest.floor_points
        return path_layout(self.track, floor, floor[self.latest.floor['wall']])

    def with_views(self, stay: Stay) -> Findings:
        """What the stay's fusion saw replaces what was there before."""
        return self._with_stay(stay)[0]

    def _with_stay(self, stay: Stay) -> tuple[Findings, Layout | None]:
        """Also give the layout with this stay's track and floor, unless it had no pose."""
        if not stay.track.spots:
            return self, None
        seen, since = stay.fusion.layer(stay.end), stay.fusion_start - FRESH
        layout = (
            self.floor_layout
            or replace(self, track=self.track.joined(stay.track), latest=self.latest + seen).layout
        )
        assert layout
        room = _main_room(layout, stay.track.points())[0]
        # A glimpse through a door, or just behind a thin wall, does not undo that room's own visit.
        settled = self.counted.where(
            lambda at, time: (layout.rooms_at(at) != room) & (time >= since)
        )

        def quality(points: Array) -> Array:
            return np.asarray(stay.fusion.quality(points) * ~settled.covers(points))

        seen = Layer(seen.objects, seen.floor[~settled.covers(seen.floor_points)])
        return replace(self, latest=self.latest.updated(seen, quality, since)), layout

    def after(self, stay: Stay) -> Findings:
        """The findings once this stay has ended."""
        found, layout = self._with_stay(stay)
        position, tally, counted = None, Tally(), self.counted
        if layout:
            room, position = _main_room(layout, stay.track.points())
            inside = found.latest.where(
                lambda at, time: (layout.rooms_at(at) == room) & (time >= stay.start - FRESH)
            )
            counted = inside + counted.where(lambda at, _: layout.rooms_at(at) != room)
            if room:
                tally = found.tally(inside, room, entered=stay.fused > 0)
        if not stay.fused and stay.most is not None and (tally.count or 0) <= stay.most:
            tally = self.margins.tally(stay.most, lower_bound=True)
        times = stay.start_ns, stay.end_ns, stay.start, stay.end
        visit = Visit(stay.source, *times, stay.frames, position, *winner(stay.votes), tally)
        track = self.track.joined(stay.track)
        return replace(found, track=track, counted=counted, visits=(*self.visits, visit))

    @staticmethod
    def fresh(layer: Layer) -> Layer:
        """The part of a layer that was seen at about the time of its latest view."""
        newest = layer.floor['time'].max(initial=0)
        return layer.where(lambda _, time: time >= newest - FRESH)

    def tally(self, inside: Layer, room: int, *, entered: bool) -> Tally:
        """The count of a room, from the part of a layer that lies in it."""
        seen = None
        if self.floor_layout and len(self.latest.floor):
            seen = float(self.floor_layout.shares(inside.floor_points, CELL)[room])
        if not entered and (len(inside.floor) == 0 if seen is None else seen < MOSTLY):
            return Tally(seen=seen)
        return self.margins.tally(float(inside.objects['count'].sum()), seen)


def _main_room(layout: Layout, points: Array) -> tuple[int, tuple[float, float]]:
    """The room that holds most of a track, and the point of the track nearest its middle there."""
    rooms = layout.rooms_at(points)
    room = int(np.bincount(rooms).argmax())
    own = points[rooms == room]
    x, y = own[np.square(own - own.mean(axis=0)).sum(axis=1).argmin()].tolist()
    return room, (x, y)
