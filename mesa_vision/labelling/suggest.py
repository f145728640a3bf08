"""Dot frames with a pretrained detector, so that a first counter needs no clicking."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.dots.marks import CORNER
from mesa_vision.data.dotted import Dots
from mesa_vision.data.provenance import file_digest, output_marks
from mesa_vision.errors import InputError
from mesa_vision.labelling.annotations import Annotations
from mesa_vision.labelling.frame_folder import is_image_folder, open_frame_folder
from mesa_vision.labelling.pick import left_image
from mesa_vision.labelling.suggest_detector import Boxes, Detector
from mesa_vision.progress import progress
from mesa_vision.workflows.problems import Problems

log = logging.getLogger(__name__)

RECORDING_FRAMES = 20
MANY, SMALL = 12, 1 / 3
"""The detector misses much of a class of which it finds this many boxes, none longer than this
share of the picture's longer side. Elsewhere, tiles add more false boxes than true ones."""
TILE = 0.6
"""A tile's share of the picture's width and height, so that four tiles overlap by a small box."""
SAME_OBJECT, PART_OF_OBJECT = 0.4, 0.7
"""Two boxes of a class show one object if their intersection over union exceeds the first number,
or if more than the second share of one lies inside the other."""
SAME_OUTLINE = 0.8
"""The intersection over union above which boxes of different classes show one object."""
CROWDED = 40
"""With more objects than this in a frame, the detector finds only a part, even in tiles."""


def suggest_dots(
    source: Path,
    classes: str | Sequence[str],
    output: Path,
    options: FrameOptions = DEFAULT_OPTIONS,
    *,
    number: int | None = None,
    confidence: float,
    detector_folder: Path | None = None,
    problems: Problems,
) -> tuple[list[str], list[list[object]]]:
    """Dot `number` spread frames, saving each at once. Return the header and rows of counts.

    The default is all of a folder, or 20 of a recording. Dots that a person made or edited stay.
    """
    with open_frame_folder(source, output, options) as folder:
        detector, annotations = Detector(classes, detector_folder), Annotations(folder)
        length = folder.source_length
        number = min(length, number or (length if is_image_folder(source) else RECORDING_FRAMES))
        names = detector.classes
        columns = names if len(names) > 1 else []
        rows: list[list[object]] = []
        kept = crowded = 0
        for step in progress(range(number), 'suggest'):
            index = int((step + 0.5) * length / number)
            if index in folder.dotted and not _is_untouched_suggestion(annotations, index):
                kept += 1
                continue
            frame = folder.frames[index]
            try:
                boxes = find_objects(detector, left_image(frame), confidence)
            except InputError as error:
                problems.report(str(error))
                continue
            labels = [names[int(number)] for number in boxes[:, 5]]
            dots, sizes = _centres(boxes) - CORNER, _sides(boxes)
            annotations.suggest(
                index, dots, detector.name, labels=labels, sizes=sizes, classes=names
            )
            rows.append([frame.name, len(boxes), *map(labels.count, columns)])
            crowded += len(boxes) > CROWDED
    if kept:
        log.info('%s: %d frames keep the dots that they had', output, kept)
    if crowded:
        log.warning('%d frames are crowded, and the detector may have missed much', crowded)
    return ['image', 'count', *(f'count_{name}' for name in columns)], rows


def find_objects(detect: Callable[[Image], Boxes], image: Image, confidence: float) -> Boxes:
    """One box for each object. For a class of many small objects, four tiles are searched too."""
    size = np.array(image.shape[1::-1])
    boxes = detect(image)
    boxes = _one_for_each(boxes[boxes[:, 4] >= confidence])
    crowds = [
        number
        for number in set(boxes[:, 5])
        if len(own := boxes[boxes[:, 5] == number]) >= MANY
        and _sides(own).max() < SMALL * size.max()
    ]
    if crowds:
        close_up = _tile_boxes(detect, image)
        close_up = close_up[(close_up[:, 4] >= confidence) & np.isin(close_up[:, 5], crowds)]
        boxes = _one_for_each(np.concatenate([close_up, boxes]))
    boxes[:, :4] = np.clip(boxes[:, :4], 0, np.tile(size, 2))
    return boxes


def _one_for_each(boxes: Boxes) -> Boxes:
    """Non-maximum suppression: of the boxes that show one object, the most confident stays."""
    boxes = boxes[np.argsort(-boxes[:, 4], kind='stable')]
    sides = np.minimum(boxes[:, None, 2:4], boxes[:, 2:4])
    shared = np.maximum(0, sides - np.maximum(boxes[:, None, :2], boxes[:, :2])).prod(axis=2)
    areas = _sides(boxes).prod(axis=1)
    unions, smaller = areas[:, None] + areas - shared, np.minimum(areas[:, None], areas)
    same = np.where(
        boxes[:, None, 5] == boxes[:, 5],
        (shared > SAME_OBJECT * unions) | (shared > PART_OF_OBJECT * smaller),
        shared > SAME_OUTLINE * unions,
    )
    kept: list[int] = []
    for index in range(len(boxes)):
        if not same[index, kept].any():
            kept.append(index)
    return boxes[kept]


def _tile_boxes(detect: Callable[[Image], Boxes], image: Image) -> Boxes:
    """Each tile answers for the boxes that are centred in its quarter of the picture."""
    size = np.array(image.shape[1::-1])
    tile, found = np.ceil(TILE * size).astype(int), []
    for quarter in product((0, 1), repeat=2):
        left, top = (size - tile) * quarter
        boxes = detect(image[top : top + tile[1], left : left + tile[0]])
        boxes = np.add(boxes, (left, top, left, top, 0, 0))
        found.append(boxes[((_centres(boxes) >= size / 2) == quarter).all(axis=1)])
    return np.concatenate(found)


def _centres(boxes: Boxes) -> Dots:
    return (boxes[:, :2] + boxes[:, 2:4]) / 2


def _sides(boxes: Boxes) -> NDArray[np.float64]:
    return boxes[:, 2:4] - boxes[:, :2]


def _is_untouched_suggestion(annotations: Annotations, index: int) -> bool:
    file = annotations.folder.dots_file(index)
    suggested = bool(annotations[index].suggested_by) and file.is_file()
    return suggested and file_digest(file) in output_marks(file)
