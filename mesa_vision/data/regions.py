"""Named boxes and polygons to count in, from a short YAML or JSON file or from LabelMe."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.data.documents import read_json, read_yaml, reading
from mesa_vision.errors import InputError

_FORMS = 'a box [left, top, right, bottom] or a polygon [[x, y], [x, y], [x, y], ...]'
_CIRCLE_CORNERS = 64


def read_regions(path: str | Path) -> dict[str, NDArray[np.float64]]:
    """Each region's corners as (n, 2) of x, y, with (0, 0) the centre of the top left pixel."""
    path = Path(path)
    regions: dict[str, NDArray[np.float64]] = {}
    with reading(path, 'regions file'):
        for name, shape in _named_shapes(path):
            name = name.strip()
            if not name or name in regions:
                raise InputError(f'{path}: each region needs a name of its own, unlike {name!r}')
            regions[name] = polygon(path, name, shape)
    if not regions:
        raise InputError(f'{path}: no regions: give each name {_FORMS}')
    return regions


def _named_shapes(path: Path) -> Iterator[tuple[str, Any]]:
    if path.suffix.lower() == '.json':
        document = read_json(path)
        if isinstance(document, dict) and 'shapes' in document and 'imagePath' in document:
            yield from _labelme_shapes(document)
            return
    document = read_yaml(path)  # It takes JSON too, and refuses a name that is there twice.
    for name, shape in document.items() if isinstance(document, dict) else ():
        # JSON writes an emoji as two escapes.
        yield name.encode('utf-16', 'surrogatepass').decode('utf-16'), shape


def _labelme_shapes(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for shape in document['shapes']:
        kind = shape.get('shape_type') or 'polygon'
        points = np.array(shape['points'], np.float64) - 0.5  # LabelMe's origin is a corner.
        if kind == 'circle':
            angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
            radius = np.linalg.norm(points[1] - points[0])
            points = points[0] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        elif kind == 'rectangle':
            points = np.concatenate([points.min(axis=0), points.max(axis=0)])
        elif kind != 'polygon':
            continue
        yield str(shape['label']), points


def polygon(path: str | Path, name: str, shape: Any) -> NDArray[np.float64]:
    """The corners of a box or a polygon. `path` says where it came from, for messages."""
    try:
        corners = np.array(shape, np.float64)
    except (TypeError, ValueError):
        corners = np.empty(0)
    if corners.shape in ((4,), (2, 2)):
        left, top, right, bottom = corners.ravel()
        if right <= left or bottom <= top:
            raise InputError(f'{path}: the box {name!r} is empty: give [left, top, right, bottom]')
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    if corners.shape[1:] != (2,) or len(corners) < 3 or not (np.abs(corners) < 1e9).all():
        raise InputError(f'{path}: the region {name!r} must be {_FORMS}')
    if np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise InputError(f'{path}: the region {name!r} has no area')
    return corners
