"""The geometry of a model: its working scale, its mask and its perspective."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized

Size = tuple[int, int]
"""(width, height)"""
SAME_SHAPE = 0.02
LARGEST_ZOOM = 8
LEAST_STEP = 0.15
"""Sizes whose logarithms differ by less than this are taken as the same resolution."""
WEIGHT_RANGE = 1 / 25, 25.0
"""Stereo weights stay within these, which are 5 times nearer and farther than the usual dot."""


@dataclass(frozen=True)
class Geometry:
    """Densities are worked out on points, `stride` pixels apart in the working image."""

    scale: float
    """Working pixels for each pixel of the training images."""
    stride: int
    size: Size | None
    """The usual size of the training images."""
    focal: float | None
    fixed: bool
    """Whether a mask, a map, regions or a background tie the model to the training view."""
    mask: NDArray[np.bool_] | None = None
    """In pixels of the training images."""
    perspective: NDArray[np.float32] | None = None
    """Each point's weight, from the mask and the perspective map."""
    unit_depth: float | None = None
    """For stereo, the depth in metres at which the weight is 1."""
    one_size: bool = True
    """Whether all training images had the same size."""
    any_resolution: bool = True
    """Whether an image of another size may be the same kind of view at another resolution."""

    def __post_init__(self) -> None:
        lengths = [self.scale, self.focal or 1, self.unit_depth or 1, *(self.size or ())]
        if not (all(0 < n < 1e9 for n in lengths) and self.scale <= LARGEST_ZOOM):
            raise ValueError('its scale or its image size is not valid')
        if not 1 <= self.stride <= 16:
            raise ValueError('its stride is not valid')
        if (self.fixed and not self.size) or (
            self.mask is not None and size_of(self.mask) != self.size
        ):
            raise ValueError('the mask does not fit the image size')
        if self.perspective is not None and self.padded_shape() != tuple(
            np.multiply(self.perspective.shape, self.stride)
        ):
            raise ValueError('the perspective does not fit the image size')

    def padded_shape(self) -> tuple[int, ...] | None:
        """Return the rows and columns of every working image, if the view is fixed."""
        if not (self.fixed and self.size):
            return None
        return tuple(n + -n % self.stride for n in self.working_size(self.size, self.scale)[::-1])

    def working_size(self, size: Size, zoom: float) -> Size:
        """Return the size of the working image, before it is padded to whole points."""
        if self.fixed and self.size:
            size, zoom = self.size, self.scale
        step = 1 if zoom == 1 else self.stride
        width, height = (step * max(1, round(length * zoom / step)) for length in size)
        return width, height

    def working_image(self, image: Image, zoom: float) -> tuple[Image, Size]:
        """Return the working image, padded to whole points, and its size without the padding."""
        working = self.working_size(size_of(image), zoom)
        image = resized(image, working)
        right, bottom = (-length % self.stride for length in working)
        if right or bottom:
            image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        return image, working

    def perspective_of(self, working: Size, depth: NDArray[Any] | None) -> NDArray[np.float32]:
        """Return each point's weight, which is 0 in the padding and outside the mask."""
        columns, rows = (
            np.minimum(n / self.stride - np.arange(-(-n // self.stride)), 1).astype(np.float32)
            for n in working
        )
        weights = np.outer(rows, columns)
        if self.perspective is not None:
            weights *= self.perspective
        if depth is not None and self.unit_depth:
            weights *= np.clip(np.square(depth / self.unit_depth), *WEIGHT_RANGE)
        return weights

    def mask_at(self, size: Size) -> NDArray[np.bool_] | None:
        """Return the mask for an image of the same view."""
        if self.mask is None or size == self.size:
            return self.mask
        return np.asarray(resized(self.mask.astype(np.uint8) * np.uint8(255), size) > 127)


def size_of(image: NDArray[Any]) -> Size:
    return image.shape[1], image.shape[0]


def same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= SAME_SHAPE


def focal_length(frame: Frame, size: Size) -> float | None:
    """Return the left camera's focal length in pixels of an image of this size."""
    camera = frame.left_calibration
    return None if camera is None else camera.focal * size[0] / camera.width
