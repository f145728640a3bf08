"""What the columns of a table of dots mean."""

from __future__ import annotations

import re

from mesa_vision.data.names import IMAGE_SUFFIXES
from mesa_vision.data.tables import Table

POINT, CENTRE, NAPARI = ('x', 'y'), ('cx', 'cy'), ('axis_0', 'axis_1')
BOX_SIZE, IMAGE_SIZE = ('width', 'height'), ('image_width', 'image_height')
OBJECT_SIZE = ('object_width', 'object_height')
EDGES = ('xmin', 'ymin', 'xmax', 'ymax')
CLASSES = ('label', 'class', 'category', 'type', 'counter', 'label_name', 'class_name')
SLICES = ('slice', 'z')
MAKESENSE = ('label', *POINT, 'image', *IMAGE_SIZE)

_SPELLINGS = {
    '{}': ('{}_px', '{}_pixels', '{}_coordinate', '{}m', 'bbox_{}'),
    'c{}': ('center_{}', 'centre_{}', '{}_center', '{}_centre'),
    '{}min': ('{}_min', '{}1', '{}tl'),
    '{}max': ('{}_max', '{}2', '{}br'),
}
ALIASES = {
    spelling.format(axis): name.format(axis)
    for name, spellings in _SPELLINGS.items()
    for spelling in spellings
    for axis in 'xy'
} | {'w': 'width', 'h': 'height', 'bbox_width': 'width', 'bbox_height': 'height'}

_IMAGES = ('image', 'file', 'filename', 'file_name', 'image_name', 'img', 'picture')
_POSE = {'yaw', 'heading', 'roll', 'pitch', 'qw', 'orientation_w', 'latitude'}
_TIME = {'t', 'time', 'stamp', 'timestamp'}
_MANY_IMAGES = 4
_NOT_A_TOTAL = re.compile(
    r'|(.*_)?(id|index|frame|year|month|day|date|width|height|area|size|radius|diameter|score'
    r'|confidence|x|y|z|[xy]min|[xy]max|c[xy])(_.*)?'
)

# ImageJ's Label column goes on after the name: a.tif:0012-0034.
_SUFFIX = '|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))
IMAGE_NAME = re.compile(rf'(.+?({_SUFFIX}))(:.*)?', re.IGNORECASE)
# makesense.ai writes points without a header: a label, x, y, a file's name, width and height.
MAKESENSE_ROW = re.compile(
    r'[\s,;]*?("[^"]*"|[^,;\t\n]*)(?P<delimiter>[,;\t])([ "]*[-.\d]+[ "]*(?P=delimiter)){2}'
    rf'[^\n]+({_SUFFIX})[ "]*((?P=delimiter)[ "]*[.\d]+[ "]*){{2}}[,;\t]*([\r\n]|$)',
    re.IGNORECASE,
)


def has(table: Table, columns: tuple[str, ...]) -> bool:
    """Whether all of the columns are there."""
    return all(column in table for column in columns)


def image_column(table: Table) -> str | None:
    """The column that names or numbers each row's image."""
    by_content = [
        column
        for row in table.rows[:20]
        for column, cell in zip(table.columns, row)
        if IMAGE_NAME.fullmatch(cell.strip())
    ]
    by_name = [name for name in _IMAGES if name in table]
    by_both = [name for name in by_name if name in by_content]
    return next((c for c in (*by_both, *by_content, *by_name, 'frame') if c in table), None)


def why_not_dots(table: Table, images: str | None) -> str | None:
    """Why a table with x and y cannot be a list of objects, or None if it can."""
    if (
        images
        and not (has(table, BOX_SIZE) or has(table, EDGES))
        and (sign := _totals(table, images))
    ):
        return (
            f'seems to hold totals, and training needs a row with x and y for each object: {sign}'
        )
    if sign := _camera_positions(table, images):
        return f'x and y seem to be positions of the camera, not of objects: {sign}'
    return None


def _totals(table: Table, images: str) -> str | None:
    """The sign, if any, that a row stands for all the objects of an image."""
    xs = table.texts('x') if 'x' in table else []
    placed = [name for name, x in zip(table.texts(images), xs) if x]
    if not xs or len(set(placed)) < len(placed):
        return None
    filled = []
    for column in table.columns:
        if column == images or table.columns.count(column) > 1 or _NOT_A_TOTAL.fullmatch(column):
            continue
        cells = [re.sub(r'[.,]0+$', '', cell) or '0' for cell in table.texts(column)]
        if column in {*CLASSES, *SLICES, *_POSE, *_TIME} or not all(map(str.isdecimal, cells)):
            filled += [column] * (set(cells) != {'0'})
        elif any(float(cell) > bool(x) for cell, x in zip(cells, xs)):
            return f'its column {column!r} tells of more objects than there are positions'
    return 'x and y are empty in every row' if filled and not placed else None


def _camera_positions(table: Table, images: str | None) -> str | None:
    """The sign, if any, that x and y tell where a robot or a stage stood."""
    columns = set(table.columns)
    names = table.texts(images) if images else []
    if len(set(names)) < len(names):
        return None
    signs = columns & (_POSE | _TIME | {'theta'} if images else _POSE)
    if not images and 'theta' in columns and 'r' not in columns:  # ImageJ has both for a spectrum.
        signs.add('theta')
    if signs:
        return f'it has the column {min(signs)!r}'
    boxes = has(table, BOX_SIZE) or has(table, EDGES)
    if len(names) >= _MANY_IMAGES and not boxes and all(table.texts('x')):
        return 'it has one row for each image (if those are dots, save a file for each)'
    return None
