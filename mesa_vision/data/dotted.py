"""A folder of images with their dots, whichever tool placed them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, compress
from pathlib import Path

import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.data.dots.choice import choose_marks, refuse_plain_dots
from mesa_vision.data.dots.marks import UNNAMED, Marks, Notes
from mesa_vision.data.dots.positions import (
    Dots,
    check_agreement,
    check_dots,
    check_not_fractions,
    in_pixels,
)
from mesa_vision.data.dots.search import NoDotsError, find_marks
from mesa_vision.data.images import list_images, picture_folder
from mesa_vision.data.names import Split, natural_key, some_names
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sources import folder_frames
from mesa_vision.data.splits import export_folder, find_splits
from mesa_vision.data.unread import warn_of_unread
from mesa_vision.errors import InputError

__all__ = ['UNNAMED', 'Dots', 'Dotted', 'check_dots', 'classes_in', 'read_dotted', 'read_training']

logger = logging.getLogger(__name__)

Labels = str | Sequence[str] | None
"""The class or classes to read. None is all of them."""

_Read = Callable[[Path], 'list[Dotted]']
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
    """Dots that do not count yet: those of an unfinished frame or class, or outside `part`."""
    draft_labels: tuple[str, ...] | None = None
    draft_sizes: np.ndarray | None = None

    def count_of(self, name: str) -> int | None:
        """The number of dots of a class, or None if the frame is not finished for it."""
        if self.dots is None or (self.finished is not None and name not in self.finished):
            return None
        return len(self.dots) if self.labels is None else self.labels.count(name)


def read_dotted(
    folder: str | Path,
    *,
    label: Labels = None,
    required: bool = True,
    split: Split | None = None,
) -> list[Dotted]:
    """All the images of a folder or an export in order, with the dots of some classes or of all.

    Without `required`, images that are not labelled are expected, and so are classes with no dots.
    Of an export's top folder, `split` reads one part; 'test' and 'valid' stand in for each other.
    """
    folder, labels = export_folder(Path(folder)), _distinct(label)
    return _read_export(folder, split, partial(_read_folder, labels=labels, required=required))


def _read_export(folder: Path, split: Split | None, read: _Read) -> list[Dotted]:
    splits = _splits(folder)
    if not splits:
        return read(folder)
    chosen = [splits[name] for name in _PREFERENCES.get(split, ()) if name in splits]
    *first_choices, last_choice = chosen or [list(chain(*splits.values()))]
    for folders in first_choices:
        with suppress(NoDotsError):
            return _joined(folder, _read_each(folders, read))
    return _joined(folder, _read_each(last_choice, read))


def read_training(
    data: Sequence[Path], validation: Sequence[Path] = (), *, label: Labels = None
) -> tuple[list[list[Dotted]], list[list[Dotted]] | None]:
    """The folders to train on, and those to validate on if there are any.

    Of an export's top folder, train/ trains, and valid/ validates unless `validation` is given.
    """
    labels = _distinct(label)
    taught: list[list[Dotted]] = []
    read = partial(_read_folder, labels=labels, required=True, training=True)
    checked = [_read_export(export_folder(folder), 'valid', read) for folder in validation]
    for folder in map(export_folder, data):
        splits = _splits(folder)
        if not splits:
            taught.append(read(folder))
            continue
        if 'train' not in splits:
            raise InputError(f'{folder}: has no train folder: name the folder to train on')
        taught += _read_each(splits.pop('train'), read).values()
        if 'valid' in splits and not validation:
            try:
                checked += _read_each(splits.pop('valid'), read).values()
            except NoDotsError as error:
                logger.warning('%s', error)
        if left := list(chain(*splits.values())):
            logger.info('%s: not used in training: %s', folder, some_names(left, folder))
    learnt = classes_in(chain(*taught))
    if learnt and (missing := [name for name in labels if name not in learnt]):
        raise InputError(f'{data[0]}: no dot has the label {missing[0]!r}')
    known = classes_in(chain(*taught, *checked))
    for image in chain(*taught, *checked):
        if image.labels is None and image.dots is not None and len(image.dots):
            refuse_plain_dots(image.frame.source, known)
    folders = _named_alike([*taught, *checked])
    # The valid/ of an export was dotted together with its train/, and so for the same classes.
    apart = len(taught) + len(validation)
    folders[:apart] = _finished_for_own_classes(folders[:apart])
    return folders[: len(taught)], folders[len(taught) :] or None


def classes_in(images: Iterable[Dotted]) -> list[str]:
    """The names of the classes that have dots in these images, in order."""
    return sorted({name for image in images for name in image.labels or ()}, key=natural_key)


def _distinct(label: Labels) -> list[str]:
    names = [label] if isinstance(label, str) else label or ()
    return list({category_key(name): name for name in names}.values())


def _named_alike(folders: list[list[Dotted]]) -> list[list[Dotted]]:
    """Give each class one spelling. If there is only one class, dots without one take it."""
    spellings: dict[str, str] = {}
    for name in chain(*map(classes_in, folders)):
        spellings.setdefault(category_key(name), name)
    if not spellings:
        return folders
    unnamed = next(iter(spellings.values())) if len(spellings) == 1 else UNNAMED

    @cache
    def spelt(name: str) -> str:
        return spellings.get(category_key(name), name)

    def renamed(image: Dotted) -> Dotted:
        if image.dots is None:
            return image
        labels = tuple(map(spelt, image.labels or [unnamed] * len(image.dots)))
        finished = image.finished and frozenset(map(spelt, image.finished))
        return replace(image, labels=labels, finished=finished)

    return [list(map(renamed, folder)) for folder in folders]


def _finished_for_own_classes(folders: list[list[Dotted]]) -> list[list[Dotted]]:
    """A folder that has no dots of some class may never have been dotted for it."""
    everything, result = classes_in(chain(*folders)), []
    for folder in folders:
        if (own := classes_in(folder)) and own != everything:
            source = folder[0].frame.source
            logger.info('%s: is used only for %s, as it has no other dots', source, ', '.join(own))
            folder = [replace(image, finished=image.finished or frozenset(own)) for image in folder]
        result.append(folder)
    return result


def _joined(folder: Path, parts: dict[Path, list[Dotted]]) -> list[Dotted]:
    """The images of several folders, named with their folder if two have one name."""
    logger.info('%s: reading %s', folder, some_names(list(parts), folder))
    folders = zip(parts, _named_alike(list(parts.values())))
    images = [(inner, image) for inner, part in folders for image in part]
    if len({image.frame.name for _, image in images}) == len(images):
        return [image for _, image in images]
    return [
        replace(image, frame=replace(image.frame, name=f'{inner.name}/{image.frame.name}'))
        for inner, image in images
    ]


def _splits(folder: Path) -> dict[Split, list[Path]]:
    """The parts of an export's top folder, if it is one. Warns of pictures that are not read."""
    splits = find_splits(folder)
    homes = [picture_folder(inner) for inner in chain(*splits.values())]
    warn_of_unread(folder, homes or None)
    return splits


