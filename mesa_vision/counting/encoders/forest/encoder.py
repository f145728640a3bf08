"""x(p) is one-hot for each tree: the leaf that the point reaches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.compiled import compiled
from mesa_vision.counting.encoders.base import Density, Encoder, Encoding, Measures, Weights
from mesa_vision.counting.encoders.forest.constants import BLOCK, MARGIN, REACH
from mesa_vision.counting.encoders.forest.filters import (
    channel_count,
    coarseness,
    contrast,
    filter_bank,
)
from mesa_vision.counting.mesa.cells import SparseCells
from mesa_vision.counting.prepare.colour import Planes


@dataclass(frozen=True)
class Forest(Encoder):
    """Each level of a tree compares one channel, at an offset, with a threshold.

    A leaf's index is then the answers read as bits, which many points work out at once.
    """

    tests: NDArray[np.int64]
    """(trees, levels, 3): the channel, and its offset in rows and in columns."""
    thresholds: NDArray[np.float32]
    flat: float
    """Where the contrast is no more than this, x(p) is 0."""

    name = 'forest'
    reach = REACH

    @property
    def features(self) -> int:
        return int(len(self.tests) << self.tests.shape[1])

    def encode(self, planes: Planes, perspective: NDArray[np.float32]) -> Encoding:
        channels = filter_bank(planes, perspective)
        counted = perspective * (contrast(channels) > self.flat)
        return _Leaves(self, channels, counted, coarseness(channels, counted))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {'tests': self.tests, 'thresholds': self.thresholds, 'flat': np.array(self.flat)}


@dataclass(frozen=True)
class _Leaves(Encoding):
    """The trees are run on demand, since counting needs only the sum of their weights."""

    forest: Forest
    channels: NDArray[np.float32]
    perspective: NDArray[np.float32]
    measures: Measures

    def density(self, weights: Weights) -> Density:
        tables = weights.reshape(len(weights), len(self.forest.tests), -1)
        sums = _sum_leaves(*self._questions(), np.ascontiguousarray(tables))
        return np.asarray(self.perspective * _inner(sums, self.channels))

    def cells(self, side: int) -> Sequence[SparseCells]:
        leaves = _inner(_codes(*self._questions()), self.channels)
        return [SparseCells.pool(leaves, 1 << self.forest.tests.shape[1], self.perspective, side)]

    def _questions(self) -> tuple[Any, ...]:
        return *_unrolled(self.channels, self.forest.tests), self.forest.thresholds


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Forest:
    """Rebuild a saved forest, with the checks that the compiled code leaves out."""
    tests = np.array(arrays['tests'], np.int64, order='C')
    thresholds = np.array(arrays['thresholds'], np.float32, order='C')
    trees, levels = thresholds.shape
    if tests.shape != (trees, levels, 3) or levels > 8:
        raise ValueError('the arrays of the forest do not fit together')
    lowest, highest = (0, -MARGIN, -MARGIN), (channel_count(planes) - 1, MARGIN, MARGIN)
    if (tests < lowest).any() or (tests > highest).any():
        raise ValueError('a tree tests a channel that does not exist')
    return Forest(tests, thresholds, float(arrays['flat']))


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
    odd = len(starts) % 3
    for level in range(odd):
        run, threshold = line[starts[level] + first :], thresholds[level]
        for k in range(len(leaves)):
            leaves[k] = 2 * leaves[k] + (run[k] > threshold)
    for level in range(odd, len(starts), 3):  # Three levels a pass keep the answers in registers.
        a, b = line[starts[level] + first :], line[starts[level + 1] + first :]
        c, (p, q, r) = line[starts[level + 2] + first :], thresholds[level : level + 3]
        for k in range(len(leaves)):
            leaves[k] = 8 * leaves[k] + 4 * (a[k] > p) + 2 * (b[k] > q) + (c[k] > r)


@compiled(fastmath=True)
def _sum_leaves(line: Any, starts: Any, length: int, thresholds: Any, values: Any) -> Any:
    """Trees are added four at a time, which spares most trips of the sums through memory."""
    classes, trees, leaves = values.shape
    density = np.zeros((classes, length + 2 * MARGIN), np.float32)
    tables, space = (
        np.zeros((classes, trees + 3, leaves), np.float32),
        np.zeros((4, BLOCK), np.uint32),
    )
    tables[:, :trees] = values
    one, two, three, four = space[0], space[1], space[2], space[3]
    for first in range(0, length, BLOCK):
        last = min(first + BLOCK, length)
        for group in range(0, trees, 4):
            for tree in range(group, min(group + 4, trees)):
                _descend(
                    line, starts[tree], thresholds[tree], first, space[tree % 4, : last - first]
                )
            for index in range(classes):
                own, sums = tables[index], density[index, first:last]
                a, b, c, d = own[group], own[group + 1], own[group + 2], own[group + 3]
                for k in range(len(sums)):
                    sums[k] += a[one[k]] + b[two[k]] + c[three[k]] + d[four[k]]
    return density


@compiled()
def _codes(line: Any, starts: Any, length: int, thresholds: Any) -> Any:
    codes = np.zeros((len(starts), length + 2 * MARGIN), np.uint8)
    for tree in range(len(starts)):
        _descend(line, starts[tree], thresholds[tree], 0, codes[tree, :length])
    return codes
