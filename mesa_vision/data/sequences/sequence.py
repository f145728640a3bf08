"""Frames with their place labels, from each form that a sequence may take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.images import PICTURE_FOLDERS, list_images
from mesa_vision.data.names import fold, list_folder
from mesa_vision.data.sequences.labels import (
    Label,
    cold_labels,
    cold_stamp,
    match_names,
    read_label_table,
    table_labels,
)
from mesa_vision.data.sequences.spans import Span, label_at, table_spans, topic_spans
from mesa_vision.data.sources import folder_frames, read_frames
from mesa_vision.errors import InputError


@dataclass(frozen=True)
class LabelledFrame:
    """A frame, the kind of room that it was taken in, and which room of that kind."""

    frame: Frame
    category: str | None = None
    area: str | None = None


def read_sequence(
    path: str | Path,
    *,
    labels: str | Path | None = None,
    label_topic: str | None = None,
    left: str | None = None,
    right: str | None = None,
) -> Iterator[LabelledFrame]:
    """Every frame in order, with None for no label. Labels that match no frame are an error."""
    path, labels = Path(path), Path(labels) if labels else None
    if label_topic and (labels or not is_bag(path)):
        raise InputError(f'{path}: a label topic needs a bag, and no table of labels beside it')
    if path.is_dir() and not is_bag(path):
        return _folder_visits(path, labels or _own_labels(path))
    frames = partial(read_frames, path, left=left, right=right)
    if label_topic:
        return _by_time(f'{path}: {label_topic}', frames(), partial(topic_spans, path, label_topic))
    if labels:
        return _by_table(labels, frames)
    return map(LabelledFrame, frames())


def _own_labels(folder: Path) -> Path | None:
    homes = [home for home in (folder, folder / 'localization', folder / 'left') if home.is_dir()]
    files = [file for home in homes for file in list_folder(home)]
    named = (
        file for name in ('labels.csv', 'places.lst') for file in files if fold(file.name) == name
    )
    return next(named, None)


def _folder_visits(folder: Path, labels: Path | None) -> Iterator[LabelledFrame]:
    named = _pictures(folder)
    frames = [visit.frame for _, visit in named]
    if labels is None:
        return (visit for _, visit in named)
    if labels.suffix.lower() == '.lst':
        rows = cold_labels(labels)
    elif 'image' in (table := read_label_table(labels, 'image', 'category')):
        rows = table_labels(table)
    else:
        return _by_table(labels, lambda: iter(frames))
    visits = list(map(_visit, frames, match_names(labels, rows, [name for name, _ in named])))
    # A step back now and then is a new recording. Many mean that the names are in no order.
    stamps = [visit.frame.stamp_ns for visit in visits if visit.frame.stamp_ns is not None]
    back = sum(later < earlier for earlier, later in pairwise(stamps))
    if len(stamps) == len(visits) and back > max(2, len(visits) / 4):
        visits.sort(key=lambda visit: visit.frame.stamp_ns or 0)
    return iter(visits)


def _pictures(folder: Path) -> list[tuple[str, LabelledFrame]]:
    """A folder's frames, each with its path within, and with what the folders' names say."""
    if (folder / 'std_cam').is_dir():
        folder = folder / 'std_cam'
    inner = [path for path in list_folder(folder) if path.is_dir()]
    named = []
    if not any(fold(path.name) in PICTURE_FOLDERS for path in inner):
        for category in inner:
            areas = [path for path in list_folder(category) if path.is_dir()]
            for home in [category, *([] if (category / 'left').is_dir() else areas)]:
                if list_images(home) or (home / 'left').is_dir():
                    place = home.relative_to(folder).as_posix()
                    label = Label.of(category.name, '' if home == category else place)
                    named += [(f'{place}/{f.name}', _visit(f, label)) for f in folder_frames(home)]
    if len(named) > len(list_images(folder)):
        return named
    return [(frame.name, _visit(frame, Label())) for frame in folder_frames(folder)]


def _visit(frame: Frame, label: Label) -> LabelledFrame:
    if frame.stamp_ns is None:
        stamp_ns = cold_stamp(frame.name) if label.stamp_ns is None else label.stamp_ns
        frame = replace(frame, stamp_ns=stamp_ns)
    return LabelledFrame(frame, label.category, label.area)


def _by_table(labels: Path, frames: Callable[[], Iterator[Frame]]) -> Iterator[LabelledFrame]:
    table = read_label_table(labels, 'start', 'end', 'category')
    if 'image' in table:
        names = [frame.name for frame in frames()]
        return map(_visit, frames(), match_names(labels, table_labels(table), names))

    def stamps() -> Iterator[int]:
        return (frame.stamp_ns or 0 for frame in frames())

    return _by_time(str(labels), frames(), lambda first_ns: table_spans(table, first_ns, stamps))


def _by_time(
    source: str, frames: Iterable[Frame], spans_from: Callable[[int], list[Span]]
) -> Iterator[LabelledFrame]:
    spans, matched, first, last = None, False, 0.0, 0.0
    for frame in frames:
        if frame.stamp_ns is None:
            raise InputError(f'{source}: labels by time, but {frame.name} has no stamp')
        last = frame.stamp_ns / 1e9
        if spans is None:
            spans, first = spans_from(frame.stamp_ns), last
        label = label_at(spans, frame.stamp_ns)
        matched = matched or label.category is not None
        yield _visit(frame, label)
    if not matched:
        raise InputError(
            f'{source}: the labels match no frame: the frames are stamped {first:.3f} to '
            f'{last:.3f} s, which is {last - first:.3f} s'
        )
