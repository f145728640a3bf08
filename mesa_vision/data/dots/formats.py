"""Recognise an annotation file by its content, and hand it to its reader."""

from __future__ import annotations

from pathlib import Path

from mesa_vision.data.documents import read_json, read_xml, reading
from mesa_vision.data.dots import (
    cell_counter,
    coco,
    crowds,
    cvat,
    label_studio,
    labelme,
    table,
    via,
    voc,
    yolo,
)
from mesa_vision.data.dots.marks import Marks, NotDotsError, check_count

ANNOTATION_SUFFIXES = frozenset(
    ('.csv', '.tsv', '.txt', '.json', '.xml', '.mat', '.xls', '.xlsx', '.ods', '.roi')
)


def read_marks(path: Path) -> list[Marks]:
    """The marks in a file of any tool, image by image. Dot images are read by `painted`."""
    with reading(path, 'annotation file'):
        found = _read(path)
    check_count(path, sum(len(image.marks) for image in found))
    for image in found:  # Tools save an empty label for a mark that was given none.
        for index, mark in enumerate(image.marks):
            if not all(map(str.strip, mark.classes)):
                image.marks[index] = mark._replace(classes=tuple(filter(str.strip, mark.classes)))
    return found


def _read(path: Path) -> list[Marks]:
    match path.suffix.lower():
        case '.json':
            document = read_json(path)
            for tool in (labelme, coco, label_studio, via):
                if tool.recognises(document):
                    return list(tool.read(document))
            raise NotDotsError(f'{path}: holds no shapes of LabelMe, COCO, Label Studio or VIA')
        case '.xml':
            root = read_xml(path)
            for tool in (cell_counter, cvat, voc):
                if tool.recognises(root):
                    return list(tool.read(root))
            raise NotDotsError(f"{path}: not a file of CVAT, Pascal VOC or ImageJ's Cell Counter")
        case '.mat':
            return crowds.read(path)
        case '.ods' | '.roi':
            raise NotDotsError(f'{path}: save the dots as CSV, with the header x,y')
        case '.txt' if yolo.recognises(path):
            return [yolo.read(path)]
    return table.read(path)
