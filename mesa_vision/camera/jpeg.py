"""JPEG decoding that refuses damaged data, where OpenCV would make up the missing part."""

from __future__ import annotations

import re

import cv2
import numpy as np
import simplejpeg

from mesa_vision.camera.frame import Image
from mesa_vision.errors import InputError

JPEG_START = b'\xff\xd8'

_DAMAGE = re.compile(
    r'Corrupt JPEG|Premature end|Unsupported marker|Invalid JPEG file structure|Inconsistent prog'
)
_EXTRA_BYTES = re.compile(r'(\d+) extraneous bytes before marker 0x(?!d[0-7])')
_START_OF_SCAN, _END = b'\xff\xda', b'\xff\xd9'


def decode_jpeg(data: bytes) -> Image:
    """Grey or BGR as stored, without the EXIF orientation. Check the declared size first."""
    try:
        space = simplejpeg.decode_jpeg_header(data)[2]
        pixels: Image = simplejpeg.decode_jpeg(data, 'GRAY' if space == 'Gray' else 'BGR')
        if space in ('Gray', 'YCbCr'):  # Other colour spaces were only checked for damage.
            return pixels[..., 0] if space == 'Gray' else pixels
    except ValueError as error:
        if _DAMAGE.search(str(error)) and not _only_padding(data, str(error)):
            raise InputError(f'the JPEG data is damaged or cut short ({error})') from error
    except KeyError:  # A rare kind of subsampling.
        pass
    # OpenCV reads the undamaged files that are too unusual for simplejpeg.
    whole = data.rfind(_END) > data.rfind(_START_OF_SCAN)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if whole else None
    if image is None:
        raise InputError('the JPEG data is damaged or cut short')
    return image


def _only_padding(data: bytes, warning: str) -> bool:
    """Whether the warning is about padding: a few bytes between parts, or zeros at the end."""
    if not (extra := _EXTRA_BYTES.search(warning)):
        return False
    end, length = data.rfind(_END), int(extra[1])
    return length < 100 or not any(data[end - length : end])
