"""Label Studio's JSON and JSON-MIN exports. Positions are in percent of the image."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from mesa_vision.data.dots.marks import Mark, Marks, centre, declared_size

_SHAPE_KEYS = {'x', 'points', 'vertices', 'rle', 'imageDataURL'}


def recognises(document: Any) -> bool:
    """Whether the document is a Label Studio task, or a list of them, for marking images."""
    tasks = document if isinstance(document, list) else [document]
    first = tasks[0] if tasks else None
    if not isinstance(first, dict) or not (
        'annotation_id' in first or {'data', 'annotations'} <= first.keys()
    ):
        return False
    done = [annotation for _, annotations in _tasks(tasks) for annotation in annotations]
    results = [result for annotation in done for result in annotation.get('result') or ()]
    if any(_SHAPE_KEYS.intersection(result.get('value') or ()) for result in results):
        return True
    # JSON-MIN does not tell a chosen class from the task's data, so there a shape must be seen.
    return not results and not (done and 'annotation_id' in first)


def read(document: Any) -> Iterator[Marks]:
    """The marks of each finished task, from its ground truth or else its latest annotation."""
    for data, done in _tasks(document if isinstance(document, list) else [document]):
        if done:
            yield _marks(data, max(done, key=_rank).get('result') or [])


def _tasks(tasks: list[Any]) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each task's data and finished annotations. JSON-MIN repeats a task for each annotation."""
    rows = defaultdict(list)
    for task in tasks:
        if 'annotation_id' not in task:
            annotations = task.get('annotations') or []
            done = [a for a in annotations if not (a.get('was_cancelled') or a.get('skipped'))]
            yield task['data'], done
        elif task['annotation_id'] is not None:
            rows[_image_name(task)].append(task)
    for same in rows.values():
        yield same[0], [{**r, 'id': r['annotation_id'], 'result': list(_results(r))} for r in same]


def _results(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A JSON-MIN row's shapes as full results. They have no ids, so their places serve."""
    for values in row.values():
        seen: Counter[str] = Counter()
        for value in values if isinstance(values, list) else ():
            if isinstance(value, dict):
                place = str([value.get(key) for key in ('x', 'y', 'height', 'points')])
                seen[place] += 1
                yield {**value, 'id': (place, seen[place]), 'value': value}


def _rank(annotation: dict[str, Any]) -> tuple[bool, str, int]:
    saved = annotation.get('updated_at') or annotation.get('created_at') or ''
    return bool(annotation.get('ground_truth')), saved, annotation.get('id') or 0


def _marks(data: dict[str, Any], results: list[dict[str, Any]]) -> Marks:
    marks = Marks(image=_image_name(data), relative=True)
    results = [result for result in results if result.get('value')]
    drawn = [result for result in results if _SHAPE_KEYS.intersection(result['value'])]
    if len({(result.get('to_name'), result.get('item_index')) for result in drawn}) > 1:
        raise ValueError(f'the task of {marks.image} shows several images; give it only one')
    # Where labels are a control of their own, each shape comes twice under one id.
    shapes: dict[Any, dict[str, Any]] = {}
    for index, result in enumerate(results):
        shapes.setdefault(result.get('id', index), {}).update(result['value'])
        size = declared_size(result.get('original_width'), result.get('original_height'))
        marks.size = marks.size or size
    size = marks.size or (1, 1)
    marks.marks = [_mark(s, size[0] / size[1]) for s in shapes.values() if _SHAPE_KEYS & s.keys()]
    return marks


def _mark(shape: dict[str, Any], aspect: float) -> Mark:
    classes = tuple(str(name) for key in shape if key.endswith('labels') for name in shape[key])
    if 'points' in shape or 'vertices' in shape:
        corners = shape.get('points') or [(v['x'], v['y']) for v in shape['vertices']]
        xs, ys = zip(*((float(x) / 100, float(y) / 100) for x, y in corners))
        return centre(xs, ys, classes)
    if 'x' not in shape:  # painted with a brush
        return Mark(math.nan, math.nan, classes, outline=True)
    x, y = float(shape['x']) / 100, float(shape['y']) / 100
    if 'radiusX' in shape:
        width, height = (float(shape.get(key, 0)) / 50 for key in ('radiusX', 'radiusY'))
        return Mark(x, y, classes, outline=True, size=(width, height))
    if 'height' not in shape:  # A keypoint has a width too: that of its marker.
        return Mark(x, y, classes)
    # A box turns clockwise about its first corner.
    turn = math.radians(float(shape.get('rotation') or 0))
    across, down = float(shape['width']) / 200, float(shape['height']) / 200
    x += across * math.cos(turn) - down * math.sin(turn) / aspect
    y += across * math.sin(turn) * aspect + down * math.cos(turn)
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    size = 2 * (across * cos + down * sin / aspect), 2 * (across * sin * aspect + down * cos)
    return Mark(x, y, classes, outline=True, size=size)


def _image_name(data: dict[str, Any]) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    address = str(data.get('image') or next((text for text in texts if '/' in text), texts[0]))
    # Local files are served as ...?d=folder/a.png, and cloud files as ...a.png?signature.
    address = re.sub(r'^.*\?d=', '', address).partition('?')[0]
    return unquote(address)
