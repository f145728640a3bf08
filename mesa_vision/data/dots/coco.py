"""COCO: keypoints, or the centres of the boxes in a file that has none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mesa_vision.data.dots.marks import CORNER, Mark, Marks, declared_size


def recognises(document: Any) -> bool:
    """Captions come in the same frame, but mark nothing."""
    if not isinstance(document, dict) or 'images' not in document:
        return False
    annotations = document.get('annotations')
    return isinstance(annotations, list) and not any('caption' in a for a in annotations[:1])


def read(document: dict[str, Any]) -> Iterator[Marks]:
    """A keypoint's classes are its category and its own name, so either can be picked."""
    images = {
        str(image['id']): Marks(
            image=str(image['file_name']),
            size=declared_size(image.get('width'), image.get('height')),
        )
        for image in document['images']
    }
    categories = {str(category['id']): category for category in document.get('categories') or []}
    annotations = document['annotations']
    has_keypoints = any(any(annotation.get('keypoints') or ()) for annotation in annotations)
    for annotation in annotations:
        image_id, category_id = str(annotation['image_id']), str(annotation.get('category_id', ''))
        if image_id not in images:
            raise ValueError(f'an annotation is of image {image_id}, which is not listed')
        category = categories.get(category_id, {})
        name = str(category.get('name', category_id))
        if annotation.get('keypoints') and has_keypoints:
            images[image_id].marks += _keypoints(annotation['keypoints'], name, category)
        elif not annotation.get('iscrowd'):  # A crowd's box holds an unknown number of objects.
            x, y, width, height = map(float, annotation['bbox'])
            x, y = x + width / 2 - CORNER, y + height / 2 - CORNER
            images[image_id].marks.append(Mark(x, y, (name,), outline=has_keypoints))
    yield from images.values()


def _keypoints(values: list[Any], name: str, category: dict[str, Any]) -> Iterator[Mark]:
    names = category.get('keypoints') or []
    for index in range(0, len(values), 3):
        x, y, visibility = map(float, values[index : index + 3])
        if visibility > 0:
            yield Mark(x, y, (name, *map(str, names[index // 3 : index // 3 + 1])))
