"""The answer with the highest expected score: one rule for both tasks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

from mesa_vision.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

UNKNOWN = 'unknown'
UNKNOWN_PRIOR = 0.15
"""The share of frames expected to show a kind of room that training did not."""


@dataclass(frozen=True)
class Rewards:
    """What each outcome is worth. The defaults are the contest's."""

    right: float = 1.0
    wrong: float = -1.0
    no_answer: float = 0.0
    right_unknown: float = 2.0
    wrong_unknown: float = -2.0

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, astuple(self))):
            raise InputError(f'rewards must be finite numbers: {astuple(self)}')
        if self.right <= self.wrong or self.right_unknown <= self.wrong_unknown:
            raise InputError(f'a right answer must earn more than a wrong one: {astuple(self)}')


@dataclass(frozen=True)
class Answer:
    """A category, 'unknown', or '' for no answer."""

    label: str
    confidence: float
    """The probability of the label. With no answer, that of the likeliest; 0 for a blank view."""
    probabilities: NDArray[np.float64]
    """Of each category, then of 'unknown'."""


def check_prior(share: float) -> float:
    """Return a share of unknown rooms that makes sense."""
    if not 0 <= share < 1:
        raise InputError(f'the unknown prior must be at least 0 and below 1, not {share}')
    return float(share)


def posterior(log_odds: NDArray[np.float64], unknown_prior: float) -> NDArray[np.float64]:
    """Bayes' rule, from a calibrator's rows to the probabilities of each category and 'unknown'."""
    import numpy as np  # The command line reads this module's defaults for its help.

    joint = np.exp(log_odds)
    joint[..., :-1] *= (1 - unknown_prior) / joint[..., :-1].sum(axis=-1, keepdims=True)
    joint[..., -1] *= unknown_prior
    return np.asarray(joint / joint.sum(axis=-1, keepdims=True))


def decide(
    probabilities: NDArray[np.float64],
    categories: Sequence[str],
    rewards: Rewards,
    *,
    blank: bool = False,
) -> Answer:
    """The answer with the highest expected reward.

    A blank view is never 'unknown', and gets a category only if no answer is as bad as a wrong one.
    """
    best = int(probabilities[:-1].argmax())
    p, u = float(probabilities[best]), float(probabilities[-1])
    if blank:
        forced = rewards.no_answer <= rewards.wrong
        return Answer(categories[best] if forced else '', p if forced else 0.0, probabilities)
    choices = [
        (p * rewards.right + (1 - p) * rewards.wrong, categories[best], p),
        (u * rewards.right_unknown + (1 - u) * rewards.wrong_unknown, UNKNOWN, u),
        (rewards.no_answer, '', max(p, u)),
    ]
    _, label, confidence = max(choices, key=lambda choice: choice[0])
    return Answer(label, confidence, probabilities)
