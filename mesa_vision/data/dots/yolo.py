"""YOLO's text files: a line a box, with its class, centre and size as fractions of the image."""

from __future__ import annotations

import re
from pathlib import Path

from mesa_vision.data.documents import read_bytes, read_yaml
from mesa_vision.data.dots.marks import Mark, Marks, check_count
from mesa_vision.errors import InputError

_BOX = re.compile(rb'(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t]+[-+.\deE]+){4}')


def recognises(path: Path) -> bool:
    """Whether the file starts with a box."""
    return bool(_BOX.match(read_bytes(path)[:1000]))


def read(path: Path) -> Marks:
    """A box's classes are its number and, if a list of names lies nearby, its name."""
    text = read_bytes(path).decode('utf-8-sig')
    check_count(path, max(text.count('\n'), text.count('\r')))
    names, marks = _class_names(path), []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, x, y, _, _, *confidence = map(float, line.split(maxsplit=6))
            valid = len(confidence) <= 1 and -0.5 < x < 1.5 and -0.5 < y < 1.5
        except ValueError:
            valid = False
        if not valid:
            raise InputError(
                f'{path}, line {number}: expected a YOLO box, "class x y width height" in '
                f'fractions of the image, not {line[:60]!r}'
            )
        key = str(int(kind))
        marks.append(Mark(x, y, (names[key], key) if key in names else (key,)))
    return Marks(marks, relative=True)


def _class_names(path: Path) -> dict[str, str]:
    for folder in path.absolute().parents[:3]:  # As far up as from labels/train/a.txt.
        for name in ('classes.txt', 'obj.names'):
            if (folder / name).is_file():
                lines = read_bytes(folder / name).decode('utf-8-sig', 'replace').splitlines()
                return {str(index): line.strip() for index, line in enumerate(lines)}
        if (folder / 'data.yaml').is_file():
            names = read_yaml(folder / 'data.yaml').get('names') or {}
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(index): name for index, name in pairs if isinstance(name, str)}
    return {}
