"""The rule for outputs: one replaces only an earlier output that nobody has edited.

Each output is marked with the digest of its content. The mark is an extended attribute of the file
or, on a file system without those, a record in the user's state folder. A copy has neither, so a
folder of results also keeps a list of its outputs' marks. A model is known by its manifest.
"""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path

from mesa_vision.data.limits import MAX_MANIFEST_BYTES
from mesa_vision.data.names import is_image, says_annotation
from mesa_vision.errors import InputError

MODEL_KINDS = {'counter': 'a counting model', 'places': 'a place model'}
OUTPUT_LIST = '.mesa_vision_outputs'
ADVICE = 'choose another name, delete it first, or give --force'

_COSTLY_KINDS = MODEL_KINDS | {'dots': 'suggested dots'}
"""Outputs that take long to make again, and so give way only to their own kind."""
_ATTRIBUTE = 'user.mesa_vision.output'
_overwriting = False


def allow_overwriting(on: bool) -> None:
    """Let this process's outputs replace any file but an input, as --force asks."""
    global _overwriting
    _overwriting = on


def may_overwrite() -> bool:
    """Whether --force is in effect."""
    return _overwriting


def check_replaceable(path: Path, kind: str | None = None) -> None:
    """Refuse a file that an output of this kind may not replace."""
    if cause := obstacle(path, kind):
        raise InputError(f'{cause}: {ADVICE}')


def obstacle(path: Path, kind: str | None = None) -> str | None:
    """Why an output of this kind may not replace the file, or None if it may."""
    if _overwriting or not path.is_file() or _is_placeholder(path):
        return None
    found = _model_kind(path)
    if found is None:
        marks = output_marks(path)
        found = marks.get(file_digest(path)) if marks else None
        if found is None:
            cause = 'was edited after it was written' if marks else 'is not an earlier output'
            return f'{path}: would be overwritten, but {cause}'
    if found in _COSTLY_KINDS and found != kind:
        return f'{path}: would be overwritten, but holds {_COSTLY_KINDS[found]}'
    return None


def mark_output(draft: Path, target: Path, kind: str = '') -> None:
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


def output_marks(path: Path) -> dict[str, str]:
    """The digests with which a file was written as an output, each with its kind."""
    marks = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        marks.append(str(json.loads(path.with_name(OUTPUT_LIST).read_bytes())[path.name]))
    with suppress(OSError):
        marks.append(os.fsdecode(_record(path).read_bytes()))
    with suppress(AttributeError, OSError):
        marks.append(os.fsdecode(os.getxattr(path, _ATTRIBUTE)))
    return dict(mark.partition(' ')[::2] for mark in marks)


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
    path = path.resolve()
    if any(says_annotation(folder.name) for folder in path.parents[:2]):
        return False
    return not any(
        is_image(other) for other in path.parent.iterdir() if path.stem.startswith(other.stem)
    )