def _read_each(folders: list[Path], read: _Read) -> dict[Path, list[Dotted]]:
    """Read those of the folders that have dots. An export's test images often have none."""
    parts, failures = {}, []
    for folder in folders:
        try:
            parts[folder] = read(folder)
        except NoDotsError as error:
            failures.append(error)
    if not parts:
        raise failures[0]
    for failure in failures:
        logger.warning('%s', failure)
    return parts


def _read_folder(
    folder: Path, labels: list[str], required: bool, training: bool = False
) -> list[Dotted]:
    pictures = list_images(picture_folder(folder))
    if not pictures:
        raise InputError(f'{folder}: no images in this folder')
    sources, named = choose_marks(
        find_marks(folder, pictures, required), labels, folder, required, training
    )
    images = [
        _dotted(frame, picture, sources.get(picture, []), named)
        for picture, frame in zip(pictures, folder_frames(folder))
    ]
    everything = [np.empty((0, 2)), *(image.dots for image in images if image.dots is not None)]
    check_not_fractions(np.concatenate(everything), str(folder))
    for state in filter(None, dict.fromkeys(map(_state, images)) if required else ()):
        some = [Path(image.frame.name) for image in images if _state(image) == state]
        share = f'{len(some)} of {len(images)} images'
        logger.warning('%s: %s are %s: %s', folder, share, state, some_names(some))
    return images


