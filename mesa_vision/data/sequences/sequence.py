"""Frames with their place labels, from each form that a sequence may take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.names import fold, list_folder
from mesa_vision.data.sequences.folders import Recording, find_recordings
from mesa_vision.data.sequences.labels import (
    Label,
    cold_labels,
    cold_stamp,
    match_names,
    read_label_table,
    table_labels,
)
from mesa_vision.data.sequences.spans import span_labels, topic_labels
from mesa_vision.errors import InputError

_OWN_LABELS = 'labels.csv', 'labels.xlsx', 'places.lst'


@dataclass(frozen=True)
class LabelledFrame:
    """A frame, the kind of room that it was taken in, and which room of that kind."""

    frame: Frame
    category: str | None = None
    area: str | None = None
    folder: str = ''
    """The subfolder of the sequence that holds the frame."""

    @property
    def name(self) -> str:
        """The frame's name, made unique within its sequence."""
        return f'{self.folder}/{self.frame.name}' if self.folder else self.frame.name

    @property
    def sequence(self) -> str:
        """The name of the folder, video or bag in which `name` is unique, without its path."""
        path = self.frame.source.removesuffix(self.folder)
        return path and Path(path).resolve().name

    def without_pixels(self) -> LabelledFrame:
        """A copy that is cheap to keep and to send."""
        return replace(self, frame=replace(self.frame, left=None, right=None, depth=None))


def read_sequence(
    path: str | Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    labels: str | Path | None = None,
    label_topic: str | None = None,
) -> Iterator[LabelledFrame]:
    """Every frame in order, with None for no label.

    Labels are checked against all the frames before the first is given, so that a mistake in them
    stops a job before its long work.
    """
    path = Path(path)
    if label_topic and (labels or not is_bag(path)):
        raise InputError(f'{path}: a label topic needs a bag, and no table of labels beside it')
    is_folder = Recording(path).is_folder
    recordings = find_recordings(path) if is_folder else [Recording(path)]
    # A folder's own table comes first: it may hold the stamps that the given one refers to.
    own = _own_labels(path) if is_folder else None
    files = list(dict.fromkeys(Path(file) for file in (own, labels) if file))
    if not files and not label_topic:
        return _frames(recordings, options)

    if all(each.is_folder for each in recordings):
        frames = list(_frames(recordings, options))
        for file in files:
            frames = _in_order_of_time(_labelled(frames, _file_labels(file, frames, path)))
        return iter(frames)

    # The frames of a video or a bag hold their pixels, so they are read twice and not kept.
    listed = [each.without_pixels() for each in _frames(recordings, options)]
    if label_topic:
        found = topic_labels(path, label_topic, [each.frame.recorded_ns or 0 for each in listed])
    else:
        found = _file_labels(files[-1], listed, path)
    return map(_with_label, _frames(recordings, options), found)


def label_frames(frames: Sequence[Frame], labels: Path) -> list[LabelledFrame]:
    """Put a file of labels on frames that have already been read."""
    plain = [_with_label(LabelledFrame(frame), Label()) for frame in frames]
    return _labelled(plain, _file_labels(labels, plain, Path(frames[0].source if frames else '')))


def _own_labels(folder: Path) -> Path | None:
    homes = [home for home in (folder, folder / 'localization', folder / 'left') if home.is_dir()]
    files = [file for home in homes for file in list_folder(home)]
    return next((file for name in _OWN_LABELS for file in files if fold(file.name) == name), None)


def _frames(recordings: list[Recording], options: FrameOptions) -> Iterator[LabelledFrame]:
    for recording in recordings:
        for frame in recording.frames(options):
            yield _with_label(LabelledFrame(frame, folder=recording.folder), recording.label)


def _file_labels(file: Path, frames: list[LabelledFrame], sequence: Path) -> list[Label]:
    names = [each.name for each in frames]
    if file.suffix.lower() == '.lst':
        return match_names(file, cold_labels(file), names)
    table = read_label_table(file, sequence)
    if 'image' in table:
        return match_names(file, table_labels(table), names)
    return span_labels(table, names, [each.frame.stamp_ns for each in frames])


def _labelled(frames: Iterable[LabelledFrame], labels: Iterable[Label]) -> list[LabelledFrame]:
    return list(map(_with_label, frames, labels))


def _with_label(labelled: LabelledFrame, label: Label) -> LabelledFrame:
    frame = labelled.frame
    if frame.stamp_ns is None or (label.stamp_ns is not None and cold_stamp(frame.name)):
        stamp_ns = cold_stamp(frame.name) if label.stamp_ns is None else label.stamp_ns
        frame = replace(frame, stamp_ns=stamp_ns)
    return LabelledFrame(frame, label.category, label.area, labelled.folder)


def _in_order_of_time(frames: list[LabelledFrame]) -> list[LabelledFrame]:
    """Sort by stamp if the names are in no order. A rare step back is only a new recording."""
    stamps = [each.frame.stamp_ns for each in frames if each.frame.stamp_ns is not None]
    back = sum(later < earlier for earlier, later in pairwise(stamps))
    if len(stamps) == len(frames) and back > max(2, len(frames) / 4):
        return sorted(frames, key=lambda each: each.frame.stamp_ns or 0)
    return frames
