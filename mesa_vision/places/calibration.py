"""Probabilities from scores, calibrated on rooms and categories that a fit has not seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats

Doubles = NDArray[np.float64]
PENALTY = 2e-3
LARGEST_LOG_RATIO = 15


@dataclass(frozen=True)
class Odds:
    """A softmax over the categories, and a likelihood ratio of 'unknown' to 'known'.

    A new kind of room may stand out in the way that any left-out category did, so the ratio is
    the mean of one log-linear ratio for each.
    """

    sharpness: float
    novelty: Doubles
    """A row for each left-out category: a weight for each sign of novelty, then an offset."""

    @classmethod
    def fit(
        cls, scores: Floats, classes: NDArray[Any], known: Floats, unknowns: list[Floats]
    ) -> Odds:
        """Learn from held-out views' scores and signs, and the signs of each kind of unknown."""
        ratios = [_fit_ratio(known, unknown) for unknown in unknowns]
        return cls(_fit_sharpness(scores, classes), np.array(ratios))

    def __call__(self, scores: Floats, signs: Floats) -> Doubles:
        """For each row, log P(category | known) and then the log of the ratio."""
        logits = self.sharpness * scores.astype(float)
        ratios = signs @ self.novelty[:, :-1].T + self.novelty[:, -1]
        ratio = np.logaddexp.reduce(ratios, axis=1) - np.log(len(self.novelty))
        ratio = np.clip(ratio, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
        return np.column_stack([_log_softmax(logits), ratio])


def _log_softmax(logits: Doubles) -> Doubles:
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def _fit_sharpness(scores: Floats, classes: NDArray[Any]) -> float:
    """Allow for one mistake more than was seen: a few perfect rooms do not prove certainty."""
    from scipy.optimize import minimize_scalar

    doubt = 1 / (len(scores) + 2)
    targets = (1 - doubt) * np.eye(scores.shape[1])[classes] + doubt / scores.shape[1]

    def loss(sharpness: float) -> float:
        return -float((targets * _log_softmax(sharpness * scores.astype(float))).sum())

    return float(minimize_scalar(loss, bounds=(0.1, 50), method='bounded').x)


def _fit_ratio(known: Floats, unknown: Floats) -> Doubles:
    """Logistic regression with both sides weighing the same, whose logit is the log ratio.

    No weight may be negative: more novelty never makes a room more familiar.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    sizes = [len(known), len(unknown)]
    side, weight = np.repeat([-1, 1], sizes), np.repeat(0.5 / np.array(sizes), sizes)
    signs = np.vstack([known, unknown]).astype(float)
    centre, spread = known.mean(axis=0), np.maximum(known.std(axis=0), 0.05)
    design = np.column_stack([(signs - centre) / spread, np.ones(len(signs))])

    def loss(theta: Doubles) -> tuple[float, Doubles]:
        margin, slopes = side * (design @ theta), np.append(theta[:-1], 0)
        value = weight @ np.logaddexp(0, -margin) + PENALTY * slopes @ slopes
        return value, 2 * PENALTY * slopes - (weight * side * expit(-margin)) @ design

    bounds = [(0, None)] * signs.shape[1] + [(None, None)]
    theta = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    slopes = theta[:-1] / spread
    return np.append(slopes, theta[-1] - slopes @ centre)
