"""Divides the free space of a floor map into rooms, at its doors.

Each free cell's clearance is its distance to the nearest wall. The floor is cut into hills of
clearance, and neighbouring hills are joined unless the pass between them is a door. Three facts
about walls keep a real map's clutter from making rooms:

- A wall is thin or joined to other walls. A block that stands alone is furniture.
- A door is a gap in a wall, so the floor widens on both sides of it. At a recess it hardly does.
- Walls bound a room. They do not bound the outdoors, or the rays that a laser sends through glass.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import cv2
import numpy as np

from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Array, boxes, grown, opened

# Lengths are in metres, and areas in square metres.
CLUTTER = 1.2
"""A free-standing obstacle up to this long is furniture, unless it is shaped like a wall."""
SHORTEST_WALL, THICKEST_WALL = 0.8, 0.55
LARGEST_TABLE = 2.2, 5.0
COMPACT = 0.7
"""A table fills this share of its convex hull. Walls that meet at a corner do not."""
NARROWEST_DOOR, WIDEST_DOOR = 0.45, 2.6
SADDLE = 0.9
"""Two hills are one if the pass between them has this share of the lower one's height."""
DOOR_DEPTH, WIDENING = 1.2, 1.3
"""At both ends of a doorway up to this deep, the floor is this many times as wide as the door."""
THIN_WALL, POST = 0.4, 0.25
"""In a wall this thin, it is enough that the door's posts stand out by this much."""
RECESSES = 0.8
"""On one side of a door the floor widens by this much, which is more than recesses add."""
PASSAGE = 0.4
"""A passage with this share of the width of the rooms at its ends parts them without posts."""
OUTDOORS, INDOORS = 0.4, 0.7
"""A cell is outdoors if walls are in view in less than the first share of all directions. On
average, the cells of a room have them in view in at least the second."""
WALL_NOISE = 0.15
"""The floor may end this far from its wall."""
SMALLEST_ROOM, NARROWEST_ROOM = 1.5, 0.8
CUPBOARD = 4.0
"""A space up to this large is furniture if it is a dent in a rectangular room, or has no door."""
SLIVER, DOORWAY = 0.35, 1.0
"""A thinner dent is a crooked wall. A narrower bulge is a doorway, and not in the rectangle."""


class _Pass(NamedTuple):
    one: int
    other: int
    width: float
    cell: int


class _Regions:
    """Sets of hills. Each has a greatest width, an area, and the part of it that walls enclose."""

    def __init__(self, widths: Array, areas: Array, enclosed: Array) -> None:
        self._parents = list(range(len(widths)))
        self._widths: list[float] = widths.tolist()
        self._areas: list[float] = areas.tolist()
        self._enclosed: list[float] = enclosed.tolist()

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

    def area(self, hill: int) -> float:
        return self._areas[self.of(hill)]

    def is_nook(self, hill: int) -> bool:
        region = self.of(hill)
        return self._enclosed[region] < SMALLEST_ROOM or self._widths[region] < NARROWEST_ROOM

    def is_indoors(self, hill: int) -> bool:
        return self._enclosed[self.of(hill)] >= INDOORS * self.area(hill)

    def join(self, way: _Pass) -> None:
        one, other = self.of(way.one), self.of(way.other)
        if one != other:
            self._parents[other] = one
            self._widths[one] = max(self._widths[one], self._widths[other])
            self._areas[one] += self._areas[other]
            self._enclosed[one] += self._enclosed[other]


def split_at_doors(floor_map: FloorMap) -> Array:
    """Number the rooms from 1. Cells that belong to none are 0."""
    # Many maps are mostly an unexplored margin.
    left, top, columns, rows = cv2.boundingRect(
        (floor_map.free | floor_map.occupied).view(np.uint8)
    )
    box = np.s_[top : top + rows, left : left + columns]
    resolution = floor_map.grid.resolution
    explored, free, walls = (
        np.pad(cells[box], 1)
        for cells in (_explored(floor_map), floor_map.free, floor_map.occupied)
    )
    found = _rooms(explored, walls, resolution)
    if not found.any():  # An open area has no walls around it, so the map's edges must do instead.
        found = _rooms(free, ~free, resolution)
    rooms = np.zeros(floor_map.grid.shape, np.int32)
    rooms[box] = _with_cupboards(found[1:-1, 1:-1], resolution)
    return rooms


