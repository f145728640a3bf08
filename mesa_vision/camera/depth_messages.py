"""Metres out of the depth images that RGB-D drivers publish (REP 118)."""

from __future__ import annotations

import re
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Image
from mesa_vision.camera.messages import MAX_PIXELS, decode_file, decode_values
from mesa_vision.errors import InputError

_CONFIG_BYTES = 12  # compressedDepth starts with a code and two floats.
_SATURATED = 65535


class Viewpoint(NamedTuple):
    """What tells which view the images of a topic show."""

    topic: str
    frame_id: str
    calibration: Calibration | None


def why_unregistered(depth: Viewpoint, left: Viewpoint, *, stereo: bool) -> str:
    """The cause and its remedy if depth does not show the left view pixel for pixel, else ''."""
    frames = depth.frame_id.lstrip('/'), left.frame_id.lstrip('/')
    aligned = re.search(r'aligned_depth_to_(\w+)', depth.topic)
    by_name = aligned[1] in left.topic if aligned else 'registered' in depth.topic and not stereo
    one_frame = frames[0] == frames[1] or by_name
    sign = f'its frame is {frames[0]!r}, and not {frames[1]!r}'
    if depth.calibration and left.calibration:
        # Two sensors of one camera may be nearly alike, but only a copy of K is exact. The two
        # of a rectified pair are exactly alike, so there only the frame tells them apart.
        if not depth.calibration.same_view(left.calibration, tolerance=0.015):
            one_frame, sign = False, 'their calibrations differ'
        elif not stereo and depth.calibration.same_view(left.calibration, tolerance=1e-5):
            one_frame = True
    if one_frame:
        return ''
    return (
        f'{depth.topic} is not registered to {left.topic}, so it is left out: {sign}. '
        "Use the driver's aligned depth, or depth_image_proc's `register`"
    )


def decode_depth(msg: Any, unit: float | None = None) -> NDArray[np.float32]:
    """Metres, with NaN for holes, from 16UC1, mono16, 32FC1 or their compressed forms."""
    if 'compressedDepth' not in getattr(msg, 'format', ''):
        return as_metres(decode_values(msg), unit)
    data = bytes(msg.data)
    packed = data[_CONFIG_BYTES:]
    values = _decode_rvl(packed) if 'rvl' in msg.format else decode_file(packed, msg.format)
    if not msg.format.upper().startswith('32FC1'):
        return as_metres(values, unit)
    # Floats are stored as a / depth + b, with 0 for a hole.
    a, b = struct.unpack_from('<ff', data, 4)
    with np.errstate(all='ignore'):
        return as_metres(np.where(values > 0, a / (values.astype(np.float32) - b), np.nan), unit)


def as_metres(values: Image, unit: float | None = None) -> NDArray[np.float32]:
    """Depth in steps of `unit` metres, with its holes as NaN.

    Without a unit, 16-bit values are millimetres and floats are metres.
    """
    if values.ndim != 2 or not (values.dtype == np.uint16 or values.dtype.kind == 'f'):
        raise InputError(
            'depth is one channel of 16-bit millimetres or of floating-point metres, '
            f'not {values.dtype} of shape {values.shape}'
        )
    whole = values.dtype == np.uint16
    metres = values.astype(np.float32)
    metres[~((metres > 0) & (metres < (_SATURATED if whole else np.inf)))] = np.nan
    if whole or unit:
        metres /= np.float32(1 / unit if unit else 1000)
    return metres


def _decode_rvl(data: bytes) -> Image:
    """Wilson's run-length code: by turns a number of holes, a number of pixels, and their steps."""
    damaged = InputError('the RVL data of the depth image is damaged')
    width, height = struct.unpack_from('<II', data.ljust(8, b'\0'))
    if not 0 < width * height <= MAX_PIXELS:
        raise damaged
    numbers = _rvl_numbers(np.frombuffer(data, '<u4', len(data) // 4)[2:])
    measured, is_step = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    pixel = at = 0
    while pixel < measured.size and at + 2 <= len(numbers):
        holes, run = numbers[at : at + 2].tolist()
        measured[pixel + holes : pixel + holes + run] = is_step[at + 2 : at + 2 + run] = True
        pixel, at = pixel + holes + run, at + 2 + run
    if pixel != measured.size or at > len(numbers):
        raise damaged
    steps, values = numbers[is_step], np.zeros(measured.size, np.uint16)
    values[measured] = np.cumsum((steps >> 1) ^ -(steps & 1))
    return values.reshape(height, width)


def _rvl_numbers(words: NDArray[np.uint32]) -> NDArray[np.int64]:
    """A nibble holds three bits of a number, the lowest first, and whether more follow."""
    nibbles = (words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32) & 15).ravel()
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    numbers = np.zeros(len(ends), np.int64)
    for back in range(min(lengths.max(initial=0), 10)):
        longer = lengths > back
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
    return numbers
