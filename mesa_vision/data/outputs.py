"""Which files a job may write."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mesa_vision.errors import InputError

# How our tables, scores, run files and models begin.
_RESULT = re.compile(rb'image,(stamp,)?(count|label,conf)|\{\s+"(images": \d|task1)|1\s|PK')


def check_outputs(
    files: Iterable[Path | None] = (),
    folders: Iterable[Path | None] = (),
    inputs: Iterable[Path | None] = (),
) -> None:
    """Refuse, before any long work, outputs that cannot be written or would replace an input."""
    sources = {path.resolve() for path in inputs if path}
    for file in filter(None, files):
        if file.is_dir():
            raise InputError(f'{file}: is a folder; give the name of a file')
        if file.resolve() in sources or _may_be_labels(file, sources):
            raise InputError(f'{file}: belongs to the input, and would be overwritten')
        if file.exists() and not os.access(file, os.W_OK):
            raise InputError(f'{file}: cannot be written: it is read-only')
        if file.is_file() or not file.exists():  # A pipe or a device needs no folder.
            _check_folder(file.resolve().parent, file)
    for folder in filter(None, folders):
        if folder.resolve() in sources:
            raise InputError(f'{folder}: is also an input; give the results a folder of their own')
        _check_folder(folder, folder)


def _may_be_labels(file: Path, sources: set[Path]) -> bool:
    """Whether a file lies in an input folder or beside its image, and is no earlier result."""
    if not file.is_file():
        return False

    from mesa_vision.data.images import is_image

    path = file.resolve()
    stems = {source.with_suffix('') for source in sources if is_image(source)}
    if sources.isdisjoint(path.parents[:2]) and path.with_suffix('') not in stems:
        return False
    with open(path, 'rb') as opened:
        return not _RESULT.match(opened.read(100))


def _check_folder(folder: Path, output: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f'{output}: cannot be written, because {nearest} is not a folder')
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f'{output}: cannot be written: {error.strerror}') from error


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write scores for other programs to read."""
    from mesa_vision.data.atomic import atomic_write

    with atomic_write(path, 'w') as file:
        print(json.dumps(values, indent=2), file=file)
