"""The rule for outputs: one replaces only an earlier output of its kind that nobody has edited.

Each output is marked with its kind and the digest of its content. The mark is an extended
attribute of the file or, on a file system without those, a record in the user's state folder.
A model needs no mark: its manifest gives its kind.
"""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path

from mesa_vision.data.limits import MAX_MANIFEST_BYTES
from mesa_vision.data.names import says_annotation
from mesa_vision.errors import InputError

MODEL_KINDS = {'counter': 'a counting model', 'places': 'a place model'}
_ATTRIBUTE = 'user.mesa_vision.output'


def check_replaceable(path: Path, kind: str | None) -> None:
    """Refuse to replace this file with an output of `kind`. None accepts an output of any kind."""
    if not path.is_file() or _is_placeholder(path):
        return
    advice = 'choose another name, or delete it first'
    found = _model_kind(path)
    if found is None:
        digest, _, found = _read_mark(path).partition(' ')
        if not digest or digest != file_digest(path):
            cause = 'was edited after it was written' if digest else 'is not an earlier output'
            raise InputError(f'{path}: would be overwritten, but {cause}: {advice}')
    if kind is not None and found != kind:
        holds = f' ({MODEL_KINDS.get(found, found)})' if found else ''
        raise InputError(
            f'{path}: would be overwritten, but is an output of another kind{holds}: {advice}'
        )


def mark_output(draft: Path, target: Path, kind: str) -> None:
    """Mark a finished draft that is about to be renamed to `target`."""
    if kind in MODEL_KINDS:
        return
    mark = os.fsencode(f'{file_digest(draft)} {kind}')
    try:
        os.setxattr(draft, _ATTRIBUTE, mark)
    except (AttributeError, OSError):
        with suppress(OSError):  # An output without a mark is safe: it is never replaced.
            record = _record(target)
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_bytes(mark)


def _read_mark(path: Path) -> str:
    with suppress(AttributeError, OSError):
        return os.fsdecode(os.getxattr(path, _ATTRIBUTE))
    with suppress(OSError):
        return os.fsdecode(_record(path).read_bytes())
    return ''


def _record(path: Path) -> Path:
    import platformdirs

    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]
    return Path(platformdirs.user_state_dir('mesa_vision'), 'outputs', name)


def file_digest(path: Path) -> str:
    """A checksum of a file's content."""
    digest = hashlib.sha256()
    with open(path, 'rb') as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:32]


def _model_kind(path: Path) -> str | None:
    # zipfile, zlib and json share no base class for a file that is something else.
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        with archive.open('manifest.json') as entry:
            kind = json.loads(entry.read(MAX_MANIFEST_BYTES))['kind']
        return str(kind) if kind in MODEL_KINDS else None
    return None


def _is_placeholder(path: Path) -> bool:
    """Whether a file is empty, as mktemp makes it, and cannot be an image's empty list of dots."""
    if path.stat().st_size:
        return False

    from mesa_vision.data.images import is_image

    path = path.resolve()
    if any(says_annotation(folder.name) for folder in path.parents[:2]):
        return False
    return not any(
        is_image(other) for other in path.parent.iterdir() if path.stem.startswith(other.stem)
    )
