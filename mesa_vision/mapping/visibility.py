"""How well a frame could have seen a point in the world, and which floor it saw."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mesa_vision.compiled import compiled
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.sighting import DepthView

# Lengths are in metres.
RANGE, FARTHEST_RANGE = 8.0, 30.0
BEHIND, BEHIND_SHARE = 0.2, 0.03
"""A frame could have seen what lies this far, plus this share of the depth, behind a surface."""
NEAR = 2.0
"""Beyond this depth, a frame's weight falls with the square of the depth."""
EDGE = 0.3
"""The weight also falls within this distance of the view's edge, which cuts objects in two."""
CLEAR = 0.25
"""A point is in empty space if no surface is this near to it, across the ray or along it."""
CELL = 0.1
"""The side of a cell of floor."""
WALL = (-0.1, 0.6)
"""A surface between these heights above the camera is a wall. One below is floor or furniture."""
FURNITURE = (0.2, 1.5)
"""A surface between these heights above the world's origin is in a robot's way."""


@dataclass(frozen=True)
class PosedView:
    """A frame's depth with the 4×4 pose of its optical frame. It sees as deep as `farthest`."""

    view: DepthView
    pose: Array
    farthest: float = RANGE
    mount: Array | None = None
    """The same pose in the frame of the robot's base, if that is known."""

    def goals_facing(self, points: Array) -> Array:
        """The x, y and yaw of the robot, turned where it stands to face each point."""
        ahead = self.pose[:2, 2]
        base = self.pose if self.mount is None else self.pose @ np.linalg.inv(self.mount)
        heading = ahead if self.mount is None else base[:2, 0]
        turn = math.atan2(heading[1], heading[0]) - math.atan2(ahead[1], ahead[0])
        towards = points - self.position
        yaws = (np.arctan2(towards[:, 1], towards[:, 0]) + turn + np.pi) % math.tau - np.pi
        return np.column_stack([np.tile(base[:2, 3], (len(points), 1)), yaws])

    @property
    def position(self) -> Array:
        return self.pose[:3, 3]

    def local(self, points: Array) -> Array:
        """(n, 3) points of the world in the optical frame."""
        return np.asarray((points - self.position) @ self.pose[:3, :3])

    def weights(self, points: Array) -> Array:
        """How well it sees each point: 1 for a near one in plain view, and 0 for a hidden one."""
        local, depth = self.local(points), self.view.depth
        return np.asarray(_weights(local, depth, self.view.pinhole, self.farthest, self._deepest))

    def sees_through(self, points: Array) -> Array:
        """Whether it shows each point to lie in empty space."""
        return np.asarray(_in_empty_space(self.local(points), self.view.depth, self.view.pinhole))

    def margins(self, points: Array) -> Array:
        """How far each point lies inside the view's nearest edge. It is negative outside."""
        return np.asarray(_margins(self.local(points), self.view.depth.shape, self.view.pinhole))

    def floor(self) -> Array:
        """Rows of a cell's two indices, whether a wall is seen there, and whether furniture is."""
        return np.asarray(_floor(self.view.depth, self.view.pinhole, self.pose, self.farthest))

    @cached_property
    def _deepest(self) -> float:
        return float(np.fmax.reduce(self.view.depth, axis=None, initial=0.0))


def warm_up() -> None:
    """Compile the loops now. On a first run that takes seconds, in which frames would be lost."""
    view = PosedView(DepthView(np.ones((2, 2), np.float32), (1.0, 1.0, 0.5, 0.5)), np.eye(4))
    for method in view.weights, view.sees_through, view.margins:
        method(np.ones((1, 3)))
    view.floor()


@compiled()
def _margins(points: Array, shape: tuple[int, int], pinhole: tuple[float, ...]) -> Array:
    fx, fy, cx, cy = pinhole
    margins = np.empty(len(points))
    for index in range(len(points)):
        x, y, z = points[index]
        across = min(x + (cx + 0.5) / fx * z, (shape[1] - cx - 0.5) / fx * z - x)
        margins[index] = min(across, y + (cy + 0.5) / fy * z, (shape[0] - cy - 0.5) / fy * z - y)
    return margins


