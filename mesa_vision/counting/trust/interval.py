"""The range that holds the true count nine times in ten, from the errors on held-out images."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.points import find_objects

COVERAGE = 0.9
FEWEST_IMAGES = 6
"""With fewer, the errors in the quarters of the images stand in for those that are missing."""
FEWEST_OBJECTS, UNTESTED = 3, 4.0
"""With fewer held-out objects than the first number, the factor is at least the second."""
FEW_OBJECTS = 20
"""Below this usual count, the doubt about each object matters more than how many there are."""
ROUNDED_WITHIN = 1.5
"""A count of few objects is rounded if the interval reaches less far than this."""


@dataclass(frozen=True)
class Interval:
    """The square of the interval's half width is a sum of four terms, with these factors."""

    floor: float
    """For objects that are missed outright, which nothing in the density betrays."""
    per_doubt: float
    """For objects that the counter is unsure of. See `doubt_in`."""
    per_object: float
    """For errors that each object has on its own."""
    shared: float
    """For errors that all objects of a frame share. They grow with the square of the count."""

    def __post_init__(self) -> None:
        if not all(0 <= factor < 1e12 for factor in astuple(self)):
            raise ValueError('the interval is not valid')

    @classmethod
    def learn(
        cls,
        counts: NDArray[Any],
        truths: NDArray[Any],
        doubts: NDArray[Any],
        groups: NDArray[Any],
        excess: float = 1,
    ) -> Interval:
        """Take (images, 4) predicted and true counts, for the quarters of held-out images.

        Images of one group are near copies, and count as one. Their errors are `excess` times
        those that the final model will make. The terms keep fixed proportions, since a few images
        can tell only their common factor.
        """
        from scipy.special import stdtrit

        usual = max(1.0, float(truths.sum(axis=1).mean()))
        if usual < FEW_OBJECTS:
            unit = cls(0.02, 1.0, 0.05, 0.01)
        else:
            unit = cls(usual / 4, 0.0, 1.0, 1 / usual)
        totals = np.maximum(counts.sum(axis=1), 0)
        whole = abs(totals - truths.sum(axis=1)) / unit.half_width(totals, doubts)
        parts = abs(counts - truths) / unit.half_width(np.maximum(counts, 0), doubts[:, None] / 4)

        # The mean absolute error is swayed less by one wild image than the variance would be.
        images = len(set(groups))
        total = max(images, FEWEST_IMAGES)
        mean = (images * whole.mean() + (total - images) * parts.mean()) / total
        quantile = stdtrit((images + total) / 2, (1 + COVERAGE) / 2)
        factor = float(quantile * math.sqrt(math.pi / 2) * mean / excess)
        if truths.sum() < FEWEST_OBJECTS:
            factor = max(factor, UNTESTED)
        return cls(*(term * factor**2 for term in astuple(unit)))

    def at_least(self, other: Interval) -> Interval:
        """Return an interval that is nowhere narrower than this one or the other."""
        return Interval(*map(max, astuple(self), astuple(other)))

    def half_width(self, count: Any, doubt: Any) -> Any:
        own = self.per_doubt * doubt + self.per_object * count
        return (self.floor + own + self.shared * count**2) ** 0.5

    def around(
        self, count: float, doubt: float = 0.0, reported: float | None = None
    ) -> tuple[float, float]:
        """Return the ends around a density's sum. They hold the count that is `reported` of it.

        The truth is a whole number, so they move in to those that it may be.
        """
        reach, held = (
            self.half_width(count, doubt),
            (round(count), count if reported is None else reported),
        )
        low = min(max(0, math.ceil(count - reach)), *held)
        return float(low), float(max(math.floor(count + reach), *held))

    def settled(self, count: float, doubt: float) -> float:
        """Round a count of few objects if it is nearly sure, since the truth is a whole number.

        So 0.03 on a bare wall becomes 0, and 0.9 for one clear chair becomes 1.
        """
        sure = self.per_doubt and self.half_width(count, doubt) < ROUNDED_WITHIN
        return float(round(count)) if sure else count


def doubt_in(density: NDArray[np.float32], spread: float) -> float:
    """Return the variance of the number of objects, if each is there with its own probability."""
    chances = find_objects(density, spread)[:, 2]
    return float(chances @ (1 - chances))
