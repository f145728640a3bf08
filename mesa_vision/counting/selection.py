"""Learn the weights over given features, choosing λ and the variant on validation images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mesa_vision.counting.encoders.kinds import Features, Lesson
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.mesa.learner import Example, Learner
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, views
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.survey import spread

VIEWS = 16, 128
"""The fewest and the most views that the weights are fitted on."""
MARGIN = 0.05
"""Validation errors within this share of the least are a tie, which the smallest λ wins."""
PATIENCE = 2
"""Values of λ in a row that may fail to lower the validation error."""


@dataclass(frozen=True)
class Choice:
    variant: int
    regularisation: float


@dataclass(frozen=True)
class Selection:
    """The learner sees what the features' own density leaves, so λ near 0 keeps that density."""

    lesson: Lesson
    settings: Settings
    sigma: float
    """Of the ground truth, in points."""

    def choose(self, features: Features, validation: Sequence[Sample]) -> tuple[Features, Choice]:
        """Return the best features with their weights, and what was chosen."""
        tried = []
        for index, variant in enumerate(features.choices()):
            learner = self._learner(variant)
            pieces = [piece for sample in validation for piece in sample.pieces()]
            whole = (replace(p, planes=p.tile(np.s_[:, :])) for p in spread(pieces, VIEWS[1]))
            checks = self._examples(variant, whole)
            errors = []
            for regularisation in variant.regularisations:
                weights = learner.fit(regularisation)
                errors.append(np.mean([self._error(check.residual(weights)) for check in checks]))
                tried.append((errors[-1], variant.plus(weights), Choice(index, regularisation)))
                if len(errors) - 1 - np.argmin(errors) >= PATIENCE:
                    break
        good_enough = (1 + MARGIN) * min(error for error, _, _ in tried)
        good = (entry[1:] for entry in tried if entry[0] <= good_enough)
        return min(good, key=lambda entry: entry[1].regularisation)

    def repeat(self, features: Features, choice: Choice) -> Features:
        """Learn the weights for a choice already made."""
        variant = features.choices()[choice.variant]
        return variant.plus(self._learner(variant).fit(choice.regularisation))

    def _error(self, residual: np.ndarray) -> float:
        if self.settings.validate_by == 'count':
            return abs(float(residual.sum()))
        return mesa_distance(residual, np.zeros_like(residual))

    def _learner(self, features: Features) -> Learner:
        # Fresh views, since the features may have memorised the images as they are.
        samples, random = self.lesson.samples, self.lesson.random
        count = int(np.clip(len(samples), *VIEWS))
        examples = self._examples(features, views(samples, count, self.lesson.turns, random))
        return Learner(examples, self.settings.solver, self.settings.seed, self.lesson.on_round)

    def _examples(self, features: Features, samples: Iterable[Sample]) -> list[Example]:
        cell, examples = max(1, round(0.85 * self.lesson.object_points)), []
        for index, sample in enumerate(samples):
            self.lesson.on_round(Round('features', index))
            cells, density = features.encode(sample, cell)
            left = sample.truth(self.sigma, self.settings.leak) - density
            examples.append(Example(cells, pooled(left, cell)))
        return examples
