"""Which of a folder's marks count: those of the class asked for, and points before outlines."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from mesa_vision.data.dots.marks import Marks
from mesa_vision.data.dots.search import Sources
from mesa_vision.data.names import natural_key, some_names
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)


def pick_class(sources: Sources, label: str | None, folder: Path) -> Sources:
    """Keep the marks of one class, or warn that several are counted."""
    marks = [mark for found in sources.values() for _, image in found for mark in image.marks]
    if label is None:
        dots = [mark for mark in marks if not mark.outline] or marks
        classes = {mark.classes[0] for mark in dots if mark.classes}
        if len(classes) > 1:
            logger.warning('%s: counting all of %s; --label picks one', folder, _listed(classes))
        return sources

    classes = {name for names in {mark.classes for mark in marks} for name in names}
    wanted = {name for name in classes if category_key(name) == category_key(label)}
    if not classes:
        logger.warning('%s: the dots have no classes, so all count as %r', folder, label)
    elif not wanted:
        raise InputError(f'{folder}: no dot has the label {label!r}; there are {_listed(classes)}')

    def keep(image: Marks) -> Marks:
        if not any(mark.classes for mark in image.marks):
            return image
        return replace(image, marks=[m for m in image.marks if wanted.intersection(m.classes)])

    return {picture: [(f, keep(image)) for f, image in found] for picture, found in sources.items()}


def prefer_points(sources: Sources) -> Sources:
    """Outlines count by their centres, unless there are points: then they mean something else.

    An image with outlines alone is then not labelled, since they may well be its objects.
    """
    pairs = [pair for found in sources.values() for pair in found]
    with_points = {file for file, image in pairs if any(not m.outline for m in image.marks)}
    with_outlines = {file for file, image in pairs if any(m.outline for m in image.marks)}
    if not with_outlines:
        return sources
    names = some_names(sorted(with_outlines, key=natural_key))
    if not with_points:
        logger.warning('%s: no points, so each shape counts by its centre', names)
        return sources
    logger.warning('%s: only points count, so the other shapes are ignored', names)
    kept: Sources = {}
    for picture, found in sources.items():
        for file, image in found:
            points = [mark for mark in image.marks if not mark.outline]
            if points or (not image.marks and (file in with_points or file not in with_outlines)):
                kept.setdefault(picture, []).append((file, replace(image, marks=points)))
    return kept


def _listed(classes: set[str]) -> str:
    names = sorted(classes, key=natural_key)
    return 'the classes ' + ', '.join(map(repr, names[:20])) + (', ...' if names[20:] else '')
