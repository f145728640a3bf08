"""A folder of images with their dots, whichever tool placed them."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.data.dots.marks import CORNER, Marks, Notes
from mesa_vision.data.dots.search import Sources, find_marks
from mesa_vision.data.images import image_size, list_images, picture_folder
from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.data.names import fold, natural_key, some_names
from mesa_vision.data.sources import folder_frames
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

Dots = NDArray[np.float64]
"""(n, 2) of x, y, with (0, 0) the centre of the top left pixel."""


@dataclass(frozen=True)
class Dotted:
    """A frame and its dots. None is not labelled; an empty array is no objects."""

    frame: Frame
    dots: Dots | None
    part: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, if `dots` are those of this rectangle only."""
    suggested_by: str = ''
    """The model that placed the dots, if no person has checked them."""
    draft: Dots | None = None
    """Dots that do not count yet: those of an unfinished frame, or outside `part`."""


def read_dotted(
    folder: str | Path, *, label: str | None = None, required: bool = True
) -> list[Dotted]:
    """All the images of a folder in order, with the dots of one class or of all.

    Without `required`, images that are not labelled are expected, and all of them may be so.
    """
    folder = Path(folder)
    if not folder.is_dir():
        cause = 'expected a folder of images with dots' if folder.exists() else 'no such folder'
        raise InputError(f'{folder}: {cause}')
    home = picture_folder(folder)
    pictures = list_images(home)
    if not pictures:
        raise InputError(f'{folder}: no images in this folder')

    sources = _prefer_dots(_pick_class(find_marks(folder, pictures, required), label, folder))
    dots = {picture.name: _agreed_dots(picture, found) for picture, found in sources.items()}
    images = [
        _dotted(frame, *dots[frame.name]) if frame.name in dots else Dotted(frame, None)
        for frame in folder_frames(folder if home == folder / 'left' else home)
    ]
    states = {
        'not labelled': [i for i in images if i.dots is None and i.draft is None],
        'not finished, and so not used': [
            i for i in images if i.dots is None and i.draft is not None
        ],
        'model-labelled, and not checked': [
            i for i in images if i.dots is not None and i.suggested_by
        ],
    }
    for state, some in states.items():
        if some and required:
            names = some_names([Path(image.frame.name) for image in some])
            logger.warning(
                '%s: %d of %d images are %s: %s', folder, len(some), len(images), state, names
            )
    return images


def _dotted(frame: Frame, dots: Dots, notes: Notes) -> Dotted:
    if not notes.finished:
        return Dotted(frame, None, notes.part, notes.suggested_by, dots)
    if notes.part is None:
        return Dotted(frame, dots, None, notes.suggested_by)
    inside = ((dots >= notes.part[:2]) & (dots <= notes.part[2:])).all(axis=1)
    return Dotted(frame, dots[inside], notes.part, notes.suggested_by, dots[~inside])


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


def _pick_class(sources: Sources, label: str | None, folder: Path) -> Sources:
    marks = [mark for found in sources.values() for _, image in found for mark in image.marks]
    if label is None:
        dots = [mark for mark in marks if not mark.outline] or marks
        classes = {mark.classes[0] for mark in dots if mark.classes}
        if len(classes) > 1:
            logger.warning('%s: counting all of %s; --label picks one', folder, _listed(classes))
        return sources

    classes = {name for names in {mark.classes for mark in marks} for name in names}
    wanted = {name for name in classes if fold(name) == fold(label)}
    if not classes:
        logger.warning('%s: the dots have no classes, so all count as %r', folder, label)
    elif not wanted:
        raise InputError(f'{folder}: no dot has the label {label!r}; there are {_listed(classes)}')

    def keep(image: Marks) -> Marks:
        if not any(mark.classes for mark in image.marks):
            return image
        return replace(image, marks=[m for m in image.marks if wanted.intersection(m.classes)])

    return {picture: [(f, keep(image)) for f, image in found] for picture, found in sources.items()}


def _prefer_dots(sources: Sources) -> Sources:
    """Outlines count by their centres, unless there are dots: then they mean something else."""
    pairs = [pair for found in sources.values() for pair in found]
    with_dots = {file for file, image in pairs if any(not m.outline for m in image.marks)}
    with_outlines = {file for file, image in pairs if any(m.outline for m in image.marks)}
    if not with_outlines:
        return sources
    ignored = sorted(with_outlines - with_dots, key=natural_key)
    if not with_dots:
        logger.warning('%s: no points, so each shape counts by its centre', some_names(ignored))
        return sources
    if ignored:
        logger.warning('%s: ignored, for holding shapes but no points', some_names(ignored))
    kept: Sources = {}
    for picture, found in sources.items():
        for file, image in found:
            if file in with_dots or file not in with_outlines:
                dots = [mark for mark in image.marks if not mark.outline]
                kept.setdefault(picture, []).append((file, replace(image, marks=dots)))
    return kept


def _agreed_dots(picture: Path, found: list[tuple[Path, Marks]]) -> tuple[Dots, Notes]:
    """The same dots may be there in two formats, but different ones are a question for the user."""
    found = [(file, image) for file, image in found if image.notes.overrides] or found
    found = [(file, image) for file, image in found if not image.notes.suggested_by] or found
    found = [(file, image) for file, image in found if image.marks] or found
    first, *others = (_dots(picture, file, image) for file, image in found)
    for (file, _), other in zip(found[1:], others):
        if len(other) != len(first) or (abs(np.sort(first, 0) - np.sort(other, 0)) > 1.5).any():
            raise InputError(
                f'{found[0][0]} and {file} give different dots for {picture.name} '
                f'({len(first)} and {len(other)}): keep one'
            )
    return first, next((image.notes for _, image in found if image.notes != Notes()), Notes())


def _dots(picture: Path, file: Path, image: Marks) -> Dots:
    name = str(file) if file.stem == picture.stem else f'{file} ({picture.name})'
    if (slices := len({mark.slice for mark in image.marks})) > 1:
        raise InputError(
            f'{name}: the dots lie on {slices} slices of a stack, and counting is in 2D: '
            'save each slice, or a projection, as an image with its own dots'
        )
    dots = np.array([mark[:2] for mark in image.marks], np.float64).reshape(-1, 2)
    if repeats := len(dots) - len({mark[:2] for mark in image.marks}):
        logger.warning('%s: %d duplicate dots, each in the same place as another', name, repeats)
    try:
        size = image_size(picture)
    except InputError:
        return dots  # Whoever decodes the frame reports it, and the other images are kept.
    if image.size and not _same_view(image.size, size, image.relative):
        raise InputError(
            f'{name}: the dots were placed on an image of {image.size[0]}×{image.size[1]}, but '
            f'{picture.name} is {size[0]}×{size[1]} as displayed: was it resized or rotated?'
        )
    with np.errstate(over='ignore'):
        return check_dots(dots * size - CORNER if image.relative else dots, size, name)


def _same_view(marked: tuple[int, int], size: tuple[int, int], any_scale: bool) -> bool:
    across, down = marked[0] * size[1], marked[1] * size[0]
    return 50 * abs(across - down) <= down if any_scale else marked == size


def _listed(classes: set[str]) -> str:
    names = sorted(classes, key=natural_key)
    return 'the classes ' + ', '.join(map(repr, names[:20])) + (', ...' if names[20:] else '')
