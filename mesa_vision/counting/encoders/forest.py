"""The default features: the leaves that a point reaches in a small forest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.compiled import compiled
from mesa_vision.counting.encoders.bank import MARGIN, REACH, channel_count, contrast, filter_bank
from mesa_vision.counting.mesa.cells import Floats, SparseCells
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.tone import Planes

LEARNT_TREES = 16
"""The first trees, whose leaves are the learner's features."""
DEPTHS = (3, 5)
SAVED = 'tests', 'thresholds', 'leaves', 'flat'
BLOCK = 2048
"""Points that go through all the trees together, while they are in the cache."""


@dataclass(frozen=True)
class Forest:
    """Each level of a tree compares one channel, at an offset, with a threshold.

    A leaf's index is then the answers read as bits, which many points work out at once.
    """

    tests: NDArray[np.int64]
    """(trees, levels, 3): the channel, and its offset in rows and in columns."""
    thresholds: NDArray[np.float32]
    leaves: NDArray[np.float32]
    flat: float
    """Where the contrast is no more than this there is nothing, and the trees are not asked."""
    depth: int = 0
    """How many levels the learner sees."""

    name = 'forest'
    reach = REACH
    regularisations = (0.0, 1e-5, 1e-4, 1e-3, 1e-2)

    def density(self, planes: Planes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        channels = filter_bank(planes, weights)
        return self._density(channels, weights * (contrast(channels) > self.flat))

    def choices(self) -> Sequence[Forest]:
        return [replace(self, depth=depth) for depth in DEPTHS]

    def encode(self, sample: Sample, cell: int) -> tuple[SparseCells, NDArray[np.float32]]:
        channels = filter_bank(sample.planes, sample.weights)
        weights = sample.weights * (contrast(channels) > self.flat)
        first = np.s_[:LEARNT_TREES, : self.depth]
        codes = _codes(*_unrolled(channels, self.tests[first]), self.thresholds[first].copy())
        cells = SparseCells.pool(_inner(codes, channels), 1 << self.depth, weights, cell)
        return cells, self._density(channels, weights)

    def plus(self, weights: Floats) -> Forest:
        table = weights.reshape(-1, 1 << self.depth)
        leaves = self.leaves.copy()
        leaves[: len(table)] += np.repeat(table, leaves.shape[1] >> self.depth, axis=1)
        return replace(self, leaves=leaves)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {key: np.asarray(getattr(self, key)) for key in SAVED}

    def _density(self, channels: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float32]:
        sums = _sum_leaves(*_unrolled(channels, self.tests), self.thresholds, self.leaves)
        return np.asarray(weights * _inner(sums, channels))


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Forest:
    """Rebuild a saved forest, with the checks that the compiled code leaves out."""
    tests = np.array(arrays['tests'], np.int64, order='C')
    thresholds = np.array(arrays['thresholds'], np.float32, order='C')
    leaves = np.array(arrays['leaves'], np.float32, order='C')
    trees, levels = thresholds.shape
    if tests.shape != (trees, levels, 3) or levels > 8 or leaves.shape != (trees, 1 << levels):
        raise ValueError('the arrays of the forest do not fit together')
    lowest, highest = (0, -MARGIN, -MARGIN), (channel_count(planes) - 1, MARGIN, MARGIN)
    if (tests < lowest).any() or (tests > highest).any():
        raise ValueError('a tree tests a channel that does not exist')
    return Forest(tests, thresholds, leaves, float(arrays['flat']))


def _unrolled(channels: NDArray[Any], tests: NDArray[Any]) -> tuple[Any, Any, int]:
    """See the channels as one line, margins and all, so that each test reads one long run of it.

    Return the line, where each test's run starts, and the length of the runs.
    """
    _, height, width = channels.shape
    starts = tests @ (height * width, width, 1) + MARGIN * width + MARGIN
    return channels.ravel(), starts, (height - 2 * MARGIN) * width - 2 * MARGIN


def _inner(runs: NDArray[Any], channels: NDArray[Any]) -> NDArray[Any]:
    """Fold runs back into rows, without the margins."""
    return runs.reshape(*runs.shape[:-1], -1, channels.shape[2])[..., : -2 * MARGIN]


@compiled()
def _descend(line: Any, starts: Any, thresholds: Any, first: int, leaves: Any) -> None:
    """Find one tree's leaf for a run of points."""
    leaves[:] = 0
    for level in range(len(starts)):
        run, threshold = line[starts[level] + first :], thresholds[level]
        for k in range(len(leaves)):
            leaves[k] = 2 * leaves[k] + (run[k] > threshold)


@compiled()
def _sum_leaves(line: Any, starts: Any, length: int, thresholds: Any, values: Any) -> Any:
    density, space = np.zeros(length + 2 * MARGIN, np.float32), np.empty(BLOCK, np.uint8)
    for first in range(0, length, BLOCK):
        leaves, sums = space[: min(BLOCK, length - first)], density[first:]
        for tree in range(len(starts)):
            _descend(line, starts[tree], thresholds[tree], first, leaves)
            table = values[tree]
            for k in range(len(leaves)):
                sums[k] += table[leaves[k]]
    return density


@compiled()
def _codes(line: Any, starts: Any, length: int, thresholds: Any) -> Any:
    codes = np.zeros((len(starts), length + 2 * MARGIN), np.uint8)
    for tree in range(len(starts)):
        _descend(line, starts[tree], thresholds[tree], 0, codes[tree, :length])
    return codes
