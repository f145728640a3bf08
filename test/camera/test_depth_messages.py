import struct
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from camera_messages import compressed, raw
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.camera.depth_messages import decode_depth
from mesa_vision.errors import InputError

METRES = np.array([[np.nan, 1.0, 1.003], [0.5, np.nan, np.nan]], 'f4')
MILLIMETRES = np.array([[0, 1000, 1003], [500, 0, 65535]], 'u2')


def compressed_depth(format_text, data, a=0, b=0):
    msg = compressed(MILLIMETRES, '.png', format_text)
    return replace(msg, data=struct.pack('<iff', 0, a, b) + bytes(data))


def png(values):
    return compressed(values, '.png', '').data


def rvl(*words):
    return struct.pack(f'<II{len(words)}I', 3, 2, *words)


@pytest.mark.parametrize(
    'msg',
    [
        raw(MILLIMETRES, '16UC1'),
        raw(MILLIMETRES, 'mono16', big_endian=True, padding=2),
        raw(np.array([[np.nan, 1, 1.003], [0.5, np.inf, -np.inf]], 'f4'), '32FC1'),
        compressed(MILLIMETRES, '.png', '16UC1; png compressed '),
        compressed_depth('16UC1; compressedDepth', png(MILLIMETRES)),
        compressed_depth(
            '32FC1; compressedDepth png',
            png(np.nan_to_num(np.rint(10100 / METRES - 1009)).astype('u2')),
            a=10100,
            b=-1009,
        ),
        # One hole; three pixels, in steps of 1000, 3 and -503; two holes; no pixels.
        compressed_depth('16UC1; compressedDepth rvl', rvl(0x138AF36D, 0xDF120000)),
    ],
)
def test_every_encoding_gives_the_same_metres(msg):
    depth = decode_depth(msg)
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, METRES, atol=2e-4)


@pytest.mark.parametrize(
    ('msg', 'cause'),
    [
        (raw(np.zeros((2, 3), 'u1'), 'mono8'), 'not uint8'),
        (compressed_depth('32FC1; compressedDepth', b''), 'no whole'),
        (compressed_depth('16UC1; compressedDepth rvl', rvl(0x138AF36D)), 'RVL data'),
    ],
)
def test_what_is_no_depth_is_named(msg, cause):
    with pytest.raises(InputError, match=cause):
        decode_depth(msg)


@given(st.binary(max_size=24))
def test_any_rvl_gives_depth_or_our_error(data):
    with suppress(InputError):
        msg = compressed_depth('16UC1; compressedDepth rvl', rvl() + data)
        assert decode_depth(msg).shape == (2, 3)
