"""Frames and their dots while they are being labelled. Each change goes to disk at once."""

from __future__ import annotations

import fcntl
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.camera.frame import Frame
from mesa_vision.data.dots.formats import read_marks
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import write_dots
from mesa_vision.data.dotted import UNNAMED, Dotted, classes_in
from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.errors import InputError
from mesa_vision.labelling.frame_folder import FrameFolder

Rectangle = tuple[float, float, float, float]
DotKey = tuple[float, float, str]
"""The x, y and class of a dot, by which an edit refers to it."""


class Dot(NamedTuple):
    """A dot with the two decimals that its file keeps. `size` is its box, if it came from one."""

    x: float
    y: float
    label: str
    size: tuple[float, float] | None = None


@dataclass(frozen=True)
class Annotation:
    """All the dots of a frame, and the classes in which they are complete.

    With `part`, they are complete only in that rectangle. With `suggested_by`, it was that model
    and not a person who finished those classes.
    """

    dots: tuple[Dot, ...] = ()
    finished: frozenset[str] = frozenset()
    part: Rectangle | None = None
    suggested_by: str = ''

    @cached_property
    def classes(self) -> frozenset[str]:
        """The classes of which it says anything."""
        return self.finished | {dot.label for dot in self.dots}

    @cached_property
    def inside(self) -> list[Dot]:
        """The dots in the rectangle, or all if there is none."""
        left, top, right, bottom = self.part or (-math.inf, -math.inf, math.inf, math.inf)
        return [dot for dot in self.dots if left <= dot.x <= right and top <= dot.y <= bottom]

    @cached_property
    def counts(self) -> Counter[str]:
        """How many of those each class has."""
        return Counter(dot.label for dot in self.inside)

    def confirms(self, classes: Iterable[str]) -> bool:
        """Whether a person has finished all these classes."""
        return self.finished.issuperset(classes) and not self.suggested_by

    def only(self, classes: Collection[str]) -> Annotation:
        """Without the other classes."""
        dots = tuple(dot for dot in self.dots if dot.label in classes)
        return replace(self, dots=dots, finished=self.finished.intersection(classes))

    def with_classes_of(self, other: Annotation) -> Annotation:
        """Add the classes that only the other has. They stay finished if the notes agree."""
        rest = other.only(other.classes - self.classes)
        agree = (self.part, self.suggested_by) == (other.part, other.suggested_by)
        finished = self.finished | rest.finished if agree else self.finished
        return replace(self, dots=self.dots + rest.dots, finished=finished)

    def dotted(self, frame: Frame) -> Dotted:
        """The frame as training takes it."""
        dots, labels, sizes = _columns([dot for dot in self.inside if dot.label in self.finished])
        return Dotted(frame, dots, self.part, labels, sizes, self.finished, self.suggested_by)


@dataclass(frozen=True)
class Change:
    """One edit. It names only what it changes, so that it leaves other tabs' edits alone.

    Making it twice has the effect of making it once.
    """

    add: tuple[DotKey, ...] = ()
    remove: tuple[DotKey, ...] = ()
    finished: dict[str, bool] = field(default_factory=dict)
    part: tuple[float, ...] | None = None
    """An empty tuple stands for the whole frame."""
    suggested_by: str | None = None

    def applied_to(self, before: Annotation) -> Annotation:
        removed = {(round(x, 2), round(y, 2), label) for x, y, label in self.remove}
        kept = [dot for dot in before.dots if dot[:3] not in removed]
        gone = [dot for dot in before.dots if dot[:3] in removed]
        size = gone[0].size if len(gone) == len(self.add) == 1 else None  # A dot that is moved.
        present = {dot[:3] for dot in kept}
        added = (Dot(round(x, 2), round(y, 2), label, size) for x, y, label in self.add)
        dots = (*kept, *(dot for dot in added if dot[:3] not in present))
        if len(dots) > MAX_DOTS:
            raise InputError(f'more than the limit of {MAX_DOTS:,} dots')
        part = before.part if self.part is None else _rectangle(self.part)
        # A rectangle that takes in new ground may hold objects without dots.
        finished = dict.fromkeys(before.finished, _lies_within(part, before.part)) | self.finished
        return Annotation(
            dots,
            frozenset(label for label, done in finished.items() if done),
            part,
            before.suggested_by if self.suggested_by is None else self.suggested_by,
        )


