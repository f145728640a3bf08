"""Which of a folder's marks count, and as which class."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mesa_vision.data.dots.marks import UNNAMED, Mark, Marks, Sources
from mesa_vision.data.dots.positions import SAME_PLACE, check_agreement, in_pixels
from mesa_vision.data.names import natural_key, some_names
from mesa_vision.data.sequences.categories import category_key, is_name
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

Names = tuple[str, ...]
"""The names that a mark answers to: that of its class, then others such as the class's number."""

_SERIAL_NUMBERS = 5
"""This many numbered labels in one image, of which none ever repeats, number the objects."""


def choose_marks(
    sources: Sources, labels: Sequence[str], folder: Path, required: bool, training: bool
) -> tuple[Sources, bool]:
    """Keep the marks that count, each with one class. Also return whether any class has a name.

    With `labels`, only those classes are kept, under those spellings. Each file's notes then list
    the classes that it speaks for, unless it speaks for all.
    """
    if not labels and _are_serial_numbers(list(_images(sources))):
        logger.info('%s: the labels number the objects, so they are not taken for classes', folder)
        sources = {p: [(f, _classed(i, ())) for f, i in found] for p, found in sources.items()}
    sources = _prefer_points(sources, labels)
    named = any(mark.classes for mark in _marks(sources)) or any(
        image.notes.classes for image in _images(sources)
    )
    sources = _class_plain_files(sources) if named else sources
    usual = dict.fromkeys(
        mark.classes
        for image in _images(sources)
        if image.notes.classes is None
        for mark in image.marks
        if mark.classes
    )
    noted = {(name,) for image in _images(sources) for name in image.notes.classes or ()}
    present = dict.fromkeys([*usual, *(m.classes for m in _marks(sources) if m.classes), *noted])
    unnamed = _class_of_plain_dots(list(usual), present, labels)
    plain = [
        file
        for found in sources.values()
        for file, image in found
        if not all(mark.classes for mark in image.marks)
    ]
    if plain:
        if training and not labels and unnamed not in present:
            refuse_plain_dots(plain[0], [names[0] for names in usual])
        present[unnamed] = None
        if named or (labels and required):
            cause = f'dots without a class count as {unnamed[0]!r}'
            logger.warning('%s: %s: %s', folder, cause, some_names(plain))
    spelt = _spellings([*present, unnamed], labels, folder)
    if labels and required and present and not any(map(spelt.get, present)):
        there = _listed(names[0] for names in present)
        raise InputError(f'{folder}: no dot has the label {labels[0]!r}; there are {there}')

    def classes(names: Iterable[Names]) -> frozenset[str]:
        return frozenset(filter(None, map(spelt.get, names)))

    # A class that was added later must not be taken as absent from the frames dotted before it.
    earlier = classes(usual or [unnamed])
    all_alike = earlier >= classes(present).union(() if required else labels)
    all_alike &= not (plain and usual and unnamed not in usual)

    def chosen(image: Marks) -> Marks:
        own = {mark.classes or unnamed for mark in image.marks}
        if image.notes.classes is not None:
            speaks_for = classes((name,) for name in image.notes.classes)
        elif not all_alike:
            speaks_for = classes(own) if own == {unnamed} - {*usual} else earlier | classes(own)
        else:
            speaks_for = None
        marks = [
            mark._replace(classes=(name,))
            for mark in image.marks
            if (name := spelt[mark.classes or unnamed])
        ]
        return replace(image, marks=marks, notes=replace(image.notes, classes=speaks_for))

    kept = {picture: [(f, chosen(i)) for f, i in found] for picture, found in sources.items()}
    return kept, named or bool(labels)


def refuse_plain_dots(source: str | Path, classes: Sequence[str]) -> None:
    """Refuse to learn dots without a class beside several classes, of which they may be any.

    As a class of their own, they would have the same objects counted twice.
    """
    keys = set(map(category_key, classes))
    if len(keys) > 1 and UNNAMED not in keys:
        raise InputError(
            f'{source}: has dots without a class, but others have {_listed(classes)}: '
            'give them a column named label, or pick one class with --label'
        )


def _listed(classes: Iterable[str]) -> str:
    """The first names in order, for a message."""
    names = sorted(set(classes), key=natural_key)
    return 'the classes ' + ', '.join(map(repr, names[:20])) + (', ...' if names[20:] else '')


def _spellings(present: list[Names], labels: Sequence[str], folder: Path) -> dict[Names, str]:
    """The one name under which each class counts, or '' if it was not asked for."""
    spellings = {category_key(label): label for label in labels}
    spelt = {}
    for names in present:
        keys = list(map(category_key, names))
        if labels:
            spelt[names] = next(filter(None, map(spellings.get, keys)), '')
        elif is_name(name := ' '.join(names[0].split())):
            spelt[names] = spellings.setdefault(keys[0], name)
        else:
            raise InputError(f'{folder}: {names[0]!r} cannot be the name of a class')
    return spelt


