"""The range that holds the true count nine times in ten, from the errors on held-out images."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

COVERAGE = 0.9
FEWEST_IMAGES = 6
"""With fewer, the errors in the quarters of the images stand in for those that are missing."""


@dataclass(frozen=True)
class Interval:
    """Errors of single objects grow with the root of the count, and shared ones with the count.

    A floor stands for objects that are missed outright, which no count can betray.
    """

    factor: float
    usual_count: float
    """The count at which both kinds of error are taken to be equal."""

    def __post_init__(self) -> None:
        if not (0 <= self.factor < math.inf and 1 <= self.usual_count < math.inf):
            raise ValueError('the interval is not valid')

    @classmethod
    def learn(cls, counts: NDArray[Any], truths: NDArray[Any], excess: float = 1) -> Interval:
        """Take (images, 4) predicted and true counts, for the quarters of held-out images.

        Their errors are `excess` times those that the final model will make.
        """
        from scipy.special import stdtrit

        unit, images = cls(1.0, max(1.0, float(truths.sum(axis=1).mean()))), len(counts)
        whole, parts = (
            np.mean(abs(count - truth) / unit.half_width(np.maximum(count, 0)))
            for count, truth in ((counts.sum(axis=1), truths.sum(axis=1)), (counts, truths))
        )
        # From the mean absolute error, which one wild image sways less than it would the variance.
        total = max(images, FEWEST_IMAGES)
        deviation = math.sqrt(math.pi / 2) * (images * whole + (total - images) * parts) / total
        return cls(float(stdtrit(total, (1 + COVERAGE) / 2) * deviation / excess), unit.usual_count)

    def half_width(self, count: Any) -> Any:
        return self.factor * (self.usual_count / 4 + count + count**2 / self.usual_count) ** 0.5

    def around(self, count: float) -> tuple[float, float]:
        """Return the ends. The truth is a whole number, so they move in to those that it may be."""
        reach, nearest = self.half_width(count), round(count)
        low = min(max(0, math.ceil(count - reach)), nearest, count)
        return float(low), float(max(math.floor(count + reach), nearest, count))
