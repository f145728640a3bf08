"""A folder of images with their dots, whichever tool placed them."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.data.dots.choice import pick_class, prefer_points
from mesa_vision.data.dots.marks import Marks, Notes
from mesa_vision.data.dots.positions import Dots, check_dots, in_pixels
from mesa_vision.data.dots.search import NoDotsError, find_marks
from mesa_vision.data.images import list_images, picture_folder
from mesa_vision.data.names import Split, some_names
from mesa_vision.data.sources import folder_frames
from mesa_vision.data.splits import find_splits
from mesa_vision.data.unread import warn_of_unread
from mesa_vision.errors import InputError

__all__ = ['Dots', 'Dotted', 'check_dots', 'read_dotted', 'read_training']

logger = logging.getLogger(__name__)

_PREFERENCES: dict[Split | None, tuple[Split, ...]] = {
    'train': ('train',),
    'valid': ('valid', 'test'),
    'test': ('test', 'valid'),
}


@dataclass(frozen=True)
class Dotted:
    """A frame and its dots. None is not labelled; an empty array is no objects."""

    frame: Frame
    dots: Dots | None
    part: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, if `dots` are those of this rectangle only."""
    labels: tuple[str, ...] | None = None
    """The class of each dot, or None if the dots have no class."""
    sizes: np.ndarray | None = None
    """The width and height of each dot's box in pixels, as (n, 2), with NaN where unknown."""
    finished: frozenset[str] | None = None
    """The classes whose dots are complete in this frame, or None for all of them."""
    suggested_by: str = ''
    """The model that placed the dots, if no person has checked them."""
    draft: Dots | None = None
    """Dots that do not count yet: those of an unfinished frame, or outside `part`."""


def read_dotted(
    folder: str | Path,
    *,
    label: str | None = None,
    required: bool = True,
    split: Split | None = None,
) -> list[Dotted]:
    """All the images of a folder in order, with the dots of one class or of all.

    Without `required`, images that are not labelled are expected, and all of them may be so.
    Of an export's top folder, `split` reads one part; 'test' and 'valid' stand in for each other.
    """
    folder = Path(folder)
    splits = _splits(folder)
    if not splits:
        return _read_folder(folder, label, required)
    chosen = [splits[name] for name in _PREFERENCES.get(split, ()) if name in splits]
    *first_choices, last_choice = chosen or [list(chain(*splits.values()))]
    for folders in first_choices:
        with suppress(NoDotsError):
            return _joined(folder, _read_each(folders, label, required))
    return _joined(folder, _read_each(last_choice, label, required))


def _joined(folder: Path, parts: dict[Path, list[Dotted]]) -> list[Dotted]:
    """The images of several folders, named with their folder if two have one name."""
    logger.info('%s: reading %s', folder, some_names(list(parts), folder))
    images = [(inner, image) for inner, part in parts.items() for image in part]
    if len({image.frame.name for _, image in images}) == len(images):
        return [image for _, image in images]
    return [
        replace(image, frame=replace(image.frame, name=f'{inner.name}/{image.frame.name}'))
        for inner, image in images
    ]


def read_training(
    data: Sequence[Path], validation: Sequence[Path] = (), *, label: str | None = None
) -> tuple[list[list[Dotted]], list[list[Dotted]] | None]:
    """The folders to train on, and those to validate on if there are any.

    Of an export's top folder, train/ trains, and valid/ validates unless `validation` is given.
    """
    taught: list[list[Dotted]] = []
    checked = [read_dotted(folder, label=label, split='valid') for folder in validation]
    for folder in data:
        splits = _splits(folder)
        if not splits:
            taught.append(_read_folder(folder, label, True))
            continue
        if 'train' not in splits:
            raise InputError(f'{folder}: has no train folder: name the folder to train on')
        taught += _read_each(splits.pop('train'), label, True).values()
        if 'valid' in splits and not validation:
            try:
                checked += _read_each(splits.pop('valid'), label, True).values()
            except NoDotsError as error:
                logger.warning('%s', error)
        if left := list(chain(*splits.values())):
            logger.info('%s: not used in training: %s', folder, some_names(left, folder))
    return taught, checked or None


def _splits(folder: Path) -> dict[Split, list[Path]]:
    """The parts of an export's top folder, if it is one. Warns of pictures that are not read."""
    if not folder.is_dir():
        cause = 'expected a folder of images with dots' if folder.exists() else 'no such folder'
        raise InputError(f'{folder}: {cause}')
    splits = find_splits(folder)
    homes = [picture_folder(inner) for inner in chain(*splits.values())]
    warn_of_unread(folder, homes or None)
    return splits


def _read_each(folders: list[Path], label: str | None, required: bool) -> dict[Path, list[Dotted]]:
    """Read those of the folders that have dots. An export's test images often have none."""
    parts, failures = {}, []
    for folder in folders:
        try:
            parts[folder] = _read_folder(folder, label, required)
        except NoDotsError as error:
            failures.append(error)
    if not parts:
        raise failures[0]
    for failure in failures:
        logger.warning('%s', failure)
    return parts


def _read_folder(folder: Path, label: str | None, required: bool) -> list[Dotted]:
    pictures = list_images(picture_folder(folder))
    if not pictures:
        raise InputError(f'{folder}: no images in this folder')
    sources = prefer_points(pick_class(find_marks(folder, pictures, required), label, folder))
    dots = {picture.name: _agreed_dots(picture, found) for picture, found in sources.items()}
    images = [
        _dotted(frame, *dots[frame.name]) if frame.name in dots else Dotted(frame, None)
        for frame in folder_frames(folder)
    ]
    for state in filter(None, dict.fromkeys(map(_state, images)) if required else ()):
        some = [Path(image.frame.name) for image in images if _state(image) == state]
        share = f'{len(some)} of {len(images)} images'
        logger.warning('%s: %s are %s: %s', folder, share, state, some_names(some))
    return images


def _state(image: Dotted) -> str:
    """What a user should know of an image's dots, if anything."""
    if image.dots is None:
        return 'not labelled' if image.draft is None else 'not finished, and so not used'
    return 'model-labelled, and not checked' if image.suggested_by else ''


def _dotted(frame: Frame, dots: Dots, notes: Notes) -> Dotted:
    if not notes.finished:
        return Dotted(frame, None, notes.part, suggested_by=notes.suggested_by, draft=dots)
    if notes.part is None:
        return Dotted(frame, dots, suggested_by=notes.suggested_by)
    inside = ((dots >= notes.part[:2]) & (dots <= notes.part[2:])).all(axis=1)
    return Dotted(
        frame, dots[inside], notes.part, suggested_by=notes.suggested_by, draft=dots[~inside]
    )


def _agreed_dots(picture: Path, found: list[tuple[Path, Marks]]) -> tuple[Dots, Notes]:
    """A picture's dots from all the files that give some. Files of equal rank must agree."""
    # Corrections rank first, then a person's dots before a model's, then any dots before none.
    found = [(file, image) for file, image in found if image.notes.overrides] or found
    found = [(file, image) for file, image in found if not image.notes.suggested_by] or found
    found = [(file, image) for file, image in found if image.marks] or found
    first, *others = (in_pixels(picture, file, image) for file, image in found)
    for (file, _), other in zip(found[1:], others):
        if len(other) != len(first) or (abs(np.sort(first, 0) - np.sort(other, 0)) > 1.5).any():
            raise InputError(
                f'{found[0][0]} and {file} give different dots for {picture.name} '
                f'({len(first)} and {len(other)}): keep one'
            )
    return first, next((image.notes for _, image in found if image.notes != Notes()), Notes())
