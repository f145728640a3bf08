"""Tell a camera that sees nothing from one that sees plain ground with nothing on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mesa_vision.camera.pixels import resized
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.prepare.preparation import Picture

COVERED = 'the view is dark: the lens may be covered'
BLOWN_OUT = 'the view is blown out'
ONLY_NOISE = 'the view holds only noise'
FEATURELESS = 'the view is blank: the lens may be covered'
FAINT = 0.1
"""In standard deviations of the training images: a smaller mark is not a thing to be seen."""
EXPOSURE_RANGE, NOISE_RANGE = 2.2, 2.5
"""How many times darker or brighter, and noisier, plain ground may be than that of training."""


@dataclass(frozen=True)
class Ground:
    """The intensity and the noise of plain ground in the training images, as shares of white."""

    darkest: float
    brightest: float
    noise: float

    def __post_init__(self) -> None:
        if not all(abs(value) < 1e9 for value in vars(self).values()):
            raise ValueError('the plain ground is not valid')

    @classmethod
    def learn(
        cls, levels: Sequence[float], blanks: Sequence[Picture], pictures: Sequence[Picture]
    ) -> Ground | None:
        """Take its `levels` between the objects, and the training frames that are blank."""
        levels = [*levels, *(picture.statistics.levels[2] / picture.white for picture in blanks)]
        noise = max(picture.statistics.noise / picture.white for picture in pictures)
        return cls(float(min(levels)), float(max(levels)), float(noise)) if levels else None

    def matches(self, picture: Picture) -> bool:
        level, noise = (
            picture.statistics.levels[2] / picture.white,
            picture.statistics.noise / picture.white,
        )
        return bool(
            self.darkest / EXPOSURE_RANGE - 1 / 255
            <= level
            <= self.brightest * EXPOSURE_RANGE + 1 / 255
            and (level < 0.98 or self.brightest > 0.9)
            and noise <= NOISE_RANGE * self.noise + 2 / 255
        )


def is_blank(picture: Picture, colours: ColourMap) -> bool:
    """Whether a picture shows nothing but smooth shading and noise."""
    statistics, faint = picture.statistics, FAINT * colours.deviation * picture.white
    faint *= min(1.0, max(picture.gain, 0.3))
    if sum(statistics.variogram[:, 3]) / 2 > 1.5 * statistics.grain + faint**2:
        return False  # Nearly every frame ends here.

    # Averaging evens out noise, and leaves even one small object standing out of what remains.
    height, width = picture.image.shape[:2]
    side = max(3, 3 / picture.zoom)
    size = max(1, round(width / side)), max(1, round(height / side))
    small = resized(picture.image, size).astype(np.float32).reshape(*size[::-1], -1)
    rounding = 0.4 * (picture.image.dtype.kind == 'u')
    for channel in cv2.split(small):
        marks = np.abs(channel - cv2.GaussianBlur(channel, (0, 0), 3))
        usual = math.hypot(1.48 * np.median(marks), rounding)
        if marks.max() > 6 * usual + faint or usual > 0.7 * statistics.grain**0.5 + faint:
            return False
    return True


def why_no_view(picture: Picture, blank: bool, ground: Ground | None) -> str:
    """Return the cause if the picture allows no count, and '' if it does."""
    statistics = picture.statistics
    if blank and ground and ground.matches(picture):
        return ''
    if statistics.saturated(picture.white) > 0.9 and statistics.levels[0] > 0.9 * picture.white:
        return '' if ground and ground.brightest > 0.85 else BLOWN_OUT
    if not blank:
        return ''
    if statistics.noise > 0.02 * picture.white:
        return ONLY_NOISE
    return COVERED if statistics.levels[2] < 0.15 * picture.white else FEATURELESS
