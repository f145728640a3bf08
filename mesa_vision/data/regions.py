"""Named boxes and polygons to count in, from a short YAML or JSON file or from LabelMe."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.data.documents import read_json, read_yaml, reading
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

_FORMS = 'a box [left, top, right, bottom] or a polygon [[x, y], [x, y], [x, y], ...]'
_CIRCLE_CORNERS = 64
_MOST_LINES = 2000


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
            yield from _labelme_shapes(path, document)
            return
    document = read_yaml(path)  # It takes JSON too, and refuses a name that is there twice.
    for name, shape in document.items() if isinstance(document, dict) else ():
        # JSON writes an emoji as two escapes.
        yield name.encode('utf-16', 'surrogatepass').decode('utf-16'), shape


def _labelme_shapes(path: Path, document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    others = set()
    for shape in document['shapes']:
        kind = shape.get('shape_type') or 'polygon'
        points = np.array(shape['points'], np.float64) - 0.5  # LabelMe's origin is a corner.
        if kind == 'circle':
            angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
            radius = np.linalg.norm(points[1] - points[0])
            points = points[0] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        elif kind == 'rectangle':
            points = np.concatenate([points.min(axis=0), points.max(axis=0)])
        elif kind not in ('polygon', 'oriented_rectangle'):
            others.add(f'the {kind} {shape["label"]!r}')
            continue
        yield str(shape['label']), points
    if others:
        logger.warning('%s: not regions, and so ignored: %s', path, ', '.join(sorted(others)[:5]))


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
    if np.abs(corners).max() <= 1:
        raise InputError(f'{path}: the region {name!r} lies from 0 to 1: give it in pixels')
    if _crosses_itself(corners):
        raise InputError(
            f'{path}: the edges of the region {name!r} cross: list its corners in order around it'
        )
    return corners


def check_regions(
    regions: Mapping[str, NDArray[np.float64]], size: tuple[int, int], source: str | Path
) -> None:
    """Refuse a region that has no part in an image of (width, height). `source` starts messages."""
    for name, corners in regions.items():
        pixels = corners.round().astype(int).tolist()
        edges = zip(pixels, pixels[1:] + pixels[:1])
        enters = any(cv2.clipLine((0, 0, *size), tuple(a), tuple(b))[0] for a, b in edges)
        if not enters and cv2.pointPolygonTest(corners.astype(np.float32), (0, 0), False) < 0:
            raise InputError(
                f'{source}: the region {name!r} lies outside the {size[0]}×{size[1]} image: '
                'was it drawn on an image of another size?'
            )


def _crosses_itself(corners: NDArray[np.float64]) -> bool:
    """Whether the outline goes around some part twice, or around two parts in opposite senses.

    Such a part shows on a scan line just above or below some corner.
    """
    (x0, y0), (x1, y1) = corners.T, np.roll(corners, -1, axis=0).T
    levels = np.unique(y0)
    margins = np.diff(levels) / 1000
    lines = np.concatenate([levels[:-1] + margins, levels[1:] - margins])
    windings = set()
    for y in lines[:: 1 + len(lines) // _MOST_LINES]:
        cut = (y0 < y) != (y1 < y)
        xs = x0[cut] + (x1 - x0)[cut] * (y - y0[cut]) / (y1 - y0)[cut]
        order = np.argsort(xs)
        turns = np.cumsum(np.sign(y1 - y0)[cut][order])[:-1]
        windings |= set(turns[np.diff(xs[order]) > 1e-6].tolist())
    return not (windings <= {0, 1} or windings <= {0, -1})