def _rooms(free: Array, walls: Array, resolution: float) -> Array:
    floor = _without_furniture(free, resolution)
    enclosure = _enclosure(floor, grown(walls, WALL_NOISE / resolution))
    floor &= ~opened(enclosure < OUTDOORS, SLIVER / resolution)

    # Cut the floor into hills, and join those that only a shallow pass parts.
    clearance = cv2.distanceTransform(floor.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    hills, tops = _hills(clearance)
    widths = 2 * resolution * clearance
    passes = _passes(hills, widths)
    areas, enclosed = (np.bincount(hills.ravel(), each.ravel()) for each in (floor, enclosure))
    regions = _Regions(
        np.append(0, widths.flat[tops]), areas * resolution**2, enclosed * resolution**2
    )
    for way in passes:
        if way.width > min(WIDEST_DOOR, SADDLE * regions.width_beside(way)):
            regions.join(way)

    _join_where_no_door_is(regions, passes, hills, resolution)

    # Leave out what no walls bound, and give each remaining nook to its neighbour.
    indoors = [regions.is_indoors(hill) for hill in range(len(tops) + 1)]
    passes = [way for way in passes if indoors[way.one] and indoors[way.other]]
    for way in passes:  # The widest come first, so a region that has a door is settled by then.
        if regions.is_nook(way.one) or regions.is_nook(way.other):
            regions.join(way)
    with_door = {
        regions.of(hill)
        for way in passes
        if way.width >= NARROWEST_DOOR and regions.parts(way)
        for hill in (way.one, way.other)
    }
    for way in passes:
        if any(regions.area(h) < CUPBOARD and regions.of(h) not in with_door for h in way[:2]):
            regions.join(way)
    kept = [inside and not regions.is_nook(hill) for hill, inside in enumerate(indoors)]
    numbers = np.unique(regions.of_hills() * kept, return_inverse=True)[1].astype(np.int32)
    return np.asarray(numbers[hills])


def _explored(floor_map: FloorMap) -> Array:
    """The free cells, without those that are free only because the map has lost its grey.

    A map server with `free_thresh: 0.25` publishes all unexplored cells as free, up to the edge
    of the map. There a cell counts as outdoors if it has a clear view of the edge in three of
    eight directions, as every cell beside a building has, or if no robot could get to it.
    """
    free, walls = floor_map.free, floor_map.occupied
    edge = np.concatenate([free[0], free[-1], free[:, 0], free[:, -1]])
    if edge.mean() < 0.5 or not walls.any():
        return free
    blocked = grown(walls, 1)
    inside = free & ~grown(~blocked & (_enclosure(~blocked, blocked) <= 5 / 8), 1)
    # Of the spaces that a robot can drive in, the building's spans most. A yard lies within it.
    door = NARROWEST_DOOR / floor_map.grid.resolution
    drivable = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5) > door / 2
    spaces, labels, stats, _ = cv2.connectedComponentsWithStats(drivable.view(np.uint8))
    if spaces < 2:
        return free
    building = labels == 1 + stats[1:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].prod(1).argmax()
    reached = cv2.distanceTransform((~building).view(np.uint8), cv2.DIST_L2, 5) <= 0.75 * door
    return np.asarray(inside & reached)


def _enclosure(floor: Array, walls: Array) -> Array:
    """For each cell, the share of eight directions in which the floor ends at a wall."""
    hits = np.zeros(floor.shape, np.uint8)
    for turn in range(4):  # Each sweep looks back along the columns and along one diagonal.
        rows = (np.ascontiguousarray(np.rot90(cells, turn)) for cells in (floor, walls & ~floor))
        counts = np.zeros(np.rot90(floor, turn).shape, np.uint8)
        straight, slanted = np.zeros((2, len(counts.T) + 1), np.uint8)
        for count, passable, wall in zip(counts, *rows):
            straight[1:] = straight[1:] & passable | wall
            slanted[1:] = slanted[:-1] & passable | wall
            count[:] = straight[1:] + slanted[1:]
        hits += np.rot90(counts, -turn)
    return hits / np.float32(8)


def _without_furniture(free: Array, resolution: float) -> Array:
    _, obstacles, stats, _ = cv2.connectedComponentsWithStats((~free).view(np.uint8))
    spans = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) * resolution
    furniture = spans <= CLUTTER
    for index in np.flatnonzero((spans > SHORTEST_WALL / 2) & (spans <= np.hypot(*LARGEST_TABLE))):
        left, top, columns, rows, _ = stats[index]
        cells = (obstacles[top : top + rows, left : left + columns] == index).view(np.uint8)
        outline = np.vstack(cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
        width, length = (np.sort(cv2.minAreaRect(outline)[1]) + 1) * resolution
        if length <= CLUTTER:
            furniture[index] = length < SHORTEST_WALL or length < 2 * width
        else:
            compact = cv2.contourArea(outline) >= COMPACT * cv2.contourArea(cv2.convexHull(outline))
            fits = THICKEST_WALL < width <= LARGEST_TABLE[0] and length <= LARGEST_TABLE[1]
            furniture[index] = compact and fits
    furniture[obstacles[0, 0]] = False
    return np.asarray(free | furniture[obstacles])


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
        found.append([one[at], other[at], np.minimum(width[at], width[at + step]), at])
    one, other, width, cells = (np.concatenate(part) for part in zip(*found))
    order = np.argsort(-width, kind='stable')
    pairs = np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)
    best = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    return [_Pass(one[n], other[n], width[n], cells[n]) for n in best]


