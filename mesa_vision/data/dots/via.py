"""VGG Image Annotator 1 and 2: projects, and exports as JSON or CSV."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from mesa_vision.data.dots.marks import Mark, Marks, centre, remark_if_empty
from mesa_vision.data.tables import Table

HEADER = ('filename', 'region_shape_attributes')


def recognises(document: Any) -> bool:
    """Whether the document is VIA's: a map of images, or a project that holds one."""
    if not isinstance(document, dict):
        return False
    first = next(iter(document.values()), None)
    return '_via_img_metadata' in document or (isinstance(first, dict) and 'regions' in first)


def read(document: dict[str, Any]) -> Iterator[Marks]:
    """Each image's marks. Version 1 keeps its regions in a dict, and version 2 in a list."""
    return remark_if_empty(_images(document))


def _images(document: dict[str, Any]) -> Iterator[Marks]:
    for image in document.get('_via_img_metadata', document).values():
        regions = image['regions']
        marks = [
            _mark(region['shape_attributes'], region.get('region_attributes') or {})
            for region in (regions.values() if isinstance(regions, dict) else regions)
            if region
        ]
        yield Marks(marks, str(image['filename']))


def read_rows(table: Table) -> Iterator[Marks]:
    """Each image's marks from a CSV export, whose rows hold a region each as JSON, or {}."""
    images: dict[str, Marks] = {}
    columns = map(table.texts, (*HEADER, 'region_attributes'))
    for row, (name, shape, attributes) in enumerate(zip(*columns)):
        image = images.setdefault(name, Marks(image=name))
        try:
            if outline := json.loads(shape or '{}'):
                image.marks.append(_mark(outline, json.loads(attributes or '{}')))
        except json.JSONDecodeError as error:
            raise table.error(row, f'a cell is not the JSON that VIA writes: {error}') from error
    yield from remark_if_empty(images.values())


def _mark(shape: dict[str, Any], attributes: dict[str, Any]) -> Mark:
    # A checkbox attribute is a dict of the boxes that are ticked.
    classes = tuple(
        str(name)
        for value in attributes.values()
        for name in (filter(value.get, value) if isinstance(value, dict) else [value])
        if name != ''
    )
    if 'cx' in shape:
        x, y = float(shape['cx']), float(shape['cy'])
        if 'r' not in shape and 'rx' not in shape:
            return Mark(x, y, classes)
        across, down = (float(shape.get(key, shape.get('r', 0))) for key in ('rx', 'ry'))
        return centre((x - across, x + across), (y - down, y + down), classes)
    if shape['name'] == 'rect':
        x, y, width, height = (float(shape[key]) for key in ('x', 'y', 'width', 'height'))
        return centre((x, x + width), (y, y + height), classes)
    return centre(shape['all_points_x'], shape['all_points_y'], classes)
