"""Pixels out of and into sensor_msgs. The messages may be rclpy's or rosbags'."""

from __future__ import annotations

import io
import re
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image

from mesa_vision.camera.frame import Image
from mesa_vision.camera.jpeg import JPEG_START, decode_jpeg
from mesa_vision.errors import InputError

MAX_PIXELS = 80_000_000
"""A few compressed bytes can declare an image that would fill a robot's memory."""


class _Layout(NamedTuple):
    dtype: str
    channels: int
    to_bgr: int | None = None
    rows_per_row: float = 1  # Planar encodings keep their colour in further rows.


# OpenCV names a Bayer pattern by its second row and column, ROS by its first.
_BAYER = {
    'rggb': cv2.COLOR_BayerBG2BGR,
    'bggr': cv2.COLOR_BayerRG2BGR,
    'gbrg': cv2.COLOR_BayerGR2BGR,
    'grbg': cv2.COLOR_BayerGB2BGR,
}
_LAYOUTS = {
    **{
        name.format(bits): _Layout(f'u{bits // 8}', channels, to_bgr)
        for bits in (8, 16)
        for name, channels, to_bgr in [
            ('mono{}', 1, None),
            ('bgr{}', 3, None),
            ('rgb{}', 3, cv2.COLOR_RGB2BGR),
            ('bgra{}', 4, cv2.COLOR_BGRA2BGR),
            ('rgba{}', 4, cv2.COLOR_RGBA2BGR),
            ('{}uc1', 1, None),
            ('{}uc3', 3, None),
            ('{}uc4', 4, cv2.COLOR_BGRA2BGR),
            *[(f'bayer_{order}{{}}', 1, code) for order, code in _BAYER.items()],
        ]
    },
    **dict.fromkeys(['yuv422', 'uyvy'], _Layout('u1', 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(['yuv422_yuy2', 'yuyv'], _Layout('u1', 2, cv2.COLOR_YUV2BGR_YUY2)),
    'nv12': _Layout('u1', 1, cv2.COLOR_YUV2BGR_NV12, 1.5),
    'nv21': _Layout('u1', 1, cv2.COLOR_YUV2BGR_NV21, 1.5),
    '32fc1': _Layout('f4', 1),
}
_DEPTH_ENCODINGS = ('16uc1', '32fc1')  # REP 118
_INFRARED = {'ir', 'infra', 'infrared', 'amplitude', 'intensity'}
_PUBLISHED = {
    ('uint8', 2): 'mono8',
    ('uint16', 2): 'mono16',
    ('uint8', 3): 'bgr8',
    ('uint16', 3): 'bgr16',
    ('float32', 2): '32FC1',
}


def decode(msg: Any) -> Image:
    """A camera's Image or CompressedImage as grey or BGR, at its own bit depth.

    The result may share the message's memory, and may be read-only.
    """
    if is_depth(msg):
        raise InputError(
            f'{_encoding(msg)!r} is a depth image, not a picture '
            '(a 16-bit grey camera publishes mono16)'
        )
    return decode_values(msg)


def is_depth(msg: Any, topic: str = '') -> bool:
    """Whether an image holds distances. Some drivers publish them as mono16 on a depth topic."""
    encoding, words = _encoding(msg), re.findall('[a-z]+', topic.lower())
    original = encoding.split(';')[0].strip().lower()
    named = any('depth' in word for word in words) and not _INFRARED.intersection(words)
    sixteen_bit_png = original == 'png' and bytes(msg.data[24:26]) == b'\x10\x00'
    return (
        original in _DEPTH_ENCODINGS
        or 'compressedDepth' in encoding
        or (named and (original == 'mono16' or sixteen_bit_png))
    )


def _encoding(msg: Any) -> str:
    return str.strip(msg.format if hasattr(msg, 'format') else msg.encoding)


def decode_values(msg: Any) -> Image:
    """The numbers in an Image or CompressedImage, be they a picture or depth."""
    return _decompress(msg) if hasattr(msg, 'format') else unpack(msg)


def unpack(msg: Any) -> Image:
    """The pixels of an uncompressed Image, whatever they mean: a picture, depth or a density."""
    layout = _LAYOUTS.get(msg.encoding.strip().lower())
    if layout is None:
        raise InputError(f'the encoding {msg.encoding!r} is not supported')
    dtype = np.dtype(('>' if msg.is_bigendian else '<') + layout.dtype)
    width, step, rows = int(msg.width), int(msg.step), int(msg.height * layout.rows_per_row)
    row_bytes = width * layout.channels * dtype.itemsize
    data = np.frombuffer(msg.data, np.uint8)
    if width == 0 or rows == 0:
        raise InputError(f'the image is empty: width {msg.width}, height {msg.height}')
    if step < row_bytes:
        raise InputError(
            f'step is {step}, but {width} {msg.encoding} pixels take {row_bytes} bytes'
        )
    if len(data) < step * (rows - 1) + row_bytes:
        raise InputError(f'data has {len(data)} bytes, but height and step declare {step * rows}')
    strides = (step, layout.channels * dtype.itemsize, dtype.itemsize)
    pixels: Image = np.ndarray((rows, width, layout.channels), dtype, data, strides=strides)
    pixels = pixels[..., 0] if layout.channels == 1 else pixels
    return _convert(np.require(pixels, layout.dtype, ['C', 'A']), layout.to_bgr, msg.encoding)


def decode_file(data: bytes, format_text: str) -> Image:
    """The pixels of a JPEG, PNG or TIFF file that a message carries."""
    unreadable = InputError(f'data is no whole JPEG, PNG or TIFF image (format {format_text!r})')
    too_large = InputError(f'data declares an image over the limit of {MAX_PIXELS:,} pixels')
    try:
        width, height = PIL.Image.open(io.BytesIO(data)).size
    except PIL.Image.DecompressionBombError as error:
        raise too_large from error
    except Exception as error:  # Pillow's parsers fail in many ways on damaged headers.
        raise unreadable from error
    if width * height > MAX_PIXELS:
        raise too_large
    try:
        if data.startswith(JPEG_START):
            return decode_jpeg(data)
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise unreadable from error
    if image is None or image.dtype not in (np.uint8, np.uint16):
        raise unreadable
    return image


def video_codec(format_text: str) -> str | None:
    """FFmpeg's name for the codec that a message's format or encoder names, if H.264 or H.265."""
    found = re.search(r'[hx]\.?26([45])|(hevc)', format_text.lower())
    return found and ('h264' if found[1] == '4' else 'hevc')


def _decompress(msg: Any) -> Image:
    if video_codec(msg.format) or msg.format == 'zstd':
        raise InputError(
            f'the {msg.format!r} transport is not read here: use the raw or the compressed topic, '
            'or make one with `ros2 run image_transport republish`'
        )
    image = decode_file(bytes(msg.data), msg.format)
    # image_transport writes 'ORIGINAL; CODEC compressed STORED', and omits STORED where it
    # left the pixels as they were. Other publishers name the codec only.
    original, separator, rest = msg.format.lower().partition(';')
    stored = rest.partition('compressed')[2].strip() or (original.strip() if separator else '')
    channels = image.shape[2] if image.ndim == 3 else 1
    layout = _LAYOUTS.get(stored)
    if layout is None or layout.channels != channels or layout.rows_per_row != 1:
        layout = _LAYOUTS[f'8uc{channels}']
    return _convert(image, layout.to_bgr, stored)


def _convert(pixels: Image, to_bgr: int | None, encoding: str) -> Image:
    if to_bgr is None:
        return pixels
    height, width = pixels.shape[:2]
    impossible = InputError(f'width {width} and height {height} are impossible in {encoding}')
    if to_bgr in _BAYER.values() and min(height, width) < 3:
        raise impossible  # OpenCV would return black.
    if pixels.shape[2:] == (2,) and width % 2:
        raise impossible  # OpenCV 4.6 would write past the end of its result.
    try:
        return cv2.cvtColor(pixels, to_bgr)
    except cv2.error as error:
        raise impossible from error


def fill_image(msg: Any, image: Image) -> Any:
    """Put grey, BGR or one float channel into an Image message, and return the message."""
    encoding = _PUBLISHED.get((image.dtype.name, image.ndim))
    if encoding is None or image.shape[2:] not in ((), (3,)):
        raise InputError(f'no ROS encoding holds {image.dtype} pixels of shape {image.shape}')
    pixels = np.ascontiguousarray(image, image.dtype.newbyteorder('<'))
    msg.height, msg.width = pixels.shape[:2]
    msg.encoding, msg.is_bigendian, msg.step = encoding, 0, pixels[0].nbytes
    data = pixels.reshape(-1).view(np.uint8)
    if isinstance(msg.data, np.ndarray):
        msg.data = data
    else:  # Assigning to rclpy's field would check every byte.
        del msg.data[:]
        msg.data.frombytes(data.data)
    return msg


def stamp_ns(header: Any) -> int:
    """A header's stamp in nanoseconds."""
    return int(header.stamp.sec) * 1_000_000_000 + int(header.stamp.nanosec)


def stamped(header: Any, nanoseconds: int) -> Any:
    """Put a stamp into a header, and return the header."""
    header.stamp.sec, header.stamp.nanosec = divmod(nanoseconds, 10**9)
    return header
