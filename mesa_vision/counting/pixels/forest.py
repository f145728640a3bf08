"""The default features: the leaves that a point reaches in a small forest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mesa_vision.counting.cells import Floats, SparseCells
from mesa_vision.counting.pixels.bank import MARGIN, REACH, channel_count, filter_bank
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.tone import Planes

LEARNT_TREES = 16
"""The first trees, whose leaves are the learner's features."""
DEPTHS = (3, 5)


@dataclass(frozen=True)
class Forest:
    """Each level of a tree compares one channel, at an offset, with a threshold.

    A leaf's index is then the answers read as bits, which whole rows work out at once.
    """

    tests: NDArray[np.int64]
    """(trees, levels, 3): the channel, and its offset in rows and in columns."""
    thresholds: NDArray[np.float32]
    leaves: NDArray[np.float32]
    depth: int = 0
    """How many levels the learner sees."""

    name = 'forest'
    reach = REACH
    regularisations = (0.0, 1e-5, 1e-4, 1e-3, 1e-2)

    def density(self, planes: Planes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._density(filter_bank(planes, weights), weights)

    def choices(self) -> Sequence[Forest]:
        return [replace(self, depth=depth) for depth in DEPTHS]

    def encode(self, sample: Sample, cell: int) -> tuple[SparseCells, NDArray[np.float32]]:
        channels = filter_bank(sample.planes, sample.weights)
        first = np.s_[:LEARNT_TREES, : self.depth]
        codes = _codes(channels, self.tests[first].copy(), self.thresholds[first].copy())
        cells = SparseCells.pool(codes, 1 << self.depth, sample.weights, cell)
        return cells, self._density(channels, sample.weights)

    def plus(self, weights: Floats) -> Forest:
        table = weights.reshape(-1, 1 << self.depth)
        leaves = self.leaves.copy()
        leaves[: len(table)] += np.repeat(table, leaves.shape[1] >> self.depth, axis=1)
        return replace(self, leaves=leaves)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {'tests': self.tests, 'thresholds': self.thresholds, 'leaves': self.leaves}

    def _density(self, channels: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float32]:
        return np.asarray(weights * _sum_leaves(channels, self.tests, self.thresholds, self.leaves))


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Forest:
    """Rebuild a saved forest, with the checks that the compiled code leaves out."""
    tests = np.array(arrays['tests'], np.int64, order='C')
    thresholds = np.array(arrays['thresholds'], np.float32, order='C')
    leaves = np.array(arrays['leaves'], np.float32, order='C')
    trees, levels = thresholds.shape
    if tests.shape != (trees, levels, 3) or leaves.shape != (trees, 1 << levels):
        raise ValueError('the arrays of the forest do not fit together')
    lowest, highest = (0, -MARGIN, -MARGIN), (channel_count(planes) - 1, MARGIN, MARGIN)
    if (tests < lowest).any() or (tests > highest).any():
        raise ValueError('a tree tests a channel that does not exist')
    return Forest(tests, thresholds, leaves)


@njit(cache=True, nogil=True)
def _descend(channels: Any, tests: Any, thresholds: Any, y: int, leaves: Any) -> None:
    """Find the leaf of one tree for each point of row y."""
    leaves[:] = 0
    for level in range(len(tests)):
        row = channels[tests[level, 0], MARGIN + y + tests[level, 1], MARGIN + tests[level, 2] :]
        threshold = thresholds[level]
        for x in range(len(leaves)):
            leaves[x] = 2 * leaves[x] + (row[x] > threshold)


@njit(cache=True, nogil=True)
def _sum_leaves(channels: Any, tests: Any, thresholds: Any, values: Any) -> Any:
    height, width = channels.shape[1] - 2 * MARGIN, channels.shape[2] - 2 * MARGIN
    density, leaves = np.zeros((height, width), np.float32), np.empty(width, np.uint32)
    for y in range(height):
        row = density[y]
        for tree in range(len(tests)):
            _descend(channels, tests[tree], thresholds[tree], y, leaves)
            table = values[tree]
            for x in range(width):
                row[x] += table[leaves[x]]
    return density


@njit(cache=True, nogil=True)
def _codes(channels: Any, tests: Any, thresholds: Any) -> Any:
    height, width = channels.shape[1] - 2 * MARGIN, channels.shape[2] - 2 * MARGIN
    codes = np.empty((len(tests), height, width), np.uint32)
    for y in range(height):
        for tree in range(len(tests)):
            _descend(channels, tests[tree], thresholds[tree], y, codes[tree, y])
    return codes
