"""Undo a change of exposure, bit depth or white balance, by what the training images had."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.colour import LUMA
from mesa_vision.counting.prepare.statistics import COLOUR_QUANTILES, QUANTILES, Statistics

DARK = 3 / 255
"""A level's own uncertainty, as a share of white. It makes dark quantiles count for little."""
LEAST_SPREAD = 0.03
SWAY = np.array([0.4, 0.4, 0.4, 0.4, 0.3, 0.12, 0.05, 0.08, 0.05])
"""How far a fuller or emptier scene may move each level, where too few images show it."""
DOUBT = 0.3
"""The `Exposure.doubt` after one training image. It falls with their number."""
AGREEMENT = 3.0
"""In standard deviations: how far a quantile may lie from an exposure that explains it."""
TREND_IMAGES = 4
"""The fewest that show how the levels follow the number of objects."""
LARGEST_GAIN = 6.0
USUAL_CAST = 0.1
"""The logarithm of the factor by which a white balance is often off."""
TWO_BITS = math.log(4)


@dataclass(frozen=True)
class Exposure:
    """The logarithm of each of `Statistics.levels`, as a share of white."""

    means: list[float]
    spreads: list[float]
    """Between images with the same number of objects."""
    trends: list[float]
    """How far each moves as the objects grow one standard deviation more numerous."""
    doubt: float
    """A gain whose logarithm is below about this may be the scene's, and is left alone."""

    def __post_init__(self) -> None:
        values = np.array([self.means, self.spreads, self.trends], float)
        if (
            values.shape != (3, len(SWAY))
            or not (abs(values) < 99).all()
            or min(self.spreads) < 1e-6
            or not 0 <= self.doubt <= DOUBT
        ):
            raise ValueError('the exposure is not valid')

    @classmethod
    def learn(
        cls, images: Sequence[Statistics], whites: Sequence[float], counts: Sequence[int]
    ) -> Exposure:
        levels = np.array([_logarithms(each, white) for each, white in zip(images, whites)])
        means, number = levels.mean(axis=0), len(levels)
        fullness = np.log(counts) - np.log(counts).mean()
        fullness *= (number >= TREND_IMAGES) / (fullness.std() + 0.01)
        trends = fullness @ levels / number
        left = (levels - np.outer(fullness, trends)).var(axis=0)
        variance = left + (DARK / np.exp(means)) ** 2 + LEAST_SPREAD**2
        variance += (number < TREND_IMAGES) * SWAY**2
        spreads = np.sqrt(variance * (1 + 1 / number))  # Few images understate it.
        return cls(means.tolist(), spreads.tolist(), trends.tolist(), DOUBT / number)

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
        return math.exp(min(max(gain * _credence(gain, self.doubt), -limit), limit))

    def _log_gain(self, image: Statistics, white: float, saturates: bool = False) -> float:
        """Exposure moves all quantiles alike. What moves only some is a change of the scene."""
        unsaturated = 1 - image.saturated(white) if saturates else 1
        usable = [q < unsaturated for q in QUANTILES] + [True, True]
        changes = np.subtract(_logarithms(image, white), self.means)
        ratios, spreads, trends = np.array([changes, self.spreads, self.trends])[:, usable]
        # Generalised least squares: the part that a fuller scene explains is not the gain's.
        to_fullness = trends / spreads**2 / (np.sum((trends / spreads) ** 2) + 1)
        weights = (1 - trends * to_fullness.sum()) / spreads**2
        gain, spreads = weights @ ratios / weights.sum(), np.hypot(spreads, trends)
        unexplained = ratios - gain - trends * (to_fullness @ (ratios - gain))
        if (abs(unexplained) <= AGREEMENT * spreads).all():
            return float(gain)
        # Only as much is corrected as every steady quantile has moved.
        steady = ratios[spreads <= 4 * spreads.min()]
        return float(min(max(0, steady.min()), steady.max()))


def _credence(change: float, doubt: float) -> float:
    """Rise from 0 for a change well below the doubt to 1 for one well above it."""
    return 1 - math.exp(-((change / (doubt + 1e-6)) ** 4))


def _logarithms(image: Statistics, white: float) -> list[float]:
    return [math.log(max(level / white, DARK / 6)) for level in image.levels.tolist()]


@dataclass(frozen=True)
class Balance:
    """The usual colour of the training images, by which a wrong white balance is undone."""

    tint: list[list[float]]
    """The logarithm of blue, green and red over their luma: in dark, middling and bright parts."""
    doubt: float
    """A change below about this may be the scene's, and is left alone."""

    def __post_init__(self) -> None:
        values = np.append(self.tint, self.doubt)
        if np.shape(self.tint) != (len(COLOUR_QUANTILES), 3) or not abs(values).max() < 99:
            raise ValueError('the white balance is not valid')

    @classmethod
    def learn(cls, images: Sequence[Statistics], whites: Sequence[float]) -> Balance:
        tints = np.array([_tint(each, white) for each, white in zip(images, whites)])
        doubt = math.hypot(2 * tints.std(axis=0).max(axis=1).min(), USUAL_CAST / len(tints))
        return cls(tints.mean(axis=0).tolist(), doubt)

    def cast(self, image: Statistics, white: float) -> NDArray[np.float64]:
        """Return the factor by which each colour is too strong. A large change is the scene's."""
        changes = _tint(image, white) - self.tint
        # A cast tints dark and bright parts alike. What they do not share is another scene's.
        change = np.clip(0, changes.min(axis=0), changes.max(axis=0))
        size = float(np.abs(change).max())
        fading = min(max(3 - size / USUAL_CAST / 1.5, 0), 1)
        return np.asarray(np.exp(_credence(size, self.doubt) * fading * change))


def _tint(image: Statistics, white: float) -> NDArray[np.float64]:
    colours = np.maximum(image.colours, 0) / white + DARK
    return np.asarray(np.log(colours / (colours @ LUMA)[:, None]))
