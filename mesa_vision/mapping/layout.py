"""Which room each cell of the floor belongs to, with each room's outline and goal."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mesa_vision.mapping.doors import split_at_doors
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Array, Box, Grid, boxes, nearest_numbers
from mesa_vision.mapping.polygons import one_polygon, rings_around

Goal = tuple[float, float, float]

# In metres.
REACH = 1.0
"""A point on a wall or on furniture belongs to the nearest room within this distance."""
ROBOT_RADIUS = 0.35
ROOMY = 0.8
"""A goal needs no more clearance than this."""


@dataclass
class Layout:
    """Rooms have numbers above 0. `floor` is the map that bounds them, if there is one."""

    grid: Grid
    numbers: Array
    goals: dict[int, Goal]
    floor: FloorMap | None = None
    left_out: Array | None = None
    """The cells that the owner has taken out of all rooms."""

    @classmethod
    def of(cls, floor: FloorMap) -> Layout:
        """The rooms of a floor map."""
        numbers = split_at_doors(floor)
        # Number them as one reads: in bands from the top, and from left to right.
        band = 0.5 / floor.grid.resolution
        order = sorted(
            boxes(numbers), key=lambda room: (-room[1][0].stop // band, room[1][1].start)
        )
        renumbered = np.zeros(numbers.max() + 1, np.int32)
        renumbered[[number for number, _ in order]] = np.arange(1, len(order) + 1)
        return cls(floor.grid, numbers, {}, floor).redivided(renumbered[numbers])

    def redivided(self, numbers: Array, left_out: Array | None = None) -> Layout:
        """The same floor, divided into other rooms."""
        layout = Layout(self.grid, numbers, {}, self.floor, left_out)
        # Without a floor map, only the poses that the robot had are known to be free.
        driven = [] if self.floor else list(self.goals.values())
        held = self.grid.read(numbers, np.reshape(driven, (-1, 3))[:, :2])
        poses = dict(zip(held.tolist(), driven))
        for number in layout._boxes:
            layout.goals[number] = poses.get(number) or layout._goal(number, np.empty((0, 2)))
        return layout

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

    def goals_clear_of(self, obstacles: Array) -> dict[int, Goal]:
        """The goals, moved away from (n, 2) points of obstacles that the floor map may lack."""
        goals = dict(self.goals)
        if self.floor:
            rooms = self.rooms_at(obstacles)
            for number in np.unique(rooms[rooms > 0]).tolist():
                own = obstacles[rooms == number]
                if (
                    np.linalg.norm(own - goals[number][:2], axis=1).min()
                    < (ROBOT_RADIUS + ROOMY) / 2
                ):
                    goals[number] = self._goal(number, own)
        return goals

    @cached_property
    def outlines(self) -> dict[int, list[Array]]:
        """Each room's rings of (n, 2) corners: the largest, then its holes and other parts."""
        return {
            number: rings_around(self.grid, box, self.numbers[box] == number)
            for number, box in self._boxes.items()
        }

    def polygon(self, number: int) -> Array:
        """A room as one polygon. Each further ring hangs on it by a cut without width."""
        return one_polygon(self.outlines[number])

    @cached_property
    def _boxes(self) -> dict[int, Box]:
        return dict(boxes(self.numbers))

    @cached_property
    def _areas(self) -> Array:
        assert self.floor
        areas = np.bincount(self.numbers[self.floor.free], minlength=self.numbers.max() + 1)
        return np.maximum(areas, 1)

    @cached_property
    def _nearest(self) -> Array:
        marked = self.numbers if self.left_out is None else self.numbers - self.left_out
        nearest, distance = nearest_numbers(marked)
        reach = REACH / self.grid.resolution if self.floor else np.inf
        return np.asarray(nearest.clip(0) * (distance <= reach))

    def _goal(self, number: int, obstacles: Array) -> Goal:
        """A roomy spot near a room's middle, which a robot can reach, facing its far end."""
        margin = math.ceil(2 * ROOMY / self.grid.resolution)
        box = tuple(slice(max(s.start - margin, 0), s.stop + margin) for s in self._boxes[number])
        corner = box[1].start, box[0].start
        own = self.numbers[box] == number
        free = (self.floor.free[box] if self.floor else own).copy()
        seen = np.rint(self.grid.to_pixels(obstacles) - corner).astype(int)
        seen = seen.clip(0, np.subtract(free.shape[::-1], 1))
        free[seen[:, 1], seen[:, 0]] = False
        clearance = cv2.distanceTransform(np.pad(free, 1).view(np.uint8), cv2.DIST_L2, 5)
        clearance = clearance[1:-1, 1:-1] * self.grid.resolution
        # The inside of a ring of tables is roomy too, but it is a small zone of its own.
        passable = (clearance > ROBOT_RADIUS).view(np.uint8)
        _, zones, stats, _ = cv2.connectedComponentsWithStats(passable)
        sizes = np.append(0, stats[1:, cv2.CC_STAT_AREA])[zones[own]]
        merit = np.minimum(clearance[own], ROOMY) * (sizes == sizes.max())
        pixels = np.argwhere(own)[:, ::-1] + corner
        best = pixels[merit >= merit.max() - 1e-3]
        spot = best[np.square(best - pixels.mean(axis=0)).sum(axis=1).argmin()]
        far = pixels[np.square(pixels - spot).sum(axis=1).argmax()]
        (x, y), (far_x, far_y) = self.grid.to_world([spot, far]).tolist()
        return x, y, math.atan2(far_y - y, far_x - x)
