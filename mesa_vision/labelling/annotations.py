"""Frames and their dots while they are being labelled. Each change goes to disk at once."""

from __future__ import annotations

import fcntl
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.camera.frame import Frame
from mesa_vision.data.dots.formats import read_marks
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import write_dots
from mesa_vision.data.dotted import Dots, Dotted
from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.errors import InputError
from mesa_vision.labelling.frame_folder import FrameFolder

Dot = tuple[float, float]
Part = tuple[float, float, float, float]


@dataclass(frozen=True)
class Annotation:
    """All the dots of a frame, and how far they can be trusted."""

    dots: tuple[Dot, ...] = ()
    finished: bool = False
    part: Part | None = None
    suggested_by: str = ''

    @classmethod
    def of(cls, image: Dotted) -> Annotation:
        dots = [dot for some in (image.dots, image.draft) if some is not None for dot in some]
        return cls(rounded(dots), image.dots is not None, image.part, image.suggested_by)

    @property
    def confirmed(self) -> bool:
        """Whether a person has finished the frame."""
        return self.finished and not self.suggested_by

    @cached_property
    def counted_dots(self) -> Dots:
        """The dots inside the rectangle, or all if there is none."""
        dots = np.reshape(self.dots, (-1, 2))
        if self.part:
            return dots[((dots >= self.part[:2]) & (dots <= self.part[2:])).all(axis=1)]
        return dots

    def dotted(self, frame: Frame) -> Dotted:
        """The frame as training takes it."""
        return Dotted(frame, self.counted_dots, self.part, suggested_by=self.suggested_by)


@dataclass(frozen=True)
class Change:
    """One edit. It names only what it changes, so that it leaves other tabs' edits alone."""

    add: tuple[Dot, ...] = ()
    remove: tuple[Dot, ...] = ()
    finished: bool | None = None
    part: Part | tuple[()] | None = None
    """An empty tuple stands for the whole frame."""
    suggested_by: str | None = None
    if_blank: bool = False
    """Whether to drop the change if the frame has dots, or is finished, by now."""

    def applied_to(self, before: Annotation) -> Annotation:
        present, gone = Counter(before.dots), Counter(rounded(self.remove))
        if self.if_blank and (before.dots or before.finished):
            return before
        if self.add and gone - present:  # The dot to move was moved or removed in another tab.
            return before
        kept = present - gone
        dots = (*kept.elements(), *(dot for dot in rounded(self.add) if dot not in kept))
        if len(dots) > MAX_DOTS:
            raise InputError(f'more than the limit of {MAX_DOTS:,} dots')
        return Annotation(
            dots,
            before.finished if self.finished is None else self.finished,
            before.part if self.part is None else self.part or None,
            before.suggested_by if self.suggested_by is None else self.suggested_by,
        )


class Annotations:
    """The annotations of a folder's frames, by index. It may be used from any thread."""

    def __init__(self, folder: FrameFolder) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._known = {index: Annotation.of(image) for index, image in folder.dotted.items()}

    def __getitem__(self, index: int) -> Annotation:
        return self._known.get(index, Annotation())

    def started(self) -> dict[int, Annotation]:
        """The annotations that hold anything, in the order of their frames."""
        return {k: each for k, each in sorted(self._known.copy().items()) if each != Annotation()}

    def change(self, index: int, change: Change) -> Annotation:
        """Apply a change to what is on disk now, and save the result."""
        with self._lock, _locked(self.folder.path):
            file = self.folder.dots_file(index)
            before = _read(file) if file.exists() else self[index]
            if (after := change.applied_to(before)) != before:
                self._write(index, after, overwrite=True)
            self._known[index] = after
            return after

    def suggest(self, index: int, dots: Sequence[Dot], model: str) -> None:
        """Save a model's dots. They replace only a model's dots that nobody has edited."""
        with self._lock, _locked(self.folder.path):
            annotation = Annotation(rounded(dots), finished=True, suggested_by=model)
            self._write(index, annotation, overwrite=False)
            self._known[index] = annotation

    def copy_from(self, images: Sequence[Dotted]) -> None:
        """Start from the dots of another folder of the same frames, where there are none here."""
        indices = {frame.name: index for index, frame in enumerate(self.folder.frames)}
        for image in images:
            index, found = indices.get(image.frame.name), Annotation.of(image)
            if index is not None and index not in self._known:
                notes = found.finished, found.part, found.suggested_by
                self.change(index, Change(found.dots, (), *notes, if_blank=True))

    def _write(self, index: int, annotation: Annotation, overwrite: bool) -> None:
        overrides = self.folder.has_foreign_dots
        notes = Notes(annotation.finished, annotation.part, annotation.suggested_by, overrides)
        self.folder.store(index)
        write_dots(self.folder.dots_file(index), annotation.dots, notes, overwrite=overwrite)


def rounded(dots: ArrayLike) -> tuple[Dot, ...]:
    """Dots as their file holds them. A dot is known by this position."""
    return tuple((x, y) for x, y in np.asarray(dots, float).reshape(-1, 2).round(2).tolist())


def _read(file: Path) -> Annotation:
    marks = read_marks(file)[0]
    dots, notes = rounded([mark[:2] for mark in marks.marks]), marks.notes
    return Annotation(dots, notes.finished, notes.part, notes.suggested_by)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold off a second server that labels the same folder."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
