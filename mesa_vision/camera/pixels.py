"""Images and frames from what a user gives, and their brightness scales and sizes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.errors import InputError

_OVERSHOOT = 1.1
_HOT_SHARE = 1e-4
_BRIGHT_SHARE = 0.01
_LARGE = 50_000  # pixels


def as_image(array: ArrayLike) -> Image:
    """Check an array and return it as contiguous grey or BGR, in uint8, uint16 or float32.

    An array's colours are taken to be BGR. A Pillow image knows its own, and is converted.
    """
    if isinstance(array, PIL.Image.Image):
        grey = PIL.Image.getmodebase(array.mode) == 'L' and array.mode not in ('P', 'PA')
        array = np.asarray(array) if grey else np.asarray(array.convert('RGB'))[..., ::-1]
    try:
        image = np.asarray(array)
    except ValueError as error:
        raise InputError(f'not an image: {error}') from error
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or image.size == 0:
        found = 'None' if array is None else f'shape {image.shape}'
        raise InputError(f'an image needs the shape (height, width) or (height, width, 3): {found}')
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] <= 2 else image[..., :3]
    return np.ascontiguousarray(_as_pixel_type(image))


def _as_pixel_type(image: Image) -> Image:
    kind = image.dtype.kind
    if kind == 'b':
        return image.astype(np.uint8) * np.uint8(255)
    if kind == 'u' and image.itemsize <= 2:
        return image.astype(f'=u{image.itemsize}', copy=False)
    if kind not in 'iuf':
        raise InputError(f'an image holds numbers, not {image.dtype}')
    if kind != 'f' and image.min() >= 0 and (top := image.max()) <= 65535:
        return image.astype(np.uint8 if top <= 255 and image.itemsize != 2 else np.uint16)
    with np.errstate(over='ignore'):
        image = image.astype(np.float32, copy=False)
    if not np.isfinite(image).all():
        raise InputError('the image has pixels that are NaN or infinite')
    return image


def white_level(image: Image) -> float:
    """The value of white. A 16-bit image that stays below 4096 is taken as 12-bit.

    A few hot pixels, or a slight overshoot as from sharpening, leave white where it is.
    """
    if image.dtype == np.uint8:
        return 255.0
    top = float(image.max())
    for level in (4095, 65535) if image.dtype == np.uint16 else (1, 255, 4095, 65535):
        if top <= _OVERSHOOT * level:
            return float(level)
        if np.count_nonzero(image > level) <= _HOT_SHARE * image.size and _fills(image, level):
            return float(level)
    return top


def _fills(image: Image, level: int) -> bool:
    """Whether the rest has bright parts too. If not, the few bright pixels are the picture."""
    return bool(np.count_nonzero(image > level / 4) > _BRIGHT_SHARE * image.size)


def to_8_bits(image: Image) -> Image:
    """The same channels with white at 255. An 8-bit image is returned as it is."""
    if image.dtype == np.uint8:
        return image
    # Without the floor, a negative pixel would come out bright.
    floored = image if image.dtype == np.uint16 else np.maximum(image, 0)
    return cv2.convertScaleAbs(floored, alpha=255 / white_level(image))


def to_bgr8(image: Image) -> Image:
    """Three 8-bit channels. A bgr8 image is returned as it is, so copy it before drawing."""
    image = to_8_bits(image)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image


def resized(image: Image, size: tuple[int, int], *, rough: bool = False) -> Image:
    """Bring an image to (width, height), by averaging where it shrinks.

    Halving is many times faster than any other ratio, so a large step starts with halvings.
    `rough` allows more of them, and lets them drop an odd last row or column.
    """
    if size == (image.shape[1], image.shape[0]):
        return image
    least = 2.5 if rough else 4
    while image.shape[1] >= least * size[0] and image.shape[0] >= 2.5 * size[1]:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        if not rough and image.shape[:2] != (2 * height, 2 * width):
            break
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    if not rough and _shrinks_slowly(image, size):
        from mesa_vision.camera.shrinking import shrunk  # Importing numba takes a while.

        return shrunk(image, size)
    enlarging = image.shape[1] < size[0] and image.shape[0] < size[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if enlarging else cv2.INTER_AREA)


def _shrinks_slowly(image: Image, size: tuple[int, int]) -> bool:
    """Whether this is a large bgr8 image that shrinks by a ratio for which OpenCV is slow."""
    height, width = image.shape[:2]
    large = image.dtype == np.uint8 and image.shape[2:] == (3,) and height * width >= _LARGE
    halved = (width, height) == (2 * size[0], 2 * size[1])
    return large and size[0] <= width and size[1] <= height and not halved


def as_frame(image: Any, name: str = '') -> Frame:
    """Wrap an image or a tuple (left, right). `name` starts any error message."""
    if isinstance(image, Frame):
        return image
    try:
        if not isinstance(image, tuple):
            return Frame.of(as_image(image), name=name)
        if len(image) != 2 or all(view is None for view in image):
            raise InputError('neither an array nor a tuple (left, right)')
        left, right = (None if view is None else as_image(view) for view in image)
        return Frame.of(left, right, name=name)
    except InputError as error:
        raise InputError(f'{name}: {error}' if name else str(error)) from error


def as_frames(images: Iterable[Any]) -> Iterator[Frame]:
    """Wrap each of several images, and refuse a single one, whose rows would pass for images."""
    shape = images.shape if isinstance(images, np.ndarray) and images.dtype != object else ()
    if len(shape) == 2 or (len(shape) == 3 and min(shape[2:]) <= 4):
        raise InputError(f'expected a list of images, not one image of shape {shape}')
    return (as_frame(image, f'image {index}') for index, image in enumerate(images))
