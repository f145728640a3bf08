"""Undo a change of exposure, bit depth or white balance, by what the training images had."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.colour import LUMA
from mesa_vision.counting.prepare.statistics import EDGE_QUANTILES, QUANTILES, Statistics

DARK = 3 / 255
"""A level's own uncertainty, as a share of white. It makes dark quantiles count for little."""
LEAST_SPREAD = 0.04
DOUBT = 0.3
"""After one training image, which cannot show how much a fuller scene raises the levels."""
AGREEMENT = 3.0
"""In standard deviations: how far a quantile may lie from an exposure that explains it."""
LARGEST_GAIN = 6.0
USUAL_CAST = 0.1
"""The logarithm of the factor by which a white balance is often off."""
TWO_BITS = math.log(4)


@dataclass(frozen=True)
class Exposure:
    """The logarithm of each of `Statistics.levels`, as a share of white."""

    means: list[float]
    spreads: list[float]
    doubt: float = 0.0
    """A gain whose logarithm is below about this may be the scene's, and is left alone."""

    def __post_init__(self) -> None:
        values = np.array([self.means, self.spreads], float)
        if (
            values.shape != (2, len(QUANTILES) + len(EDGE_QUANTILES))
            or not (abs(values) < 99).all()
            or min(self.spreads) < 1e-6
            or not 0 <= self.doubt <= DOUBT
        ):
            raise ValueError('the exposure is not valid')

    @classmethod
    def learn(cls, images: Sequence[Statistics], whites: Sequence[float]) -> Exposure:
        levels = np.array([_logarithms(each, white) for each, white in zip(images, whites)])
        means = levels.mean(axis=0)
        # A few images understate how much the next may differ.
        variance = levels.var(axis=0) + (DARK / np.exp(means)) ** 2 + LEAST_SPREAD**2
        return cls(
            means.tolist(), np.sqrt(variance * (1 + 1 / len(levels))).tolist(), DOUBT / len(levels)
        )

    def bit_white(self, image: Statistics, white: float) -> float:
        """Return a deep image's white: of 8, 10, 12, 14 or 16 bits, as fits its levels best."""
        top = image.levels[len(QUANTILES) - 1]
        if top <= 0:
            return white
        too_bright = self._log_gain(image, top) + math.log(top / white)
        fewest = math.ceil(math.log(top / white / 1.05) / TWO_BITS)
        return float(white * 4.0 ** max(round(too_bright / TWO_BITS), fewest))

    def gain(self, image: Statistics, white: float) -> float:
        """Return how many times brighter the image is exposed than the training images were."""
        gain, limit = self._log_gain(image, white, saturates=True), math.log(LARGEST_GAIN)
        if self.doubt > 1e-6:
            gain *= 1 - math.exp(-((gain / self.doubt) ** 4))
        return math.exp(min(max(gain, -limit), limit))

    def _log_gain(self, image: Statistics, white: float, saturates: bool = False) -> float:
        """Exposure moves all quantiles alike. What moves only some is a change of the scene."""
        unsaturated = 1 - image.saturated(white) if saturates else 1
        usable = [q < unsaturated for q in QUANTILES] + [True] * len(EDGE_QUANTILES)
        changes = zip(_logarithms(image, white), self.means, self.spreads, usable)
        ratios, spreads = zip(*((now - then, spread) for now, then, spread, use in changes if use))
        mean = sum(r / s**2 for r, s in zip(ratios, spreads)) / sum(s**-2 for s in spreads)
        if all(abs(r - mean) <= AGREEMENT * s for r, s in zip(ratios, spreads)):
            return float(mean)
        # Only as much is corrected as every steady quantile has moved.
        steady = [r for r, s in zip(ratios, spreads) if s <= 4 * min(spreads)]
        return float(min(max(0, min(steady)), max(steady)))


def _logarithms(image: Statistics, white: float) -> list[float]:
    return [math.log(max(level / white, DARK / 6)) for level in image.levels.tolist()]


@dataclass(frozen=True)
class Balance:
    """The usual colour of the training images, by which a wrong white balance is undone."""

    tint: list[float]
    """The logarithm of blue, green and red over their luma."""
    share: float
    """Of a change that is undone: less where the scenes themselves differ in colour."""

    def __post_init__(self) -> None:
        if np.shape(self.tint) != (3,) or not (
            np.abs(self.tint).max() < 99 and 0 <= self.share <= 1
        ):
            raise ValueError('the white balance is not valid')

    @classmethod
    def learn(cls, images: Sequence[Statistics], whites: Sequence[float]) -> Balance:
        tints = np.array([_tint(each, white) for each, white in zip(images, whites)])
        share = USUAL_CAST**2 / (USUAL_CAST**2 + tints.var(axis=0).max())
        return cls(tints.mean(axis=0).tolist(), float(share))

    def cast(self, image: Statistics, white: float) -> NDArray[np.float64]:
        """Return the factor by which each colour is too strong. A large change is the scene's."""
        change = _tint(image, white) - self.tint
        fading = np.clip(3 - np.abs(change).max() / USUAL_CAST / 1.5, 0, 1)
        return np.asarray(np.exp(self.share * fading * change))


def _tint(image: Statistics, white: float) -> NDArray[np.float64]:
    colour = np.maximum(image.colour, 0) / white + DARK
    return np.asarray(np.log(colour / (colour @ LUMA)))
