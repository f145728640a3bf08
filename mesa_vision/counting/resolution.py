"""Tell the usual view at another resolution from a mosaic or a crop at the usual one.

An image of a new size leaves two zooms open. An encoder that can judge the size of its objects
decides between them. For the others, the texture does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.counting.encoders.base import Likeness
from mesa_vision.counting.prepare.geometry import same_shape, size_of
from mesa_vision.counting.prepare.preparation import Picture, Preparation
from mesa_vision.counting.prepare.statistics import MANY_POINTS

SHORTER, LONGER = [0, 1, 1, 2, 2], [3, 3, 4, 3, 4]
"""Pairs of indices into the variogram's lags."""
LEAST_SPREAD = 0.03
BENEFIT = 0.3
"""In squared standard deviations: by how much the less expected zoom must fit better."""
CAMERA_STEP = math.log(1.4)
"""An image of the usual shape, this far from the usual size, is expected to be the usual view."""
CLEARLY_OFF = 0.17
"""Objects are clearly not of the usual size if the logarithm of their zoom exceeds this."""
TOO_LARGE = 0.28
"""The same for objects that are worth counting again from farther off."""
UNDERSTATED = 1.4
"""An encoder understates such a change by about this factor."""
FARTHEST, CLOSEST = 0.45, 1.8
"""The limits of a second look's zoom."""


@dataclass(frozen=True)
class Texture:
    """How fast the training images' pixels grow unlike with distance: the variogram's shape."""

    means: list[float]
    spreads: list[float]

    def __post_init__(self) -> None:
        values = np.array([self.means, self.spreads], float)
        if (
            values.shape != (2, len(SHORTER))
            or not (abs(values) < 99).all()
            or min(self.spreads) <= 0
        ):
            raise ValueError('the texture is not valid')

    @classmethod
    def learn(cls, pictures: Sequence[Picture]) -> Texture:
        shapes = np.array([_shape(picture) for picture in pictures])
        return cls(
            shapes.mean(axis=0).tolist(), np.hypot(shapes.std(axis=0), LEAST_SPREAD).tolist()
        )

    def likelier(self, preparation: Preparation, image: Image, zooms: Sequence[float]) -> float:
        """Return the zoom at which the image's texture is more like that of training."""
        shapes = np.array([_shape(preparation.picture(image, zoom, MANY_POINTS)) for zoom in zooms])
        resolution, extent = np.mean(((shapes - self.means) / self.spreads) ** 2, axis=1)
        usual = preparation.geometry.size
        step = abs(math.log(zooms[0] / zooms[1]))
        as_cameras_differ = usual and same_shape(size_of(image), usual) and step > CAMERA_STEP
        expected = BENEFIT if as_cameras_differ else -BENEFIT
        return zooms[0] if resolution < extent + expected else zooms[1]


def shows_more_or_less(
    picture: Picture,
    other_zoom: float,
    density: NDArray[np.float32],
    likeness: Likeness,
    judge: Callable[[Image], Likeness | None],
) -> bool:
    """Whether a picture that was taken for the usual view is better taken at the other zoom.

    Its objects must look too small or too large in just that way. A part of it, at the other zoom,
    must then be more like the training images than the whole was.
    """
    step = math.log(picture.zoom / other_zoom)
    if likeness.zoom * math.copysign(1, step) < max(CLEARLY_OFF, 0.4 * min(abs(step), 0.7)):
        return False
    size, share = np.array(picture.image.shape[:2]), min(1.0, math.exp(step))
    peak = (np.array(np.unravel_index(density.argmax(), density.shape)) + 0.5) / density.shape
    top, left = (np.clip(peak - share / 2, 0, 1 - share) * size).astype(int)
    rows, columns = np.ceil(share * size).astype(int)
    part = judge(np.ascontiguousarray(picture.image[top : top + rows, left : left + columns]))
    return (
        part is not None
        and part.distance < likeness.distance
        and abs(part.zoom) < abs(likeness.zoom)
    )


def second_look(likeness: Likeness, usual_zoom: float) -> float:
    """Return the zoom that brings a picture's objects to their usual size, or 1 if they have it.

    Objects of half or twice the usual size would be counted about a quarter too low.
    """
    larger = likeness.zoom - usual_zoom
    if -CLEARLY_OFF <= larger <= TOO_LARGE:
        return 1.0
    return min(max(math.exp(-UNDERSTATED * larger), FARTHEST), CLOSEST)


def _shape(picture: Picture) -> NDArray[np.float64]:
    """Return ratios of the variogram without the noise, at shorter and at longer lags."""
    statistics = picture.statistics
    rise = np.maximum(statistics.variogram.mean(axis=0) - statistics.noise**2, 0)
    return np.asarray(np.minimum(rise[SHORTER] / (rise[LONGER] + 1e-12), 2))
