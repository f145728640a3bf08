"""Metres out of the depth images that RGB-D drivers publish (REP 118)."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.messages import decode_file, decode_values
from mesa_vision.errors import InputError

_CONFIG_BYTES = 12  # compressedDepth starts with a code and two floats.
_SATURATED = 65535


def decode_depth(msg: Any) -> NDArray[np.float32]:
    """Metres, with NaN for holes, from 16UC1, mono16, 32FC1 or their compressed forms."""
    if 'compressedDepth' not in getattr(msg, 'format', ''):
        return as_metres(decode_values(msg))
    if 'rvl' in msg.format:
        raise InputError('compressedDepth in the RVL format is not read: set its format to png')
    data = bytes(msg.data)
    values = decode_file(data[_CONFIG_BYTES:], msg.format)
    if not msg.format.upper().startswith('32FC1'):
        return as_metres(values)
    # Floats are stored as a / depth + b, with 0 for a hole.
    a, b = struct.unpack_from('<ff', data, 4)
    with np.errstate(all='ignore'):
        return as_metres(np.where(values > 0, a / (values.astype(np.float32) - b), np.nan))


def as_metres(values: Image) -> NDArray[np.float32]:
    """16-bit values are millimetres, and floats are metres. Holes become NaN."""
    if values.ndim != 2 or not (values.dtype == np.uint16 or values.dtype.kind == 'f'):
        raise InputError(
            'depth is one channel of 16-bit millimetres or of floating-point metres, '
            f'not {values.dtype} of shape {values.shape}'
        )
    whole = values.dtype == np.uint16
    metres = values.astype(np.float32)
    metres[~((metres > 0) & (metres < (_SATURATED if whole else np.inf)))] = np.nan
    return metres / np.float32(1000) if whole else metres
