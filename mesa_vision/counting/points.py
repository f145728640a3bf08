"""Find the single objects in a density, and how sure the density is of each."""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.compiled import compiled
from mesa_vision.counting.sample import spans

REACH = 3.0
"""An object gathers its mass from at most this many standard deviations around its peak."""
FAINTEST = 0.01
"""No object starts at a point that is lower than this share of a whole object's peak."""
LEAST_CONFIDENCE = 0.35
"""Fainter objects add to a count, but are not listed among its points."""
NARROW = 1.5
"""Densities with a smaller σ than this, in points, are those of small objects that lie close."""
TILE = 512
"""A larger density is searched in tiles of at most this side, to bound the memory."""


def find_objects(density: NDArray[np.float32], spread: float) -> NDArray[np.float64]:
    """Return a row of x, y and mass for each object. `spread` is the σ of one object's density.

    The highest peak takes the mass nearest to it until it has 1, and then the next peak does. So a
    blob of mass 2 gives two objects, and two close bumps of 0.5 give one. A mass below 1 is read
    as the probability that the object is there.
    """
    return np.vstack(_take_objects(density.copy(), spread, 0.6 * spread))


def find_points(density: NDArray[np.float32], spread: float) -> NDArray[np.float64]:
    """Return those of the objects that are worth showing, the surest first."""
    # Neighbours compete for mass, so each tile is searched together with a margin around it.
    margin, parts = math.ceil(8 * REACH * spread), []
    for (top, bottom), (left, right) in product(*(spans(length, TILE) for length in density.shape)):
        y, x = max(top - margin, 0), max(left - margin, 0)
        found = _distinct_objects(density[y : bottom + margin, x : right + margin], spread)
        found[:, :2] += x, y
        places = found[:, :2] + 0.5
        parts.append(found[((places >= (left, top)) & (places < (right, bottom))).all(axis=1)])
    found = np.vstack(parts)
    found = found[found[:, 2] >= LEAST_CONFIDENCE]
    return found[np.argsort(-found[:, 2], kind='stable')]


def _distinct_objects(density: NDArray[np.float32], spread: float) -> NDArray[np.float64]:
    """Return the objects, without what is only left over from a small one.

    A small object that is larger than those of training has a mass above 1. What is left on its
    slope adds to the count, but is no second point unless it is a whole object.
    """
    if spread >= NARROW:
        return find_objects(density, spread)
    # On a grid of twice the size, neighbours that are two points apart still have a peak each.
    fine = cv2.resize(density / 4, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    at_peaks, on_slopes = _take_objects(np.maximum(fine, 0, out=fine), 2 * spread, 0.6 * spread)
    found = np.vstack([at_peaks, on_slopes[on_slopes[:, 2] > 0.99]])
    found[:, :2] = (found[:, :2] + 0.5) / 2 - 0.5
    return found


def _take_objects(left: NDArray[Any], spread: float, blur: float) -> list[NDArray[np.float64]]:
    """Take out of `left` the objects that begin at a peak, and then those that begin on a slope."""
    smooth = cv2.GaussianBlur(left, (0, 0), blur)
    at_a_peak = smooth >= cv2.dilate(smooth, np.ones((3, 3), np.uint8))
    bright, found = smooth > FAINTEST / (2 * np.pi * spread**2), []
    for starts in at_a_peak, ~at_a_peak:
        # The peaks empty most of the slopes, which leaves few seeds to sort.
        seeds = np.flatnonzero(starts & bright & (left > 0))
        seeds = seeds[np.argsort(-smooth.ravel()[seeds], kind='stable')]
        found.append(_gather(left, seeds, _steps_within(REACH * spread)))
    return found


@lru_cache(16)
def _steps_within(radius: float) -> NDArray[np.int64]:
    """Return the (rows, columns) steps to all the points of a disc, the shortest first."""
    steps = np.argwhere(np.ones((2 * int(radius) + 1,) * 2)) - int(radius)
    lengths = np.hypot(*steps.T)
    return np.ascontiguousarray(steps[np.argsort(lengths, kind='stable')[: sum(lengths <= radius)]])


@compiled()
def _gather(left: Any, seeds: Any, steps: Any) -> Any:
    """Take each seed's mass out of `left`, and return the centre and the amount of each take."""
    rows, columns = left.shape
    objects, found = np.empty((len(seeds), 3)), 0
    for seed in seeds:
        row, column = seed // columns, seed % columns
        if left[row, column] <= 0:
            continue
        mass = weight = sum_x = sum_y = 0.0
        for k in range(len(steps)):
            y, x = row + steps[k, 0], column + steps[k, 1]
            if 0 <= y < rows and 0 <= x < columns:
                taken = min(left[y, x], 1 - mass)
                left[y, x] -= taken
                mass += taken
                if taken > 0:
                    weight, sum_x, sum_y = weight + taken, sum_x + taken * x, sum_y + taken * y
                if mass >= 1:
                    break
        if mass > 0:
            objects[found, 0], objects[found, 1] = sum_x / weight, sum_y / weight
            objects[found, 2] = min(mass, 1.0)
            found += 1
    return objects[:found].copy()
