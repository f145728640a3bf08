"""Counts each object once, from however many frames it was seen.

Each bit of density is lifted to its voxel by depth and pose. A voxel's count is its density,
averaged over all frames that could have seen it, whether or not they found anything there. The
sum over voxels is the number of objects or, for those that move, the mean number present.
"""

from __future__ import annotations

import math

import numpy as np

from mesa_vision.compiled import compiled
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.layer import CELL, FAINTEST, FLOOR, OBJECTS, Layer
from mesa_vision.mapping.sighting import DepthView

# Lengths are in metres.
RANGE, FARTHEST_RANGE = 8.0, 30.0
BEHIND, BEHIND_SHARE = 0.15, 0.03
"""A frame could have seen what lies this far, plus this share of the depth, behind a surface."""
NEAR = 1.5
"""Beyond this depth, a frame's weight falls with the square of the depth."""
EDGE = 0.3
"""The weight also falls within this distance of the view's edge, which cuts objects in two."""
WALL = (-0.1, 0.6)
"""A surface between these heights above the camera is a wall. One below is floor or furniture."""

_SIDE = 16
"""Voxels are kept in cubic blocks of this side, made when they are first in view."""
_DENSITY, _VIEWS, _BEST, _SURFACE = range(4)
"""Of each voxel: its weighted density, the sum and the greatest of its weights, and its kind."""
_IS_FLOOR, _IS_WALL = 1, 2


class Fusion:
    """The sums of one stay. Their memory follows the space in view, and not the time."""

    def __init__(self, farthest: float = RANGE) -> None:
        self._farthest = float(farthest)
        self._slots: dict[tuple[int, ...], int] = {}
        self._blocks = np.zeros((0, 4, _SIDE, _SIDE, _SIDE), np.float32)
        self._to_world = np.eye(4)

    def move(self, motion: Array) -> None:
        """Carry all that was fused along with a jump of the localiser."""
        self._to_world = motion @ self._to_world

    def add(self, view: DepthView, pose: Array) -> None:
        """Fuse one frame, taken from this pose of its optical frame."""
        pose = np.linalg.inv(self._to_world) @ pose
        pinhole, depth = np.array(view.pinhole), np.ascontiguousarray(view.depth, np.float32)
        low, needed = _blocks_in_view(depth, pinhole, pose, self._farthest)
        in_view = np.argwhere(needed) + low
        slots = self._slots_of(in_view)
        weights = _weights(in_view, depth, pinhole, np.linalg.inv(pose), self._farthest)
        _add_weights(self._blocks, slots, weights)
        table = np.full(needed.shape, -1)
        table[needed] = np.arange(len(slots))
        density = np.ascontiguousarray(view.density, np.float32)
        _lift(
            self._blocks, slots, weights, table, low, depth, density, pinhole, pose, self._farthest
        )

    def _slots_of(self, blocks: Array) -> Array:
        """Where each of (n, 3) blocks is stored. New ones are given room."""
        keys = map(tuple, blocks.tolist())
        slots = np.array([self._slots.setdefault(key, len(self._slots)) for key in keys], int)
        if len(self._slots) > len(self._blocks):
            grown = np.zeros((len(self._slots) * 3 // 2, *self._blocks.shape[1:]), np.float32)
            grown[: len(self._blocks)] = self._blocks
            self._blocks = grown
        return slots

    def quality(self, points: Array) -> Array:
        """The greatest weight that a frame gave to each of (n, 3) points in the world, or 0."""
        local = (points - self._to_world[:3, 3]) @ self._to_world[:3, :3]
        blocks, within = np.divmod(np.floor(local / CELL).astype(int), _SIDE)
        slots, keys = np.full(len(points), -1), np.array(list(self._slots), int).reshape(-1, 3)
        near = np.isin(blocks[:, 0], keys[:, 0]) & np.isin(blocks[:, 1], keys[:, 1])
        slots[near] = [self._slots.get(tuple(key), -1) for key in blocks[near].tolist()]
        quality, (x, y, z) = np.zeros(len(points)), within[slots >= 0].T
        quality[slots >= 0] = self._blocks[slots[slots >= 0], _BEST, x, y, z]
        return quality

    def layer(self, time: float) -> Layer:
        """The objects and the floor that were seen, in the world."""
        blocks = self._blocks[: len(self._slots)]
        slot, x, y, z = np.nonzero((blocks[:, _DENSITY] != 0) | (blocks[:, _SURFACE] > 0))
        density, views, best, surface = blocks[slot, :, x, y, z].T
        corners = np.array(list(self._slots), int).reshape(-1, 3)[slot] * _SIDE
        points = (corners + np.column_stack([x, y, z]) + 0.5) * CELL
        points = points @ self._to_world[:3, :3].T + self._to_world[:3, 3]

        counts = density / np.maximum(views, 1e-20)
        found = np.abs(counts) >= FAINTEST
        objects = np.zeros(found.sum(), OBJECTS)
        objects['point'], objects['count'], objects['time'] = points[found], counts[found], time

        cells = np.floor(points[:, :2] / CELL).astype(np.int32)
        floor = np.zeros((surface > 0).sum(), FLOOR)
        floor['cell'], floor['time'] = cells[surface > 0], time
        floor['wall'] = surface[surface > 0] == _IS_WALL
        floor['quality'] = best[surface > 0]
        return Layer.of(objects, floor)


@compiled()
def _point(row: int, column: int, depth: float, pinhole: Array, pose: Array) -> tuple[float, ...]:
    """A cell of the view at a depth, in voxels of the world."""
    x, y = (column - pinhole[2]) / pinhole[0] * depth, (row - pinhole[3]) / pinhole[1] * depth
    return (
        (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * depth + pose[0, 3]) / CELL,
        (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * depth + pose[1, 3]) / CELL,
        (pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * depth + pose[2, 3]) / CELL,
    )


@compiled()
def _blocks_in_view(
    depth: Array, pinhole: Array, pose: Array, farthest: float
) -> tuple[Array, Array]:
    """The lowest block of a box around the camera, and which blocks of it the rays pass."""
    rows, columns = depth.shape
    wide = max(pinhole[2], columns - pinhole[2]) / pinhole[0]
    high = max(pinhole[3], rows - pinhole[3]) / pinhole[1]
    radius = int(farthest * math.sqrt(1 + wide**2 + high**2) / (CELL * _SIDE)) + 2
    low = np.floor(pose[:3, 3] / (CELL * _SIDE)).astype(np.int64) - radius
    needed = np.zeros((2 * radius + 1, 2 * radius + 1, 2 * radius + 1), np.bool_)
    for row in range(rows):
        for column in range(columns):
            surface = float(depth[row, column])
            if not surface > 0:
                continue
            end = min(surface * (1 + BEHIND_SHARE) + BEHIND, farthest)
            steps = int(end / (2 * CELL)) + 1 if row % 3 == 0 and column % 3 == 0 else 0
            for step in range(steps + 1):
                along = end * step / steps if step else min(surface, farthest)
                x, y, z = _point(row, column, along, pinhole, pose)
                i, j, k = math.floor(x / _SIDE), math.floor(y / _SIDE), math.floor(z / _SIDE)
                needed[i - low[0], j - low[1], k - low[2]] = True
    return low, needed


@compiled()
def _weights(blocks: Array, depth: Array, pinhole: Array, m: Array, farthest: float) -> Array:
    """How well a frame sees each voxel of these blocks. `m` takes the world to the camera."""
    rows, columns = depth.shape
    weights = np.zeros((len(blocks), _SIDE, _SIDE, _SIDE), np.float32)
    for block in range(len(blocks)):
        x0, y0, z0 = (blocks[block] * _SIDE + 0.5) * CELL
        for i in range(_SIDE):
            for j in range(_SIDE):
                for k in range(_SIDE):
                    x, y, z = x0 + i * CELL, y0 + j * CELL, z0 + k * CELL
                    ahead = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
                    if not 0 < ahead <= farthest:
                        continue
                    right = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]
                    down = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]
                    column = pinhole[0] * right / ahead + pinhole[2] + 0.5
                    row = pinhole[1] * down / ahead + pinhole[3] + 0.5
                    inside = min(column, columns - column, row, rows - row) * ahead / pinhole[0]
                    if (
                        inside > 0
                        and ahead <= depth[int(row), int(column)] * (1 + BEHIND_SHARE) + BEHIND
                    ):
                        weights[block, i, j, k] = (
                            min(inside / EDGE, 1) * NEAR / max(ahead, NEAR)
                        ) ** 2
    return weights


