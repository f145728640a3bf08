"""The geometry of a model: its working scale, its mask and its perspective."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized
from mesa_vision.errors import InputError

Size = tuple[int, int]
"""(width, height)"""
SAME_SHAPE = 0.02
SAME_LENS = 0.05
LARGEST_ZOOM = 8
WEIGHT_RANGE = 1 / 25, 25.0
"""Stereo weights stay within these, which are 5 times nearer and farther than the usual dot."""


@dataclass(frozen=True)
class Viewpoint:
    """Densities are worked out on points, `stride` pixels apart in the working image."""

    scale: float
    """Working pixels for each pixel of the training images."""
    stride: int
    size: Size | None
    """Of the training images, if they all had one."""
    focal: float | None
    fixed: bool
    """Whether a mask, a map, regions or a background tie the model to the training view."""
    mask: NDArray[np.bool_] | None = None
    """In pixels of the training images."""
    weights: NDArray[np.float32] | None = None
    """At each point, from the mask and the perspective map."""
    unit_depth: float | None = None
    """For stereo, the depth in metres at which the weight is 1."""

    @classmethod
    def restore(cls, saved: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Viewpoint:
        size = saved['size'] and (int(saved['size'][0]), int(saved['size'][1]))
        focal, depth = (
            None if saved[k] is None else float(saved[k]) for k in ('focal', 'unit_depth')
        )
        mask = arrays['mask'].astype(bool) if saved['masked'] else None
        weights = arrays['weights'].astype(np.float32) if saved['weighted'] else None
        scale, stride, fixed = float(saved['scale']), int(saved['stride']), bool(saved['fixed'])
        view = cls(scale, stride, size or None, focal, fixed, mask, weights, depth)
        lengths = [scale, focal or 1, depth or 1, *(size or ())]
        if not (all(0 < n < 1e9 for n in lengths) and scale <= 1 and 1 <= stride <= 16):
            raise ValueError('its scale or its image size is not valid')
        if (fixed and not size) or (mask is not None and size_of(mask) != size):
            raise ValueError('the mask does not fit the image size')
        if weights is not None and tuple(np.multiply(weights.shape, stride)) != view.padded_shape():
            raise ValueError('the weights do not fit the image size')
        return view

    def padded_shape(self) -> tuple[int, ...] | None:
        """Return the rows and columns of every working image, if the view is fixed."""
        if not (self.fixed and self.size):
            return None
        return tuple(n + -n % self.stride for n in self.working_size(self.size, self.scale)[::-1])

    def zoom(self, frame: Frame, size: Size) -> float:
        """Return the working pixels for each pixel of this frame, or refuse its view."""
        focal = focal_length(frame, size)
        alike = self.size is not None and same_shape(size, self.size)
        ratio = self.size[0] / size[0] if self.size and alike else 1.0
        if self.fixed and self.size and not alike:
            raise InputError(
                'the model is tied to the view it was trained on, {}×{}, but this image is '
                '{}×{}'.format(*self.size, *size)
            )
        if self.focal and focal:
            if self.fixed and abs(self.focal / focal / ratio - 1) > SAME_LENS:
                raise InputError(
                    'the model is tied to the view it was trained on, with a focal length of '
                    f'{self.focal / ratio:.0f} pixels at this size, not {focal:.0f}'
                )
            ratio = ratio if self.fixed else self.focal / focal
        zoom = self.scale * (ratio if self.fixed or self.focal else 1.0)
        if zoom > LARGEST_ZOOM:
            raise InputError(f'the image is {ratio:.0f} times coarser than the training images')
        return zoom

    def working_size(self, size: Size, zoom: float) -> Size:
        """Return the size of the working image, before it is padded to whole points."""
        if self.fixed and self.size:
            size, zoom = self.size, self.scale
        step = 1 if zoom == 1 else self.stride
        width, height = (step * max(1, round(length * zoom / step)) for length in size)
        return width, height

    def shrink(self, frame: Frame, image: Image) -> tuple[Image, Size]:
        """Return the working image, padded to whole points, and its size without the padding."""
        size = size_of(image)
        working = self.working_size(size, self.zoom(frame, size))
        image = resized(image, working)
        right, bottom = (-length % self.stride for length in working)
        if right or bottom:
            image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        return image, working

    def weigh(self, working: Size, depth: NDArray[Any] | None) -> NDArray[np.float32]:
        """Return each point's weight. Padding has none."""
        columns, rows = (
            np.minimum(n / self.stride - np.arange(-(-n // self.stride)), 1).astype(np.float32)
            for n in working
        )
        weights = np.outer(rows, columns)
        if self.weights is not None:
            weights *= self.weights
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
