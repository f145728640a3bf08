"""Work out a large density in overlapping tiles, on all cores and in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.kinds import Features
from mesa_vision.counting.sample import spans
from mesa_vision.counting.tone import Planes

LARGEST_SIDE = 256
"""In points. A tile's filter responses then stay near the processor."""
MOST_THREADS = 8


def tiled_density(
    features: Features,
    planes_of: Callable[[tuple[slice, slice]], Planes],
    weights: NDArray[np.float32],
    stride: int,
) -> NDArray[np.float32]:
    """Return the density on a grid of points, given the planes of any box of pixels.

    Each tile carries a margin as wide as the features reach, so the result is that of one pass.
    """
    density = np.empty(weights.shape, np.float32)

    def fill(tile: tuple[tuple[int, int], ...]) -> None:
        (top, bottom), (left, right) = tile
        y, x = max(0, top - features.reach), max(0, left - features.reach)
        below, beyond = bottom + features.reach, right + features.reach
        planes = planes_of(np.s_[y * stride : below * stride, x * stride : beyond * stride])
        wide = features.density(planes, weights[y:below, x:beyond])
        density[top:bottom, left:right] = wide[top - y : bottom - y, left - x : right - x]

    tiles = list(product(*(spans(length, LARGEST_SIDE) for length in weights.shape)))
    if len(tiles) == 1:
        fill(tiles[0])
    else:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
            list(threads.map(fill, tiles))
    return density
