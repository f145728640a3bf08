"""LabelMe: one JSON file an image, with points among other shapes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from mesa_vision.data.dots.marks import CORNER, Mark, Marks, centre, declared_size


def recognises(document: Any) -> bool:
    """Whether the document is LabelMe's."""
    return isinstance(document, dict) and 'shapes' in document


def read(document: dict[str, Any]) -> Iterator[Marks]:
    """One image's marks. A circle is saved as its centre and a point on its rim."""
    marks = []
    for shape in document['shapes']:
        kind, classes, points = shape.get('shape_type'), (str(shape['label']),), shape['points']
        if kind in ('point', 'points') or len(points) == 1:
            marks += [Mark(float(x) - CORNER, float(y) - CORNER, classes) for x, y in points]
        else:
            xs, ys = zip(*points)
            if kind == 'circle':
                radius = math.dist(*points)
                xs, ys = ((v[0] - radius, v[0] + radius) for v in (xs, ys))
            marks.append(centre(xs, ys, classes, CORNER))
    size = declared_size(document.get('imageWidth'), document.get('imageHeight'))
    yield Marks(marks, str(document.get('imagePath') or '') or None, size=size)
