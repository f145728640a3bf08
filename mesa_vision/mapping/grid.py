"""Where the cells of a 2D grid lie in the world."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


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


def boxes(numbers: Array) -> list[tuple[int, tuple[slice, slice]]]:
    """Each number above 0 in a grid, with the rows and columns that hold it."""
    padded = np.pad(numbers, ((0, 0), (1, 1)))
    rows, columns = np.nonzero(padded[:, 1:] != padded[:, :-1])
    starting, ending = padded[rows, columns + 1], padded[rows, columns]
    found = []
    for number in np.unique(starting[starting > 0]).tolist():
        first, last = starting == number, ending == number
        down = slice(rows[first].min(), rows[first].max() + 1)
        found.append((number, (down, slice(columns[first].min(), columns[last].max()))))
    return found
