"""What a counter says of one frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.points import REACH, find_points
from mesa_vision.counting.prepare.truth import resample, rescale_dots

OK, UNFAMILIAR, NO_VIEW = 'ok', 'unfamiliar', 'no_view'
SIGMA = 0.2
"""The σ of the ground truth, as a share of an object's width."""
LINES = 8
"""A region is summed along this many scan lines in each row of cells."""


class Point(NamedTuple):
    """One object, in pixels of the image."""

    label: str
    x: float
    y: float
    confidence: float
    size: float
    """The rough width of the counter's objects. It is not measured for each one."""


class ClassCount(float):
    """The count of one class: a number that also carries its interval and its density."""

    low: float
    high: float
    grid: NDArray[np.float32]
    """The density as it was found, before a sure count was rounded."""

    def __new__(
        cls,
        total: float,
        low: float = math.nan,
        high: float = math.nan,
        grid: NDArray[np.float32] | None = None,
    ) -> ClassCount:
        count = super().__new__(cls, total)
        count.low, count.high = low, high
        count.grid = np.zeros((1, 1), np.float32) if grid is None else grid
        return count

    @property
    def total(self) -> float:
        return float(self)


@dataclass(frozen=True)
class Count:
    """Numbers that are not known are NaN: all of them with the status `no_view`."""

    total: float
    regions: dict[str, float]
    grid: NDArray[np.float32]
    """The density on a coarse grid over the whole image."""
    depth: NDArray[np.float32] | None
    """Metres on the same grid, if the model weights by depth."""
    size: tuple[int, int]
    """The image's width and height."""
    mask: NDArray[np.bool_] | None
    low: float = math.nan
    high: float = math.nan
    """The ends of the 90% interval. A model of format version 1 has none."""
    region_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    status: str = OK
    reason: str = ''
    """Why the status is not `ok`. It is one of a few fixed phrases, so reasons can be tallied."""
    unlikeness: float = 0.0
    """How far the frame is from those of training. Above 1, it is unfamiliar."""
    classes: dict[str, ClassCount] = field(default_factory=dict)
    """Each class's own count. `total`, `grid` and the regions are of all classes together."""
    spread: float = 1.0
    """The σ of one object's density, in cells of the grid."""

    @cached_property
    def points(self) -> list[Point]:
        """The objects that the counter is fairly sure of, class by class, the surest first."""
        points = []
        for label, count in self.classes.items():
            cells = count.grid.shape[1], count.grid.shape[0]
            width = REACH * self.spread * self.size[0] / cells[0]
            found = find_points(count.grid, self.spread)
            places = rescale_dots(found[:, :2], cells, self.size)
            points += [
                Point(label, x, y, mass, width)
                for (x, y), mass in zip(places.tolist(), found[:, 2].tolist())
            ]
        return points

    def density(self) -> NDArray[np.float32]:
        """Return a map of the image's size that sums to the total."""
        if self.status == NO_VIEW:
            return np.full(self.size[::-1], np.nan, np.float32)
        density = resample(self.grid, self.size[::-1])
        if self.mask is not None and self.total:
            spilt = density.sum(where=~self.mask, dtype=np.float64)
            density += np.float32(spilt / max(1, np.count_nonzero(self.mask)))
            density *= self.mask
        return density


def polygon_sums(
    cells: NDArray[Any], polygons: list[NDArray[np.float64]], size: tuple[int, int]
) -> list[float]:
    """Integrate cells that cover an image of (width, height) over polygons in its pixels.

    By Green's theorem, each edge adds or takes away the mass to its left. Polygons that share an
    edge therefore share no mass.
    """
    rows, columns = cells.shape
    if not polygons:
        return []
    before = np.cumsum(cells, axis=1, dtype=np.float64)
    lines = (np.arange(rows * LINES) + 0.5) / LINES
    sums = []
    for polygon in polygons:
        corners = (polygon + 0.5) * np.divide((columns, rows), size)
        total = area = 0.0
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0)):
            area += x0 * y1 - x1 * y0
            y = lines[(lines >= min(y0, y1)) & (lines < max(y0, y1))]
            x = np.clip(x0 + (x1 - x0) * (y - y0) / (y1 - y0 or 1), 0, columns)
            row, column = y.astype(int), np.minimum(x.astype(int), columns - 1)
            left = before[row, column] - cells[row, column] * (column + 1 - x)
            total += np.sign(y1 - y0) * left.sum() / LINES
        sums.append(float(np.sign(area) * total))
    return sums
