"""A site's rooms. They keep their names and the owner's edits, however the floor is divided."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.images import read_channels, write_image
from mesa_vision.data.provenance import check_replaceable
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.errors import InputError
from mesa_vision.mapping.alignment import move_between
from mesa_vision.mapping.floor_map import (
    FloorMap,
    read_floor_map,
    read_grid,
    write_floor_map,
    write_grid,
)
from mesa_vision.mapping.grid import Array, Grid
from mesa_vision.mapping.layout import Goal, Layout
from mesa_vision.mapping.matching import SAME_ROOM, matched
from mesa_vision.mapping.polygons import cells_inside, signed_area
from mesa_vision.mapping.saved_rooms import (
    ABSENT,
    FIGURES,
    FORMER,
    PRESENT,
    SavedRoom,
    is_over_capacity,
    name_stem,
    read_saved_rooms,
    rounded,
    write_saved_rooms,
)

log = logging.getLogger(__name__)

ROOMS, PICTURE, GEOMETRY = 'rooms.json', 'rooms.png', 'rooms.yaml'
FLOOR_PICTURE, FLOOR = 'rooms_floor.png', 'rooms_floor.yaml'
OUTPUTS = (PICTURE, GEOMETRY, FLOOR_PICTURE, FLOOR)
"""The files that `Site.save` replaces, besides rooms.json."""
SAME_SIZE = 0.8
"""A room that is not visited keeps its category while its area changes by less than this ratio."""

Categories = Mapping[int, tuple[str | None, float | None]]


@dataclass(frozen=True)
class Room:
    """A room with the owner's edits applied. Lengths are metres in the world frame."""

    number: int
    name: str
    category: str | None
    confidence: float | None
    goal: Goal
    polygon: Array
    capacity: float | dict[str, float] | None = None
    former_names: tuple[str, ...] = ()

    def is_over_capacity(self, figures: Mapping[str, Any]) -> bool:
        """Judge by the `low` and the `classes` that rooms.json gives it."""
        return is_over_capacity(self.capacity, figures)


def find_room(rooms: Sequence[Room], name: str, near: tuple[float, float] | None = None) -> Room:
    """The room of this name, or else the one of this category that is nearest a point."""
    key = category_key(name)
    found = [room for room in rooms if category_key(room.name) == key] or [
        room for room in rooms if room.category and category_key(room.category) == key
    ]
    if not found:
        known = ', '.join(room.name for room in rooms) or 'none yet'
        raise InputError(f'no room has the name or category {name!r}; the rooms are: {known}')
    return min(found, key=lambda room: math.dist(room.goal[:2], near) if near else 0)


