"""From an image file to its pixels, turned as they are displayed."""

from __future__ import annotations

import io
import logging
from pathlib import Path

import cv2
import numpy as np

from mesa_vision.camera.frame import Image
from mesa_vision.camera.jpeg import decode_jpeg
from mesa_vision.data.documents import read_bytes
from mesa_vision.data.image_header import Header, open_with_pillow, read_header
from mesa_vision.data.limits import MAX_PIXELS
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)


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
        return _heif(path, content)
    if header.format == 'Avif':  # Only some builds of OpenCV read it.
        return _turn(_with_pillow(header, content), header.orientation)
    if header.alpha:  # OpenCV darkens a TIFF where it is transparent.
        return _with_pillow(header, content)
    if header.format == 'Jpeg':
        return _turn(decode_jpeg(content), header.orientation)
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError('its pixels cannot be decoded')
    # Both libraries turn a TIFF themselves.
    return pixels if header.format == 'Tiff' else _turn(pixels, header.orientation)


def _heif(path: Path, content: bytes) -> Image:
    import pillow_heif

    file = pillow_heif.open_heif(io.BytesIO(content), bgr_mode=True, remove_stride=True)
    if len(file) > 1:
        logger.warning('%s: holds %d pictures, of which only the main one is read', path, len(file))
    file[file.primary_index].load()  # numpy 1.21 would swallow its error.
    return np.array(file)


def _with_pillow(header: Header, content: bytes) -> Image:
    with open_with_pillow(header.format, io.BytesIO(content)) as image:
        if 'A' in image.mode.upper():
            return cv2.cvtColor(np.asarray(image.convert('RGBA')), cv2.COLOR_RGBA2BGRA)
        return cv2.cvtColor(np.asarray(image.convert('RGB')), cv2.COLOR_RGB2BGR)


def _turn(pixels: Image, orientation: int) -> Image:
    """Apply an EXIF orientation."""
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)
