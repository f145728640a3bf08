"""Work out a large density in overlapping tiles, on all cores and in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.base import Encoder, Measures, Weights
from mesa_vision.counting.prepare.preparation import WorkingFrame
from mesa_vision.counting.sample import Sample, spans
from mesa_vision.jobs import cores

LARGEST_SIDE = 256
"""In points. A tile's filter responses then stay near the processor."""
MOST_THREADS = 8


def tiled_densities(
    encoder: Encoder, weights: Sequence[Weights], image: WorkingFrame | Sample
) -> tuple[NDArray[np.float32], Measures]:
    """Return an image's density for each set of weights, and the encoder's measures of it.

    Each tile carries a margin as wide as the encoder reaches, so the result is that of one pass.
    """
    shape = len(weights), len(weights[0]), *image.perspective.shape
    densities, stride = np.empty(shape, np.float32), image.stride

    def fill(tile: tuple[tuple[int, int], ...]) -> Measures:
        (top, bottom), (left, right) = tile
        y, x = max(0, top - encoder.reach), max(0, left - encoder.reach)
        below, beyond = bottom + encoder.reach, right + encoder.reach
        planes = image.tile(np.s_[y * stride : below * stride, x * stride : beyond * stride])
        encoding = encoder.encode(planes, image.perspective[y:below, x:beyond])
        for density, each in zip(densities, weights):
            wide = encoding.density(each)
            density[:, top:bottom, left:right] = wide[:, top - y : bottom - y, left - x : right - x]
        return encoding.measures

    tiles = list(product(*(spans(length, LARGEST_SIDE) for length in image.perspective.shape)))
    if len(tiles) == 1:
        return densities, fill(tiles[0])
    with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as threads:
        found = list(threads.map(fill, tiles))
    shared = set(found[0]).intersection(*found)
    return densities, {name: float(np.mean([each[name] for each in found])) for name in shared}
