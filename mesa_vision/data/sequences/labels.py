"""Place labels by image name: labels.csv, and COLD's places.lst."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PureWindowsPath

from mesa_vision.data.documents import read_bytes
from mesa_vision.data.images import IMAGE_SUFFIXES
from mesa_vision.data.names import fold
from mesa_vision.data.sequences.categories import category_key, cold_category
from mesa_vision.data.tables import Table, read_table
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

NANOSECONDS_FROM = 1e14
"""No stamp in seconds is this large, so one that is must be in nanoseconds."""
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
_CLOCK = re.compile(r'(?:(\d+):)?(\d+):([0-5]\d(?:\.\d*)?)')


@dataclass(frozen=True)
class Label:
    """What is known of one frame."""

    category: str | None = None
    area: str | None = None
    stamp_ns: int | None = None

    @classmethod
    def of(cls, category: str, area: str = '', stamp_ns: int | None = None) -> Label:
        """Tidy the texts. A COLD code with its suffix, such as CR-A, also names the area."""
        category = ' '.join(category.split())
        if re.search(r'-[AB]$|^\d+-', category) and (meaning := cold_category(category)):
            return cls(meaning, area or category, stamp_ns)
        return cls(category or None, area or None, stamp_ns)


def read_label_table(path: Path, *usual: str) -> Table:
    """Open a table of labels, by image or by time. An error asks for the `usual` columns."""
    return read_table(path, usual, *_HEADERS, aliases=_ALIASES)


def table_labels(table: Table) -> list[tuple[str, Label]]:
    """The rows of a table by image."""
    columns = [table.texts(name) for name in ('image', 'category', 'area')]
    return [
        (image, Label.of(category, area, stamp))
        for image, category, area, stamp in zip(*columns, nanoseconds(table, 'stamp')[0])
        if image
    ]


def cold_labels(path: Path) -> list[tuple[str, Label]]:
    """The lines of a places.lst: an image's name, and a room code or a category."""
    rows = []
    lines = read_bytes(path).decode('utf-8-sig', errors='replace').splitlines()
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


def nanoseconds(table: Table, *columns: str) -> list[list[int | None]]:
    """Columns of times, given as seconds, nanoseconds or [h:]mm:ss. None for an empty cell."""
    if any(':' in cell for column in columns for cell in table.texts(column)):
        return [
            [_clock(table, row, cell) for row, cell in enumerate(table.texts(column))]
            for column in columns
        ]
    return [
        [
            None if math.isnan(x) else int(Decimal(repr(x)).scaleb(9 * (x < NANOSECONDS_FROM)))
            for x in numbers
        ]
        for numbers in table.numbers(*columns)
    ]


def _clock(table: Table, row: int, cell: str) -> int | None:
    if cell in ('', '0'):
        return 0 if cell else None
    if not (match := _CLOCK.fullmatch(cell)):
        raise table.error(row, f'{cell[:40]!r}: write all times as seconds, or all as mm:ss')
    return int((int(match[1] or 0) * 3600 + int(match[2]) * 60 + Decimal(match[3])).scaleb(9))


def match_names(source: Path, rows: list[tuple[str, Label]], names: Sequence[str]) -> list[Label]:
    """Each image's label. A row may leave out the folder, the suffix or leading zeros."""
    owners: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        for key in _keys(name):
            owners.setdefault(key, []).append(index)
    labels: dict[int, Label] = {}
    strays = []
    for name, label in rows:
        found = next((owners[key] for key in _keys(name) if key in owners), [])
        if not found:
            strays.append(name)
        elif len(found) > 1:
            raise InputError(f'{source}: {name} may be {names[found[0]]} or {names[found[1]]}')
        elif (first := labels.setdefault(found[0], label)) != label:
            both = first.category or '', label.category or ''
            if category_key(both[0]) != category_key(both[1]):
                raise InputError(f'{source}: {name} is labelled both {both[0]!r} and {both[1]!r}')
    if not labels:
        why = f'it has {strays[0]}, and the frames are like {names[0]}' if strays else 'it is empty'
        raise InputError(f'{source}: the labels match no frame: {why}')
    if strays:
        log.warning('%s: %d rows match no image, such as %s', source, len(strays), strays[0])
    return [labels.get(index, Label()) for index in range(len(names))]


def _keys(name: str) -> list[str]:
    """Ways to call an image, the most exact first."""
    path = PureWindowsPath(fold(name))
    stem = path.stem if path.suffix in IMAGE_SUFFIXES else path.name
    endings = ['/'.join(path.parts[start:]) for start in range(len(path.parts))]
    return [*endings, f'stem:{stem}', *([f'number:{stem.lstrip("0")}'] if stem.isdigit() else [])]
