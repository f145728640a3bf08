"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from mesa_vision.errors import InputError


@contextmanager
def atomic_write(path: str | Path, mode: Literal['wb', 'w'] = 'wb') -> Iterator[IO[Any]]:
    """Yield an open file that replaces `path` only when the block ends without an error.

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
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f'.{os.urandom(8).hex()}.partial')
        try:
            with open(draft, mode, **options) as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f'{path}: cannot be written: {error.strerror or error}') from error
