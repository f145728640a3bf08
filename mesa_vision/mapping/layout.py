"""Which room each cell of the floor belongs to, with each room's outline and goal."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mesa_vision.mapping.doors import split_at_doors
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Array, Grid, boxes

Goal = tuple[float, float, float]

REACH = 1.0
"""Metres. A point on a wall or on furniture belongs to the nearest room within this distance."""
ROBOT_RADIUS = 0.35
ROOMY = 0.8
"""A goal needs no more clearance than this."""


@dataclass
class Layout:
    """Rooms are numbered from 1. `floor` is the map that bounds them, if there is one."""

    grid: Grid
    numbers: Array
    goals: dict[int, Goal]
    floor: FloorMap | None = None

    @classmethod
    def of(cls, floor: FloorMap) -> Layout:
        """The rooms of a floor map."""
        numbers = split_at_doors(floor.free, floor.grid.resolution)
        # Number them as one reads: in bands from the top, and from left to right.
        band = 0.5 / floor.grid.resolution
        order = sorted(
            boxes(numbers), key=lambda room: (-room[1][0].stop // band, room[1][1].start)
        )
        renumbered = np.zeros(numbers.max() + 1, np.int32)
        renumbered[[number for number, _ in order]] = np.arange(1, len(order) + 1)
        numbers = renumbered[numbers]
        return cls(floor.grid, numbers, _goals(floor, numbers), floor)

    def rooms_at(self, points: Array) -> Array:
        """The room of each of (n, 2) points, or 0."""
        if not self.floor:  # Without walls, nothing lies outside the building.
            pixels = self.grid.to_pixels(points).clip(0, np.subtract(self.grid.shape[::-1], 1))
            points = self.grid.to_world(pixels)
        return self.grid.read(self._nearest, points)

    def shares(self, points: Array, side: float) -> Array:
        """By room number, the share of its free floor under squares around these points."""
        assert self.floor
        covered = np.zeros(self.grid.shape, bool)
        parts = math.ceil(side / self.grid.resolution - 1e-6) + bool(self.grid.origin[2])
        steps = ((np.arange(parts) + 0.5) / parts - 0.5) * side
        offsets = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 1, 2)
        covered[self.grid.cells((points + offsets).reshape(-1, 2))[0]] = True
        under = self.numbers[covered & self.floor.free]
        return np.asarray(np.bincount(under, minlength=len(self._areas)) / self._areas)

    @cached_property
    def outlines(self) -> dict[int, list[Array]]:
        """Each room's rings of (n, 2) corners: the outer one, then its holes."""
        rings = {}
        for number, (rows, columns) in boxes(self.numbers):
            # Doubled, so that an outline runs close to the cells' borders.
            own = (self.numbers[rows, columns] == number).view(np.uint8).repeat(2, 0).repeat(2, 1)
            found = cv2.findContours(own, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            least = 0.5 / (self.grid.resolution / 2) ** 2
            outer, *others = sorted(found, key=cv2.contourArea, reverse=True)
            kept = [outer, *(ring for ring in others if cv2.contourArea(ring) > least)]
            corner = np.array([columns.start, rows.start]) - 0.25
            rings[number] = [
                self.grid.to_world(cv2.approxPolyDP(ring, 1.1, True)[:, 0] / 2 + corner)
                for ring in kept
            ]
        return rings

    def polygon(self, number: int) -> Array:
        """A room as one polygon. Each hole hangs on the outline by a cut without width."""
        polygon, *holes = self.outlines[number]
        for hole in holes:
            distances = np.linalg.norm(polygon[:, None] - hole, axis=2)
            at, to = divmod(int(distances.argmin()), len(hole))
            polygon = np.vstack([polygon[: at + 1], hole[to:], hole[: to + 1], polygon[at:]])
        return polygon

    @cached_property
    def _areas(self) -> Array:
        assert self.floor
        return np.maximum(np.bincount(self.numbers[self.floor.free]), 1)

    @cached_property
    def _nearest(self) -> Array:
        if not self.numbers.any():
            return self.numbers
        distance, index = cv2.distanceTransformWithLabels(
            (self.numbers == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        nearest = self.numbers[self.numbers > 0][index - 1]
        return np.asarray(
            nearest * (distance * self.grid.resolution <= REACH) if self.floor else nearest
        )


def _goals(floor: FloorMap, numbers: Array) -> dict[int, Goal]:
    """In each room a roomy spot near its middle, which a robot can reach, facing its far end."""
    free = np.pad(floor.free, 1).view(np.uint8)
    clearance = cv2.distanceTransform(free, cv2.DIST_L2, 5)[1:-1, 1:-1] * floor.grid.resolution
    _, zones, stats, _ = cv2.connectedComponentsWithStats((clearance > ROBOT_RADIUS).view(np.uint8))
    zone_sizes = np.append(0, stats[1:, cv2.CC_STAT_AREA])
    goals = {}
    for number, box in boxes(numbers):
        rows, columns = np.nonzero((numbers[box] == number) & floor.free[box])
        if not len(rows):
            continue
        cells = rows + box[0].start, columns + box[1].start
        pixels = np.column_stack(cells[::-1])
        # The inside of a ring of tables is roomy too, but it is a small zone of its own.
        sizes = zone_sizes[zones[cells]]
        merit = np.minimum(clearance[cells], ROOMY) * (sizes == sizes.max())
        best = pixels[merit >= merit.max() - 1e-3]
        spot = best[np.square(best - pixels.mean(axis=0)).sum(axis=1).argmin()]
        far = pixels[np.square(pixels - spot).sum(axis=1).argmax()]
        (x, y), (far_x, far_y) = floor.grid.to_world([spot, far]).tolist()
        goals[number] = x, y, math.atan2(far_y - y, far_x - x)
    return goals
