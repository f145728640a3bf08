"""The range that holds the true count nine times in ten, from the errors on held-out images."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

COVERAGE = 0.9
PART_IMAGES = 2
"""The errors in quarters of the images count as this many more images, which steadies a few."""


@dataclass(frozen=True)
class Interval:
    """Errors of single objects grow with the root of the count, and shared ones with the count."""

    factor: float
    usual_count: float
    """The count at which both kinds of error are taken to be equal."""

    def __post_init__(self) -> None:
        if not (0 <= self.factor < math.inf and 1 <= self.usual_count < math.inf):
            raise ValueError('the interval is not valid')

    @classmethod
    def learn(cls, counts: NDArray[Any], truths: NDArray[Any]) -> Interval:
        """Take (images, 4) predicted and true counts, for the quarters of held-out images."""
        from scipy.special import stdtrit

        unit, images = cls(1.0, max(1.0, float(truths.sum(axis=1).mean()))), len(counts)
        whole, parts = (
            np.mean(((count - truth) / unit.half_width(np.maximum(count, 0))) ** 2)
            for count, truth in ((counts.sum(axis=1), truths.sum(axis=1)), (counts, truths))
        )
        variance = (images * whole + PART_IMAGES * parts) / (images + PART_IMAGES)
        student = stdtrit(images + PART_IMAGES, (1 + COVERAGE) / 2)
        return cls(float(student * math.sqrt(variance)), unit.usual_count)

    def half_width(self, count: Any) -> Any:
        return self.factor * (0.5 + count + count**2 / self.usual_count) ** 0.5

    def around(self, count: float) -> tuple[float, float]:
        """Return the ends. The truth is a whole number, so they move in to those that it may be."""
        reach, nearest = self.half_width(count), round(count)
        low = min(max(0, math.ceil(count - reach)), nearest, count)
        return float(low), float(max(math.floor(count + reach), nearest, count))
