"""Ground-truth densities from dots, and moving a density between grids."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray


def dot_density(
    dots: ArrayLike, shape: tuple[int, int], sigma: float, *, leak: bool = False
) -> NDArray[np.float64]:
    """Put a Gaussian of mass 1 on each (x, y); with sigma 0, on its nearest pixel alone.

    With `leak`, the part of a Gaussian beyond the border is lost, as in the paper.
    """
    density = np.zeros(shape)
    points = np.array(dots, np.float64, order='C').reshape(-1, 2)
    _spread_dots(points, max(float(sigma), 1e-9), leak, density)
    return density


def rescale_dots(
    dots: NDArray[np.float64], size: tuple[int, int], new_size: tuple[int, int]
) -> NDArray[np.float64]:
    """Return where dots lie once their image of (width, height) is resized."""
    return np.asarray((dots + 0.5) * np.divide(new_size, size) - 0.5)


def resample(density: NDArray[Any], shape: tuple[int, int]) -> NDArray[np.float32]:
    """Share each cell's mass among the cells of another grid by their overlap."""
    result = np.zeros(shape, np.float32)
    _share(np.ascontiguousarray(density, np.float32), result)
    return result


@njit(cache=True, nogil=True)
def _profile(centre: float, length: int, sigma: float, leak: bool) -> tuple[int, Any]:
    """Return the first pixel that a 1D Gaussian reaches, and its mass in each from there on."""
    centre = min(max(centre, 1e-6 - 0.5), length - 0.5 - 1e-6)
    first = max(0, math.floor(centre - 4 * sigma + 0.5))
    last = min(length - 1, math.floor(centre + 4 * sigma + 0.5))
    edges = (np.arange(first, last + 2) - 0.5 - centre) / (sigma * math.sqrt(2))
    mass = np.array([math.erf(edges[k + 1]) - math.erf(edges[k]) for k in range(len(edges) - 1)])
    return first, mass / (2.0 if leak else mass.sum())


@njit(cache=True, nogil=True)
def _spread_dots(dots: NDArray[Any], sigma: float, leak: bool, density: NDArray[Any]) -> None:
    for dot in dots:
        left, across = _profile(dot[0], density.shape[1], sigma, leak)
        top, down = _profile(dot[1], density.shape[0], sigma, leak)
        for y in range(len(down)):
            for x in range(len(across)):
                density[top + y, left + x] += down[y] * across[x]


@njit(cache=True, nogil=True)
def _share(source: NDArray[Any], target: NDArray[Any]) -> None:
    # Along an axis, source cell i spans [i * new, (i + 1) * new) and target cell j spans
    # [j * old, (j + 1) * old), so overlaps are whole numbers.
    (height, width), (new_height, new_width) = source.shape, target.shape
    row = np.empty(new_width, np.float32)
    for y in range(height):
        row[:] = 0
        at = i = j = 0
        while i < width:
            end = min((i + 1) * new_width, (j + 1) * width)
            row[j] += source[y, i] * (end - at) / new_width
            i, j, at = i + (end == (i + 1) * new_width), j + (end == (j + 1) * width), end
        for j in range(y * new_height // height, ((y + 1) * new_height - 1) // height + 1):
            overlap = min((y + 1) * new_height, (j + 1) * height) - max(y * new_height, j * height)
            share, out = np.float32(overlap / new_height), target[j]
            for x in range(new_width):
                out[x] += share * row[x]
