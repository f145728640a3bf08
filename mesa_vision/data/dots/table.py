"""CSV for one image or for all: our own, ImageJ's measurements and napari's points."""

from __future__ import annotations

import math
import re
from pathlib import Path

from mesa_vision.data.documents import read_bytes
from mesa_vision.data.dots import native, via
from mesa_vision.data.dots.marks import Mark, Marks, NotDotsError
from mesa_vision.data.images import IMAGE_SUFFIXES
from mesa_vision.data.tables import MissingColumnsError, Table, read_table
from mesa_vision.errors import InputError

_HEADERS = ('x', 'y'), ('axis_0', 'axis_1'), via.HEADER
_ALIASES = {
    spelling.format(axis): axis
    for axis in 'xy'
    for spelling in ('{}_px', '{}_pixels', '{}_coordinate', 'c{}', 'center_{}', 'centre_{}', '{}m')
}
_IMAGE_COLUMNS = ('image', 'file', 'filename', 'file_name', 'image_name', 'img', 'picture')
_CLASS_COLUMNS = ('label', 'class', 'category', 'type', 'counter')
_SLICE_COLUMNS = ('slice', 'z')
_SUMMARIES = {'total', 'sum', 'count', 'mean', 'average', 'sd', 'min', 'max'}
# ImageJ's Label column goes on after the name: a.tif:0012-0034.
_IMAGE_NAME = re.compile(rf'(.+?({"|".join(map(re.escape, IMAGE_SUFFIXES))}))(:.*)?', re.IGNORECASE)


def read(path: Path) -> list[Marks]:
    """A row with an image's name and no position says that the image has no objects."""
    try:
        table = read_table(path, *_HEADERS, aliases=_ALIASES)
    except MissingColumnsError as error:
        if read_bytes(path).strip(b'\xef\xbb\xbf \t\r\n,;'):
            raise NotDotsError(str(error)) from error
        return [Marks()]
    if via.HEADER[-1] in table:
        return list(via.read_rows(table))

    _drop_summary(table)
    image_column = _image_column(table)
    marks = _marks(table, image_column)
    if image_column is None:
        return [Marks([mark for mark in marks if mark], notes=native.read_notes(table))]
    images: dict[str, Marks] = {}
    for row, (name, mark) in enumerate(zip(table.texts(image_column), marks)):
        if name and name not in images:
            images[name] = _marks_of(name, numbered=image_column == 'frame')
        if mark and not name:
            raise table.error(row, f'the column {image_column!r} does not say of which image')
        if mark:
            images[name].marks.append(mark)
    return list(images.values()) or [Marks()]


def _image_column(table: Table) -> str | None:
    by_content = [
        column
        for row in table.rows[:20]
        for column, cell in zip(table.columns, row)
        if _IMAGE_NAME.fullmatch(cell.strip())
    ]
    by_name = [name for name in _IMAGE_COLUMNS if name in table]
    by_both = [name for name in by_name if name in by_content]
    return next((c for c in (*by_both, *by_content, *by_name, 'frame') if c in table), None)


def _drop_summary(table: Table) -> None:
    """ImageJ's Summarize, and people, put rows such as Mean and Total below the dots."""
    while table.rows:
        words = {cell.strip(' :').lower() for cell in table.rows[-1][:2]} & _SUMMARIES
        if not words or any(cell.lower() in words for row in table.rows[:-1] for cell in row[:2]):
            return
        table.rows.pop()


def _marks_of(name: str, numbered: bool) -> Marks:
    if numbered and name.isdecimal():
        return Marks(frame=int(name))
    match = _IMAGE_NAME.fullmatch(name)
    return Marks(image=match[1] if match else name)


def _marks(table: Table, image_column: str | None) -> list[Mark | None]:
    if 'x' in table and 'y' in table:
        x, y = 'x', 'y'
        slice_columns = [name for name in _SLICE_COLUMNS if name in table]
    else:  # napari orders its axes as numpy does: the last two are y, then x.
        *slice_columns, y, x = sorted(c for c in table.columns if re.fullmatch(r'axis_\d', c))
        if 'shape_type' in table:
            raise InputError(f"{table.path}: holds napari's shapes: save a points layer")
    xs, ys = table.numbers(x, y)
    depths = table.numbers(x, y, *slice_columns)[2:] if slice_columns else []
    labels = [table.texts(c) for c in _CLASS_COLUMNS if c in table and c != image_column]
    marks: list[Mark | None] = []
    for row, (x_value, y_value) in enumerate(zip(xs, ys)):
        if math.isnan(x_value) != math.isnan(y_value):
            raise table.error(row, f'{x if math.isnan(x_value) else y} is empty')
        classes = tuple(cells[row] for cells in labels if cells[row])
        depth = tuple(round(values[row]) for values in depths if not math.isnan(values[row]))
        marks.append(None if math.isnan(x_value) else Mark(x_value, y_value, classes, depth))
    return marks
