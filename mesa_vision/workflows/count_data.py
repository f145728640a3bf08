"""Dotted frames for training and evaluation, as the camera's mounting has them."""

from __future__ import annotations

import logging
from dataclasses import replace
from itertools import compress

import numpy as np

from mesa_vision.camera.mounting import arranged, turned_points
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)


def as_mounted(images: list[Dotted], options: FrameOptions) -> list[Dotted]:
    """Split and turn pictures together with their dots, which lie on the pictures as stored."""
    if not (options.rotate or options.side_by_side):
        return images
    return [_arranged(image, options) for image in images]


def _arranged(image: Dotted, options: FrameOptions) -> Dotted:
    stored = arranged(image.frame, replace(options, rotate=0)).left
    image = replace(
        image, frame=arranged(image.frame, options), draft=None, draft_labels=None, draft_sizes=None
    )
    if image.dots is None or stored is None:
        return image
    try:
        height, width = stored().shape[:2]
    except InputError:
        return image  # Whoever counts or learns from the frame meets this error, and reports it.

    kept, part = image.dots[:, 0] < width - 0.5, None
    if not kept.all():
        log.warning('%s: dots on the right view are left out', image.frame.source)
    if image.part:
        corners = np.minimum(np.reshape(image.part, (2, 2)), (width - 0.5, height - 0.5))
        corners = turned_points(corners, (width, height), options.rotate)
        left, top, right, bottom = np.sort(corners, axis=0).ravel().tolist()
        if left == right or top == bottom:
            raise InputError(f'{image.frame.name}: its finished part lies on the right view')
        part = left, top, right, bottom
    return replace(
        image,
        dots=turned_points(image.dots[kept], (width, height), options.rotate),
        part=part,
        labels=image.labels and tuple(compress(image.labels, kept)),
        sizes=None
        if image.sizes is None
        else image.sizes[kept, :: -1 if options.rotate % 180 else 1],
    )
