"""The model file: a zip of `manifest.json` and `arrays/NAME.npy`. Nothing in it is ever run."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import reading
from mesa_vision.data.limits import MAX_MANIFEST_BYTES, MAX_MODEL_ARRAYS, MAX_MODEL_BYTES
from mesa_vision.data.provenance import MODEL_KINDS
from mesa_vision.errors import InputError

T = TypeVar('T')
Manifest = dict[str, Any]
Arrays = dict[str, NDArray[Any]]

FORMAT_VERSION = 3
_MANIFEST = 'manifest.json'
_NUMBERS = 'biuf'


def write_model(
    path: str | Path, kind: str, manifest: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Save atomically. The same model gives the same bytes; NaN in the manifest becomes null."""
    manifest = {**manifest, 'format_version': FORMAT_VERSION, 'kind': kind}
    with_nans = json.dumps(manifest, default=lambda value: value.tolist())
    text = json.dumps(json.loads(with_nans, parse_constant=lambda _: None), indent=1)
    for name, array in arrays.items():
        if np.asarray(array).dtype.kind not in _NUMBERS:
            raise TypeError(f'the array {name!r} does not hold numbers')
    # Entries are stored, not deflated: weights hardly shrink, and a model opens much faster.
    with atomic_write(path, kind=kind) as file, zipfile.ZipFile(file, 'w') as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f'arrays/{name}.npy'), 'w') as entry:
                np.lib.format.write_array(entry, np.asarray(array), (1, 0), allow_pickle=False)
        _check_limits(Path(path), archive)


def read_manifest(path: str | Path) -> dict[str, Any]:
    """What a model says of itself, with its 'kind' and 'format_version'. No array is read."""
    with _open_archive(Path(path)) as archive:
        return _read_manifest(Path(path), archive)


@contextmanager
def open_model(path: str | Path, kind: str) -> Iterator[tuple[Manifest, Arrays]]:
    """Yield the manifest and the arrays. If the block trips over them, the model is damaged."""
    path = Path(path)
    with _open_archive(path) as archive:
        manifest = _read_manifest(path, archive)
        if manifest['kind'] != kind:
            found, wanted = MODEL_KINDS[manifest['kind']], MODEL_KINDS[kind]
            raise InputError(f'{path}: this is {found}, not {wanted}')
        arrays = {
            entry.filename[len('arrays/') : -len('.npy')]: _read_array(archive, entry)
            for entry in archive.infolist()
            if entry.filename.startswith('arrays/') and entry.filename.endswith('.npy')
        }
    with reading(path, 'model'):
        yield manifest, arrays


def decode_manifest(manifest: Manifest, schema: type[T]) -> T:
    """Check the manifest against the types of a dataclass or a msgspec.Struct, and return that."""
    try:
        return msgspec.convert(manifest, schema)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def with_prefix(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Name the arrays of one part of a model `PREFIX.NAME`."""
    return {f'{prefix}.{name}': array for name, array in arrays.items()}


def arrays_under(arrays: Mapping[str, NDArray[Any]], prefix: str) -> Arrays:
    """The arrays named `PREFIX.NAME`, each under its NAME."""
    start = f'{prefix}.'
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    with reading(path, 'model'), open(path, 'rb') as file:
        if file.read(2) != b'PK':
            raise InputError(f'{path}: not a model file')
        # zipfile would parse a directory of millions of entries before we could count them.
        size = file.seek(0, 2)
        file.seek(max(0, size - 200 * MAX_MODEL_ARRAYS))
        _check_count(path, file.read().count(b'PK\1\2'))
        try:
            with zipfile.ZipFile(file) as archive:
                _check_limits(path, archive)
                yield archive
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib and numpy's header parser share no base class.
            raise InputError(f'{path}: damaged model: {str(error)[:200]}') from error


def _check_count(path: Path, entries: int) -> None:
    if entries - 1 > MAX_MODEL_ARRAYS:
        raise InputError(f'{path}: holds more than the limit of {MAX_MODEL_ARRAYS:,} arrays')


def _check_limits(path: Path, archive: zipfile.ZipFile) -> None:
    entries = archive.infolist()
    _check_count(path, len(entries))
    if sum(entry.file_size for entry in entries) > MAX_MODEL_BYTES:
        raise InputError(f'{path}: unpacks to more than the limit of {MAX_MODEL_BYTES // 10**6} MB')
    for entry in entries:
        if entry.filename == _MANIFEST and entry.file_size > MAX_MANIFEST_BYTES:
            limit = MAX_MANIFEST_BYTES // 10**6
            raise InputError(f'{path}: its manifest is over the limit of {limit} MB')
        # zipfile unpacks other methods without a bound, whatever size the entry declares.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f'{path}: damaged model: {entry.filename!r} is packed in another way')


def _read_manifest(path: Path, archive: zipfile.ZipFile) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise InputError(f'{path}: not a model file: it has no {_MANIFEST}')
    with archive.open(_MANIFEST) as entry:
        manifest = json.loads(entry.read(MAX_MANIFEST_BYTES))
    version = manifest.get('format_version') if isinstance(manifest, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError('it has no format version')
    if version > FORMAT_VERSION:
        raise InputError(
            f'{path}: saved in format version {version} by a newer mesa_vision; this one reads '
            f'up to version {FORMAT_VERSION}: upgrade it'
        )
    if manifest.get('kind') not in MODEL_KINDS:
        raise ValueError(f'unknown kind {manifest.get("kind")!r}')
    return dict(manifest)


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(entry) as file:
        if np.lib.format.read_magic(file) != (1, 0):
            raise ValueError(f'{entry.filename} is not in .npy format 1.0')
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in _NUMBERS:
            raise ValueError(f'{entry.filename} does not hold numbers')
        if math.prod(shape) * dtype.itemsize != entry.file_size - file.tell():
            raise ValueError(f'{entry.filename} is not of the size that it declares')
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
