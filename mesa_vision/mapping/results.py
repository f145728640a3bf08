"""What a patrol reports, as plain data. Lengths are metres in the world frame; None is unknown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from mesa_vision.mapping.grid import Array
    from mesa_vision.mapping.layout import Layout
    from mesa_vision.mapping.site import Room


@dataclass(frozen=True)
class Estimate:
    """A count with its 90% interval. A lower bound has no upper end."""

    count: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Tally(Estimate):
    """What is in one room: all classes together, and each by itself."""

    classes: dict[str, Estimate] = field(default_factory=dict)
    seen: float | None = None
    """The share of the room's floor that the count covers. It needs a floor map."""
    lower_bound: bool = False
    """Whether there was no depth, so that the count is only what was surely in view at once."""
    last_seen: float | None = None
    """The stamp, in seconds, at which most of the room was last seen."""


@dataclass(frozen=True)
class MappedObject:
    """One object on the map."""

    label: str
    x: float
    y: float
    z: float
    room: int
    """The number of its room, or 0."""
    confidence: float
    moving: bool
    last_seen: float | None
    """The stamp, in seconds, of the last frame in which it was found."""
    seen_from: tuple[float, float, float]
    """The x, y and yaw at which the robot has it in view: where it stood for its best view."""
    picture: bytes = b''
    """A small JPEG from that view, if there is one."""


@dataclass(frozen=True)
class RoomVisit:
    """One stay in one room."""

    source: str
    start_ns: int | None
    end_ns: int | None
    start: float
    end: float
    """Seconds on the site's own clock, which never goes back."""
    frames: int
    position: tuple[float, float] | None
    """A point of the robot's path that lies well inside the room."""
    category: str | None
    confidence: float | None
    tally: Tally
    """The room's count when the robot left it."""


@dataclass(frozen=True)
class RoomMap:
    """Without a floor map and without poses there is no layout, and there are no rooms."""

    world_frame: str | None
    layout: Layout | None = None
    rooms: list[Room] = field(default_factory=list)
    tallies: dict[int, Tally] = field(default_factory=dict)
    """Each room's count, by its number."""
    count: float | None = None
    """The count of the whole area."""
    objects: list[MappedObject] = field(default_factory=list)
    dense: Array = field(default_factory=lambda: np.zeros((0, 4)))
    """Rows of x, y, z and count, for things that lie too close together to be listed singly."""
    visits: list[tuple[RoomVisit, int]] = field(default_factory=list)
    """Each visit with the number of its room, or 0."""
    visited: frozenset[int] = frozenset()
    """The rooms that the latest patrol entered. The others keep their earlier counts."""
    before: dict[int, Tally] = field(default_factory=dict)
    """Each room's count before the latest patrol. It is empty for a site's first patrol."""
    path: Array = field(default_factory=lambda: np.zeros((0, 4)))
    """An even sample of the latest patrol's frames. A row holds the time on the site's clock, x, y
    and the frame's own count, with NaN for what is not known."""
    start: float | None = None
    end: float | None = None
    """The stamps, in seconds, of the latest patrol's first and last frame."""
    title: str = ''
    """The recordings of the latest patrol, or the node's name."""
    counted_by: tuple[str, ...] = ()
    """The names of the counters' files, and the topic of detections."""
    notes: tuple[str, ...] = ()
    """Sentences that a reader must know to trust the result."""
