"""VGG Image Annotator 1 and 2: projects, and exports as JSON or CSV."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from mesa_vision.data.dots.marks import Mark, Marks, centre, warn_if_bare
from mesa_vision.data.tables import Table

HEADER = ('filename', 'region_shape_attributes')


def recognises(document: Any) -> bool:
    """An export maps keys to images; a project keeps that map in one of its fields."""
    if not isinstance(document, dict):
        return False
    first = next(iter(document.values()), None)
    return '_via_img_metadata' in document or (isinstance(first, dict) and 'regions' in first)


def read(document: dict[str, Any]) -> Iterator[Marks]:
    """Version 1 numbers an image's regions in a dict, and version 2 lists them."""
    return warn_if_bare(_images(document))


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
    """A row is a region, with JSON in its cells. An image without regions has one row of {}."""
    images: dict[str, Marks] = {}
    for row, (name, shape, attributes) in enumerate(
        zip(*map(table.texts, (*HEADER, 'region_attributes')))
    ):
        image = images.setdefault(name, Marks(image=name))
        try:
            if outline := json.loads(shape or '{}'):
                image.marks.append(_mark(outline, json.loads(attributes or '{}')))
        except json.JSONDecodeError as error:
            raise table.error(row, f'a cell is not the JSON that VIA writes: {error}') from error
    yield from warn_if_bare(images.values())


def _mark(shape: dict[str, Any], attributes: dict[str, Any]) -> Mark:
    # A checkbox attribute is a dict of the boxes that are ticked.
    classes = tuple(
        str(name)
        for value in attributes.values()
        for name in (filter(value.get, value) if isinstance(value, dict) else [value])
        if name != ''
    )
    if 'cx' in shape:
        outline = 'r' in shape or 'rx' in shape
        return Mark(float(shape['cx']), float(shape['cy']), classes, outline=outline)
    if shape['name'] == 'rect':
        x, y, width, height = (float(shape[key]) for key in ('x', 'y', 'width', 'height'))
        return centre((x, x + width), (y, y + height), classes)
    return centre(shape['all_points_x'], shape['all_points_y'], classes)