def _class_of_plain_dots(
    usual: list[Names], present: Iterable[Names], labels: Sequence[str]
) -> Names:
    """Dots without a class take the folder's only class, or else the only one asked for."""
    if all(category_key(names[0]) != UNNAMED for names in present):
        if len({category_key(names[0]) for names in usual}) == 1:
            return usual[0]
        if not usual and len(labels) == 1:
            return (labels[0],)
    return (UNNAMED,)


def _class_plain_files(sources: Sources) -> Sources:
    """Settle the files without classes whose pictures also have another tool's file with classes.

    Such a file repeats the other one, unless it is a correction. An earlier release saved
    corrections without their class, which shows in the other tool's dots that they kept.
    """
    settled: Sources = {}
    corrections: list[tuple[Path, Path, Marks, list[Names]]] = []
    for picture, found in sources.items():
        classed = [(f, i) for f, i in found if _has_classes(i) and i.notes.classes is None]
        for file, image in found:
            if _has_classes(image) or image.notes.classes is not None:
                settled.setdefault(picture, []).append((file, image))
            elif image.notes.overrides:
                corrections.append((picture, file, image, _kept(picture, file, image, classed)))
            elif not classed:
                settled.setdefault(picture, []).append((file, image))
            elif image.marks and not image.notes.suggested_by:
                pair = (file, image), classed[0]
                check_agreement(picture, [(f, in_pixels(picture, f, i).dots) for f, i in pair])
    in_folder = {names for *_, kept in corrections for names in kept if names}
    for picture, file, image, kept in corrections:
        seen = set(filter(None, kept)) or in_folder
        if len(seen) == 1:
            kept = [*seen] * len(kept)
        elif not any(kept):  # Its class is unknown, so no other file's dots may stand beside it.
            settled[picture] = []
        marks = [mark._replace(classes=names) for mark, names in zip(image.marks, kept)]
        speaks_for = frozenset(names[0] for names in seen) if len(seen) == 1 else None
        image = replace(image, marks=marks, notes=replace(image.notes, classes=speaks_for))
        settled.setdefault(picture, []).append((file, image))
    return settled


def _kept(picture: Path, file: Path, image: Marks, others: list[tuple[Path, Marks]]) -> list[Names]:
    """For each dot of a correction, the class of the other tool's dot in its place, if any."""
    kept: list[Names] = [()] * len(image.marks)
    for other_file, other in others:
        placed = in_pixels(picture, other_file, other)
        for index, mark in enumerate(image.marks):
            distances = np.abs(placed.dots - mark[:2]).max(axis=1)
            if (distances <= SAME_PLACE).any():
                kept[index] = placed.marks[distances.argmin()].classes
    return kept


def _prefer_points(sources: Sources, labels: Sequence[str]) -> Sources:
    """Outlines count by their centres, unless there are points: then they mean something else.

    An image with outlines alone is then not labelled, since they may well be its objects. The
    points of corrections and suggestions say nothing of what another tool's outlines mean.
    """
    keys = set(map(category_key, labels))

    def files(outline: bool) -> set[Path]:
        return {
            file
            for found in sources.values()
            for file, image in found
            if not (image.notes.overrides or image.notes.suggested_by)
            for names in {mark.classes for mark in image.marks if mark.outline == outline}
            if not keys or not names or keys.intersection(map(category_key, names))
        }

    with_points, with_outlines = files(False), files(True)
    names = some_names(sorted(with_outlines, key=natural_key))
    if not with_points or not with_outlines:
        if with_outlines:
            logger.warning('%s: no points, so each shape counts by its centre', names)
        return sources
    logger.warning('%s: only points count, so the other shapes are ignored', names)
    kept: Sources = {}
    for picture, found in sources.items():
        for file, image in found:
            points = [mark for mark in image.marks if not mark.outline]
            if points or file not in with_outlines or (not image.marks and file in with_points):
                kept.setdefault(picture, []).append((file, replace(image, marks=points)))
    return kept


def _are_serial_numbers(images: list[Marks]) -> bool:
    """Whether the labels tell objects apart and not kinds, as cell_1, cell_2 and so on do."""
    labels = [[mark.classes[0] for mark in image.marks if mark.classes] for image in images]
    return (
        max(map(len, labels), default=0) >= _SERIAL_NUMBERS
        and not any(image.relative or image.notes.classes for image in images)
        and all(len(set(names)) == len(names) for names in labels)
        and all(any(map(str.isdigit, name)) for names in labels for name in names)
    )


def _classed(image: Marks, names: Names) -> Marks:
    return replace(image, marks=[mark._replace(classes=names) for mark in image.marks])


def _has_classes(image: Marks) -> bool:
    return any(mark.classes for mark in image.marks)


def _images(sources: Sources) -> Iterator[Marks]:
    return (image for found in sources.values() for _, image in found)


def _marks(sources: Sources) -> Iterator[Mark]:
    return (mark for image in _images(sources) for mark in image.marks)
