"""Gradient boosting of randomised trees that ask the same question across each level."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.compiled import compiled
from mesa_vision.counting.encoders.forest.constants import BINS, SHRINKAGE


def bin_edges(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return (channels, BINS - 1) thresholds for (channels, points) values."""
    return np.sort(values, axis=1)[:, np.arange(1, BINS) * values.shape[1] // BINS].copy()


@compiled()
def binned(values: Any, edges: Any) -> Any:
    """Count the edges below each value."""
    bins = np.zeros(len(values), np.uint8)
    for edge in edges:
        for i in range(len(values)):
            bins[i] += values[i] > edge
    return bins


@compiled()
def grow_tree(bins: Any, weights: Any, residuals: Any, tries: Any) -> tuple[Any, Any, Any]:
    """Choose the questions of one tree, so that its leaves explain the weighted residuals.

    `bins` is (questions, points), and `tries` is the questions to try at each level.
    Return each level's question and highest bin for a no, and each point's leaf.
    """
    depth, points = len(tries), len(weights)
    questions, limits = np.zeros(depth, np.int64), np.zeros(depth, np.int64)
    leaves = np.zeros(points, np.uint16)
    # One complex addition sums both a point's pull and its weight.
    pairs = np.empty(points, np.complex64)
    for i in range(points):
        pairs[i] = complex(weights[i] * residuals[i], weights[i])
    sums, gains = np.empty(BINS << depth, np.complex64), np.empty(BINS)
    for level in range(depth):
        best = -1.0
        for question in tries[level]:
            answers = bins[question]
            sums[: BINS << level] = 0
            for i in range(points):
                sums[np.uint32(leaves[i] * BINS + answers[i])] += pairs[i]
            gains[:] = 0.0
            for leaf in range(1 << level):
                _add_gains(sums[leaf * BINS : (leaf + 1) * BINS], gains)
            for limit in range(BINS - 1):
                if gains[limit] > best:
                    best, questions[level], limits[level] = gains[limit], question, limit
        answers, limit = bins[questions[level]], limits[level]
        for i in range(points):
            leaves[i] = 2 * leaves[i] + (answers[i] > limit)
    return questions, limits, leaves


@compiled()
def fit_leaves(leaves: Any, count: int, weights: Any, residuals: Any, rate: float) -> Any:
    """Return the values of a tree's `count` leaves, and take them off the residuals."""
    pulls, totals = np.zeros(count), np.full(count, SHRINKAGE)
    for i in range(len(leaves)):
        pulls[leaves[i]] += weights[i] * residuals[i]
        totals[leaves[i]] += weights[i]
    values = (rate * pulls / totals).astype(np.float32)
    for i in range(len(leaves)):
        residuals[i] -= values[leaves[i]]
    return values


@compiled()
def _add_gains(sums: Any, gains: Any) -> None:
    """Add the squared error that a split after each bin would remove from one leaf."""
    whole = no = 0j
    for pair in sums:
        whole += pair
    for k in range(BINS):
        no += sums[k]
        yes = whole - no
        gains[k] += no.real**2 / (no.imag + SHRINKAGE) + yes.real**2 / (yes.imag + SHRINKAGE)