class Annotations:
    """The annotations of a folder's frames, by index. It may be used from any thread."""

    def __init__(self, folder: FrameFolder) -> None:
        self.folder = folder
        self.changed_at = max(folder.versions.values(), default=0) / 1e9
        """When the finished dots last changed, in seconds since the epoch."""
        self._lock = threading.Lock()
        self._known = dict(zip(folder.dotted, _annotations(list(folder.dotted.values()), folder)))

    def __getitem__(self, index: int) -> Annotation:
        return self._known.get(index, Annotation())

    def started(self) -> dict[int, Annotation]:
        """The annotations that hold anything, in the order of their frames."""
        return {k: each for k, each in sorted(self._known.copy().items()) if each != Annotation()}

    def classes(self) -> list[str]:
        """The classes that were asked for, or else those that the frames have so far."""
        used = {label for each in self._known.copy().values() for label in each.classes}
        others = used - {*self.folder.labels, *self.folder.hidden_classes}
        return [*self.folder.labels, *sorted(others)]

    def change(self, index: int, change: Change) -> None:
        """Apply a change to what is on disk now, and save the result."""
        with self._lock, _locked(self.folder.path):
            before = self._on_disk(index)
            if (after := change.applied_to(before)) != before:
                self._write(index, after, overwrite=True)
            if after.only(after.finished) != before.only(before.finished):
                self.changed_at = time.time()
            self._known[index] = after

    def suggest(
        self,
        index: int,
        dots: ArrayLike,
        model: str,
        *,
        labels: Sequence[str] | None = None,
        sizes: ArrayLike | None = None,
        classes: Iterable[str] = (UNNAMED,),
    ) -> None:
        """Save a model's dots. They replace only a model's dots of these classes, unedited."""
        found = _dots(dots, labels, sizes)
        with self._lock, _locked(self.folder.path):
            annotation = Annotation(found, frozenset(classes), suggested_by=model)
            earlier = self._on_disk(index)  # Earlier releases saved a model's dots with no class.
            annotation = annotation.with_classes_of(earlier.only(earlier.classes - {UNNAMED}))
            self._write(index, annotation, overwrite=False)
            self._known[index] = annotation

    def copy_from(self, images: Sequence[Dotted]) -> None:
        """Start from the dots of another folder of the same frames, where there are none here."""
        indices = {frame.name: index for index, frame in enumerate(self.folder.frames)}
        for image, found in zip(images, _annotations(images, self.folder)):
            index = indices.get(image.frame.name)
            if index is not None and index not in self._known and found != Annotation():
                with self._lock, _locked(self.folder.path):
                    self._write(index, found, overwrite=True)
                    self._known[index] = found

    def _on_disk(self, index: int) -> Annotation:
        """What the frame's files say now. A second server may have written to its own file."""
        folder, file, known = self.folder, self.folder.dots_file(index), self[index]
        if not file.exists():
            return known
        saved = _read(file, folder)
        if file.stat().st_mtime_ns == folder.versions.get(file):
            return known.with_classes_of(saved.only(folder.hidden_classes))
        return saved.with_classes_of(known) if folder.has_foreign_dots else saved

    def _write(self, index: int, annotation: Annotation, overwrite: bool) -> None:
        folder = self.folder
        if folder.plain_class not in (None, UNNAMED) and annotation.classes - {folder.plain_class}:
            self._name_plain_class()
        plain = folder.plain_class is not None and annotation.classes <= {folder.plain_class}
        usual = annotation.classes == annotation.finished == folder.usual_classes
        for_all = plain or (usual and annotation.dots and not folder.has_foreign_dots)
        # A file that is not finished lists its classes too, so as to replace other tools' dots.
        classes = annotation.finished or annotation.classes | self[index].classes
        notes = Notes(
            finished=bool(annotation.finished),
            part=annotation.part,
            suggested_by=annotation.suggested_by,
            overrides=folder.has_foreign_dots,
            classes=None if for_all else classes or None,
        )
        dots, labels, sizes = _columns(annotation.dots)
        folder.store(index)
        file, names = folder.dots_file(index), None if plain else labels
        write_dots(file, dots, notes, labels=names, sizes=sizes, overwrite=overwrite)
        folder.versions.pop(file, None)

    def _name_plain_class(self) -> None:
        """Write the class into all files, since beside a second one --label cannot imply it."""
        current = {index: self._on_disk(index) for index in self._known}
        plain_class, self.folder.plain_class = self.folder.plain_class, None
        try:
            for index, annotation in current.items():
                self._write(index, annotation, overwrite=True)
        except InputError:
            self.folder.plain_class = plain_class
            raise


