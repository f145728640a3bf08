"""Whether a frame is like those of training, by measures that each name a likely cause."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mesa_vision.counting.encoders.base import Measures
from mesa_vision.counting.prepare.preparation import Picture
from mesa_vision.counting.prepare.statistics import BANDS

LIGHT = 'the light differs from that of training'
NOISE = 'it is noisier than the training images'
BLUR = 'it is more blurred than the training images'
HIDDEN = 'part of the view looks covered'
SIZE = 'things look larger or smaller than in training'
SCENE = 'it shows a scene unlike those of training'
NO_COLOUR = 'it is grey, but the training images had colour'


class Check(NamedTuple):
    reason: str
    tolerance: float
    side: int = 0
    """1 if only a rise is harmful, -1 if only a fall, and 0 if either is."""
    deviations: float = 3.5
    """How many of the training frames' standard deviations it may stray, beside the tolerance."""


# The first check that fails gives the reason.
CHECKS = {
    'gain': Check(LIGHT, 1.05),
    'saturated': Check(LIGHT, 0.25, 1),
    'noise': Check(NOISE, 0.7, 1),
    'detail': Check(BLUR, 0.2, -1, 2.5),
    'dullest': Check(HIDDEN, 0.7, -1, 2.5),
    'coarseness': Check(SIZE, 0.05, 0, 2.5),
    'stretch': Check(SIZE, 0.15, 0, 3),
    'zoom': Check(SIZE, 0.4),
    'shadows': Check(SCENE, 0.5),
    'level': Check(SCENE, 0.5),
    'red': Check(SCENE, 0.1),
    # These two come from held-out frames, which look a little stranger than new ones will.
    'distance': Check(SCENE, 0.04, 1, 2.2),
    'mean_token': Check(SCENE, 0.6, 1, 2.0),
}


def measures_of(picture: Picture) -> Measures:
    """Describe a picture once its exposure is undone. Most measures are logarithms."""
    statistics, white = picture.statistics, picture.white * picture.gain
    across, down = (statistics.variogram / white**2 + 1e-6).tolist()
    noise = statistics.noise / white
    bands = statistics.bands / white**2 + 1e-6
    halves = bands[::2] + bands[1::2]
    # Only lengthwise does a band's variogram stay clear of the edge of whatever covers it.
    lengthwise = np.append(bands[:BANDS, 0, 1], bands[BANDS:, 1, 1])
    measures = {
        'gain': math.log(picture.gain),
        'saturated': statistics.saturated(picture.white),
        'noise': math.log(noise + 1.5 / 255),
        'detail': math.log((halves[..., 0].sum(axis=1) / halves[..., 3].sum(axis=1)).min()),
        'dullest': math.log(lengthwise.min()),
        'stretch': math.log(across[1] / down[1]),
        'shadows': math.log(max(statistics.levels[0], 0) / white + 0.04),
        'level': picture.level,
    }
    if not picture.grey:
        blue, green, red = (max(level, 0) / white + 0.02 for level in statistics.colour.tolist())
        measures['red'] = red / (blue + green + red)
    return measures


@dataclass(frozen=True)
class Familiarity:
    """The mean and the standard deviation of each measure, over frames like those of training."""

    means: Measures
    spreads: Measures

    def __post_init__(self) -> None:
        values = [*self.means.values(), *self.spreads.values()]
        if set(self.means) != set(self.spreads) or not all(map(math.isfinite, values)):
            raise ValueError('the measures of the training frames are not valid')

    @classmethod
    def learn(cls, frames: Sequence[Mapping[str, float]], sparse: bool) -> Familiarity:
        """Take measures of any frames, each of which may lack some.

        Where objects are `sparse` on plain ground, part of a frame may well show nothing but noise.
        """
        means, spreads = {}, {}
        for name in CHECKS:
            if values := [frame[name] for frame in frames if name in frame]:
                means[name] = float(np.mean(values))
                # A few frames understate how much the next may differ.
                spreads[name] = math.sqrt(np.var(values) * (1 + 2 / len(values)))
        if sparse and 'dullest' in means:
            noise = max(math.exp(means['noise']) - 1.5 / 255, 0)
            means['dullest'], spreads['dullest'] = math.log(noise**2 + 1e-6), spreads['noise']
        return cls(means, spreads)

    def highest(self, name: str) -> float:
        """Return about the largest value of a measure that training met."""
        return self.means.get(name, 0.0) + 2 * self.spreads.get(name, 0.0)

    def judge(self, measures: Measures) -> tuple[float, str]:
        """Return how unlike the training frames one is, and the reason if that exceeds 1."""
        worst, reason = 0.0, ''
        for name, (cause, tolerance, side, deviations) in CHECKS.items():
            if name in measures and name in self.means:
                change = measures[name] - self.means[name]
                allowed = math.hypot(tolerance, deviations * self.spreads[name])
                unlikeness = (side * change if side else abs(change)) / allowed
                worst, reason = max(worst, unlikeness), reason or (cause if unlikeness > 1 else '')
        return float(worst), reason
