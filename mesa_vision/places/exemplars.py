"""Kernel ridge regression on stored views: a score for each category, and signs of novelty."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats

RIDGE = 0.1
BALANCE = 0.5
"""A view weighs its category's size to the power of minus this."""


@dataclass(frozen=True)
class Exemplars:
    """Classes are the categories and, last, the views that were labelled 'unknown'."""

    embeddings: Floats
    classes: NDArray[np.integer[Any]]
    coefficients: Floats
    bandwidth: float

    @classmethod
    def fit(
        cls, embeddings: Floats, classes: NDArray[Any], categories: int, bandwidth: float
    ) -> Exemplars:
        """Solve (K + ridge / weight) coefficients = one-hot classes."""
        from scipy.linalg import solve

        weights = np.bincount(classes)[classes] ** -BALANCE
        kernel = np.exp((embeddings @ embeddings.T - 1) / bandwidth)
        kernel[np.diag_indices_from(kernel)] += RIDGE * weights.mean() / weights
        targets = np.eye(categories + 1, dtype=np.float32)[classes]
        return cls(embeddings, classes, solve(kernel, targets, assume_a='pos'), bandwidth)

    def amplified(self, gains: Floats) -> Exemplars:
        """With each class's score multiplied by its gain."""
        return replace(self, coefficients=self.coefficients * gains)

    def measure(self, embeddings: Floats) -> tuple[Floats, Floats]:
        """For each row: the categories' scores, and three signs that grow with novelty.

        The signs are the distance to the nearest known view, how low the best score is, and the
        score of the views labelled 'unknown'.
        """
        if len(embeddings) == 1:  # BLAS would wake its threads, which then spin between frames.
            distances = 1 - np.einsum('ij,j->i', self.embeddings, embeddings[0])[None]
        else:
            distances = 1 - embeddings @ self.embeddings.T
        scores = np.einsum('vi,ic->vc', np.exp(-distances / self.bandwidth), self.coefficients)
        known = self.classes < self.coefficients.shape[1] - 1
        nearest = distances[:, known].min(axis=1)
        signs = [nearest / self.bandwidth, -scores[:, :-1].max(axis=1), scores[:, -1]]
        return scores[:, :-1], np.column_stack(signs)


def mean_distance(embeddings: Floats) -> float:
    """The mean cosine distance over all pairs, which serves as the kernel's bandwidth."""
    return max(1 - float(np.square(embeddings.mean(axis=0, dtype=float)).sum()), 1e-3)
