"""How weak the faintest objects are, so that features can count nothing on plain ground."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.truth import at_dots
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.survey import spread
from mesa_vision.counting.tone import Planes

MOST_SAMPLES = 16
Strength = Callable[[Planes, NDArray[np.float32]], NDArray[Any]]
"""From a sample's planes and weights to a value at each point."""


def at_faintest_dots(samples: Sequence[Sample], strength: Strength) -> float:
    """Return the strength that 99% of the dots reach, or 0 if there are none.

    Below some share of it, a learnt trace of density would only add up over an empty image.
    """
    found = [
        at_dots(strength(each.tile(np.s_[:, :]), each.weights), each.dots)
        for each in spread([sample for sample in samples if len(sample.dots)], MOST_SAMPLES)
    ]
    return float(np.quantile(np.concatenate(found), 0.01)) if found else 0.0
