"""CVAT's own XML, for images and for video."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mesa_vision.data.dots.marks import CORNER, Mark, Marks, centre, declared_size, remark_if_empty

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def recognises(root: Element) -> bool:
    """Whether the document is CVAT's."""
    return root.tag == 'annotations'


def read(root: Element) -> Iterator[Marks]:
    """The marks of each image that the file lists, or of each frame of its video."""
    yield from remark_if_empty(map(_image, root.iterfind('image')))
    yield from _frames(root)


def _image(image: Element) -> Marks:
    marks = [mark for shape in image for mark in _marks(shape, (shape.get('label', ''),))]
    size = declared_size(image.get('width'), image.get('height'))
    # A project's export has a folder for each subset.
    return Marks(marks, f'{image.get("subset", ".")}/{image.attrib["name"]}', size=size)


def _frames(root: Element) -> Iterator[Marks]:
    """The frames in which a shape shows. The hidden copy that ends a track labels no frame."""
    tracks = root.findall('track')
    if len({track.get('task_id') for track in tracks}) > 1:
        raise ValueError('it holds the videos of several tasks; export each task on its own')

    def meta(path: str) -> str:
        return root.findtext(f'meta//{path}', '').strip()

    step = int(meta('frame_filter').partition('step=')[2] or 1)
    video = range(int(meta('start_frame') or 0), int(meta('stop_frame') or -1) + 1, step)
    size = declared_size(meta('original_size/width'), meta('original_size/height'))
    frames: dict[int, Marks] = {}
    for track in tracks:
        for shape in track:
            if marks := _marks(shape, (track.get('label', ''),)):
                number = int(shape.attrib['frame'])
                frame = frames.setdefault(number, Marks(frame=number, video=video, size=size))
                frame.marks += marks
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
    elif shape.tag == 'cuboid':
        xs, ys = (tuple(v for key, v in values.items() if key[0] == axis) for axis in 'xy')
    elif shape.tag == 'ellipse':
        x, y, across, down = (float(values.get(key, 0)) for key in ('cx', 'cy', 'rx', 'ry'))
        xs, ys = (x - across, x + across), (y - down, y + down)
    elif shape.tag == 'mask':
        left, top, width, height = (float(values[k]) for k in ('left', 'top', 'width', 'height'))
        xs, ys = (left, left + width), (top, top + height)
    else:
        return []
    return [centre(xs, ys, classes, CORNER)]
