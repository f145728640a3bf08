"""What the names of files say: their order, and which belong together."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path

from mesa_vision.errors import InputError

_ANNOTATION_WORD = re.compile(
    r'(?<![a-z])(dots?|dotted|points?|gt|ann|annotations?|labels?|results|cellcounter)(?![a-z])'
)
_PICTURE_WORD = re.compile(r'(?<![a-z])(cells?|img|image|raw|rgb)(?![a-z])')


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


def annotated_stem(stem: str) -> str:
    """What an annotation's stem shares with its picture's: GT_IMG_2 gives img_2."""
    return _words(_ANNOTATION_WORD.sub('_', fold(stem)))


def picture_stems(stem: str) -> set[str]:
    """What `annotated_stem` may give for this picture's annotation: 001cell has 001dots."""
    return {_words(fold(stem)), _words(_PICTURE_WORD.sub('_', fold(stem)))}


def says_annotation(stem: str) -> bool:
    """Whether a word such as 'dots' is part of the name."""
    return bool(_ANNOTATION_WORD.search(fold(stem)))


def _words(text: str) -> str:
    return '_'.join(re.findall(r'[0-9]+|[^\s0-9_.-]+', text))
