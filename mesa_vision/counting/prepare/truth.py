"""Ground-truth densities from dots, and moving a density between grids."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_vision.compiled import compiled


def dot_density(
    dots: ArrayLike,
    shape: tuple[int, ...],
    sigma: ArrayLike,
    *,
    leak: bool = False,
    mask: NDArray[np.bool_] | None = None,
) -> NDArray[np.float64]:
    """Put a Gaussian of mass 1 on each (x, y); with sigma 0, on its nearest pixel alone.

    Dots outside the mask count 0. With `leak`, so does the part of a Gaussian that falls beyond
    the mask or the border, as in the paper.
    """
    points = np.array(dots, np.float64, order='C').reshape(-1, 2)
    sigmas = np.maximum(np.broadcast_to(sigma, len(points)), 1e-9, dtype=np.float64)
    inside = np.ones(shape, bool) if mask is None else np.ascontiguousarray(mask, bool)
    density = np.zeros(shape)
    _spread_dots(points, sigmas, inside, leak, density)
    return density


def at_dots(grid: NDArray[Any], dots: NDArray[Any]) -> NDArray[Any]:
    """Return the grid's value nearest to each (x, y)."""
    x, y = np.clip(np.floor(dots + 0.5), 0, np.subtract(grid.shape[1::-1], 1)).astype(int).T
    return np.asarray(grid[y, x])


def rescale_dots(
    dots: NDArray[np.float64], size: tuple[int, int], new_size: tuple[float, float]
) -> NDArray[np.float64]:
    """Return where dots lie once their image of (width, height) is resized."""
    return np.asarray((dots + 0.5) * np.divide(new_size, size) - 0.5)


def resample(density: NDArray[Any], shape: tuple[int, int]) -> NDArray[np.float32]:
    """Share each cell's mass among the cells of another grid by their overlap."""
    result = np.zeros(shape, np.float32)
    _share(np.ascontiguousarray(density, np.float32), result)
    return result


@compiled()
def _profile(centre: float, length: int, sigma: float) -> tuple[int, int, Any]:
    """Return a 1D Gaussian's own pixel, the first that it reaches, and its mass from there on."""
    centre = min(max(centre, 1e-6 - 0.5), length - 0.5 - 1e-6)
    first = max(0, math.floor(centre - 4 * sigma + 0.5))
    mass = np.empty(min(length - 1, math.floor(centre + 4 * sigma + 0.5)) + 1 - first)
    for k in range(len(mass)):
        edge, unit = first + k - 0.5 - centre, sigma * math.sqrt(2)
        mass[k] = (math.erf((edge + 1) / unit) - math.erf(edge / unit)) / 2
    return math.floor(centre + 0.5), first, mass


@compiled()
def _spread_dots(dots: Any, sigmas: Any, inside: Any, leak: bool, density: Any) -> None:
    for k in range(len(dots)):
        column, left, across = _profile(dots[k, 0], density.shape[1], sigmas[k])
        row, top, down = _profile(dots[k, 1], density.shape[0], sigmas[k])
        if not inside[row, column]:
            continue
        kept = 0.0
        for y in range(len(down)):
            for x in range(len(across)):
                kept += down[y] * across[x] * inside[top + y, left + x]
        for y in range(len(down)):
            share = down[y] if leak else down[y] / kept
            for x in range(len(across)):
                density[top + y, left + x] += share * across[x] * inside[top + y, left + x]


@compiled()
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
