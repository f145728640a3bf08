"""COCO: keypoints, or the centres of the boxes in a file that has none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mesa_vision.data.dots.marks import CORNER, Mark, Marks, declared_size, remark_if_empty


def recognises(document: Any) -> bool:
    """Whether the document is COCO's, and not one of its captions, which mark nothing."""
    if not isinstance(document, dict) or 'images' not in document:
        return False
    annotations = document.get('annotations')
    return isinstance(annotations, list) and not any('caption' in a for a in annotations[:1])


def read(document: dict[str, Any]) -> Iterator[Marks]:
    """Each image's marks. A keypoint's classes are its category and its own name."""
    images = {
        str(image['id']): Marks(
            image=str(image['file_name']),
            size=declared_size(image.get('width'), image.get('height')),
        )
        for image in document['images']
    }
    if len(images) < len(document['images']):
        raise ValueError('two images have the same id')
    categories = {str(category['id']): category for category in document.get('categories') or []}
    annotations = document['annotations']
    has_keypoints = any(any(annotation.get('keypoints') or ()) for annotation in annotations)
    for annotation in annotations:
        image_id, category_id = str(annotation['image_id']), str(annotation.get('category_id', ''))
        if image_id not in images:
            raise ValueError(f'an annotation is of image {image_id}, which is not listed')
        category = categories.get(category_id, {})
        name = str(category.get('name', category_id))
        if points := list(_keypoints(annotation.get('keypoints') or [], name, category)):
            images[image_id].marks += points
        elif annotation.get('iscrowd'):
            images[image_id].remark = 'crowds are not counted, as their numbers are not given'
        else:
            x, y, width, height = map(float, annotation['bbox'])
            x, y = x + width / 2 - CORNER, y + height / 2 - CORNER
            images[image_id].marks.append(
                Mark(x, y, (name,), outline=has_keypoints, size=(width, height))
            )
    yield from remark_if_empty(images.values())


def _keypoints(values: list[Any], name: str, category: dict[str, Any]) -> Iterator[Mark]:
    names = category.get('keypoints') or []
    for index in range(0, len(values), 3):
        x, y, visibility = map(float, values[index : index + 3])
        if visibility > 0:
            yield Mark(x, y, (name, *map(str, names[index // 3 : index // 3 + 1])))
