"""From pixels of any depth to the planes of values that encoders see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import white_level
from mesa_vision.compiled import compiled
from mesa_vision.counting.prepare.truth import at_dots

Planes = NDArray[np.float32]
"""(planes, height, width). The first is intensity, with mean 0 and variance 1 in training."""

LUMA = np.array([0.114, 0.587, 0.299])
CHROMA = np.array([[1.0, -0.5, -0.5], [0.0, -1.0, 1.0]])
ONE_HUE = 0.998
"""Images with this share of their variance along one colour are treated as tinted grey."""


@dataclass(frozen=True)
class ColourMap:
    """One affine map of colours for all the images that a model sees."""

    whites: dict[str, float]
    """The value of white for each pixel type met in training."""
    mixing: list[list[float]]
    """For each plane: the weights of blue, green and red from 0 to 1, then an offset."""
    grey_gain: float
    """How much stronger the first plane is than the luma; above 1 for tinted grey."""

    def __post_init__(self) -> None:
        mixing, factors = np.array(self.mixing, float), [self.grey_gain, *self.whites.values()]
        sound = np.isfinite(mixing).all() and all(factor > 0 for factor in factors)
        if mixing.shape not in ((1, 4), (3, 4)) or not sound or mixing[0, :3].sum() <= 0:
            raise ValueError('the map of colours is not valid')

    @classmethod
    def learn(
        cls, images: Sequence[Image], dots: Sequence[NDArray[Any]], colour: bool
    ) -> ColourMap:
        """Use intensity alone unless `colour` allows more and the images have more."""
        whites: dict[str, float] = {}
        for image in images:
            whites[image.dtype.name] = max(whites.get(image.dtype.name, 0), white_level(image))
        pixels = np.concatenate([_bgr_sample(image) / whites[image.dtype.name] for image in images])
        hues = np.linalg.eigh(np.cov(pixels.T, bias=True))[1]
        hue = hues[:, -1] / hues[np.abs(hues[:, -1]).argmax(), -1]
        objects = (at_dots(i, own) / whites[i.dtype.name] for i, own in zip(images, dots))
        if any(image.ndim == 2 for image in images):
            axes, gain = LUMA[None], 1.0
        elif hue.min() < -0.05 or not _one_hue(pixels, np.vstack(list(objects))):
            axes, gain = np.vstack([LUMA, CHROMA])[: 3 if colour else 1], 1.0
        elif hue.min() > 0.9:
            axes, gain = LUMA[None], 1.0
        else:
            axes, gain = hue[None], float(hue @ hue / (hue @ LUMA * hue.sum()))
        values = pixels @ axes.T
        spread = np.maximum(values.std(axis=0), max(values.std(axis=0).max() / 4, 1e-6))
        mixing = np.column_stack([axes, -values.mean(axis=0)]) / spread[:, None]
        return cls(whites, mixing.tolist(), gain)

    @property
    def colour(self) -> bool:
        return len(self.mixing) > 1

    @cached_property
    def intensity(self) -> NDArray[np.float64]:
        """The shares of blue, green and red in the first plane. They sum to 1."""
        return np.asarray(np.divide(self.mixing[0][:3], sum(self.mixing[0][:3])))

    @property
    def mean(self) -> float:
        """The mean intensity of the training images, as a share of white."""
        return -self.mixing[0][3] * self.deviation

    @property
    def deviation(self) -> float:
        """The standard deviation of that intensity."""
        return 1 / sum(self.mixing[0][:3])

    def to_pixels(self) -> NDArray[np.float64]:
        """Return the affine map back from the planes to blue, green and red, or to one grey."""
        mixing = np.array(self.mixing)
        inverse = np.linalg.inv(mixing[:, :3] if self.colour else [[mixing[0, :3].sum()]])
        return np.hstack([inverse, -inverse @ mixing[:, 3:]])

    def without_colour(self) -> ColourMap:
        return replace(self, mixing=self.mixing[:1])

    def white(self, image: Image, grey: bool) -> float:
        """Return the value of white in a whole image, to be used for each of its tiles."""
        white = self.whites.get(image.dtype.name) or white_level(image)
        # A grey picture of a tinted scene is its luma, or, if too bright for that, its own channel.
        if self.grey_gain > 1 and grey and image.max() * self.grey_gain < 2 * white:
            return white / self.grey_gain
        return white

    def planes(self, image: Image, white: float | NDArray[Any]) -> Planes:
        """Mix an image, or a tile of one, whose white has this value, or one for each colour."""
        mixing = np.array(self.mixing)
        mixing[:, :3] /= white
        pixels = np.ascontiguousarray(image).reshape(*image.shape[:2], -1)
        return np.asarray(_mix(pixels, mixing.astype(np.float32)))


@compiled()
def _mix(pixels: Any, mixing: Any) -> Any:
    """A grey pixel stands for three equal colours, so both forms of an image round alike."""
    height, width, channels = pixels.shape
    planes, row = (
        np.empty((len(mixing), height, width), np.float32),
        np.empty((3, width), np.float32),
    )
    blue, green, red = row[0], row[channels // 2], row[channels - 1]
    for y in range(height):
        line = pixels[y].ravel()
        if channels == 1:
            for x in range(width):
                blue[x] = line[x]
        else:
            for x in range(width):
                blue[x], green[x], red[x] = line[3 * x], line[3 * x + 1], line[3 * x + 2]
        for k in range(len(mixing)):
            (b, g, r, offset), plane = mixing[k], planes[k, y]
            for x in range(width):
                plane[x] = b * blue[x] + g * green[x] + r * red[x] + offset
    return planes


def is_grey(image: NDArray[Any]) -> bool:
    """Tell a grey picture, also one that was saved with three channels."""
    if image.ndim == 2:
        return True
    some = image[:: 1 + image.shape[0] // 64, :: 1 + image.shape[1] // 64]
    return some[..., 0].tobytes() == some[..., 1].tobytes() == some[..., 2].tobytes()


def _one_hue(pixels: NDArray[Any], objects: NDArray[Any]) -> bool:
    """The objects' colours weigh as much as the rest, however little of the images they cover."""
    both = np.vstack([pixels, np.resize(objects, pixels.shape)])
    variances = np.linalg.eigvalsh(np.cov(both.T, bias=True))
    return bool(variances[-1] >= ONE_HUE * variances.sum())


def _bgr_sample(image: Image) -> NDArray[np.float64]:
    step = max(1, round((image.shape[0] * image.shape[1] / 2000) ** 0.5))
    pixels = image[::step, ::step].reshape(-1, 1 if image.ndim == 2 else 3)
    return np.broadcast_to(pixels, (len(pixels), 3)).astype(np.float64)
