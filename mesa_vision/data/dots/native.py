"""Our own dots file: `x,y` rows, with notes in further cells of the header."""

from __future__ import annotations

import re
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

    part = None
    if (edges := after(_PART)) is not None:
        try:
            left, top, right, bottom = part = tuple(map(float, edges.split()))
            if not (left < right and top < bottom and np.isfinite(part).all()):
                raise ValueError('an empty rectangle')
        except ValueError as error:
            raise InputError(
                f'{table.path}: expected "{_PART} left top right bottom", not {edges!r}'
            ) from error
    return Notes(
        finished=after(_NOT_FINISHED) is None,
        part=(left, top, right, bottom) if part else None,
        suggested_by=after(_SUGGESTED) or '',
        overrides=after(_OVERRIDES) is not None,
    )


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
        left, top, right, bottom = edges = [round(float(v), _DECIMALS) for v in notes.part]
        if not (left < right and top < bottom and np.isfinite(edges).all()):
            raise InputError(f'{path}: the finished rectangle is empty: {notes.part}')
        header.append(' '.join([_PART, *map(str, edges)]))
    if notes.suggested_by:
        header.append(re.sub(r'\s+', ' ', f'{_SUGGESTED} {notes.suggested_by}'))
    if notes.overrides:
        header.append(_OVERRIDES)
    with atomic_write(path, 'w', kind='dots', overwrite=overwrite) as file:
        write_table(file, header, rows.tolist())
