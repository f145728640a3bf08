"""Where the view of a sequence changes, found from a sample of its frames."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

PENALTY = 4.0
"""What a cut must explain, in units of the variation from one sample to the next."""
LEAST_VARIATION = 0.01
"""A camera that stands still would otherwise be cut at every flicker."""


def change_points(vectors: NDArray[np.floating], penalty: float = PENALTY) -> list[int]:
    """The starts of the runs, but the first, that minimise squared error plus a cost for each.

    This is optimal partitioning (Jackson et al. 2005), by dynamic programming.
    """
    if len(vectors) < 2:
        return []
    steps = np.square(np.diff(vectors, axis=0)).sum(axis=1)
    cost = penalty * max(float(np.median(steps)), LEAST_VARIATION)
    sums = np.cumsum(np.r_[0 * vectors[:1], vectors], axis=0, dtype=np.float64)
    products = sums @ sums.T
    best, previous = np.zeros(len(sums)), np.zeros(len(sums), int)
    for end in range(1, len(sums)):
        # A run's squared error is a constant less |its sum|² / its length.
        squares = products[end, end] - 2 * products[end, :end] + products.diagonal()[:end]
        totals = best[:end] - squares / np.arange(end, 0, -1) + cost
        best[end], previous[end] = totals.min(), totals.argmin()
    starts, end = [], len(vectors)
    while end := int(previous[end]):
        starts.append(end)
    return starts[::-1]


def find_cuts(
    samples: dict[int, Vector], describe: Callable[[int], Vector | None], penalty: float = PENALTY
) -> list[int]:
    """The first frames of the new views. A cut between two samples is narrowed by bisection."""
    indices = sorted(samples)
    gaps = list(pairwise(indices))
    cuts = []
    for start in change_points(np.array([samples[index] for index in indices]), penalty):
        low, high = gaps[start - 1]
        before, after = samples[low], samples[high]
        while high - low > 1 and (vector := describe(middle := (low + high) // 2)) is not None:
            if np.linalg.norm(vector - before) < np.linalg.norm(vector - after):
                low = middle
            else:
                high = middle
        cuts.append(high)
    return cuts
