"""Dots proposed from a density: one for each unit of it, at its peaks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mesa_vision.camera.frame import Image
from mesa_vision.counting.count import Count
from mesa_vision.data.dotted import Dots

LEAST_MASS = 0.3
"""Of the density around a peak, for it to be proposed."""
LEAST_HEIGHT = 0.25
"""Of a peak, as a share of the frame's high ones."""
ROUNDING = 0.2
"""Added before a peak's mass is rounded down: two dots on one object are the likelier mistake."""
BLURS = 0.8, 1.5, 3.0
"""In cells."""
COARSE_GRID = 100_000
"""Cells. A grid of fewer may have only two or three across an object."""


def propose_dots(count: Count) -> Dots:
    """Give each cell's density to the peak that it climbs to, and put dots on the heavy peaks."""
    if not count.total >= LEAST_MASS:
        return np.empty((0, 2))
    floor = max(0.0, float(np.percentile(count.grid, 20)))  # An even floor is no object.
    grid = np.maximum(count.grid - floor, 0).astype(np.float32)
    # The sharpness with the most peaks that are heavy enough: noise splits them, and blur joins.
    basins = max(_at_each_sharpness(grid), key=lambda each: (each.masses >= LEAST_MASS).sum())
    peaks = np.flatnonzero(basins.masses >= LEAST_MASS)
    if not len(peaks):
        return np.empty((0, 2))
    heights = basins.heights.ravel()[peaks]
    peaks = peaks[heights >= LEAST_HEIGHT * np.percentile(heights, 75)]
    # Objects that are larger than those of training each get more than one unit of density.
    one_object = max(1.0, float(np.median(basins.masses[peaks])))
    dots = [basins.dots(peak, int(basins.masses[peak] / one_object + ROUNDING)) for peak in peaks]
    cell = np.divide(count.size, basins.heights.shape[::-1])
    return np.asarray((np.concatenate(dots) + 0.5) * cell - 0.5)


def without_dotted(proposed: Dots, dots: Dots) -> Dots:
    """Leave out the proposals that are there already: each dot stands for its nearest one."""
    if len(proposed) == 0 or len(dots) == 0:
        return proposed
    tree = KDTree(proposed)
    spacing = np.median(tree.query(proposed, 2)[0][:, 1])
    distances, nearest = tree.query(dots)
    return np.delete(proposed, nearest[distances <= spacing], axis=0)


class _Basins:
    """The watershed of `heights`, with the density in each basin. A peak is its flat index."""

    def __init__(self, density: Image, heights: Image) -> None:
        self.density, self.heights = density.ravel(), heights
        self.peaks = _peak_of_each_cell(heights)
        self.masses = np.bincount(self.peaks, self.density)

    @cached_property
    def _by_peak(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        order = np.argsort(self.peaks)
        return order, self.peaks[order]

    def dots(self, peak: int, number: int) -> Dots:
        """At least one dot, in cells."""
        columns = self.heights.shape[1]
        order, sorted_peaks = self._by_peak
        cells = order[slice(*np.searchsorted(sorted_peaks, [peak, peak + 1]))]
        points = np.c_[cells % columns, cells // columns].astype(float)
        return _centres(points, np.maximum(self.density[cells], 1e-9).astype(float), number)


def _at_each_sharpness(grid: Image) -> Iterator[_Basins]:
    """A coarse, smooth density needs sharpening to part its objects; a fine, noisy one a blur."""
    if grid.size < COARSE_GRID:
        finer = partial(cv2.resize, dsize=None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        yield _Basins(finer(grid) / 4, finer(2 * grid - cv2.GaussianBlur(grid, (0, 0), 1)))
    for blur in BLURS:
        yield _Basins(grid, cv2.GaussianBlur(grid, (0, 0), blur))


def _peak_of_each_cell(density: Image) -> NDArray[np.intp]:
    """Flat indices. Each cell steps to the highest of its neighbours until none is higher."""
    rows, columns = density.shape
    padded = np.pad(density, 1, constant_values=-np.inf)
    steps = list(np.ndindex(3, 3))
    # Of equally high cells the first wins, so a plateau is one peak.
    highest = np.argmax([padded[y : y + rows, x : x + columns] for y, x in steps], axis=0)
    offsets = np.array([(y - 1) * columns + x - 1 for y, x in steps])
    peaks = np.arange(density.size) + offsets[highest.ravel()]
    while ((further := peaks[peaks]) != peaks).any():
        peaks = further
    return peaks


def _centres(points: Dots, weights: NDArray[np.float64], number: int) -> Dots:
    """Cut a basin across its length into equal shares, and find the middle of each."""
    if number <= 1 or len(points) == 1:
        return np.average(points, axis=0, weights=weights**3)[None]
    centred = points - np.average(points, axis=0, weights=weights)
    longest = np.linalg.eigh((centred.T * weights) @ centred)[1][:, -1]
    order, first = np.argsort(centred @ longest), number // 2
    cut = np.searchsorted(np.cumsum(weights[order]), weights.sum() * first / number) + 1
    halves = zip(np.split(order, [min(cut, len(points) - 1)]), (first, number - first))
    return np.concatenate([_centres(points[half], weights[half], share) for half, share in halves])