@compiled()
def _add_weights(blocks: Array, slots: Array, weights: Array) -> None:
    for block, slot in enumerate(slots):
        views, best = blocks[slot, _VIEWS].ravel(), blocks[slot, _BEST].ravel()
        for voxel, weight in enumerate(weights[block].ravel()):
            views[voxel] += weight
            best[voxel] = max(best[voxel], weight)


@compiled()
def _lift(
    blocks: Array,
    slots: Array,
    weights: Array,
    table: Array,
    low: Array,
    depth: Array,
    density: Array,
    pinhole: Array,
    pose: Array,
    farthest: float,
) -> None:
    """Add each cell's density to its voxel, and mark the floor and walls that it lies on."""

    def voxel(x: float, y: float, z: float) -> tuple[int, int, int, int]:
        i, j, k = math.floor(x), math.floor(y), math.floor(z)
        block = table[i // _SIDE - low[0], j // _SIDE - low[1], k // _SIDE - low[2]]
        return block, i % _SIDE, j % _SIDE, k % _SIDE

    for column in range(depth.shape[1]):
        last_x, last_y, last_z = 0.0, 0.0, math.inf
        for row in range(depth.shape[0]):
            ahead = float(depth[row, column])
            if not 0 < ahead <= farthest:
                last_z = math.inf
                continue
            x, y, z = _point(row, column, ahead, pinhole, pose)
            block, i, j, k = voxel(x, y, z)
            blocks[slots[block], _DENSITY, i, j, k] += (
                weights[block, i, j, k] * density[row, column]
            )
            height = z * CELL - pose[2, 3]
            if WALL[0] <= height < WALL[1]:
                blocks[slots[block], _SURFACE, i, j, k] = _IS_WALL
            elif height < WALL[0]:
                # Far floor is seen at a slant, so the level stretch from the last row is filled.
                length = math.hypot(x - last_x, y - last_y) if abs(z - last_z) < 0.5 else 0.0
                for step in range(int(length) + 1):
                    share = step / max(length, 1.0)
                    block, i, j, k = voxel(x + share * (last_x - x), y + share * (last_y - y), z)
                    if block >= 0:
                        blocks[slots[block], _SURFACE, i, j, k] = _IS_FLOOR
            last_x, last_y, last_z = x, y, z
