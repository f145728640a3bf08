"""Pascal VOC: one XML file an image, with a box for each object."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mesa_vision.data.dots.marks import CORNER, Marks, centre, declared_size

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def recognises(root: Element) -> bool:
    """Whether the document is VOC's."""
    return root.tag == 'annotation' and any(child.tag in ('size', 'object') for child in root)


def read(root: Element) -> Iterator[Marks]:
    """The centres of the objects' boxes, but not of their parts'. The first pixel is (1, 1)."""
    marks = []
    for thing in root.iterfind('object'):
        box = {edge.tag: edge.text or '' for edge in thing.iterfind('bndbox/*')}
        xs, ys = ((float(box[f'{axis}min']) - 1, float(box[f'{axis}max'])) for axis in 'xy')
        name = thing.findtext('name', '').strip()
        marks.append(centre(xs, ys, (name,), CORNER)._replace(outline=False))
    size = declared_size(root.findtext('size/width'), root.findtext('size/height'))
    yield Marks(marks, root.findtext('filename', '').strip() or None, size=size)
