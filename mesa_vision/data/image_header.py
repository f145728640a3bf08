"""What an image file says of itself, checked before any pixel is decoded."""

from __future__ import annotations

import importlib
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from mesa_vision.data.documents import reading
from mesa_vision.data.limits import MAX_PIXELS
from mesa_vision.errors import InputError

_SIGNATURES = {
    'Jpeg': (b'\xff\xd8\xff',),
    'Png': (b'\x89PNG',),
    'Tiff': (b'II', b'MM'),
    'Bmp': (b'BM',),
    'WebP': (b'RIFF',),
    'Ppm': (b'P',),
}
_WIDTH, _HEIGHT, _BITS, _DESCRIPTION, _ORIENTATION = 256, 257, 258, 270, 274
_SAMPLES, _PLANAR = 277, 284


@dataclass(frozen=True)
class Header:
    """The size is as stored; the orientation is EXIF's, from 1 to 8."""

    format: str
    width: int
    height: int
    orientation: int
    end: int


def read_header(path: Path) -> Header:
    """Refuse what is too large, and what OpenCV would misread."""
    with reading(path, 'image'), open(path, 'rb') as file:
        start = file.read(4)
        name = next((name for name, signs in _SIGNATURES.items() if start.startswith(signs)), None)
        if name is None:
            cause = (
                'not a PNG, JPEG, TIFF, BMP, WebP or PNM image' if start else 'the file is empty'
            )
            raise InputError(f'{path}: {cause}')
        file.seek(0)
        try:
            width, height, turn = _tiff(path, file) if name == 'Tiff' else _other(name, file)
        except (OSError, struct.error) as error:
            raise InputError(f'{path}: damaged image: {error}') from error
        if width * height > MAX_PIXELS:
            raise InputError(f'{path}: {width}×{height} is over the limit of {MAX_PIXELS:,} pixels')
        return Header(name, width, height, int(turn) if turn in range(1, 9) else 1, file.tell())


def _other(name: str, file: IO[bytes]) -> tuple[int, int, Any]:
    from PIL.Image import Exif

    # Pillow's readers are used directly, as Image.open has a lower limit of its own on pixels.
    image = getattr(importlib.import_module(f'PIL.{name}ImagePlugin'), f'{name}ImageFile')(file)
    exif = Exif()
    try:
        exif.load(image.info.get('exif') or b'')
        return image.width, image.height, exif.get(_ORIENTATION)
    except (OSError, SyntaxError, ValueError, struct.error):
        return image.width, image.height, None  # Viewers, too, show such a picture as it is stored.


def _tiff(path: Path, file: IO[bytes]) -> tuple[int, int, Any]:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    start = file.read(16)
    directory = ImageFileDirectory_v2(start if start[2] == ord('+') else start[:8])

    def next_page() -> dict[int, Any]:
        if not directory.next or directory.next == directory.offset:  # the end, or a cut
            return {}
        file.seek(directory.next)
        directory.load(file)
        tags = _WIDTH, _HEIGHT, _BITS, _DESCRIPTION, _ORIENTATION, _SAMPLES, _PLANAR
        return {tag: directory[tag] for tag in tags if tag in directory}

    page, second = next_page(), next_page()
    if _WIDTH not in page or _HEIGHT not in page:
        raise ValueError('it does not give its size')
    size = int(page[_WIDTH]), int(page[_HEIGHT])
    # A second page of another size is a thumbnail. ImageJ gives a large stack one page only.
    imagej_stack = re.search(r'^images=(?!1$)', str(page.get(_DESCRIPTION)), re.MULTILINE)
    if imagej_stack or size == (second.get(_WIDTH), second.get(_HEIGHT)):
        raise InputError(f'{path}: a stack of slices or channels: save each as an image of its own')
    channels, deep = page.get(_SAMPLES, 1), max(page.get(_BITS, [1])) > 8
    if deep and (channels == 2 or (channels > 1 and page.get(_PLANAR) == 2)):
        raise InputError(
            f'{path}: a TIFF of over 8 bits must be grey or interleaved RGB, not separate channels'
        )
    return *size, page.get(_ORIENTATION)
