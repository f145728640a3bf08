"""Tables of points or boxes, for one image or for all: our own, ImageJ's, napari's and others."""

from __future__ import annotations

import math
import re
from pathlib import Path

from mesa_vision.data.documents import decode, read_bytes
from mesa_vision.data.dots import columns, native, via
from mesa_vision.data.dots.columns import (
    BOX_SIZE,
    CENTRE,
    EDGES,
    IMAGE_SIZE,
    NAPARI,
    OBJECT_SIZE,
    POINT,
    has,
)
from mesa_vision.data.dots.marks import CORNER, Mark, Marks, NotDotsError, declared_size
from mesa_vision.data.tables import MissingColumnsError, Table, read_headless, read_table
from mesa_vision.errors import InputError

_HEADERS = POINT, CENTRE, NAPARI, EDGES, via.HEADER
_SUMMARIES = {'total', 'sum', 'count', 'mean', 'average', 'sd', 'min', 'max'}


def read(path: Path) -> list[Marks]:
    """Each image's marks. A row with an image's name and no position means no objects."""
    table = _open(path)
    if table is None:
        return [Marks()]
    if via.HEADER[-1] in table:
        return list(via.read_rows(table))

    _drop_summary(table)
    image_column = columns.image_column(table)
    if cause := columns.why_not_dots(table, image_column):
        raise NotDotsError(f'{path}: {cause}')
    names = table.texts(image_column) if image_column else [''] * len(table.rows)
    widths, heights = table.numbers(*IMAGE_SIZE)
    notes = native.read_notes(table)
    by_imagej = not {'X', 'XM'}.isdisjoint(map(str.strip, table.header))
    images: dict[str, Marks] = {}
    for row, (name, mark) in enumerate(zip(names, _marks(table, image_column))):
        if image_column and not name:
            if mark:
                raise table.error(row, f'the column {image_column!r} does not say of which image')
            continue
        if name not in images:
            images[name] = _marks_of(name, numbered=image_column == 'frame')
            images[name].notes, images[name].calibrated = notes, by_imagej
        if mark:
            images[name].marks.append(mark)
        if not math.isnan(widths[row] + heights[row]):
            images[name].size = declared_size(widths[row], heights[row])
    return list(images.values()) or [Marks(notes=notes)]


def _open(path: Path) -> Table | None:
    """The table, or None for an empty file."""
    try:
        return read_table(path, *_HEADERS, aliases=columns.ALIASES)
    except MissingColumnsError as error:
        text = decode(read_bytes(path))
        if not text.strip(' \t\r\n,;'):
            return None
        if row := columns.MAKESENSE_ROW.match(text[:1000]):
            return read_headless(path, columns.MAKESENSE, row['delimiter'])
        raise NotDotsError(str(error)) from error


def _drop_summary(table: Table) -> None:
    """Remove the rows such as Mean and Total that ImageJ and people put below the dots."""
    while table.rows:
        words = {cell.strip(' :').lower() for cell in table.rows[-1][:2]} & _SUMMARIES
        if not words or any(cell.lower() in words for row in table.rows[:-1] for cell in row[:2]):
            return
        table.rows.pop()


def _marks_of(name: str, numbered: bool) -> Marks:
    if numbered and name.isdecimal():
        return Marks(frame=int(name))
    match = columns.IMAGE_NAME.fullmatch(name)
    return Marks(image=match[1] if match else name or None)


def _marks(table: Table, image_column: str | None) -> list[Mark | None]:
    """A mark for each row that has a position."""
    position, slice_columns = _position_columns(table)
    numbers = table.numbers(*position, *slice_columns)
    labels = [table.texts(c) for c in columns.CLASSES if c in table and c != image_column]
    sizes = list(zip(*table.numbers(*(BOX_SIZE if position == CENTRE else OBJECT_SIZE))))
    marks: list[Mark | None] = []
    for row, values in enumerate(zip(*numbers)):
        empty = [name for name, value in zip(position, values) if math.isnan(value)]
        if not empty:
            classes = tuple(cells[row] for cells in labels if cells[row])
            depth = tuple(round(v) for v in values[len(position) :] if not math.isnan(v))
            marks.append(_mark(position, values, classes, depth, sizes[row]))
        elif empty[:2] == list(position[:2]):
            marks.append(None)
        else:
            raise table.error(row, f'{empty[0]} is empty')
    return marks


def _position_columns(table: Table) -> tuple[tuple[str, ...], list[str]]:
    """The columns of a row's point or box, and those of its slice in a stack."""
    slices = [name for name in columns.SLICES if name in table]
    # Beside a box's own corner, as ImageJ's BX and BY, x and y are its centre.
    corner_and_size = has(table, POINT + BOX_SIZE) and not ('bx' in table or 'xmin' in table)
    if corner_and_size and not has(table, CENTRE):
        return POINT + BOX_SIZE, slices
    for position in (CENTRE, POINT, EDGES) if corner_and_size else (POINT, CENTRE, EDGES):
        if has(table, position):
            return position, slices
    if 'shape_type' in table:
        raise InputError(f"{table.path}: holds napari's shapes: save a points layer")
    # napari orders its axes as numpy does: the last two are y, then x.
    *slices, y, x = sorted(c for c in table.columns if re.fullmatch(r'axis_\d', c))
    return (x, y), slices


def _mark(
    position: tuple[str, ...],
    values: tuple[float, ...],
    classes: tuple[str, ...],
    depth: object,
    size: tuple[float, float],
) -> Mark:
    if len(position) == 2:
        return Mark(
            values[0], values[1], classes, depth, size=None if math.isnan(sum(size)) else size
        )
    x, y, width, height = values[:4]
    if position == EDGES:
        width, height = width - x, height - y
    x, y = x + width / 2 - CORNER, y + height / 2 - CORNER
    return Mark(x, y, classes, depth, size=(width, height))
