"""Place labels by image name: labels.csv, and COLD's places.lst."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path, PureWindowsPath

from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.documents import decode, read_bytes
from mesa_vision.data.names import IMAGE_SUFFIXES, fold
from mesa_vision.data.sequences.categories import category_key, cold_category
from mesa_vision.data.sequences.times import nanoseconds
from mesa_vision.data.tables import Table, read_table
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_HEADERS = (
    ('image', 'category'),
    ('start', 'category'),
    ('start_stamp', 'category'),
    ('start_offset', 'category'),
    ('image', 'stamp'),
)
_ALIASES = {
    **dict.fromkeys(('file', 'filename', 'file_name', 'image_name', 'frame', 'path'), 'image'),
    **dict.fromkeys(('label', 'class'), 'category'),
    **dict.fromkeys(('time', 'timestamp', 'seconds'), 'stamp'),
    **dict.fromkeys(('from', 'begin', 'start_time'), 'start'),
    **dict.fromkeys(('to', 'stop', 'end_time', 'end_stamp', 'end_offset'), 'end'),
}


@dataclass(frozen=True)
class Label:
    """What is known of one frame."""

    category: str | None = None
    area: str | None = None
    stamp_ns: int | None = None

    @classmethod
    def of(cls, category: str, area: str = '', stamp_ns: int | None = None) -> Label:
        """Keep the names as typed, apart from extra spaces."""
        return cls(' '.join(category.split()) or None, area or None, stamp_ns)


def read_label_table(path: Path, sequence: Path) -> Table:
    """Open a table of labels. If its `source` column names this sequence, keep only those rows."""
    is_folder = sequence.is_dir() and not is_bag(sequence)
    usual = ('image', 'category') if is_folder else ('start', 'end', 'category')
    table = read_table(path, usual, *_HEADERS, aliases=_ALIASES)
    sources = [Path(source) for source in table.texts('source')]
    same = {source for source in set(sources) if source.name == sequence.resolve().name}
    exact = {source for source in same if source.resolve() == sequence.resolve()}
    if not (wanted := exact or same):
        return table
    rows = [row for row, source in enumerate(sources) if source in wanted or not source.name]
    return replace(table, rows=[table.rows[r] for r in rows], lines=[table.lines[r] for r in rows])


def table_labels(table: Table) -> list[tuple[str, Label]]:
    """The rows of a table by image."""
    columns = [table.texts(name) for name in ('image', 'category', 'area')]
    for row, (image, category, _) in enumerate(zip(*columns)):
        if category and not image:
            raise table.error(row, f'{category!r} has no image')
    return [
        (image, Label.of(category, area, stamp))
        for image, category, area, stamp in zip(*columns, nanoseconds(table, 'stamp')[0])
        if image
    ]


def cold_labels(path: Path) -> list[tuple[str, Label]]:
    """The lines of a places.lst: an image's name, and a room code or a category."""
    rows = []
    lines = decode(read_bytes(path)).splitlines()
    for number, line in enumerate(lines, 1):
        words = line.split(maxsplit=1)
        if not words or words[0].startswith('#'):
            continue
        if len(words) != 2 or '\0' in line or '\ufffd' in line:
            raise InputError(f'{path}, line {number}: expected an image and a room, in UTF-8')
        image, room = words[0], ' '.join(words[1].split())
        rows.append((image, Label(cold_category(room) or room, room, cold_stamp(image))))
    return rows


def cold_stamp(name: str) -> int | None:
    """The time in a name such as t1152212857.193444_x0.3_y-0.0_a-0.0.jpeg."""
    match = re.search(r'(?:^|[_/])t(\d{1,10}\.\d+)[_.]', name)
    return int(Decimal(match[1]).scaleb(9)) if match else None


class FrameNames:
    """Finds a frame by a name that may leave out its folder, its suffix or leading zeros."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._owners: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            for key in _keys(name):
                self._owners.setdefault(key, []).append(index)

    def find(self, source: Path, name: str) -> int | None:
        """The frame's index. A name that fits two frames is an error in the file `source`."""
        found = next((self._owners[key] for key in _keys(name) if key in self._owners), [])
        if len(found) > 1:
            one, other = (self.names[index] for index in found[:2])
            raise InputError(f'{source}: {name} may be {one} or {other}')
        return found[0] if found else None


def match_names(source: Path, rows: list[tuple[str, Label]], names: Sequence[str]) -> list[Label]:
    """Each image's label, from rows that name images."""
    frames, unmatched = FrameNames(names), []
    labels: dict[int, Label] = {}
    for name, label in rows:
        if (index := frames.find(source, name)) is None:
            unmatched.append(name)
        elif (first := labels.setdefault(index, label)) != label:
            one, other = first.category or '', label.category or ''
            if category_key(one) != category_key(other):
                raise InputError(f'{source}: {name} is labelled both {one!r} and {other!r}')
    if not labels:
        why = 'it is empty'
        if unmatched:
            why = f'it has {unmatched[0]}, and the frames are like {names[0]}'
        raise InputError(f'{source}: the labels match no frame: {why}')
    if unmatched:
        log.warning('%s: %d rows match no image, such as %s', source, len(unmatched), unmatched[0])
    return [labels.get(index, Label()) for index in range(len(names))]


def _keys(name: str) -> list[str]:
    """Ways to call an image, the most exact first."""
    path = PureWindowsPath(fold(name))
    stem = path.stem if path.suffix in IMAGE_SUFFIXES else path.name
    endings = ['/'.join(path.parts[start:]) for start in range(len(path.parts))]
    number = [f'number:{stem.lstrip("0")}'] if stem.isdigit() else []
    return [*endings, f'stem:{stem}', *number]
