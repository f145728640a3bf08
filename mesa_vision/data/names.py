"""What the names of files say: their order, and which belong together."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from typing import Literal

from mesa_vision.errors import InputError

Split = Literal['train', 'valid', 'test']

IMAGE_SUFFIXES = {
    *('.png', '.jpg', '.jpeg', '.jpe', '.jfif', '.tif', '.tiff', '.bmp', '.webp'),
    *('.pbm', '.pgm', '.ppm', '.pnm', '.heic', '.heif', '.hif', '.avif'),
}

_SPLITS: dict[str, Split] = {
    'train': 'train',
    'training': 'train',
    'val': 'valid',
    'valid': 'valid',
    'validation': 'valid',
    'test': 'test',
    'testing': 'test',
}
_WORD = r'(?<![^_])({})(?![^_])'
_ANNOTATION_WORD = re.compile(
    _WORD.format('dots?|dotted|points?|gt|ground_?truth|ann|annotations?|labels?')
)
_TOOL_WORD = re.compile(_WORD.format('results|cell_?counter'))
_PICTURE_WORD = re.compile(_WORD.format('cells?|img|image|raw|rgb'))


def natural_key(name: str | Path) -> tuple[list[str | int], str]:
    """Sort by this key, and frame10 follows frame9."""
    parts = re.split(r'([0-9]{1,100})', fold(str(name)))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)


def fold(name: str) -> str:
    """One spelling for names that differ in letter case or in how accents are stored."""
    return unicodedata.normalize('NFC', name.strip()).casefold()


def list_folder(folder: str | Path) -> list[Path]:
    """The files and folders in a folder, in natural order, without the hidden ones."""
    folder = Path(folder)
    try:
        names = [name for name in os.listdir(folder) if name[0] != '.' and name != '__MACOSX']
    except OSError as error:
        raise InputError(f'{folder}: cannot be listed: {error.strerror}') from error
    return [folder / name for name in sorted(names, key=natural_key)]


def is_image(path: Path) -> bool:
    """Whether the name is that of an image file."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def annotated_stems(stem: str) -> set[str]:
    """What an annotation's stem may share with its picture's: GT_IMG_2 gives img_2."""
    words = _words(stem)
    hits = [*_ANNOTATION_WORD.finditer(words), *_TOOL_WORD.finditer(words)]
    without_one = {_words(words[: hit.start()] + words[hit.end() :]) for hit in hits}
    without_all = _words(_TOOL_WORD.sub('', _ANNOTATION_WORD.sub('', words)))
    return without_one | {without_all} if hits else set()


def picture_stems(stem: str) -> set[str]:
    """What `annotated_stems` may give for this picture's annotation: 001cell has 001dots."""
    words = _words(stem)
    return {words, _words(_PICTURE_WORD.sub('', words))}


def says_annotation(stem: str) -> bool:
    """Whether a word such as 'dots' is part of the name."""
    return bool(_ANNOTATION_WORD.search(_words(stem)))


def name_pattern(stem: str) -> str:
    """What the names of a numbered series share."""
    return re.sub('[0-9]+', '0', fold(stem))


def split_of(name: str) -> Split | None:
    """The part of a data set that a name such as obj_train_data or val2017 stands for."""
    found = {_SPLITS[word] for word in _words(name).split('_') if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def some_names(paths: list[Path], root: Path | None = None) -> str:
    """The first few names, for a message, with their folders below `root` if that is given."""
    more = f' and {len(paths) - 3} more' if len(paths) > 3 else ''
    names = (os.path.relpath(path, root) if root else path.name for path in paths[:3])
    return ', '.join(names) + more


def _words(text: str) -> str:
    """The words and numbers of a name, joined by `_`: CellCounter-01 gives cell_counter_01."""
    spaced = re.sub('(?<=[a-z])(?=[A-Z])', '_', text)
    return '_'.join(re.findall(r'[0-9]+|[^\s0-9_.-]+', fold(spaced)))
