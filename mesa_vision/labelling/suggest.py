"""Dot frames with a pretrained detector, so that a first counter needs no clicking."""

from __future__ import annotations

import logging
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.dots.marks import CORNER
from mesa_vision.data.dotted import Dots
from mesa_vision.data.provenance import check_replaceable
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotations, rounded
from mesa_vision.labelling.frame_folder import is_image_folder, open_frame_folder
from mesa_vision.labelling.pick import left_image
from mesa_vision.labelling.suggest_detector import Boxes, Detector
from mesa_vision.progress import progress
from mesa_vision.workflows.problems import Problems

log = logging.getLogger(__name__)

RECORDING_FRAMES = 20
SMALL = 0.2
"""Of the picture's longer side. Where the typical box is smaller, the detector misses many."""
TILE = 0.6
"""Of the picture's width and height: four tiles overlap by a small box."""
SAME_OBJECT = 0.3
"""Intersection over union."""
CROWDED = 40
"""Objects in a frame, beyond which the detector finds only a part."""


def suggest_dots(
    source: Path,
    kind: str,
    output: Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    number: int | None = None,
    confidence: float,
    detector_folder: Path | None = None,
    problems: Problems,
) -> list[tuple[str, int]]:
    """Dot `number` spread frames, saving each at once. Return their names and counts.

    The default is all of a folder, or 20 of a recording. Dots that a person made or edited stay.
    """
    with open_frame_folder(source, output, options) as folder:
        detector, annotations = Detector(kind, detector_folder), Annotations(folder)
        length = folder.source_length
        number = min(length, number or (length if is_image_folder(source) else RECORDING_FRAMES))
        counts, kept = [], 0
        for step in progress(range(number), 'suggest'):
            index = int((step + 0.5) * length / number)
            if index in folder.dotted and not _is_untouched_suggestion(annotations, index):
                kept += 1
                continue
            frame = folder.frames[index]
            try:
                dots = find_dots(detector, left_image(frame), confidence)
            except InputError as error:
                problems.report(str(error))
                continue
            annotations.suggest(index, rounded(dots), detector.name)
            counts.append((frame.name, len(dots)))
    if kept:
        log.info('%s: %d frames keep the dots that they had', output, kept)
    if crowded := sum(count > CROWDED for _, count in counts):
        log.warning('%d frames are crowded, and the detector may have missed much', crowded)
    return counts


def find_dots(detect: Callable[[Image], Boxes], image: Image, confidence: float) -> Dots:
    """The centres of the objects' boxes. Where those are small, four tiles are searched too."""
    size = np.array(image.shape[1::-1])
    boxes = detect(image)
    boxes = boxes[boxes[:, 4] >= confidence]
    if len(boxes) and np.median((boxes[:, 2:4] - boxes[:, :2]).max(axis=1)) < SMALL * size.max():
        close_up = _tile_boxes(detect, image)
        close_up = close_up[close_up[:, 4] >= confidence]
        seen_again = (_overlaps(boxes, close_up) > SAME_OBJECT).any(axis=1)
        boxes = np.concatenate([close_up, boxes[~seen_again]])
    return np.asarray(np.clip(_centres(boxes) - CORNER, 0, size - 1))


def _tile_boxes(detect: Callable[[Image], Boxes], image: Image) -> Boxes:
    """Each tile answers for the boxes that are centred in its quarter of the picture."""
    size = np.array(image.shape[1::-1])
    tile, found = np.ceil(TILE * size).astype(int), []
    for quarter in product((0, 1), repeat=2):
        left, top = (size - tile) * quarter
        boxes = detect(image[top : top + tile[1], left : left + tile[0]])
        boxes = np.add(boxes, (left, top, left, top, 0))
        found.append(boxes[((_centres(boxes) >= size / 2) == quarter).all(axis=1)])
    return np.concatenate(found)


def _centres(boxes: Boxes) -> Dots:
    return (boxes[:, :2] + boxes[:, 2:4]) / 2


def _overlaps(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """The intersection over union of every pair."""
    sides = np.minimum(first[:, None, 2:4], second[:, 2:4])
    sides = np.maximum(0, sides - np.maximum(first[:, None, :2], second[:, :2]))
    one, other = ((boxes[:, 2:4] - boxes[:, :2]).prod(axis=1) for boxes in (first, second))
    return np.asarray(sides.prod(axis=2) / (one[:, None] + other - sides.prod(axis=2) + 1e-9))


def _is_untouched_suggestion(annotations: Annotations, index: int) -> bool:
    try:
        check_replaceable(annotations.folder.dots_file(index), 'dots')
    except InputError:
        return False
    return bool(annotations[index].suggested_by)
