"""One scene as cameras would publish it, in rosbags' message classes."""

import cv2
import numpy as np

from mesa_vision.data.bags.reader import typestore

BAYER_ORDERS = ['rggb', 'bggr', 'gbrg', 'grbg']
COLOUR_ORDERS = ['bgr', 'rgb', 'bgra', 'rgba']


def scene(width=32, height=24):
    """Smooth, so that Bayer and YUV keep it, and different in each channel and direction."""
    y, x = np.indices((height, width))
    across, down = x / width, y / height
    return np.dstack([30 + 60 * across, 100 + 50 * down, 220 - 30 * (across + down)]).astype('u1')


def pixels_in(encoding, bgr):
    """The array that a message with this encoding holds."""
    name = encoding.removesuffix('8').removesuffix('16')
    if name == 'mono':
        return bgr[..., 1].copy()
    if name in COLOUR_ORDERS:
        planes = dict(zip('bgr', cv2.split(bgr)), a=np.full_like(bgr[..., 0], 7))
        return np.dstack([planes[letter] for letter in name])
    if name.startswith('bayer_'):
        mosaic = np.empty_like(bgr[..., 0])
        for (row, column), letter in zip(np.ndindex(2, 2), name.removeprefix('bayer_')):
            mosaic[row::2, column::2] = bgr[row::2, column::2, 'bgr'.index(letter)]
        return mosaic
    bt601 = [[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]]
    y, u, v = cv2.split(np.rint(bgr @ np.transpose(bt601) + [16, 128, 128]).astype('u1'))
    first, second = (v, u) if name == 'nv21' else (u, v)
    chroma = np.dstack([first[:, ::2], second[:, ::2]]).reshape(y.shape)
    if name.startswith('nv'):
        return np.vstack([y, chroma[::2]])
    return np.dstack([chroma, y] if name in ('yuv422', 'uyvy') else [y, chroma])


def header(stamp=0.0, ros1=False):
    types = typestore(ros1).types
    time = types['builtin_interfaces/msg/Time'](*divmod(round(stamp * 1e9), 10**9))
    return types['std_msgs/msg/Header'](*[0][:ros1], time, 'camera')


def raw(pixels, encoding, *, padding=0, big_endian=False, stamp=0.0, ros1=False):
    stored = pixels.astype(pixels.dtype.newbyteorder('>' if big_endian else '<'))
    rows = stored.reshape(len(pixels), -1).view('u1')
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=0xFF)
    height = len(pixels) * 2 // 3 if encoding.startswith('nv') else len(pixels)
    fields = height, pixels.shape[1], encoding, int(big_endian), rows.shape[1], rows.ravel()
    return typestore(ros1).types['sensor_msgs/msg/Image'](header(stamp, ros1), *fields)


def compressed(pixels, suffix, format_text, *, stamp=0.0, ros1=False):
    quality = [cv2.IMWRITE_JPEG_QUALITY, 100] if suffix == '.jpg' else []
    data = cv2.imencode(suffix, pixels, quality)[1].ravel()
    kind = typestore(ros1).types['sensor_msgs/msg/CompressedImage']
    return kind(header(stamp, ros1), format_text, data)


def info(calibration, stamp=0.0):
    types, empty = typestore().types, np.empty(0)
    whole = types['sensor_msgs/msg/RegionOfInterest'](0, 0, 0, 0, False)
    msg = types['sensor_msgs/msg/CameraInfo'](header(stamp), 0, 0, '', *[empty] * 4, 0, 0, whole)
    return calibration.fill_info(msg)
