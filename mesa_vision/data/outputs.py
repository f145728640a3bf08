"""Check a job's outputs before its long work, by the rule that `atomic_write` holds them to."""

from __future__ import annotations

import io
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.data.atomic import atomic_write, clear_drafts
from mesa_vision.data.provenance import (
    ADVICE,
    OUTPUT_LIST,
    file_digest,
    mark_output,
    obstacle,
    output_marks,
)
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Output = Path | None | tuple[Path | None, str]
"""A path, alone or with the kind that it will be written as. None was not asked for."""


def check_outputs(
    files: Iterable[Output] = (),
    folders: Iterable[Path | None] = (),
    inputs: Iterable[Path | None] = (),
) -> None:
    """Refuse outputs that cannot or must not be written, and clear what killed runs left there.

    A model goes with its kind, which is 'counter' or 'places'.
    """
    pairs = (file if isinstance(file, tuple) else (file, None) for file in files)
    outputs = [(file, kind) for file, kind in pairs if file]
    all_folders = list(filter(None, folders))
    sources = {path.resolve() for path in inputs if path}
    for folder in all_folders:
        if folder.resolve() in sources:
            raise InputError(f'{folder}: is also an input; give the results a folder of their own')
        _check_folder(folder, folder)
    for file, _ in outputs:
        if file.resolve() in sources:
            raise InputError(f'{file}: belongs to the input, and would be overwritten')
        _check_file(file)
    _check_replaceable(outputs)
    stored = [file for file, _ in outputs if file.is_file() or not file.exists()]
    _check_distinct(stored, all_folders)
    for folder in {*all_folders, *(file.resolve().parent for file in stored)}:
        clear_drafts(folder)
    for folder in all_folders:
        for inner in folder.glob('*/'):
            clear_drafts(inner)


def record_outputs(folder: Path) -> None:
    """List the folder's outputs in a hidden file, so that they are still known in a copy of it."""
    listed = {}
    for file in sorted(filter(Path.is_file, folder.iterdir())):
        if marks := output_marks(file):
            digest = own if (own := file_digest(file)) in marks else next(iter(marks))
            listed[file.name] = f'{digest} {marks[digest]}'
    with atomic_write(folder / OUTPUT_LIST, 'w', overwrite=True) as stream:
        json.dump(listed, stream, indent=2)


def adopt_outputs(files: Iterable[Path]) -> None:
    """Take these files for outputs if none has a mark, as in a copy of an earlier release's folder.

    Call it only for a folder that its content shows to be ours.
    """
    present = [file for file in files if file.is_file()]
    if not any(map(output_marks, present)):
        for file in present:
            mark_output(file, file)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write results for other programs to read."""
    with atomic_write(path, 'w') as file:
        print(json.dumps(values, indent=2), file=file)


def write_array(path: Path, array: NDArray[Any]) -> None:
    """Write an .npy file."""
    import numpy as np

    content = io.BytesIO()  # Given a real file, numpy reports a full disk without the cause.
    np.save(content, array)
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def _check_file(file: Path) -> None:
    if file.is_dir():
        raise InputError(f'{file}: is a folder; give the name of a file')
    if file.exists() and not os.access(file, os.W_OK):
        raise InputError(f'{file}: cannot be written: it is read-only')
    if file.is_file() or not file.exists():  # A pipe or a device needs no folder.
        _check_folder(file.resolve().parent, file)


def _check_replaceable(outputs: list[tuple[Path, str | None]]) -> None:
    """Name all the files that stand in the way, so that one run shows them all."""
    try:
        causes = [cause for file, kind in outputs if (cause := obstacle(file, kind))]
    except OSError as error:
        raise InputError(f'{error.filename}: cannot be written: {error.strerror}') from error
    if causes:
        more = [f'and so would {len(causes) - 10} more files'] if len(causes) > 10 else []
        raise InputError(f'{"; ".join(causes[:10] + more)}: {ADVICE}')


def _check_folder(folder: Path, output: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f'{output}: cannot be written, because {nearest} is not a folder')
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f'{output}: cannot be written: {error.strerror}') from error


def _check_distinct(files: list[Path], folders: list[Path]) -> None:
    """Outputs may share a folder, but a file's path can be nothing else."""
    pairs = [*permutations(files, 2), *((file, folder) for file in files for folder in folders)]
    for file, other in pairs:
        if other.resolve().is_relative_to(file.resolve()):
            raise InputError(f'{file}: is given for two outputs; give each a name of its own')
