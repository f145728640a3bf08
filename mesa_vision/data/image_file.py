"""Decode an image file: first its header, which is checked, then its pixels as displayed."""

from __future__ import annotations

import importlib
import io
import logging
import re
import struct
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image

from mesa_vision.camera.frame import Image
from mesa_vision.camera.jpeg import decode_jpeg
from mesa_vision.data.documents import read_bytes, reading
from mesa_vision.data.limits import MAX_PIXELS
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)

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
_PILLOW_LIMIT = threading.Lock()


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
                header = _tiff_header(path, file)
            else:
                header = _heif_header(file) if name == 'Heif' else _pillow_header(path, name, file)
        except PIL.Image.DecompressionBombError as error:
            raise InputError(f'{path}: over the limit of {MAX_PIXELS:,} pixels') from error
        except (EOFError, OSError, RuntimeError, struct.error) as error:
            raise InputError(f'{path}: damaged image: {error}') from error
    if header.width * header.height > MAX_PIXELS:
        size = f'{header.width}×{header.height}'
        raise InputError(f'{path}: {size} is over the limit of {MAX_PIXELS:,} pixels')
    return header


def _open_pillow(name: str, file: IO[bytes]) -> Any:
    """Pillow's reader of one format, opened under our limit on pixels and not Pillow's lower one.

    That limit belongs to the whole process, so it is put back for the program that uses us.
    """
    reader = getattr(importlib.import_module(f'PIL.{name}ImagePlugin'), f'{name}ImageFile')
    with _PILLOW_LIMIT:
        usual, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            return reader(file)
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = usual


def _pillow_header(path: Path, name: str, file: IO[bytes]) -> Header:
    image = _open_pillow(name, file)
    if (frames := getattr(image, 'n_frames', 1)) > 1:
        raise InputError(f'{path}: an animation of {frames} frames: save it as images or a video')
    exif = PIL.Image.Exif()
    try:
        exif.load(image.info.get('exif') or b'')
        orientation = exif.get(_ORIENTATION)
    except (OSError, SyntaxError, ValueError, struct.error):
        orientation = None  # Viewers, too, show such a picture as it is stored.
    return Header(name, image.width, image.height, _valid(orientation))


def _heif_header(file: IO[bytes]) -> Header:
    """The size is as displayed, since libheif turns the picture itself."""
    import pillow_heif

    width, height = pillow_heif.open_heif(file).size
    return Header('Heif', width, height)


def _tiff_header(path: Path, file: IO[bytes]) -> Header:
    from mesa_vision.data.tiff import single_page

    with single_page(path, file) as page:
        orientation = _valid(page.tags.valueof(_ORIENTATION))
        alpha = page.bitspersample == 8 and page.samplesperpixel in (2, 4)
        return Header('Tiff', int(page.imagewidth), int(page.imagelength), orientation, alpha)


def _valid(orientation: Any) -> int:
    return int(orientation) if orientation in range(1, 9) else 1


def decode_file(path: Path) -> Image:
    """Grey, BGR or BGRA, in the type of number that the file has."""
    header = read_header(path)
    content = read_bytes(path, 10 * MAX_PIXELS)
    try:
        return _decode(path, header, content)
    except (cv2.error, EOFError, OSError, RuntimeError, SyntaxError, ValueError) as error:
        cause = 'its pixels cannot be decoded' if isinstance(error, cv2.error) else str(error)
        raise InputError(f'{path}: damaged image: {cause.strip()}') from error


def _decode(path: Path, header: Header, content: bytes) -> Image:
    if header.format == 'Heif':
        return _heif_pixels(path, content)
    if header.format == 'Avif':  # Only some builds of OpenCV read it.
        return _turn(_pillow_pixels(header, content), header.orientation)
    if header.alpha:  # OpenCV darkens a TIFF where it is transparent.
        return _pillow_pixels(header, content)
    if header.format == 'Jpeg':
        return _turn(decode_jpeg(content), header.orientation)
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError('its pixels cannot be decoded')
    # Both libraries turn a TIFF themselves.
    return pixels if header.format == 'Tiff' else _turn(pixels, header.orientation)


def _heif_pixels(path: Path, content: bytes) -> Image:
    import pillow_heif

    file = pillow_heif.open_heif(io.BytesIO(content), bgr_mode=True, remove_stride=True)
    if len(file) > 1:
        logger.warning('%s: holds %d pictures, of which only the main one is read', path, len(file))
    file[file.primary_index].load()  # numpy 1.21 would swallow its error.
    return np.array(file)


def _pillow_pixels(header: Header, content: bytes) -> Image:
    with _open_pillow(header.format, io.BytesIO(content)) as image:
        if 'A' in image.mode.upper():
            return cv2.cvtColor(np.asarray(image.convert('RGBA')), cv2.COLOR_RGBA2BGRA)
        return cv2.cvtColor(np.asarray(image.convert('RGB')), cv2.COLOR_RGB2BGR)


def _turn(pixels: Image, orientation: int) -> Image:
    """Apply an EXIF orientation."""
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)
