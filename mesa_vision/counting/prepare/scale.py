"""All that decides the scale of a frame: how many working pixels each of its pixels stands for.

A fixed view or a calibration settles it. Otherwise an image of a new size is ambiguous. It may
show the usual view at another resolution, or more or less of the scene, as a mosaic or a crop
does. An encoder that can judge the size of its objects decides after a first look. For the other
encoders, the image's texture decides.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.counting.prepare.geometry import (
    LARGEST_ZOOM,
    LEAST_STEP,
    Geometry,
    Size,
    focal_length,
    same_shape,
    size_of,
)
from mesa_vision.counting.prepare.preparation import Picture, Preparation
from mesa_vision.counting.prepare.statistics import MANY_POINTS
from mesa_vision.errors import InputError

SAME_LENS = 0.05
"""Focal lengths within this share of each other are those of one lens."""

SHORTER, LONGER = [0, 1, 1, 2, 2], [3, 3, 4, 3, 4]
"""The texture is the ratios of the variogram at these pairs of its lags."""
LEAST_SPREAD = 0.03
BENEFIT = 0.3
"""The less expected zoom must fit the texture better by this many squared standard deviations."""
CAMERA_STEP = math.log(1.4)
"""An image of the usual shape, this far from the usual size, is expected to be the usual view."""

TOO_SMALL, TOO_LARGE = -0.17, 0.28
"""Objects get a second look if the logarithm of their apparent zoom is outside this range."""
UNDERSTATED = 1.4
"""An encoder understates that logarithm by about this factor."""
FARTHEST, CLOSEST = 0.45, 1.8
"""The limits of a second look's zoom."""


def possible_zooms(geometry: Geometry, frame: Frame, size: Size) -> list[float]:
    """Return the zoom of a frame of this size, or refuse the frame.

    Where that is ambiguous, return two: for another resolution, and for a mosaic or a crop.
    """
    usual, focal = geometry.size, focal_length(frame, size)
    alike = usual is not None and same_shape(size, usual)
    ratio = usual[0] / size[0] if usual and alike else 1.0
    if geometry.fixed and usual and not alike:
        raise InputError(
            'the model is tied to the view it was trained on, {}×{}, but this image is '
            '{}×{}'.format(*usual, *size)
        )
    if geometry.focal and focal:
        if geometry.fixed and abs(geometry.focal / focal / ratio - 1) > SAME_LENS:
            raise InputError(
                'the model is tied to the view it was trained on, with a focal length of '
                f'{geometry.focal / ratio:.0f} pixels at this size, not {focal:.0f}'
            )
        ratio = ratio if geometry.fixed else geometry.focal / focal
    elif geometry.any_resolution and usual and not geometry.fixed:
        resolution = geometry.scale * math.sqrt(math.prod(usual) / math.prod(size))
        if abs(math.log(resolution / geometry.scale)) < LEAST_STEP or resolution > LARGEST_ZOOM:
            return [geometry.scale]
        return [resolution, geometry.scale]
    zoom = geometry.scale * (ratio if geometry.fixed or geometry.focal else 1.0)
    if zoom > LARGEST_ZOOM:
        raise InputError(f'the image is {ratio:.0f} times coarser than the training images')
    return [zoom]


def first_zoom(
    preparation: Preparation, texture: Texture | None, frame: Frame, image: Image
) -> tuple[float, float | None]:
    """Return the zoom at which to count a frame first, and the other if two remain possible."""
    zooms = possible_zooms(preparation.geometry, frame, size_of(image))
    if len(zooms) == 1:
        return zooms[0], None
    return (texture.likelier(preparation, image, zooms), None) if texture else (zooms[0], zooms[1])


def second_zoom(zoom: float, other: float | None, larger: float) -> float:
    """Return the zoom that brings the objects to their usual size, which may be the first.

    `larger` is the logarithm of how much larger than usual they looked at the first zoom.
    """
    if TOO_SMALL <= larger <= TOO_LARGE:
        return zoom
    if other:
        step = math.log(zoom / other)
        if larger * math.copysign(1, step) > 0.4 * min(abs(step), 0.7):
            return other
    return zoom * min(max(math.exp(-UNDERSTATED * larger), FARTHEST), CLOSEST)


@dataclass(frozen=True)
class Texture:
    """How fast the training images' pixels grow unlike with distance: the variogram's shape."""

    means: list[float]
    spreads: list[float]

    def __post_init__(self) -> None:
        values = np.array([self.means, self.spreads], float)
        sound = values.shape == (2, len(SHORTER)) and (abs(values) < 99).all()
        if not sound or min(self.spreads) <= 0:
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


def _shape(picture: Picture) -> NDArray[np.float64]:
    """Return ratios of the variogram without the noise, at shorter and at longer lags."""
    statistics = picture.statistics
    rise = np.maximum(statistics.variogram.mean(axis=0) - statistics.noise**2, 0)
    return np.asarray(np.minimum(rise[SHORTER] / (rise[LONGER] + 1e-12), 2))
