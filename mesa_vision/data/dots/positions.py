"""From the marks in a file to dots in the pixels of their picture."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_vision.data.dots.marks import CORNER, Mark, Marks
from mesa_vision.data.image_header import read_header
from mesa_vision.data.images import image_size
from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

Dots = NDArray[np.float64]
"""(n, 2) of x, y, with (0, 0) the centre of the top left pixel."""


def in_pixels(picture: Path, file: Path, image: Marks) -> Dots:
    """Convert what a file says of a picture, and refuse what cannot be meant."""
    name = str(file) if file.stem == picture.stem else f'{file} ({picture.name})'
    if (slices := len({mark.slice for mark in image.marks})) > 1:
        raise InputError(
            f'{name}: the dots lie on {slices} slices of a stack, and counting is in 2D: '
            'save each slice, or a projection, as an image with its own dots'
        )
    if any(mark.outline and np.isnan(mark.x) for mark in image.marks):
        raise InputError(f'{name}: brush labels are masks, not objects: mark each with a keypoint')
    if repeats := len(image.marks) - len({mark[:2] for mark in image.marks}):
        logger.warning('%s: %d duplicate dots, each in the same place as another', name, repeats)
    try:
        size = image_size(picture)
    except InputError:  # Whoever decodes the frame reports it, and the other images are kept.
        return np.array([mark[:2] for mark in image.marks], np.float64).reshape(-1, 2)
    if image.size and not _same_view(image.size, size, image.relative):
        raise InputError(
            f'{name}: the dots were placed on an image of {image.size[0]}×{image.size[1]}, but '
            f'{picture.name} is {size[0]}×{size[1]} as displayed: was it resized or rotated?'
        )
    if (part := image.notes.part) and (min(part[2:]) < 0 or np.greater(part[:2], size).any()):
        raise InputError(f'{name}: the finished rectangle lies outside the image')
    dots = np.array([_point(mark, size) for mark in image.marks], np.float64).reshape(-1, 2)
    with np.errstate(over='ignore', invalid='ignore'):
        if image.relative:
            return check_dots(dots * size - CORNER, size, name)
        if image.calibrated and read_header(picture).format == 'Tiff':
            dots = _from_units(dots, picture, size)
        if (np.abs(dots) <= 1).all() and (dots % 1).any():
            raise InputError(
                f'{name}: all positions lie from 0 to 1, so they seem to be fractions of the '
                'image: multiply x by its width and y by its height'
            )
        return check_dots(dots, size, name)


def check_dots(dots: ArrayLike, size: tuple[int, int], name: str) -> Dots:
    """Return the dots inside an image of (width, height). `name` starts each message.

    Dots just outside move to the edge, and a rare one far outside is dropped. Many are an error.
    """
    try:
        dots = np.array(dots, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f'{name}: dots must be an (n, 2) array of x, y: {error}') from error
    if dots.shape in ((0,), (0, 2)):
        return np.empty((0, 2))
    if dots.ndim != 2 or dots.shape[1] != 2:
        raise InputError(f'{name}: dots must be an (n, 2) array of x, y, not {dots.shape}')
    if len(dots) > MAX_DOTS:
        raise InputError(f'{name}: more than the limit of {MAX_DOTS:,} dots')
    if not np.isfinite(dots).all():
        raise InputError(f'{name}: a dot has a position that is not a finite number')

    last = np.array(size) - 1
    beyond = np.maximum(-dots, dots - last).max(axis=1)
    outside, far = beyond > 1.5, beyond > max(5, 0.05 * max(size))
    if outside.sum() > max(3, 0.2 * len(dots)) or far.sum() > 0.1 * len(dots):
        x, y = dots[beyond.argmax()]
        fits_swapped = (np.maximum(-dots, dots - last[::-1]) <= 1.5).all()
        raise InputError(
            f'{name}: {outside.sum()} of {len(dots)} dots lie outside the {size[0]}×{size[1]} '
            f'image, as far as ({x:g}, {y:g}). '
            f'Are x and y swapped{" (they would fit then)" if fits_swapped else ""}, '
            'or was the image resized or rotated after it was dotted?'
        )
    if far.any():
        logger.warning('%s: left out %d dots that lie far outside the image', name, far.sum())
    return np.clip(dots[~far], 0, last)


def _point(mark: Mark, size: tuple[int, int]) -> tuple[float, float]:
    """A mark's position. A box of the image's own size was a point, beside the image's size."""
    if mark.box == size:
        return mark.x + CORNER - size[0] / 2, mark.y + CORNER - size[1] / 2
    return mark.x, mark.y


def _from_units(dots: Dots, picture: Path, size: tuple[int, int]) -> Dots:
    """Convert ImageJ's positions from the unit of a TIFF's scale to pixels.

    They are pixels already if the user removed the scale. That shows in whole numbers, or in
    positions that would not fit the image as units.
    """
    from mesa_vision.data.tiff import pixel_sizes

    sizes, origin = pixel_sizes(picture)
    for pixel in sizes:
        scaled = dots / pixel + origin
        fits = ((scaled > -1.5) & (scaled < np.add(size, 1.5))).all()
        # With a wrong unit, such as centimetres for microns, the dots would huddle in a corner.
        plausible = fits and (scaled > 1).any()
        if plausible and (not _whole(dots) or (min(pixel) >= 1 and _whole(scaled))):
            return np.asarray(scaled)
    return dots


def _whole(values: Dots) -> bool:
    return bool(np.allclose(values, values.round(), rtol=0, atol=1e-4))


def _same_view(marked: tuple[int, int], size: tuple[int, int], any_scale: bool) -> bool:
    across, down = marked[0] * size[1], marked[1] * size[0]
    return 50 * abs(across - down) <= down if any_scale else marked == size
