"""Dots proposed from a density: one for each unit of it, at its peaks."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mesa_vision.camera.frame import Image
from mesa_vision.counting.count import Count
from mesa_vision.data.dotted import Dots

LEAST_MASS = 0.4
"""Of the density around a peak, for it to be proposed."""


def propose_dots(count: Count) -> Dots:
    """Give each cell's density to the peak that it climbs to, and round each peak's sum."""
    if not count.total >= LEAST_MASS:
        return np.empty((0, 2))
    smooth = cv2.GaussianBlur(count.grid.astype(np.float32), (0, 0), 0.7)
    peaks = _peak_of_each_cell(smooth)
    masses = np.bincount(peaks, smooth.ravel())
    order = np.argsort(peaks, kind='stable')
    starts = np.searchsorted(peaks[order], np.arange(len(masses) + 1))
    dots = [np.empty((0, 2))]
    for peak in np.flatnonzero(masses >= LEAST_MASS):
        cells = order[starts[peak] : starts[peak + 1]]
        points = np.c_[cells % smooth.shape[1], cells // smooth.shape[1]].astype(float)
        weights = np.maximum(smooth.ravel()[cells], 1e-9).astype(float)
        dots.append(_centres(points, weights, max(1, round(masses[peak]))))
    cell = np.divide(count.size, smooth.shape[::-1])
    return np.asarray((np.concatenate(dots) + 0.5) * cell - 0.5)


def without_dotted(proposed: Dots, dots: Dots) -> Dots:
    """Leave out the proposals that are there already: each dot stands for its nearest one."""
    if len(proposed) == 0 or len(dots) == 0:
        return proposed
    tree = KDTree(proposed)
    spacing = np.median(tree.query(proposed, 2)[0][:, 1])
    distances, nearest = tree.query(dots)
    return np.delete(proposed, nearest[distances <= spacing], axis=0)


def _peak_of_each_cell(density: Image) -> NDArray[np.intp]:
    """Flat indices. Each cell steps to the highest of its neighbours until none is higher."""
    rows, columns = density.shape
    padded = np.pad(density, 1, constant_values=-np.inf)
    steps = sorted(np.ndindex(3, 3), key=lambda step: step != (1, 1))  # On a plateau, stay.
    highest = np.argmax([padded[y : y + rows, x : x + columns] for y, x in steps], axis=0)
    offsets = np.array([(y - 1) * columns + x - 1 for y, x in steps])
    peaks = np.arange(density.size) + offsets[highest.ravel()]
    while ((further := peaks[peaks]) != peaks).any():
        peaks = further
    return peaks


def _centres(points: Dots, weights: NDArray[np.float64], number: int) -> Dots:
    """Cut a heap of density across its length into equal shares, and find the middle of each."""
    if number == 1 or len(points) == 1:
        return np.average(points, axis=0, weights=weights**2)[None]
    centred = points - np.average(points, axis=0, weights=weights)
    longest = np.linalg.eigh((centred.T * weights) @ centred)[1][:, -1]
    order, first = np.argsort(centred @ longest), number // 2
    cut = np.searchsorted(np.cumsum(weights[order]), weights.sum() * first / number) + 1
    halves = zip(np.split(order, [min(cut, len(points) - 1)]), (first, number - first))
    return np.concatenate([_centres(points[half], weights[half], share) for half, share in halves])