@compiled()
def _weights(
    points: Array, depth: Array, pinhole: tuple[float, ...], farthest: float, deepest: float
) -> Array:
    fx, fy, cx, cy = pinhole
    weights, margins = np.zeros(len(points)), _margins(points, depth.shape, pinhole)
    for index in range(len(points)):
        x, y, z = points[index]
        if margins[index] > 1e-6 and z <= farthest:
            surface = depth[round(fy * y / z + cy), round(fx * x / z + cx)]
            # A hole hides nothing that is well within the sensor's reach: it is mostly too far.
            limit = surface * (1 + BEHIND_SHARE) + BEHIND if surface > 0 else 0.8 * deepest
            if z <= limit:
                weights[index] = (min(margins[index] / EDGE, 1) * NEAR / max(z, NEAR)) ** 2
    return weights


@compiled()
def _in_empty_space(points: Array, depth: Array, pinhole: tuple[float, ...]) -> Array:
    fx, fy, cx, cy = pinhole
    empty, margins = np.zeros(len(points), np.bool_), _margins(points, depth.shape, pinhole)
    for index in range(len(points)):
        x, y, z = points[index]
        if margins[index] > 1e-6:
            row, column = round(fy * y / z + cy), round(fx * x / z + cx)
            half = math.ceil(min(CLEAR * fx / z, 20))
            window = depth[
                max(row - half, 0) : row + half + 1, max(column - half, 0) : column + half + 1
            ]
            limit = z * (1 + BEHIND_SHARE) + CLEAR
            empty[index] = (window > limit).any() and not (window <= limit).any()
    return empty


@compiled()
def _floor(depth: Array, pinhole: tuple[float, ...], pose: Array, farthest: float) -> Array:
    fx, fy, cx, cy = pinhole
    widest = math.hypot(max(cx, depth.shape[1] - cx) / fx, max(cy, depth.shape[0] - cy) / fy)
    radius = int(farthest * math.hypot(1, widest) / CELL) + 2
    left, bottom = math.floor(pose[0, 3] / CELL) - radius, math.floor(pose[1, 3] / CELL) - radius
    seen = np.zeros((2 * radius + 1, 2 * radius + 1), np.int16)  # Bits: seen, wall, furniture.
    for column in range(depth.shape[1]):
        last_x, last_y, last_z = 0.0, 0.0, math.inf
        for row in range(depth.shape[0]):
            ahead = float(depth[row, column])
            if not 0 < ahead <= farthest:
                last_z = math.inf
                continue
            right, down = (column - cx) / fx * ahead, (row - cy) / fy * ahead
            x = (pose[0, 0] * right + pose[0, 1] * down + pose[0, 2] * ahead + pose[0, 3]) / CELL
            y = (pose[1, 0] * right + pose[1, 1] * down + pose[1, 2] * ahead + pose[1, 3]) / CELL
            z = pose[2, 0] * right + pose[2, 1] * down + pose[2, 2] * ahead
            if z < WALL[1]:
                in_the_way = FURNITURE[0] < z + pose[2, 3] < FURNITURE[1]
                seen[int(x - left), int(y - bottom)] |= 1 + 2 * (z >= WALL[0]) + 4 * in_the_way
            if z < WALL[0] and abs(z - last_z) < CELL / 2:
                # Far floor is seen at a slant, so the level stretch from the last row is filled.
                length = math.hypot(x - last_x, y - last_y)
                for step in range(1, int(length) + 1):
                    i, j = x + step / length * (last_x - x), y + step / length * (last_y - y)
                    seen[int(i - left), int(j - bottom)] |= 1
            last_x, last_y, last_z = x, y, z
    columns, rows = np.nonzero(seen)
    cells = np.empty((len(rows), 4), np.int64)
    for index in range(len(rows)):
        bits = seen[columns[index], rows[index]]
        cells[index] = columns[index] + left, rows[index] + bottom, bits >> 1 & 1, bits >> 2
    return cells
