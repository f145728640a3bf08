"""Names rooms so that each keeps its name from one patrol to the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import cv2
import numpy as np

from mesa_vision.data.sequences.categories import category_key
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.rooms import Room, RoomMap

SAME_ROOM = 0.5
"""The share of the smaller of two rooms that must lie in the other for a name to pass on."""
SAME_SHAPE = 0.8
"""The share of the larger, for a category to pass on to a room that was not visited."""


def named(found: RoomMap, earlier: Sequence[Room]) -> RoomMap:
    """A user's name always stays. `Office 2` stays unless the room proves to be no office."""
    matches, absent = _match(found.layout, earlier) if found.layout else ({}, list(earlier))
    rooms = []
    for room in found.rooms:
        if room.number in matches:
            old, same_shape = matches[room.number]
            if room.category is None and same_shape:
                room = replace(room, category=old.category, confidence=old.confidence)
            fits = room.category is None or old.name.rpartition(' ')[0] == _stem(room)
            if fits or old.name != old.automatic_name:
                room = replace(room, name=old.name, automatic_name=old.automatic_name)
        rooms.append(room)
    taken = {category_key(room.name) for room in (*rooms, *absent)}
    for index, room in enumerate(rooms):
        if not room.name:
            names = (f'{_stem(room)} {number}' for number in count(1))
            name = next(name for name in names if category_key(name) not in taken)
            taken.add(category_key(name))
            rooms[index] = replace(room, name=name, automatic_name=name)
    return replace(found, rooms=rooms, absent=absent)


def _stem(room: Room) -> str:
    return 'Room' if room.category in (None, 'unknown') else str(room.category)


def _match(
    layout: Layout, earlier: Sequence[Room]
) -> tuple[dict[int, tuple[Room, bool]], list[Room]]:
    """Each room's earlier self and whether its shape is the same, and the names still to keep."""
    areas = np.bincount(layout.numbers.ravel())
    pairs, elsewhere = [], set()
    for index, old in enumerate(earlier):
        corners = np.rint(layout.grid.to_pixels(old.polygon).clip(-1e6, 1e6)).astype(np.int32)
        area = max(cv2.contourArea(corners), 1)
        (left, top), (right, bottom) = (
            corners.min(axis=0).clip(0),
            (corners.max(axis=0) + 1).clip(0),
        )
        window, shared = layout.numbers[top:bottom, left:right], np.zeros(1, int)
        if window.size:
            mask = cv2.fillPoly(np.zeros(window.shape, np.uint8), [corners - (left, top)], 1)
            shared = np.bincount(window[mask > 0], minlength=1)
        if shared[1:].sum() < SAME_ROOM * area:
            elsewhere.add(index)
        for number in (np.flatnonzero(shared[1:]) + 1).tolist():
            smaller, larger = sorted([area, areas[number]])
            if shared[number] >= SAME_ROOM * smaller:
                pairs.append((shared[number] / larger, index, number))
    matches: dict[int, tuple[Room, bool]] = {}
    unused = dict(enumerate(earlier))
    for share, index, number in sorted(pairs, reverse=True):
        if index in unused and number not in matches:
            matches[number] = unused.pop(index), bool(share >= SAME_SHAPE)
    kept = (old for n, old in unused.items() if n in elsewhere or old.name != old.automatic_name)
    return matches, list(kept)
