"""Probabilities from scores and novelty, calibrated on views that a fit has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.scorer import MEASURES, RIVAL_VIEW

Doubles = NDArray[np.float64]

DINOV2_SLOPES = np.array([4.1, 22.0, 5.6, 0.0, 19.0, -22.0])
DINOV2_OFFSET = -2.0
"""The log likelihood ratio of 'unknown' is linear in how far each measure of novelty exceeds what
is typical. A new kind of room is far from the rivals' views too, and its patches are hardly nearer
to the best category than to a rival. A doubtful view of a known room is near a rival instead.
These were fitted by logistic regression, with floors and categories of public data held out."""
DINOV2_LEAST = np.array([0.09, 0.17, -np.inf, -np.inf, -np.inf, -np.inf])
"""The least that is typical of another room: a little below the distances between floors that were
built alike. A drive that keeps to a few spots gives less, and would make other floors unknown."""
DINOV2_SPREAD = np.array([0.035, 0.03, 0.12, 0.05])
"""The least standard deviation to expect of each measure that a fitted ratio uses."""
SMALLEST_SIZE = 8
"""A category with fewer views than this gets no more benefit of the doubt."""
SHRINKAGE = 10
"""A category's typical novelty counts this many views of the average category beside its own."""
PENALTY = 2e-3
"""On the squared weights of a fitted ratio."""
LARGEST_LOG_RATIO = 15


@dataclass(frozen=True)
class Calibrator:
    """A softmax over the categories, and a likelihood ratio of 'unknown' to 'known'."""

    inverse_temperature: float
    typical: Doubles
    """For each category, the measures of novelty that another room of that kind has."""
    ratios: Doubles
    """Log-linear likelihood ratios, whose mean is taken: a weight for each measure, then an offset.
    A new kind of room may stand out in the way that any one of them describes."""

    @classmethod
    def for_dinov2(
        cls,
        scores: Floats,
        novelty: Floats,
        classes: NDArray[Any],
        rivals: Sequence[float],
        sizes: NDArray[Any],
    ) -> Calibrator:
        """Learn from held-out views. Classes beyond the categories are kinds of unknown room.

        `rivals` is each category's mean RIVAL_VIEW in training, which needs nothing held out, and
        `sizes` its number of distinct views. Few views show little of how a kind of room varies,
        so another room of that kind may lie further out.
        """
        fitted, centre = cls._fit(scores, novelty, classes, [], DINOV2_SPREAD)
        typical = np.maximum(fitted.typical, DINOV2_LEAST)
        typical[:, RIVAL_VIEW] = np.array(rivals) + 1 / np.maximum(sizes, SMALLEST_SIZE)
        centre[RIVAL_VIEW] = 0
        fixed = np.append(DINOV2_SLOPES, DINOV2_OFFSET - DINOV2_SLOPES @ centre)
        return cls(fitted.inverse_temperature, typical, np.array([fixed, *fitted.ratios]))

    @classmethod
    def learnt(
        cls,
        scores: Floats,
        novelty: Floats,
        classes: NDArray[Any],
        left_out: Sequence[tuple[Floats, Floats]],
        bandwidth: float,
    ) -> Calibrator:
        """For any other backbone, categories that were left out of a fit play the unknown rooms."""
        return cls._fit(scores, novelty, classes, left_out, 0.05 * np.array([bandwidth, 1, 1, 1]))[
            0
        ]

    @classmethod
    def _fit(
        cls,
        scores: Floats,
        novelty: Floats,
        classes: NDArray[Any],
        left_out: Sequence[tuple[Floats, Floats]],
        least_spread: Doubles,
    ) -> tuple[Calibrator, Doubles]:
        """Fit a ratio for each kind of unknown room. Also return known rooms' mean excess."""
        categories, best = scores.shape[1], scores.argmax(axis=1)
        known = classes < categories
        typical = _typical(novelty[known], best[known], classes[known], categories)
        excess = novelty - typical[best]
        unknowns = [each - typical[its_scores.argmax(axis=1)] for its_scores, each in left_out]
        unknowns += [excess[classes == kind] for kind in np.unique(classes[~known])]
        ratios = [_fitted_ratio(excess[known], each, least_spread) for each in unknowns]
        inverse_temperature = _fit_softmax(scores[known], classes[known])
        return cls(inverse_temperature, typical, np.array(ratios)), excess[known].mean(axis=0)

    def __call__(self, scores: Floats, novelty: Floats) -> Doubles:
        """For each row, log P(category | known) and then the log of the ratio."""
        excess = novelty - self.typical[scores.argmax(axis=1)]
        ratios = excess @ self.ratios[:, :-1].T + self.ratios[:, -1]
        ratio = np.logaddexp.reduce(ratios, axis=1) - np.log(len(self.ratios))
        ratio = np.clip(ratio, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
        logits = self.inverse_temperature * scores.astype(float)
        return np.column_stack([_log_softmax(logits), ratio])


def _log_softmax(logits: Doubles) -> Doubles:
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def _fit_softmax(scores: Floats, classes: NDArray[Any]) -> float:
    """The inverse temperature. It allows for one more mistake than was seen, to avoid certainty."""
    from scipy.optimize import minimize_scalar

    doubt = 1 / (len(scores) + 2)
    targets = (1 - doubt) * np.eye(scores.shape[1])[classes] + doubt / scores.shape[1]

    def loss(inverse_temperature: float) -> float:
        return -float((targets * _log_softmax(inverse_temperature * scores.astype(float))).sum())

    return float(minimize_scalar(loss, bounds=(0.1, 50), method='bounded').x)


def _typical(novelty: Floats, best: NDArray[Any], classes: NDArray[Any], count: int) -> Doubles:
    """The mean novelty of each category: corridors vary more than lift lobbies."""
    right = best == classes
    overall = novelty[right if right.any() else ...].mean(axis=0, dtype=float)
    sums = np.tile(SHRINKAGE * overall, (count, 1))
    np.add.at(sums, classes[right], novelty[right])
    return np.asarray(sums / (SHRINKAGE + np.bincount(classes[right], minlength=count))[:, None])


def _fitted_ratio(known: Doubles, unknown: Doubles, least_spread: Doubles) -> Doubles:
    """Logistic regression with both sides weighing the same, whose logit is the log ratio.

    No weight may be negative: more novelty never makes a room more familiar. The measures of
    rivals are left out, since they would learn which category the few examples lie nearest to.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    known, unknown = known[:, :RIVAL_VIEW], unknown[:, :RIVAL_VIEW]
    centre, spread = known.mean(axis=0), np.maximum(known.std(axis=0), least_spread)
    sizes = [len(known), len(unknown)]
    side, weight = np.repeat([-1, 1], sizes), np.repeat(0.5 / np.array(sizes), sizes)
    design = np.column_stack([(np.vstack([known, unknown]) - centre) / spread, np.ones(len(side))])

    def loss(theta: Doubles) -> tuple[float, Doubles]:
        margin, slopes = side * (design @ theta), np.append(theta[:-1], 0)
        value = weight @ np.logaddexp(0, -margin) + PENALTY * slopes @ slopes
        return value, 2 * PENALTY * slopes - (weight * side * expit(-margin)) @ design

    bounds = [(0, None)] * len(centre) + [(None, None)]
    theta = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    slopes = theta[:-1] / spread
    return np.concatenate([slopes, np.zeros(MEASURES - len(slopes)), [theta[-1] - slopes @ centre]])
