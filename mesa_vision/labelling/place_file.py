"""The label file that `place label` edits, as the visits that a sequence is cut into."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import decode, read_bytes
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.sequences.folders import find_recordings
from mesa_vision.data.sequences.labels import FrameNames, read_label_table
from mesa_vision.data.sequences.sequence import LabelledFrame, label_frames, read_sequence
from mesa_vision.data.sequences.spans import ROUNDING_NS, WALL_CLOCK_NS
from mesa_vision.data.sources import open_frames
from mesa_vision.data.tables import Table, stamp_text, write_table
from mesa_vision.errors import InputError
from mesa_vision.labelling.frame_folder import is_image_folder

_CUT_COLUMN = 'visit_starts_at'
"""The index of a visit's first frame. It is written only to keep a cut between equal names."""
_COLUMNS = {
    *('image', 'stamp', 'start', 'start_stamp', 'start_offset', 'end', 'category', 'area'),
    _CUT_COLUMN,
}


class VisitName(NamedTuple):
    """What a visit is called. The category is empty until the user names it."""

    category: str = ''
    area: str = ''


Visits = dict[int, VisitName]
"""By the index of the first frame. Each lasts until the next, and one starts at 0."""


def with_ends(visits: Visits, length: int) -> list[tuple[int, int, VisitName]]:
    """The visits in order, each with its first frame and the one after its last."""
    return [(start, end, visits[start]) for start, end in pairwise([*sorted(visits), length])]


class PlaceFile:
    """Folders are labelled image by image, and recordings by time."""

    def __init__(self, path: Path, sequence: Path, frames: Sequence[LabelledFrame]) -> None:
        self.path, self.sequence, self.frames = path, sequence, frames
        self.visits = _visits(frames, set())
        """What the file says or, if there is none yet, the labels that the frames came with."""
        self._version: tuple[int, int] | None = None
        self.refresh()

    def start(self) -> None:
        """Create the file if it is missing and there are labels to start from."""
        if self._version is None and self.visits != {0: VisitName()}:
            self.replace(self.visits, len(self.frames))

    def refresh(self) -> None:
        """Read the file again if another program has saved it."""
        if (version := _version(self.path)) not in (self._version, None):
            self.visits, self._version = self._read(), version

    def replace(self, visits: Visits, end: int) -> None:
        """Save these visits in place of those from the first of them up to the frame `end`."""
        self.refresh()
        first = min(visits)
        kept = {start: name for start, name in self.visits.items() if not first <= start < end}
        if end < len(self.frames):
            kept[end] = self.visits[max(start for start in self.visits if start <= end)]
        self._write(kept | visits)
        self.visits, self._version = kept | visits, _version(self.path)

    def _read(self) -> Visits:
        table = read_label_table(self.path, self.sequence)
        advice = 'give -o a new file, and --labels this one to start from it'
        if lost := _lost_by_saving(table):
            raise InputError(f'{self.path}: saving would lose {lost}: {advice}')
        if is_image_folder(self.sequence):
            frames = list(read_sequence(self.sequence, labels=self.path))
        else:
            frames = label_frames([each.frame for each in self.frames], self.path)
        names = FrameNames([each.name for each in frames])
        if any(image and names.find(self.path, image) is None for image in table.texts('image')):
            raise InputError(f'{self.path}: saving would lose the rows of other frames: {advice}')
        return _visits(frames, {int(cell) for cell in table.texts(_CUT_COLUMN) if cell.isdecimal()})

    def _write(self, visits: Visits) -> None:
        spans = with_ends(visits, len(self.frames))
        stamps = [each.frame.stamp_ns for each in self.frames]
        if is_image_folder(self.sequence):
            header = ['image', 'stamp', 'category', 'area', _CUT_COLUMN]
            rows = [
                [self.frames[k].name, stamp_text(stamps[k]), *name, str(start)]
                for start, end, name in spans
                for k in range(start, end)
            ]
        else:
            first_column, edges = _span_edges(self.frames)
            header = [first_column, 'end', 'category', 'area', _CUT_COLUMN]
            rows = [[edges[start], edges[end - 1], *name, str(start)] for start, end, name in spans]
        needed = {
            'stamp': any(stamp is not None for stamp in stamps),
            'area': any(room.area for room in visits.values()),
            _CUT_COLUMN: any(one[2] == other[2] for one, other in pairwise(spans)),
        }
        kept = [k for k, name in enumerate(header) if needed.get(name, True)]
        header, *rows = ([row[k] for k in kept] for row in (header, *rows))
        with atomic_write(self.path, 'w', overwrite=True) as file:
            write_table(file, header, rows)


@contextmanager
def open_place_file(
    sequence: Path, output: Path, options: FrameOptions, labels: Path | None
) -> Iterator[PlaceFile]:
    """`labels` are the ones to start from if `output` does not exist yet."""
    if output.suffix.lower() != '.csv':
        raise InputError(f'{output}: the labels are saved as CSV: give a name that ends in .csv')
    if _version(output):
        check_outputs(folders=[output.parent])
        labels = output if is_image_folder(sequence) else None
    else:
        check_outputs([output], inputs=[sequence, labels])
    if is_image_folder(sequence):
        for recording in find_recordings(sequence):
            if not is_image_folder(recording.path):
                raise InputError(f'{recording.path}: label each video or bag on its own')
        yield PlaceFile(output, sequence, list(read_sequence(sequence, options, labels=labels)))
        return
    with open_frames(sequence, options) as frames:
        if not frames:
            raise InputError(f'{sequence}: there are no frames')
        labelled = label_frames(frames, labels) if labels else list(map(LabelledFrame, frames))
        yield PlaceFile(output, sequence, labelled)


def _version(path: Path) -> tuple[int, int] | None:
    """Changes whenever the file is saved. It is None for a file that is missing or empty."""
    if path.is_file() and (status := path.stat()).st_size:
        return status.st_ino, status.st_mtime_ns
    return None


def _lost_by_saving(table: Table) -> str:
    """Name something in the file that `PlaceFile` would not write back, if there is anything."""
    for index, (name, heading) in enumerate(zip(table.columns, table.header)):
        cells = [heading, *(row[index] for row in table.rows if index < len(row))]
        if name not in _COLUMNS and ''.join(cells).strip():
            return f'its column {heading!r}' if heading.strip() else 'a column with no heading'
    lines = decode(read_bytes(table.path)).splitlines()
    filled = [line for line in lines if line.strip(f' \t"{table.delimiter}')]
    if len(filled) > len(table.rows) + 1:
        return f'a line that is not a label, such as {filled[0][:40]!r}'
    return ''


def _visits(frames: Sequence[LabelledFrame], cuts: set[int]) -> Visits:
    rooms = [VisitName(each.category or '', each.area or '') for each in frames]
    return {k: room for k, room in enumerate(rooms) if k == 0 or k in cuts or room != rooms[k - 1]}


def _span_edges(frames: Sequence[LabelledFrame]) -> tuple[str, list[str]]:
    """The first column's name, and what stands for each frame: its stamp, if that tells which."""
    stamps = [each.frame.stamp_ns or 0 for each in frames]
    if stamps[0] < 0 or any(b - a <= 2 * ROUNDING_NS for a, b in pairwise(stamps)):
        return 'start', [each.name for each in frames]
    could_be_offsets = 0 < stamps[0] < WALL_CLOCK_NS
    return 'start_stamp' if could_be_offsets else 'start', list(map(stamp_text, stamps))