def _state(image: Dotted) -> str:
    """What a user should know of an image's dots, if anything."""
    if image.dots is None:
        return 'not labelled' if image.draft is None else 'not finished, and so not used'
    if image.finished is not None and not image.finished.issuperset(image.draft_labels or ()):
        return 'not finished for some classes, whose dots are not used'
    return 'model-labelled, and not checked' if image.suggested_by else ''


def _dotted(frame: Frame, picture: Path, found: list[tuple[Path, Marks]], named: bool) -> Dotted:
    """A picture's dots from all the files that speak of it. Each class comes from one file."""
    placed = cache(lambda index: in_pixels(picture, *found[index]))
    own = [{mark.classes[0] for mark in image.marks} for _, image in found]
    notes = [image.notes for _, image in found]

    def best_files(name: str | None) -> list[int]:
        """Corrections rank first, then a person's dots before a model's, then any before none."""
        ranks = {
            index: (note.overrides, not note.suggested_by, name in own[index])
            for index, note in enumerate(notes)
            if note.classes is None or name in note.classes | own[index]
        }
        return [index for index, rank in ranks.items() if rank == max(ranks.values())]

    def of_classes(index: int, names: Container[str | None]) -> np.ndarray:
        return np.array([mark.classes[0] in names for mark in placed(index).marks], bool)

    source: dict[str | None, int] = {}  # None stands for the classes that no file names.
    for name in *sorted(set().union(*own, *(note.classes or () for note in notes))), None:
        if files := best_files(name):
            source[name] = max(files, key=lambda index: notes[index] != Notes())
        if files[1:]:
            given = [(found[k][0], placed(k).dots[of_classes(k, [name])]) for k in files]
            check_agreement(picture, given)
    if not source:
        return Dotted(frame, None)

    finished = {
        name
        for name, index in source.items()
        if (note := notes[index]).finished and (note.classes is None or name in note.classes)
    }
    used = {k: of_classes(k, {n for n in source if source[n] == k}) for k in source.values()}
    marks = [mark for k, kept in used.items() for mark in compress(placed(k).marks, kept)]
    positions = np.concatenate([placed(k).dots[kept] for k, kept in used.items()])
    sizes = np.concatenate([placed(k).sizes[kept] for k, kept in used.items()])
    counts = np.array([mark.classes[0] in finished for mark in marks], bool)
    if part := next((notes[k].part for k in used if notes[k].part), None):
        counts &= ((positions >= part[:2]) & (positions <= part[2:])).all(axis=1)

    def some(kept: np.ndarray) -> tuple[Dots, tuple[str, ...] | None, np.ndarray | None]:
        labels = tuple(mark.classes[0] for mark in compress(marks, kept)) if named else None
        return positions[kept], labels, sizes[kept] if np.isfinite(sizes[kept]).any() else None

    dots, labels, box_sizes = some(counts) if finished else (None, None, None)
    draft = some(~counts) if part or not finished or not counts.all() else (None, None, None)
    complete = None in finished and len(finished) == len(source)
    classes = None if complete or not named else frozenset(filter(None, finished))
    model = max(notes[k].suggested_by for k in used)
    return Dotted(frame, dots, part, labels, box_sizes, classes, model, *draft)
