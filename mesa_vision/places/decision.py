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


def decide(
    probabilities: NDArray[np.float64],
    categories: Sequence[str],
    rewards: Rewards,
    *,
    blank: bool = False,
) -> Answer:
    """Choose. A blank view is never 'unknown', and gets a category only if silence cannot pay."""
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
