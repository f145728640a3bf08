"""From an encoded view to a score for each category, and measures of how novel the view is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.examples import Examples, unit_patches

RIDGE = 0.05
BALANCE = 0.5
"""A view's weight in the fit is (the size of its category) ** -BALANCE."""
BANK_VIEWS = 120
"""A category keeps as many patches as this many views have, drawn from all its views."""

VIEW_DISTANCE, PATCH_DISTANCE, LOW_SCORE, UNKNOWN_SCORE = range(4)
"""The measures of novelty: the cosine distance to the nearest known view; the mean distance from
the view's patches to the nearest of its best category; minus that category's score; and the score
of the views that were labelled 'unknown'."""


@dataclass(frozen=True)
class Scorer:
    """Kernel ridge regression on stored embeddings, and a bank of patches for each category.

    Classes are the categories and, last, the views that were labelled 'unknown'.
    """

    embeddings: Floats
    classes: NDArray[np.integer[Any]]
    coefficients: Floats
    bandwidth: float
    banks: list[Floats]
    """Empty if the backbone gives no patches."""

    @classmethod
    def fit(
        cls, examples: Examples, classes: NDArray[Any], categories: int, bandwidth: float
    ) -> Scorer:
        """Solve (K + ridge / weight) coefficients = one-hot classes."""
        from scipy.linalg import solve

        embeddings, rows = examples.rows(), classes.repeat(examples.embeddings.shape[1])
        weights = np.bincount(rows)[rows] ** -BALANCE
        kernel = np.exp((embeddings @ embeddings.T - 1) / bandwidth)
        kernel[np.diag_indices_from(kernel)] += RIDGE * weights.mean() / weights
        targets = np.eye(categories + 1, dtype=np.float32)[rows]
        coefficients = solve(kernel, targets, assume_a='pos')
        return cls.of(examples, classes, coefficients, bandwidth)

    @classmethod
    def of(
        cls, examples: Examples, classes: NDArray[Any], coefficients: Floats, bandwidth: float
    ) -> Scorer:
        """The scorer that `fit` gave with these coefficients."""
        categories = range(coefficients.shape[1] - 1) if examples.patches.size else ()
        banks = [_bank(examples.patches[classes == category]) for category in categories]
        rows = classes.repeat(examples.embeddings.shape[1])
        return cls(examples.rows(), rows, coefficients, bandwidth, banks)

    def scores(self, embeddings: Floats) -> tuple[Floats, Floats]:
        """For each row: the score of each class, and the distance to the nearest known view."""
        distances = 1 - _product(embeddings, self.embeddings.T)
        known = self.classes < self.coefficients.shape[1] - 1
        scores = _product(np.exp(-distances / self.bandwidth), self.coefficients)
        return scores, distances[:, known].min(axis=1)

    def measure(self, embeddings: Floats, patches: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """For each view: the categories' scores, and the measures of novelty."""
        scores, nearest = self.scores(embeddings)
        novelty = np.zeros((len(scores), 4), np.float32)
        novelty[:, VIEW_DISTANCE] = nearest
        novelty[:, LOW_SCORE] = -scores[:, :-1].max(axis=1)
        novelty[:, UNKNOWN_SCORE] = scores[:, -1]
        for view, best in enumerate(scores[:, :-1].argmax(axis=1) if self.banks else ()):
            # A stack of small products, each of which BLAS runs without waking its threads.
            cosines = self.banks[best] @ np.ascontiguousarray(unit_patches(patches[view]).T)
            novelty[view, PATCH_DISTANCE] = 1 - cosines.max(axis=0).max(axis=0).mean()
        return scores[:, :-1], novelty


def _bank(patches: NDArray[np.int8]) -> Floats:
    _, count, length = patches.shape
    flat = patches.reshape(-1, length)
    # The legacy generator's numbers never change, so a saved model always gets the same bank.
    drawn = np.random.RandomState(0).permutation(len(flat))[: BANK_VIEWS * count]
    return unit_patches(flat[drawn]).reshape(-1, count, length)


def _product(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix. One row avoids BLAS, whose threads would wake and spin between frames."""
    return np.asarray(np.einsum('vi,ij->vj', rows, matrix) if len(rows) == 1 else rows @ matrix)


def mean_distance(embeddings: Floats) -> float:
    """The mean cosine distance over all pairs, which serves as the kernel's bandwidth."""
    return max(1 - float(np.square(embeddings.mean(axis=0, dtype=float)).sum()), 1e-3)