def _join_where_no_door_is(
    regions: _Regions, passes: list[_Pass], hills: Array, resolution: float
) -> None:
    """Start with the pass that looks least like a door, as each join shows more of a corridor."""
    ways = [way for way in passes if way.width >= NARROWEST_DOOR and regions.parts(way)]
    surroundings = [_hills_around(way, hills, resolution) for way in ways]

    def doorness(index: int) -> float:
        """How well a pass meets the tests for a door: 1 or more if it is one."""
        way, around = ways[index], surroundings[index]
        sides = regions.of(way.one), regions.of(way.other)
        own = np.isin(around, [h for h in np.unique(around).tolist() if regions.of(h) in sides])
        middle = own.shape[2] // 2
        spans = own[..., middle:].cumprod(2).sum(2) + own[..., middle::-1].cumprod(2).sum(2) - 1
        widths = np.maximum.accumulate(spans, axis=1) * resolution
        scores = []
        for depth, needed in (DOOR_DEPTH, WIDENING * way.width), (THIN_WALL, way.width + POST):
            # The pass may lie anywhere in the doorway, so try each pair of ends that far apart.
            before, behind = widths[:, : max(round(depth / resolution), 1)]
            narrower, wider = np.sort([before, behind[::-1]], axis=0)
            scores.append(np.minimum(narrower / needed, wider / (way.width + RECESSES)).max())
        return float(max(scores))

    queue = sorted((doorness(index), index) for index in range(len(ways)))
    while queue and queue[0][0] < 1:
        before, index = heapq.heappop(queue)
        way = ways[index]
        if regions.parts(way) and way.width > PASSAGE * regions.width_beside(way):
            if (now := doorness(index)) > before:
                heapq.heappush(queue, (now, index))
            else:
                regions.join(way)


def _hills_around(way: _Pass, hills: Array, resolution: float) -> Array:
    """The hills on lines parallel to a pass, by side, by depth and by position along the line."""
    centre, radius = np.array(divmod(way.cell, hills.shape[1])), round(way.width / resolution) + 3
    (top, left), (bottom, right) = np.maximum(centre - radius, 0), centre + radius + 1
    blocked = np.argwhere(hills[top:bottom, left:right] == 0) + np.array([top, left]) - centre
    # The pass runs from the nearest obstacle to the nearest one that lies opposite.
    distances = np.linalg.norm(blocked, axis=1)
    post = blocked[distances.argmin()]
    opposite = blocked @ post < -0.5 * distances * distances.min()
    other = blocked[opposite][distances[opposite].argmin()] if opposite.any() else -post
    along = (other - post) / np.linalg.norm(other - post)
    depths = np.arange(1, max(round(DOOR_DEPTH / resolution), 1) + 1) * [[1], [-1]]
    reach = round((WIDENING * way.width + RECESSES) / resolution)
    points = depths[..., None, None] * [-along[1], along[0]] + (centre + (post + other) / 2)
    points = points + np.arange(-reach, reach + 1)[:, None] * along
    cells = np.rint(points).astype(int).clip(0, np.subtract(hills.shape, 1))
    return np.asarray(hills[cells[..., 0], cells[..., 1]])


def _with_cupboards(rooms: Array, resolution: float) -> Array:
    """Give each room the small dents in the rectangle around it, as things lie on furniture."""
    for number, box in boxes(rooms):
        window = rooms[box]
        own = window == number
        body = opened(own, DOORWAY / resolution).view(np.uint8)
        if not (outlines := cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
            continue
        corners = np.rint(cv2.boxPoints(cv2.minAreaRect(np.vstack(outlines)))).astype(np.int32)
        rectangle = cv2.fillConvexPoly(np.zeros_like(body), corners, 1) > 0
        dents = opened(rectangle & ~own, SLIVER / resolution).view(np.uint8)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(dents, connectivity=4)
        pieces = np.asarray(labels, np.int32)
        taken: Array = stats[:, cv2.CC_STAT_AREA] * resolution**2 <= CUPBOARD
        taken[pieces[window > 0]] = taken[0] = False
        window[taken[pieces]] = number
    return rooms
