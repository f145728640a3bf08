"""The XML of ImageJ's Cell Counter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mesa_vision.data.dots.marks import Mark, Marks

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def recognises(root: Element) -> bool:
    """Whether the document is Cell Counter's."""
    return root.tag == 'CellCounter_Marker_File'


def read(root: Element) -> Iterator[Marks]:
    """One image's marks. Their classes are their type's name, in newer files, and its number."""
    marks = []
    for kind in root.iterfind('Marker_Data/Marker_Type'):
        names = (kind.findtext(tag, '').strip() for tag in ('Name', 'Type'))
        classes = tuple(filter(None, names))
        for marker in kind.iterfind('Marker'):
            values = {child.tag: child.text or '' for child in marker}
            depth = round(float(values.get('MarkerZ') or 1))
            marks.append(Mark(float(values['MarkerX']), float(values['MarkerY']), classes, depth))
    yield Marks(marks, root.findtext('Image_Properties/Image_Filename', '').strip() or None)
