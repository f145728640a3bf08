"""Write a file whole or not at all."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from mesa_vision.data.provenance import check_replaceable, mark_output
from mesa_vision.errors import InputError

_DRAFTS = '.' + '[0-9a-f]' * 16 + '.partial'


@contextmanager
def atomic_write(
    path: str | Path, mode: Literal['wb', 'w'] = 'wb', *, kind: str = '', overwrite: bool = False
) -> Iterator[IO[Any]]:
    """Yield an open file that takes the place of `path` when the block ends without an error.

    It replaces only an unedited output, and a model or dots only if they are of its `kind`. With
    `overwrite` it replaces any file, and is not marked as an output: that is for a user's edits.
    Missing folders are made. Text is UTF-8, with line ends as written.
    """
    path = Path(path)
    text: dict[str, Any] = {'encoding': 'utf-8', 'errors': 'surrogateescape', 'newline': ''}
    options = text if mode == 'w' else {}
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with open(path, mode, **options) as file:
                yield file
            return
        if not overwrite:
            check_replaceable(path, kind)
        target = Path(os.path.realpath(path))
        with _draft(target.parent, partial(Path.touch, exist_ok=False)) as draft:
            with open(draft, mode, **options) as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not overwrite:
                check_replaceable(path, kind)  # It may have been edited during a long run.
                mark_output(draft, target, kind)
            os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f'{path}: cannot be written: {error.strerror or error}') from error


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder in `parent`. It is removed afterwards, or else by the next run."""
    with _draft(parent, Path.mkdir) as draft:
        yield draft


def clear_drafts(folder: Path) -> None:
    """Remove the drafts that killed runs left in a folder. Those being written are locked."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError), _opened(draft) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(draft)


@contextmanager
def _draft(parent: Path, create: Callable[[Path], None]) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    draft = parent / f'.{os.urandom(8).hex()}.partial'
    try:
        create(draft)
        with _opened(draft) as descriptor:
            with suppress(OSError):  # Where files cannot be locked, none is cleared either.
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield draft
    finally:
        _remove(draft)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)
