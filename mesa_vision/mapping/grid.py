"""Where the cells of a 2D grid lie in the world."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import find_objects

Array = NDArray[Any]
Box = tuple[slice, slice]
"""Some rows and columns of a grid."""


@dataclass(frozen=True)
class Grid:
    """As in nav_msgs/OccupancyGrid: columns run along x and rows along y, from the origin."""

    shape: tuple[int, int]
    resolution: float
    origin: tuple[float, float, float]
    """The outer corner of the first cell: x, y and yaw."""

    @classmethod
    def around(cls, points: Array, resolution: float, margin: float) -> Grid:
        """An upright grid over (n, 2) points, with cell borders at multiples of the resolution."""
        low = np.floor((points.min(axis=0) - margin) / resolution)
        columns, rows = np.ceil((points.max(axis=0) + margin) / resolution) - low
        x, y = (low * resolution).round(6).tolist()
        return cls((int(rows), int(columns)), resolution, (x, y, 0.0))

    def to_world(self, pixels: ArrayLike) -> Array:
        """The points at these (column, row) positions. Whole numbers are the centres of cells."""
        metres = (np.asarray(pixels, float) + 0.5) * self.resolution
        return np.asarray(metres @ self._axes() + self.origin[:2])

    def to_pixels(self, points: ArrayLike) -> Array:
        """The inverse of `to_world`."""
        metres = (np.asarray(points, float) - self.origin[:2]) @ self._axes().T
        return np.asarray(metres / self.resolution - 0.5)

    def cells(self, points: ArrayLike) -> tuple[tuple[Array, Array], Array]:
        """An index of the cells under those of (n, 2) points that lie on the grid, and which do."""
        pixels = np.floor(self.to_pixels(points) + 0.5)
        inside = np.asarray(((pixels >= 0) & (pixels < self.shape[::-1])).all(axis=1))
        columns, rows = pixels[inside].astype(int).T
        return (rows, columns), inside

    def read(self, values: Array, points: ArrayLike) -> Array:
        """The values under (n, 2) points, and 0 off the grid."""
        index, inside = self.cells(points)
        found = np.zeros(len(inside), values.dtype)
        found[inside] = values[index]
        return found

    def _axes(self) -> Array:
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.array([[cos, sin], [-sin, cos]])


def boxes(numbers: Array) -> list[tuple[int, Box]]:
    """Each number above 0 in a grid, with the rows and columns that hold it."""
    return [(number, box) for number, box in enumerate(find_objects(numbers), start=1) if box]


def nearest_numbers(numbers: Array) -> tuple[Array, Array]:
    """For each cell, the nearest number that is not 0, and its distance in cells."""
    if not numbers.any():
        return numbers, np.full(numbers.shape, np.inf)
    distance, index = cv2.distanceTransformWithLabels(
        (numbers == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return numbers[numbers != 0][index - 1], distance


def opened(cells: Array, side: float) -> Array:
    """The cells that a square of this side, in cells, can cover while it stays among them."""
    square = np.ones((round(side) | 1,) * 2, np.uint8)
    return np.asarray(
        cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, square, borderValue=0) > 0
    )


def grown(cells: Array, reach: float) -> Array:
    """The cells, and those within this many rows and columns of them, which is at least one."""
    square = np.ones((2 * max(round(reach), 1) + 1,) * 2, np.uint8)
    return np.asarray(cv2.dilate(cells.view(np.uint8), square) > 0)
