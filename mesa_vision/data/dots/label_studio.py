"""Label Studio's JSON and JSON-MIN exports. Positions are in percent of the image."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from mesa_vision.data.dots.marks import Mark, Marks, centre, declared_size


def recognises(document: Any) -> bool:
    """An export lists tasks; a storage holds one task a file."""
    task = document[0] if isinstance(document, list) and document else document
    return isinstance(task, dict) and (
        'annotation_id' in task or {'data', 'annotations'} <= task.keys()
    )


def read(document: Any) -> Iterator[Marks]:
    """A task that nobody finished is not labelled. Of several annotations, one is taken."""
    for task in document if isinstance(document, list) else [document]:
        if 'annotation_id' in task:
            lists = [value for value in task.values() if isinstance(value, list)]
            results = [{**v, 'value': v} for values in lists for v in values if isinstance(v, dict)]
            yield _marks(task, results)
        elif done := [a for a in task.get('annotations') or [] if not a.get('was_cancelled')]:
            best = max(done, key=lambda a: (bool(a.get('ground_truth')), a.get('updated_at') or ''))
            yield _marks(task['data'], best['result'])


def _marks(data: dict[str, Any], results: list[dict[str, Any]]) -> Marks:
    marks = Marks(image=_image_name(data), relative=True)
    # Where labels are a control of their own, each shape comes twice under one id.
    shapes: dict[Any, dict[str, Any]] = {}
    for index, result in enumerate(results):
        shapes.setdefault(result.get('id', index), {}).update(result.get('value') or {})
        size = declared_size(result.get('original_width'), result.get('original_height'))
        marks.size = marks.size or size
    marks.marks = [_mark(shape) for shape in shapes.values() if 'x' in shape or 'points' in shape]
    return marks


def _mark(shape: dict[str, Any]) -> Mark:
    classes = tuple(str(name) for key in shape if key.endswith('labels') for name in shape[key])
    if 'points' in shape:
        xs, ys = zip(*((float(x) / 100, float(y) / 100) for x, y in shape['points']))
        return centre(xs, ys, classes)
    x, y = float(shape['x']) / 100, float(shape['y']) / 100
    if 'height' in shape:  # A keypoint has a width too: that of its marker.
        width, height = float(shape['width']) / 100, float(shape['height']) / 100
        return centre((x, x + width), (y, y + height), classes)
    return Mark(x, y, classes, outline='radiusX' in shape)


def _image_name(data: dict[str, Any]) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    address = str(data.get('image') or next((text for text in texts if '/' in text), texts[0]))
    # Local files are served as ...?d=folder/a.png, and cloud files as ...a.png?signature.
    address = re.sub(r'^.*\?d=', '', address).partition('?')[0]
    return unquote(address)
