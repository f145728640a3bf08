"""Probabilities from scores and novelty, calibrated on views that a fit has not seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats

Doubles = NDArray[np.float64]

WEIGHTS = np.array([1, 1.25, 1.5, 0])
"""The weight of each measure of novelty with DINOv2, per standard deviation of held-out views."""
SLOPE, EVEN = 2.5, 1.45
"""The log likelihood ratio of 'unknown' is SLOPE × (z - EVEN), where z is the weighted sum in its
own standard deviations. With the default prior, 'unknown' is the likelier from z = 2.15."""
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
    def fit(
        cls,
        scores: Floats,
        novelty: Floats,
        classes: NDArray[Any],
        least: Doubles,
        left_out: list[tuple[Floats, Floats]],
    ) -> Calibrator:
        """Learn from held-out views. Classes beyond the categories are kinds of unknown room.

        `least` holds the lowest mean and deviation of each measure to expect in another room.
        `left_out` has the scores and novelty of categories that were left out of a fit, to play
        unknown rooms. Without any, the measures get the fixed WEIGHTS.
        """
        categories, best = scores.shape[1], scores.argmax(axis=1)
        known = classes < categories
        typical = _typical(novelty[known], best[known], classes[known], categories)
        excess = novelty - typical[best]
        spread = np.maximum(excess[known].std(axis=0), least[1])
        centre = excess[known].mean(axis=0)
        unknowns = [each - typical[its_scores.argmax(axis=1)] for its_scores, each in left_out]
        unknowns += [excess[classes == kind] for kind in np.unique(classes[~known])]
        ratios = [] if left_out else [_outlier_ratio(excess[known], centre, spread)]
        ratios += [_fitted_ratio(excess[known], each, centre, spread) for each in unknowns]
        inverse_temperature = _fit_softmax(scores[known], classes[known])
        return cls(inverse_temperature, np.maximum(typical, least[0]), np.array(ratios))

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


def _outlier_ratio(known: Doubles, centre: Doubles, spread: Doubles) -> Doubles:
    """A ratio that grows as a view stands out from the held-out views of known rooms."""
    standard = (known - centre) / np.maximum(known.std(axis=0), 1e-9)
    # Few views may show measures that cancel out by chance: take them as uncorrelated at least.
    total = max(float((standard @ WEIGHTS).std()), float(np.linalg.norm(WEIGHTS)))
    slopes = SLOPE * WEIGHTS / spread / total
    return np.append(slopes, -SLOPE * EVEN - slopes @ centre)


def _fitted_ratio(known: Doubles, unknown: Doubles, centre: Doubles, spread: Doubles) -> Doubles:
    """Logistic regression with both sides weighing the same, whose logit is the log ratio.

    No weight may be negative: more novelty never makes a room more familiar.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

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
    return np.append(slopes, theta[-1] - slopes @ centre)
