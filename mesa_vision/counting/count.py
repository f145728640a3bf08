"""What a counter says of one frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.truth import resample

OK, UNFAMILIAR, NO_VIEW = 'ok', 'unfamiliar', 'no_view'


@dataclass(frozen=True)
class Count:
    """Numbers that are not known are NaN: all of them with the status `no_view`."""

    total: float
    regions: dict[str, float]
    grid: NDArray[np.float32]
    """The density on a coarse grid over the whole image."""
    depth: NDArray[np.float32] | None
    """Metres on the same grid, if the model weights by depth."""
    size: tuple[int, int]
    """The image's width and height."""
    mask: NDArray[np.bool_] | None
    low: float = math.nan
    high: float = math.nan
    """The ends of the 90% interval. A model of format version 1 has none."""
    region_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    status: str = OK
    reason: str = ''
    """Why the status is not `ok`. It is one of a few fixed phrases, so reasons can be tallied."""
    unlikeness: float = 0.0
    """How far the frame is from those of training. Above 1, it is unfamiliar."""

    def density(self) -> NDArray[np.float32]:
        """Return a map of the image's size that sums to the total."""
        if self.status == NO_VIEW:
            return np.full(self.size[::-1], np.nan, np.float32)
        density = resample(self.grid, self.size[::-1])
        if self.mask is not None and self.total:
            spilt = density.sum(where=~self.mask, dtype=np.float64)
            density += np.float32(spilt / max(1, np.count_nonzero(self.mask)))
            density *= self.mask
        return density
