"""Divides the free space of a floor map into rooms, at its doors.

Each free cell's clearance is its distance to the nearest wall. Rooms are hills of clearance, and
a door is a pass between two hills that is narrow, and clearly lower than both.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from mesa_vision.mapping.grid import Array, boxes

# Lengths are in metres, and areas in square metres.
FURNITURE = 1.2
"""A free-standing obstacle up to this long is no wall."""
CUPBOARD = 4.0
"""A dent up to this large in a rectangular room is furniture against its wall."""
SLIVER, DOORWAY = 0.35, 1.0
"""A thinner dent is a crooked wall. A narrower bulge is a doorway, and not in the rectangle."""
WIDEST_DOOR = 2.6
FLARES, NARROWINGS = (1.0, 1.1), (0.3, 0.9)
"""A door with this much flare is at most this share of the width of the rooms beside it."""
FLARE_REACH = 0.6
SMALLEST_ROOM = 1.5
NARROWEST_ROOM = 0.8


class _Pass(NamedTuple):
    one: int
    other: int
    width: float
    cells: tuple[int, int]


class _Rooms:
    """Sets of hills, each with its greatest width and its area."""

    def __init__(self, widths: Array, areas: Array) -> None:
        self._parents = list(range(len(widths)))
        self._widths: list[float] = widths.tolist()
        self._areas: list[float] = areas.tolist()

    def of(self, hill: int) -> int:
        while self._parents[hill] != hill:
            self._parents[hill] = self._parents[self._parents[hill]]
            hill = self._parents[hill]
        return hill

    def of_hills(self) -> Array:
        return np.array([self.of(hill) for hill in range(len(self._parents))], np.int32)

    def parts(self, way: _Pass) -> bool:
        return self.of(way.one) != self.of(way.other)

    def width_beside(self, way: _Pass) -> float:
        return min(self._widths[self.of(way.one)], self._widths[self.of(way.other)])

    def is_nook(self, hill: int) -> bool:
        room = self.of(hill)
        return self._areas[room] < SMALLEST_ROOM or self._widths[room] < NARROWEST_ROOM

    def join(self, way: _Pass) -> None:
        one, other = self.of(way.one), self.of(way.other)
        if one != other:
            self._parents[other] = one
            self._widths[one] = max(self._widths[one], self._widths[other])
            self._areas[one] += self._areas[other]


def split_at_doors(free: Array, resolution: float) -> Array:
    """Number the rooms from 1. Cells that belong to none are 0."""
    floor = _without_furniture(np.pad(free, 1), resolution)
    clearance = cv2.distanceTransform(floor.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    hills, tops = _hills(clearance)
    widths = 2 * resolution * clearance
    passes = _passes(hills, widths)
    rooms = _Rooms(np.append(0, widths.flat[tops]), np.bincount(hills.ravel()) * resolution**2)

    # Join hills unless a narrow pass parts them.
    for way in passes:
        if way.width > min(WIDEST_DOOR, NARROWINGS[1] * rooms.width_beside(way)):
            rooms.join(way)
    # A corridor also narrows between its side doors, but it has no door posts there.
    parts = rooms.of_hills()[hills]
    for way in filter(rooms.parts, passes):
        flare = _flare(parts, way, float(clearance.flat[way.cells[0]]), FLARE_REACH / resolution)
        if way.width > np.interp(flare, FLARES, NARROWINGS) * rooms.width_beside(way):
            rooms.join(way)
    for way in passes:
        if rooms.is_nook(way.one) or rooms.is_nook(way.other):
            rooms.join(way)
    numbers = rooms.of_hills() * [not rooms.is_nook(hill) for hill in range(len(tops) + 1)]
    numbers = np.unique(numbers, return_inverse=True)[1].astype(np.int32)
    return _with_cupboards(numbers[hills[1:-1, 1:-1]], resolution)


def _without_furniture(free: Array, resolution: float) -> Array:
    _, obstacles, stats, _ = cv2.connectedComponentsWithStats((~free).view(np.uint8))
    small = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) * resolution <= FURNITURE
    small[obstacles[0, 0]] = False
    return np.asarray(free | small[obstacles])


def _hills(clearance: Array) -> tuple[Array, Array]:
    """Number each cell by the top that it reaches by the steepest way up. Also give the tops."""
    cells = np.flatnonzero(clearance).astype(np.int32)
    height, stride = clearance.ravel(), clearance.shape[1]
    own, steepest, uphill = height[cells], np.zeros(len(cells), np.float32), cells.copy()
    for step in -1, 1, -stride, stride, -stride - 1, -stride + 1, stride - 1, stride + 1:
        length = np.float32(1 if abs(step) in (1, stride) else 2**0.5)
        # Level ground leans a little, so that a corridor's ridge has one top and not hundreds.
        slope = (height[cells + step] - own) / length + np.float32(1e-6 * np.sign(step))
        np.copyto(uphill, cells + step, where=slope > steepest)
        np.maximum(steepest, slope, out=steepest)
    tops = cells[uphill == cells]
    position = np.zeros(clearance.size, np.int32)
    position[cells] = np.arange(len(cells))
    ahead = position[uphill]
    for _ in range(len(cells).bit_length()):  # Each round doubles the length of a step.
        ahead, before = ahead[ahead], ahead
        if np.array_equal(ahead, before):
            break
    hills = np.zeros(clearance.size, np.int32)
    hills[tops] = np.arange(1, len(tops) + 1)
    hills[cells] = hills[cells[ahead]]
    return hills.reshape(clearance.shape), tops


def _passes(hills: Array, widths: Array) -> list[_Pass]:
    """Each pair of hills that touch, with the width of the best way between them, widest first."""
    hill, width, found = hills.ravel(), widths.ravel(), []
    for step in 1, hills.shape[1]:
        one, other = hill[:-step], hill[step:]
        at = np.flatnonzero((one != other) & (one > 0) & (other > 0))
        found.append([one[at], other[at], np.minimum(width[at], width[at + step]), at, at + step])
    one, other, width, *cells = (np.concatenate(part) for part in zip(*found))
    order = np.argsort(-width, kind='stable')
    pairs = np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)
    best = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    return [_Pass(one[n], other[n], width[n], (cells[0][n], cells[1][n])) for n in best]


def _flare(parts: Array, way: _Pass, clearance: float, reach: float) -> float:
    """Both sides' floor near a pass, over that of a corridor of its width. Door posts raise it."""
    row, column = divmod(int(way.cells[0]), parts.shape[1])
    radius = round(clearance + reach)
    top, left = max(row - radius, 0), max(column - radius, 0)
    near = parts[top : row + radius + 1, left : column + radius + 1]
    disc = cv2.circle(np.zeros(near.shape, np.uint8), (column - left, row - top), radius, 1, -1)
    area = np.count_nonzero((disc > 0) & np.isin(near, parts.flat[list(way.cells)]))
    angle = math.asin(min(clearance / radius, 1))
    return float(area / (radius**2 * (2 * angle + math.sin(2 * angle))))


def _with_cupboards(rooms: Array, resolution: float) -> Array:
    """Give each room the small dents in the rectangle around it, as things lie on furniture."""
    sliver, doorway = (
        np.ones((round(side / resolution) | 1,) * 2, np.uint8) for side in (SLIVER, DOORWAY)
    )
    for number, box in boxes(rooms):
        window = rooms[box]
        own = (window == number).view(np.uint8)
        body = cv2.morphologyEx(own, cv2.MORPH_OPEN, doorway, borderValue=0)
        if not (outlines := cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
            continue
        corners = np.rint(cv2.boxPoints(cv2.minAreaRect(np.vstack(outlines)))).astype(np.int32)
        dents = cv2.fillConvexPoly(np.zeros_like(own), corners, 1) & (1 - own)
        dents = cv2.morphologyEx(dents, cv2.MORPH_OPEN, sliver, borderValue=0)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(dents, connectivity=4)
        pieces = np.asarray(labels, np.int32)
        taken: Array = stats[:, cv2.CC_STAT_AREA] * resolution**2 <= CUPBOARD
        taken[pieces[window > 0]] = taken[0] = False
        window[taken[pieces]] = number
    return rooms
