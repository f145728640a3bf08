"""From an encoded view to a score for each category, and measures of how novel the view is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.views import LabelledViews, unit_patches

RIDGE = 0.05
BALANCE = 0.5
"""A view's weight in the fit is (the size of its category) ** -BALANCE."""
BANK_VIEWS = 120
"""A category keeps as many patches as this many views have, drawn from all its views."""
CANDIDATES = 2
"""A view's patches are compared with those of this many categories, the best by their embedding."""
PATCH_WEIGHT = 6.0
"""A category's score falls by this many times the mean distance to its patches."""

MEASURES = 4
VIEW_DISTANCE, PATCH_DISTANCE, LOW_SCORE, UNKNOWN_SCORE = range(MEASURES)
"""The measures of novelty. Distances are cosine distances.

VIEW_DISTANCE    to the nearest taught view
PATCH_DISTANCE   the mean, over the view's patches, to the nearest patch of its best category
LOW_SCORE        minus the best category's score by the embedding
UNKNOWN_SCORE    the score of the views that were labelled 'unknown'
"""


@dataclass(frozen=True)
class Scorer:
    """Kernel ridge regression on stored embeddings, and a bank of patches for each category.

    Classes are the categories and, last, the views that were labelled 'unknown'.
    """

    embeddings: Floats
    classes: NDArray[np.integer[Any]]
    coefficients: Floats
    bandwidth: float
    patch_weight: float
    banks: list[Floats]
    """Empty if the backbone gives no patches."""

    @classmethod
    def fit(
        cls, views: LabelledViews, classes: NDArray[Any], categories: int, bandwidth: float
    ) -> Scorer:
        """Solve (K + ridge / weight) coefficients = one-hot classes."""
        from scipy.linalg import solve

        embeddings, rows = views.rows(), classes.repeat(views.embeddings.shape[1])
        weights = np.bincount(rows)[rows] ** -BALANCE
        kernel = np.exp((embeddings @ embeddings.T - 1) / bandwidth)
        kernel[np.diag_indices_from(kernel)] += RIDGE * weights.mean() / weights
        targets = np.eye(categories + 1, dtype=np.float32)[rows]
        coefficients = solve(kernel, targets, assume_a='pos')
        return cls.of(views, classes, coefficients, bandwidth, PATCH_WEIGHT)

    @classmethod
    def of(
        cls,
        views: LabelledViews,
        classes: NDArray[Any],
        coefficients: Floats,
        bandwidth: float,
        patch_weight: float,
    ) -> Scorer:
        """The scorer that `fit` gave with these coefficients."""
        categories = range(coefficients.shape[1] - 1) if views.patches.size else ()
        banks = [_bank(views.patches[classes == category]) for category in categories]
        rows = classes.repeat(views.embeddings.shape[1])
        return cls(views.rows(), rows, coefficients, bandwidth, patch_weight, banks)

    def distances(self, embeddings: Floats) -> Floats:
        """From each of these embeddings to each stored one."""
        return np.asarray(1 - _product(embeddings, self.embeddings.T))

    def scores(self, distances: Floats) -> Floats:
        """Each class's score by the embedding alone: about 1 in its own rooms, and 0 in others."""
        return _product(np.exp(-distances / self.bandwidth), self.coefficients)

    def nearest(self, distances: Floats) -> Floats:
        """For each row, the distance to the nearest view of any category."""
        known = self.classes < self.coefficients.shape[1] - 1
        return np.asarray(distances[:, known].min(axis=1))

    def measure(self, embeddings: Floats, patches: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """For each view: the categories' scores, and the measures of novelty."""
        distances, rows = self.distances(embeddings), np.arange(len(embeddings))
        by_embedding = self.scores(distances)
        by_patches = self._patch_distances(patches, by_embedding[:, :-1])
        scores = by_embedding[:, :-1] - self.patch_weight * by_patches
        best = scores.argmax(axis=1)

        novelty = np.zeros((len(rows), MEASURES), np.float32)
        novelty[:, VIEW_DISTANCE] = self.nearest(distances)
        novelty[:, PATCH_DISTANCE] = by_patches[rows, best]
        novelty[:, LOW_SCORE] = -by_embedding[rows, best]
        novelty[:, UNKNOWN_SCORE] = by_embedding[:, -1]
        return scores, novelty

    def _patch_distances(self, patches: NDArray[np.int8], scores: Floats) -> Floats:
        """For each view and category. One that is no candidate gets the worst candidate's."""
        distances = np.zeros_like(scores)
        for view, candidates in enumerate(
            np.argsort(-scores)[:, :CANDIDATES] if self.banks else ()
        ):
            vectors = unit_patches(patches[view])
            found = [distance_to_bank(vectors, self.banks[each]).mean() for each in candidates]
            distances[view] = max(found)
            distances[view, candidates] = found
        return distances


def distance_to_bank(patches: Floats, bank: Floats) -> Floats:
    """The distance from each patch to the nearest in the bank."""
    # A stack of small products, each of which BLAS runs without waking its threads.
    return np.asarray(1 - (bank @ np.ascontiguousarray(patches.T)).max(axis=0).max(axis=0))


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
