"""YOLO's text files: a line an object, with its class and its shape in fractions of the image."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from mesa_vision.data.documents import decode, read_bytes, read_yaml
from mesa_vision.data.dots.marks import Mark, Marks, check_count
from mesa_vision.errors import InputError

_ROW = re.compile(r'\s*\d+(\.0*)?([ \t]+[-+.\deE]+){4}')


def recognises(path: Path) -> bool:
    """Whether the file starts with a class and four numbers."""
    return bool(_ROW.match(decode(read_bytes(path)[:1000])))


def read(path: Path) -> Marks:
    """One image's marks. Their classes are a number and, if a list lies nearby, its name."""
    text = decode(read_bytes(path))
    check_count(path, max(text.count('\n'), text.count('\r')))
    description = _description(path)
    names = description.get('names') or {}
    names = names if isinstance(names, dict) else {str(k): name for k, name in enumerate(names)}
    marks, doubtful = [], 'yaml' not in description
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            x, y, width, height = _box(values, 'kpt_shape' in description)
            key = str(int(kind))
        except (IndexError, OverflowError, ValueError) as error:
            raise InputError(
                f'{path}, line {number}: expected a YOLO box, "class x y width height" in '
                f'fractions of the image, or a polygon, not {line[:60]!r}'
            ) from error
        doubtful = doubtful and _may_be_plain_keypoints(values)
        classes = (str(names[key]), key) if key in names else (key,)
        marks.append(Mark(x, y, classes, size=(width, height)))
    if doubtful and marks:
        raise InputError(
            f'{path}: its rows may be polygons or keypoints: keep the data.yaml of the export, '
            'which has kpt_shape for keypoints'
        )
    return Marks(marks, relative=True)


def _box(values: list[float], keypoints: bool) -> list[float]:
    """The centre and size of a row's box or polygon. Keypoints and a score may follow."""
    if keypoints or len(values) < 6 or _has_keypoints(values):
        given = box = values[:4]
    else:
        given = values[: len(values) // 2 * 2]
        (left, right), (top, bottom) = ((min(v), max(v)) for v in (given[::2], given[1::2]))
        box = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    if not all(-0.5 < value < 1.5 for value in given):
        raise ValueError('not in fractions')
    return box


def _has_keypoints(values: list[float]) -> bool:
    """Whether x, y and a visibility of 0, 1 or 2 follow a box, as no polygon's corners would."""
    flags = values[6::3]
    if len(values) % 3 != 1 or not set(flags) <= {0, 1, 2}:
        return False
    points = zip(values[4::3], values[5::3], flags)
    return 2 in flags or all(flag == 0 or _in_box(x, y, values) for x, y, flag in points)


def _may_be_plain_keypoints(values: list[float]) -> bool:
    """Whether a row that reads as a polygon may be a box with keypoints of only x and y.

    Then all its points lie in that box, except the box's own width and height.
    """
    if len(values) < 6 or len(values) % 2 or _has_keypoints(values):
        return False
    size, *points = zip(values[2::2], values[3::2])
    inside = all(point == (0, 0) or _in_box(*point, values) for point in points)
    return inside and not _in_box(*size, values)


def _in_box(x: float, y: float, box: list[float]) -> bool:
    return abs(x - box[0]) <= 0.55 * box[2] and abs(y - box[1]) <= 0.55 * box[3]


def _description(path: Path) -> dict[str, Any]:
    """What the nearest data.yaml, or list of names, says of the data set."""
    found: dict[str, Any] = {}
    for folder in path.absolute().parents[:3]:  # As far up as from labels/train/a.txt.
        for name in ('classes.txt', 'obj.names', 'labels.txt', 'data.yaml', 'dataset.yaml'):
            if (file := folder / name).is_file() and file != path.absolute():
                found = _read_description(file, read_bytes(file)) | found
    return found


@lru_cache(maxsize=8)
def _read_description(path: Path, content: bytes) -> dict[str, Any]:
    """Parsed once for all of an export's files; the content is in the key, as it may change."""
    if path.suffix == '.yaml':
        return {**read_yaml(path), 'yaml': path}
    return {'names': [line.strip() for line in decode(content).splitlines()]}
