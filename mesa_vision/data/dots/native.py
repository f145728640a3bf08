"""Our own dots file: `x,y` or `x,y,label` rows, with notes in further cells of the header."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_bytes
from mesa_vision.data.dots.columns import OBJECT_SIZE, POINT
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.tables import Table, read_table, write_table
from mesa_vision.errors import InputError

_NOT_FINISHED = 'not finished'
_PART = 'finished within:'
_SUGGESTED = 'model-labelled by:'
_OVERRIDES = 'replaces other files'
_CLASS = 'for class:'
_NOTES = _NOT_FINISHED, _PART, _SUGGESTED, _OVERRIDES, _CLASS
_DECIMALS = 2


def read_notes(table: Table) -> Notes:
    """What the header says of the dots below it."""
    edges, models, classes = (_noted(table.header, note) for note in (_PART, _SUGGESTED, _CLASS))
    return Notes(
        finished=not _noted(table.header, _NOT_FINISHED),
        part=_rectangle(table.path, edges[0]) if edges else None,
        suggested_by=models[0] if models else '',
        overrides=bool(_noted(table.header, _OVERRIDES)),
        classes=frozenset(filter(None, classes)) or None,
    )


def holds_only_dots(path: Path) -> bool:
    """Whether a file is as `write_dots` writes it, so that writing it again loses nothing."""
    with suppress(InputError):
        content = read_bytes(path).removeprefix(codecs.BOM_UTF8)
        if not content.startswith((b'x,y', b'"x","y"')):
            return not content.strip()
        table = read_table(path, POINT)
        own = [column in (*POINT, 'label', *OBJECT_SIZE) for column in table.columns]
        others = [cell for cell, ours in zip(table.header, own) if cell.strip() and not ours]
        return all(any(_noted([cell], note) for note in _NOTES) for cell in others) and not any(
            cell.strip() for row in table.rows for cell, ours in zip(row, own) if not ours
        )
    return False


def _noted(cells: list[str], note: str) -> list[str]:
    """What follows a note in each cell that starts with it, however its words are joined."""
    words = r'[\W_]*'.join(re.findall(r'\w+', note))
    found = (re.match(rf'\s*{words}:?(.*)', cell, re.IGNORECASE) for cell in cells)
    return [match[1].strip() for match in found if match]


def _rectangle(path: Path, text: str) -> tuple[float, float, float, float]:
    with suppress(ValueError):
        left, top, right, bottom = map(float, text.split())
        if _has_area(left, top, right, bottom):
            return left, top, right, bottom
    raise InputError(f'{path}: expected "{_PART} left top right bottom", not {text!r}')


def _has_area(left: float, top: float, right: float, bottom: float) -> bool:
    return -np.inf < left < right < np.inf and -np.inf < top < bottom < np.inf


def write_dots(
    path: str | Path,
    dots: ArrayLike,
    notes: Notes | None = None,
    *,
    labels: Sequence[str] | None = None,
    sizes: ArrayLike | None = None,
    overwrite: bool = False,
) -> None:
    """Save one image's dots atomically. `overwrite` is for the edits that a user makes.

    Without it, the file replaces only dots that were written in the same way and not edited since.
    `sizes` holds the width and height of each dot's box, with NaN where there is none.
    """
    notes = notes or Notes()
    positions = np.asarray(dots, np.float64).reshape(-1, 2).round(_DECIMALS)
    if not np.isfinite(positions).all():
        raise InputError(f'{path}: a dot has a position that is not a finite number')
    header = list(POINT)
    rows: list[list[object]] = [[x, y] for x, y in positions.tolist()]
    if labels is not None:
        header.append('label')
        rows = [[*row, label] for row, label in zip(rows, labels, strict=True)]
    boxes = np.asarray([] if sizes is None else sizes, np.float64).reshape(-1, 2).round(_DECIMALS)
    if np.isfinite(boxes).any():
        header += OBJECT_SIZE
        cells = [box if np.isfinite(box).all() else [None, None] for box in boxes.tolist()]
        rows = [[*row, *size] for row, size in zip(rows, cells, strict=True)]
    if not notes.finished or notes.classes == frozenset():
        header.append(_NOT_FINISHED)
    header += [f'{_CLASS} {name}' for name in sorted(notes.classes or ())]
    if notes.part:
        edges = [round(float(v), _DECIMALS) for v in notes.part]
        if not _has_area(*edges):
            raise InputError(f'{path}: the finished rectangle is empty: {notes.part}')
        header.append(' '.join([_PART, *map(str, edges)]))
    if notes.suggested_by:
        header.append(re.sub(r'\s+', ' ', f'{_SUGGESTED} {notes.suggested_by}'))
    if notes.overrides:
        header.append(_OVERRIDES)
    with atomic_write(path, 'w', kind='dots', overwrite=overwrite) as file:
        write_table(file, header, rows)
