"""CVAT's own XML, for images and for video."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mesa_vision.data.dots.marks import CORNER, Mark, Marks, centre, declared_size

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def recognises(root: Element) -> bool:
    """Whether the document is CVAT's."""
    return root.tag == 'annotations'


def read(root: Element) -> Iterator[Marks]:
    """A video's tracks are sorted into frames, which CVAT numbers from 0."""
    for image in root.iterfind('image'):
        marks = [mark for shape in image for mark in _marks(shape, (shape.get('label', ''),))]
        size = declared_size(image.get('width'), image.get('height'))
        yield Marks(marks, image.attrib['name'], size=size)
    frames: dict[int, Marks] = {}
    for track in root.iterfind('track'):
        for shape in track:
            number = int(shape.attrib['frame'])
            frame = frames.setdefault(number, Marks(frame=number))
            frame.marks += _marks(shape, (track.get('label', ''),))
    yield from frames.values()


def _marks(shape: Element, classes: tuple[str, ...]) -> list[Mark]:
    values = shape.attrib
    if values.get('outside') == '1':
        return []
    if shape.tag == 'skeleton':
        parts = shape.findall('points')
        return [mark for part in parts for mark in _marks(part, (*classes, part.get('label', '')))]
    if 'points' in values:
        points = [pair.split(',') for pair in values['points'].split(';') if pair.strip()]
        if shape.tag == 'points':
            return [Mark(float(x) - CORNER, float(y) - CORNER, classes) for x, y in points]
        xs, ys = zip(*points)
    elif shape.tag == 'box':
        xs, ys = (values['xtl'], values['xbr']), (values['ytl'], values['ybr'])
    elif shape.tag == 'ellipse':
        xs, ys = (values['cx'],), (values['cy'],)
    elif shape.tag == 'mask':
        left, top, width, height = (float(values[k]) for k in ('left', 'top', 'width', 'height'))
        xs, ys = (left, left + width), (top, top + height)
    else:
        return []
    return [centre(xs, ys, classes, CORNER)]
