"""Frames from what a Python user gives: an array, a pair of arrays, or a `Frame`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.pixels import as_image
from mesa_vision.errors import InputError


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
