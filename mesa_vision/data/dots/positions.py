"""From the marks in a file to dots in the pixels of their picture."""

from __future__ import annotations

import logging
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_vision.data.dots.marks import CORNER, Mark, Marks
from mesa_vision.data.image_file import read_header
from mesa_vision.data.images import image_size
from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

Dots = NDArray[np.float64]
"""(n, 2) of x, y, with (0, 0) the centre of the top left pixel."""
SAME_PLACE = 1.5
"""Tools differ by up to this many pixels in where they put the same dot."""


class Placed(NamedTuple):
    """The marks of one file that lie on their picture, with their positions and sizes in pixels."""

    marks: list[Mark]
    dots: Dots
    sizes: NDArray[np.float64]
    """(n, 2) of width and height, with NaN where the file gives no box."""


def in_pixels(picture: Path, file: Path, image: Marks) -> Placed:
    """Convert what a file says of a picture, and refuse what cannot be meant."""
    name = str(file) if file.stem == picture.stem else f'{file} ({picture.name})'
    if (slices := len({mark.slice for mark in image.marks})) > 1:
        raise InputError(
            f'{name}: the dots lie on {slices} slices of a stack, and counting is in 2D: '
            'save each slice, or a projection, as an image with its own dots'
        )
    if any(mark.outline and np.isnan(mark.x) for mark in image.marks):
        raise InputError(f'{name}: brush labels are masks, not objects: mark each with a keypoint')
    if repeats := len(image.marks) - len({mark[:3] for mark in image.marks}):
        logger.warning('%s: %d duplicate dots, each in the same place as another', name, repeats)
    dots = np.array([mark[:2] for mark in image.marks], np.float64).reshape(-1, 2)
    sizes = np.abs([mark.size or (0.0, 0.0) for mark in image.marks]).reshape(-1, 2)
    sizes[~((sizes > 0) & (sizes < np.inf)).all(axis=1)] = np.nan
    try:
        size = image_size(picture)
    except InputError:  # Whoever decodes the frame reports it, and the other images are kept.
        return Placed(image.marks, dots, sizes)
    if image.size and not _same_view(image.size, size, image.relative):
        raise InputError(
            f'{name}: the dots were placed on an image of {image.size[0]}×{image.size[1]}, but '
            f'{picture.name} is {size[0]}×{size[1]} as displayed: was it resized or rotated?'
        )
    if (part := image.notes.part) and (min(part[2:]) < 0 or np.greater(part[:2], size).any()):
        raise InputError(f'{name}: the finished rectangle lies outside the image')
    with np.errstate(over='ignore', invalid='ignore'):
        if image.relative:
            dots, sizes = dots * size - CORNER, sizes * size
        else:
            # A table's width and height may be those of the image, beside a point.
            corners = dots + CORNER - sizes / 2
            points = (sizes == size).all(axis=1) & (np.abs(corners) > 1).any(axis=1)
            dots[points], sizes[points] = corners[points], np.nan
            if image.calibrated and read_header(picture).format == 'Tiff':
                dots = _from_units(dots, picture, size)
            check_not_fractions(np.vstack([dots, sizes[np.isfinite(sizes[:, 0])]]), name)
        kept = _on_image(dots, size, name)
    marks = list(compress(image.marks, kept))
    return Placed(marks, np.clip(dots[kept], 0, np.subtract(size, 1)), sizes[kept])


def check_not_fractions(dots: Dots, name: str) -> None:
    """Refuse several dots that all lie within the first pixel. One dot may well lie there."""
    if len(dots) > 1 and (np.abs(dots) <= 1).all() and (dots % 1).any():
        raise InputError(
            f'{name}: all positions lie from 0 to 1, so they seem to be fractions of the '
            'image: multiply x by its width and y by its height'
        )


def check_agreement(picture: Path, found: list[tuple[Path, Dots]]) -> None:
    """Refuse files that give different dots for one picture."""
    (first_file, first), *others = found
    for file, dots in others:
        if (
            len(dots) != len(first)
            or (abs(np.sort(first, 0) - np.sort(dots, 0)) > SAME_PLACE).any()
        ):
            raise InputError(
                f'{first_file} and {file} give different dots for {picture.name} '
                f'({len(first)} and {len(dots)}): keep one'
            )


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
    return np.clip(dots[_on_image(dots, size, name)], 0, np.subtract(size, 1))


def _on_image(dots: Dots, size: tuple[int, int], name: str) -> NDArray[np.bool_]:
    """Which dots lie inside the image or near it. Many outside are an error."""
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
    return np.asarray(~far)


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
