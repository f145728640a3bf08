"""Our own dots file: `x,y` rows, with notes in further cells of the header."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.tables import Table, write_table
from mesa_vision.errors import InputError

_NOT_FINISHED = 'not finished'
_PART = 'finished within:'
_SUGGESTED = 'model-labelled by:'
_OVERRIDES = 'replaces other files'
_DECIMALS = 2


def read_notes(table: Table) -> Notes:
    """What the header says of the dots below it."""

    def after(note: str) -> str | None:
        words = r'[\W_]*'.join(re.findall(r'\w+', note))
        found = (re.match(rf'\s*{words}:?(.*)', cell, re.IGNORECASE) for cell in table.header)
        return next((match[1].strip() for match in found if match), None)

    edges = after(_PART)
    return Notes(
        finished=after(_NOT_FINISHED) is None,
        part=None if edges is None else _rectangle(table.path, edges),
        suggested_by=after(_SUGGESTED) or '',
        overrides=after(_OVERRIDES) is not None,
    )


def _rectangle(path: Path, text: str) -> tuple[float, float, float, float]:
    with suppress(ValueError):
        left, top, right, bottom = map(float, text.split())
        if _has_area(left, top, right, bottom):
            return left, top, right, bottom
    raise InputError(f'{path}: expected "{_PART} left top right bottom", not {text!r}')


def _has_area(left: float, top: float, right: float, bottom: float) -> bool:
    return -np.inf < left < right < np.inf and -np.inf < top < bottom < np.inf


def write_dots(
    path: str | Path, dots: ArrayLike, notes: Notes | None = None, *, overwrite: bool = False
) -> None:
    """Save one image's dots atomically. `overwrite` is for the edits that a user makes.

    Without it, the file replaces only dots that were written in the same way and not edited since.
    """
    notes = notes or Notes()
    rows = np.asarray(dots, np.float64).reshape(-1, 2).round(_DECIMALS)
    if not np.isfinite(rows).all():
        raise InputError(f'{path}: a dot has a position that is not a finite number')
    header = ['x', 'y']
    if not notes.finished:
        header.append(_NOT_FINISHED)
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
        write_table(file, header, rows.tolist())
