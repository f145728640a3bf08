"""Where results go: standard output, or files that appear whole or not at all."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from mesa_vision.errors import InputError

MISTAKE = 2
MOST_MESSAGES = 20
# How our tables, scores, run files and models begin.
_RESULT = re.compile(rb'image,(stamp,)?(count|label,conf)|\{\s+"(images": \d|task1)|1\s|PK')

logger = logging.getLogger(__name__)


class Problems:
    """Bad inputs that a command reports and goes on from."""

    def __init__(self) -> None:
        self.causes: list[str] = []

    def report(self, cause: str) -> None:
        """Tell the user now, unless so much fails that the first causes would scroll away."""
        if len(self.causes) < MOST_MESSAGES:
            logger.error('%s', cause)
        elif len(self.causes) == MOST_MESSAGES:
            logger.error('more frames fail too: `predict` gives them rows without a result')
        self.causes.append(cause)

    @property
    def status(self) -> int:
        """The command's exit status."""
        return MISTAKE if self.causes else 0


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


def write_rows(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV table as its rows arrive, to the file or else to standard output."""
    from mesa_vision.data.tables import write_table

    def on_clear_lines() -> Iterator[Sequence[Any]]:
        for row in rows:
            clear_progress()
            yield row

    on_screen = path is None and sys.stdout.isatty()
    if on_screen:
        clear_progress()
    write_table(path or sys.stdout, header, on_clear_lines() if on_screen else rows)


def write_results(path: Path | None, header: Sequence[str], rows: Iterator[Sequence[Any]]) -> bool:
    """Write the rows if any ends in a value: a run without a result keeps an earlier table."""
    first = []
    for row in rows:
        first.append(row)
        if row[-1] is not None:
            write_rows(path, header, chain(first, rows))
            return True
    return False


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write scores for other programs to read."""
    from mesa_vision.data.atomic import atomic_write

    with atomic_write(path, 'w') as file:
        print(json.dumps(values, indent=2), file=file)


def stamp_text(stamp_ns: int | None) -> str:
    """A stamp in seconds with every digit kept, which a float would not do."""
    return '' if stamp_ns is None else f'{Decimal(stamp_ns).scaleb(-9):f}'


def clear_progress() -> None:
    """Wipe any progress bar off the line that is about to be written. It draws itself again."""
    if sys.stderr.isatty():
        print('\r\x1b[K', end='', file=sys.stderr, flush=True)
