"""Finds how a floor map lies on an earlier one, as a new SLAM run starts its frame elsewhere."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import cKDTree

from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Array, Grid, grown

SAME_WALL = 0.15
"""Metres by which two maps of one wall may differ."""
SAME_BUILDING = 0.7
"""The share of their walls that two maps of one building have in common."""
MARGIN = 0.03
"""By this share the best placement must beat all others. In a symmetric building it does not."""
SMALL_MOVE = 0.5
"""Metres. Rooms are found again by their overlap after a smaller move."""
ANGLES, SEARCH_CELLS, CANDIDATES, MOST_POINTS = 180, 100, 8, 3000


@dataclass(frozen=True)
class Move:
    """A turn about the origin, and then a shift. Points are complex numbers, x + iy."""

    turn: complex
    shift: complex

    def points(self, points: Array) -> Array:
        """Move (n, 2) points."""
        return _pairs((points @ (1, 1j)) * self.turn + self.shift)

    def pose(self, pose: list[float]) -> list[float]:
        """Move x, y and, if it is there, the yaw."""
        yaws = [float(np.angle(np.exp(1j * yaw) * self.turn)) for yaw in pose[2:]]
        return [*self.points(np.array([pose[:2]]))[0].tolist(), *yaws]


def move_between(old: FloorMap, new: FloorMap) -> Move | None:
    """How the building has moved. None if it has not, or if the maps leave that in doubt."""
    before, after = _wall_points(old), _wall_points(new)
    if min(len(before), len(after)) < 3:
        return None
    walls, sample = cKDTree(after), before[:: 1 + len(before) // MOST_POINTS]

    def fit(move: Move) -> float:
        """The lesser of the two maps' shares of walls that lie on a wall of the other."""
        moved = move.points(before)
        distances = walls.query(moved)[0], cKDTree(moved).query(after)[0]
        return min(float(np.mean(each <= SAME_WALL)) for each in distances)

    def distance(one: Move, other: Move) -> float:
        return float(np.linalg.norm(one.points(sample) - other.points(sample), axis=1).max())

    # A map that is still growing holds the walls of the last one where they were.
    if np.mean(walls.query(sample)[0] <= SAME_WALL) >= 1 - MARGIN:
        return None
    still = Move(1, 0)
    moves = [still, *(_refined(move, sample, walls) for move in _rough_moves(before, after))]
    fits = [fit(move) for move in moves]
    best = moves[int(np.argmax(fits))]
    rivals = [f for f, move in zip(fits, moves) if distance(move, best) > SMALL_MOVE]
    is_clear = max(fits) >= max([SAME_BUILDING, *(each + MARGIN for each in rivals)])
    return best if is_clear and distance(best, still) > SMALL_MOVE else None


def _wall_points(floor: FloorMap) -> Array:
    return floor.grid.to_world(np.argwhere(floor.occupied & grown(floor.free, 1))[:, ::-1])


def _pairs(points: Array) -> Array:
    return np.column_stack([points.real, points.imag])


def _rough_moves(before: Array, after: Array) -> list[Move]:
    """The turns, each with its best shift, under which coarse pictures of the walls agree most."""
    centre = complex(*(before.min(axis=0) + before.max(axis=0)) / 2)
    around = before @ (1, 1j) - centre
    radius = float(np.abs(around).max())
    cell = max(2 * radius, *np.ptp(after, axis=0)) / SEARCH_CELLS
    small, large = (
        Grid.around(np.zeros((1, 2)), cell, radius),
        Grid.around(after, cell, radius + cell),
    )

    def picture(grid: Grid, points: Array) -> Array:
        pixels = np.zeros(grid.shape, np.float32)
        pixels[grid.cells(points)[0]] = 1
        return pixels

    target, found = cv2.GaussianBlur(picture(large, after), (0, 0), 1), []
    for turn in np.exp(2j * math.pi * np.arange(ANGLES) / ANGLES):
        turned = picture(small, _pairs(around * turn))
        _, score, _, at = cv2.minMaxLoc(cv2.matchTemplate(target, turned, cv2.TM_CCORR))
        shift = complex(*(large.to_world(at) - small.to_world((0, 0)))) - centre * turn
        found.append((score / turned.sum(), Move(turn, shift)))
    scores = np.array([score for score, _ in found])
    peaks = np.flatnonzero((scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1)))
    return [found[index][1] for index in peaks[np.argsort(-scores[peaks])[:CANDIDATES]]]


def _refined(move: Move, points: Array, walls: cKDTree) -> Move:
    """Iterative closest points. Walls that only one map has are too far off to be paired."""
    for _ in range(30):
        distances, nearest = walls.query(move.points(points))
        close = distances <= max(np.median(distances), SMALL_MOVE)
        source, target = points[close] @ (1, 1j), walls.data[nearest[close]] @ (1, 1j)
        turn = np.exp(1j * np.angle(np.vdot(source - source.mean(), target - target.mean())))
        move = Move(turn, target.mean() - source.mean() * turn)
    return move