def _annotations(images: Sequence[Dotted], folder: FrameFolder) -> Iterator[Annotation]:
    every_class = folder.labels or classes_in(images) or (UNNAMED,)
    for image in images:
        dots = _dots(image.dots, image.labels, image.sizes)
        dots += _dots(image.draft, image.draft_labels, image.draft_sizes)
        finished = every_class if image.finished is None else image.finished
        yield Annotation(
            tuple(dot._replace(label=folder.class_called(dot.label)) for dot in dots),
            frozenset(() if image.dots is None else map(folder.class_called, finished)),
            image.part,
            image.suggested_by,
        )


def _read(file: Path, folder: FrameFolder) -> Annotation:
    image = read_marks(file)[0]
    notes = image.notes
    dots = tuple(
        Dot(round(m.x, 2), round(m.y, 2), folder.class_called(*m.classes[:1]), m.size)
        for m in image.marks
    )
    classes = notes.classes or folder.usual_classes or ['']
    finished = frozenset(map(folder.class_called, classes if notes.finished else ()))
    return Annotation(dots, finished, notes.part, notes.suggested_by)


def _dots(
    points: ArrayLike | None, labels: Sequence[str] | None, sizes: ArrayLike | None
) -> tuple[Dot, ...]:
    rows = [] if points is None else np.reshape(points, (-1, 2)).astype(float).tolist()
    boxes = repeat((math.nan, math.nan)) if sizes is None else np.reshape(sizes, (-1, 2)).tolist()
    return tuple(
        Dot(round(x, 2), round(y, 2), label, (width, height) if width > 0 else None)
        for (x, y), label, (width, height) in zip(rows, labels or repeat(UNNAMED), boxes)
    )


def _columns(dots: Sequence[Dot]) -> tuple[np.ndarray, tuple[str, ...], np.ndarray | None]:
    """The positions, the classes and the sizes, if any dot has one."""
    sizes = np.array([dot.size or (math.nan, math.nan) for dot in dots])
    return (
        np.reshape([dot[:2] for dot in dots], (-1, 2)),
        tuple(dot.label for dot in dots),
        sizes if np.isfinite(sizes).any() else None,
    )


def _lies_within(inner: Rectangle | None, outer: Rectangle | None) -> bool:
    """None stands for the whole frame."""
    if inner is None or outer is None:
        return outer is None
    return bool((np.subtract(inner, outer) * (1, 1, -1, -1) >= 0).all())


def _rectangle(edges: tuple[float, ...]) -> Rectangle | None:
    if not edges:
        return None
    if len(edges) != 4:
        raise InputError(f'a rectangle has four edges, not {edges}')
    left, top, right, bottom = (round(edge, 2) for edge in edges)
    return left, top, right, bottom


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