class Site:
    """The rooms of one folder. Call `refresh`, `arrange`, `rooms` and `save`, in that order."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._saved: list[SavedRoom] = []
        self._other_keys: dict[str, Any] = {}
        self._version: tuple[int, ...] | None = None
        self._unreadable: InputError | None = None
        self._edited_during_save = self._arranged = False
        self._divided: Layout | None = None
        self._layout: Layout | None = None
        self._written: Layout | None = None
        self.refresh()
        self.world_frame: str | None = self._other_keys.get('world_frame')
        self._floors: dict[str | None, FloorMap] = {}
        """The floor map on which the saved rooms of each world frame lie."""
        with suppress(InputError):
            self._floors[self.world_frame] = read_floor_map(folder / FLOOR)

    def refresh(self) -> bool:
        """Take in the owner's latest edits, and say whether there were any.

        An edit that cannot be read raises once, and the rooms stay as they were.
        """
        missed, self._edited_during_save = self._edited_during_save, False
        version, before = self._file_version(), self._version
        self._version = version
        if version is None:
            self._unreadable = None
        if version in (None, before):
            return missed
        try:
            read, self._other_keys = read_saved_rooms(self.folder / ROOMS, self._saved_grid())
        except InputError as error:
            self._unreadable = error
            raise
        # The file decides what is the owner's, but automatic names may be newer here than there.
        known = {room.number: room for room in self._saved}
        rooms = {number: room for number, room in known.items() if not room.is_owned}
        for room in (room for room in read if room.number > 0):
            mine = known.get(room.number)
            if mine:
                room.former_names = list(dict.fromkeys([*mine.former_names, *room.former_names]))
            if not mine or mine.is_owned or room.is_owned or room.state == FORMER:
                rooms[room.number] = room
        self._saved = list(rooms.values())
        for room in (room for room in read if room.number <= 0):
            self._add(room)
        self._unreadable, self._arranged = None, False
        return True

    def arrange(self, divided: Layout | None, world_frame: str | None) -> Layout | None:
        """The automatic division with the owner's edits, and with numbers that stay.

        Saved rooms of another world frame wait among the absent ones until that frame returns.
        """
        if self._arranged and divided is self._divided and world_frame == self.world_frame:
            return self._layout
        if world_frame and world_frame != self.world_frame and 'odom' in (self.world_frame or ''):
            # Rooms that were found while the localiser was starting would only hold up names.
            self._saved = [
                r for r in self._saved if r.is_owned or r.world_frame != self.world_frame
            ]
        self._divided, self.world_frame, self._arranged = divided, world_frame, True
        here = [room for room in self._saved if room.world_frame in (None, world_frame)]
        if divided and divided.floor:
            self._follow(divided.floor, here)
        self._layout = layout = divided and matched(
            divided, here, lambda: self._add(SavedRoom(0, world_frame))
        )
        for room in self._saved:
            if layout and room.number in layout.goals:
                self._place(room, layout.polygon(room.number))
            elif room.state == PRESENT:
                taken_over = layout and room in here and _lies_in_rooms(room, layout)
                room.state = FORMER if taken_over and not room.is_owned else ABSENT
        return layout

    def rooms(
        self, categories: Categories | None = None, obstacles: Array | None = None
    ) -> list[Room]:
        """The rooms of the last `arrange`, by number.

        `categories` holds each visited room's category and confidence. Goals keep clear of
        `obstacles`, the (n, 2) points where the camera saw something in a robot's way.
        """
        if not self._layout:
            return []
        goals = self._layout.goals_clear_of(np.empty((0, 2)) if obstacles is None else obstacles)
        present = [room for room in self._saved if room.state == PRESENT]
        present.sort(key=lambda room: room.number)
        for room in present:
            room.found['goal'] = rounded(goals[room.number])
            category, confidence = (categories or {}).get(room.number, (None, None))
            if category is not None:
                room.found |= {'category': category, 'confidence': rounded(confidence)}
        self._name(present)
        return [_room(room) for room in present]

    def save(
        self, rooms: Sequence[Room], figures: Mapping[int, Mapping[str, Any]], **others: Any
    ) -> None:
        """Write the rooms with their figures, by number, and other keys for rooms.json."""
        if self.refresh():
            self.arrange(self._divided, self.world_frame)
            self.rooms({room.number: (room.category, room.confidence) for room in rooms})
            self._edited_during_save = True
        if self._unreadable:
            raise self._unreadable
        for room in self._saved:
            if room.state == PRESENT:
                room.found |= dict.fromkeys(FIGURES) | rounded(figures.get(room.number, {}))
        self._other_keys |= {'world_frame': self.world_frame, 'count': None, **rounded(others)}
        write_saved_rooms(self.folder / ROOMS, self._saved, self._other_keys)
        self._version = self._file_version()
        self._write_pictures()

    def saved_layout(self) -> Layout | None:
        """The rooms of the folder's copy of the floor map or, without one, those of rooms.png."""
        if floor := self._floors.get(self.world_frame):
            return Layout.of(floor)
        if not (grid := self._saved_grid()):
            return None
        numbers = read_channels(self.folder / PICTURE)[::-1].astype(np.int32)
        goals = {r.number: _room(r).goal for r in self._saved if r.state == PRESENT and r['goal']}
        return Layout(grid, numbers, goals).redivided(numbers)

    def _add(self, room: SavedRoom) -> SavedRoom:
        room.number = max((other.number for other in self._saved), default=0) + 1
        self._saved.append(room)
        return room

    def _follow(self, floor: FloorMap, rooms: Sequence[SavedRoom]) -> None:
        """If a new floor map shows the building in another place, take its rooms there."""
        before, self._floors[self.world_frame] = self._floors.get(self.world_frame), floor
        if not (before and before is not floor and (move := move_between(before, floor))):
            return
        log.warning('the building lies elsewhere on the new floor map: its rooms move with it')
        for room in rooms:
            room.outlines = [move.points(outline).round(3) for outline in room.outlines]
            for values in room.found, room.edits:
                if values.get('polygon'):
                    values['polygon'] = rounded(move.points(np.array(values['polygon'])))
                if values.get('goal'):
                    values['goal'] = rounded(move.pose(values['goal']))

    def _place(self, room: SavedRoom, polygon: Array) -> None:
        """An owner's room stays anchored where it was when it was edited, so it cannot drift."""
        if room.found.get('polygon'):
            areas = [abs(signed_area(np.array(p))) for p in (polygon, room.found['polygon'])]
            if min(areas) < SAME_SIZE * max(areas) and not room.is_owned:
                room.found |= {'category': None, 'confidence': None}
        room.state, room.world_frame = PRESENT, self.world_frame
        room.found['polygon'] = polygon.round(3).tolist()
        if not (room.is_owned and (room.outlines or 'polygon' in room.edits)):
            room.outlines = [polygon.round(3)]

    def _name(self, present: Sequence[SavedRoom]) -> None:
        """Name new rooms, and rename those of a new category unless the owner has edited them."""
        chosen = {category_key(room.name) for room in self._saved if 'name' in room.edits}
        taken = chosen | {
            category_key(name) for room in self._saved for name in (room.name, *room.former_names)
        }
        for room in present:
            stem = name_stem(room['category'])
            fits = room['category'] is None or room.name.rpartition(' ')[0] == stem
            if room.name and (room.is_owned or (fits and category_key(room.name) not in chosen)):
                continue
            room.remember_name(room.name)
            earlier = (name for name in room.former_names if name.rpartition(' ')[0] == stem)
            fresh = (f'{stem} {index}' for index in count(1))
            room.automatic_name = next(
                (name for name in earlier if category_key(name) not in chosen), None
            ) or next(name for name in fresh if category_key(name) not in taken)
            taken.add(category_key(room.name))

    def _write_pictures(self) -> None:
        """Write rooms.png, which map tools read like a map in `raw` mode, and the floor map."""
        layout, before = self._layout, self._written
        if layout and layout is before and (self.folder / PICTURE).exists():
            return
        floor = layout.floor if layout else None
        if layout:
            depth = np.uint8 if layout.numbers.max() < 256 else np.uint16
            write_image(self.folder / PICTURE, layout.numbers[::-1].astype(depth))
            write_grid(self.folder / GEOMETRY, layout.grid, 'raw')
        if floor:
            write_floor_map(self.folder / FLOOR, floor)
        else:  # An earlier patrol's pictures would pass for this one's.
            for name in (FLOOR, FLOOR_PICTURE) if layout else OUTPUTS:
                check_replaceable(self.folder / name)
                (self.folder / name).unlink(missing_ok=True)
        self._written = layout

    def _saved_grid(self) -> Grid | None:
        with suppress(InputError):
            return read_grid(self.folder / GEOMETRY)
        return None

    def _file_version(self) -> tuple[int, ...] | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            status = (self.folder / ROOMS).stat()
            return status.st_mtime_ns, status.st_size, status.st_ino
        return None


def _room(saved: SavedRoom) -> Room:
    x, y, yaw, *_ = map(float, (*saved['goal'], 0))
    return Room(
        saved.number,
        saved.name,
        saved['category'],
        None if 'category' in saved.edits else saved['confidence'],
        (x, y, yaw),
        np.array(saved['polygon'], float),
        saved['capacity'],
        tuple(name for name in saved.former_names if name != saved.name),
    )


def _lies_in_rooms(room: SavedRoom, layout: Layout) -> bool:
    """Whether other rooms now cover the floor that this one had."""
    covered = sum(
        np.count_nonzero(layout.numbers[cells_inside(layout.grid, o)]) for o in room.outlines
    )
    area = sum(abs(signed_area(outline)) for outline in room.outlines)
    return bool(covered * layout.grid.resolution**2 >= SAME_ROOM * area)
