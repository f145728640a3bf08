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
    'Jpeg': rb'\xff\xd8\xff',
    'Png': rb'\x89PNG',
    'Tiff': rb'II|MM',
    'Bmp': rb'BM',
    'WebP': rb'RIFF',
    'Ppm': rb'P',
    'Avif': rb'....ftyp.*avi[fs]',
    'Heif': rb'....ftyp(hei|hev|mif|msf)',
}
_ORIENTATION = 274


@dataclass(frozen=True)
class Header:
    """The size is as stored; the orientation is EXIF's, from 1 to 8."""

    format: str
    width: int
    height: int
    orientation: int = 1
    alpha: bool = False
    """Whether an 8-bit TIFF has a channel beyond its grey or its colours."""


def read_header(path: Path) -> Header:
    """Refuse what is too large, and what would be read only in part."""
    with reading(path, 'image'), open(path, 'rb') as file:
        start = file.read(40)
        name = next((n for n, sign in _SIGNATURES.items() if re.match(sign, start, re.DOTALL)), '')
        if not name:
            formats = 'PNG, JPEG, HEIC, AVIF, TIFF, BMP, WebP or PNM'
            cause = f'not a {formats} image' if start else 'the file is empty'
            raise InputError(f'{path}: {cause}')
        file.seek(0)
        try:
            if name == 'Tiff':
                header = _tiff(path, file)
            else:
                header = _heif(file) if name == 'Heif' else _with_pillow(path, name, file)
        except (EOFError, OSError, RuntimeError, struct.error) as error:
            raise InputError(f'{path}: damaged image: {error}') from error
    if header.width * header.height > MAX_PIXELS:
        size = f'{header.width}×{header.height}'
        raise InputError(f'{path}: {size} is over the limit of {MAX_PIXELS:,} pixels')
    return header


def open_with_pillow(name: str, file: IO[bytes]) -> Any:
    """Pillow's reader of one format. Image.open would apply a lower limit of its own on pixels."""
    return getattr(importlib.import_module(f'PIL.{name}ImagePlugin'), f'{name}ImageFile')(file)


def _with_pillow(path: Path, name: str, file: IO[bytes]) -> Header:
    from PIL.Image import Exif

    image = open_with_pillow(name, file)
    if (frames := getattr(image, 'n_frames', 1)) > 1:
        raise InputError(f'{path}: an animation of {frames} frames: save it as images or a video')
    exif = Exif()
    try:
        exif.load(image.info.get('exif') or b'')
        orientation = exif.get(_ORIENTATION)
    except (OSError, SyntaxError, ValueError, struct.error):
        orientation = None  # Viewers, too, show such a picture as it is stored.
    return Header(name, image.width, image.height, _valid(orientation))


def _heif(file: IO[bytes]) -> Header:
    """The size is as displayed, since libheif turns the picture itself."""
    import pillow_heif

    width, height = pillow_heif.open_heif(file).size
    return Header('Heif', width, height)


def _tiff(path: Path, file: IO[bytes]) -> Header:
    from mesa_vision.data.tiff import single_page

    with single_page(path, file) as page:
        orientation = _valid(page.tags.valueof(_ORIENTATION))
        alpha = page.bitspersample == 8 and page.samplesperpixel in (2, 4)
        return Header('Tiff', int(page.imagewidth), int(page.imagelength), orientation, alpha)


def _valid(orientation: Any) -> int:
    return int(orientation) if orientation in range(1, 9) else 1
