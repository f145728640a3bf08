import array
import struct
import zlib
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from camera_messages import BAYER_ORDERS, COLOUR_ORDERS, compressed, header, pixels_in, raw, scene
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.camera.messages import decode, fill_image, stamp_ns, unpack
from mesa_vision.camera.pixels import to_bgr8
from mesa_vision.errors import InputError

FAMILIES = [*COLOUR_ORDERS, *(f'bayer_{order}' for order in BAYER_ORDERS)]
YUV = ['yuv422', 'uyvy', 'yuv422_yuy2', 'yuyv', 'nv12', 'nv21']


def assert_shows(image, expected, within):
    assert image.shape == expected.shape
    assert np.abs(image.astype(int) - expected).max() <= within


@pytest.mark.parametrize('family', ['mono', *FAMILIES])
@pytest.mark.parametrize(('bits', 'white'), [(8, 255), (16, 4095), (16, 65535)])
def test_one_scene_gives_the_same_pixels_in_every_encoding(family, bits, white):
    encoding = f'{family}{bits}'
    pixels = pixels_in(encoding, np.rint(scene() * (white / 255)).astype(f'u{bits // 8}'))
    expected = to_bgr8(pixels_in('mono8', scene())) if family == 'mono' else scene()
    for padding, big_endian in (0, False), (3, False), (0, True), (5, True):
        image = decode(raw(pixels, encoding, padding=padding, big_endian=big_endian))
        assert image.dtype == pixels.dtype
        assert image.flags.c_contiguous
        assert_shows(to_bgr8(image), expected, within=4 if 'bayer' in family else 0)


@pytest.mark.parametrize('encoding', YUV)
def test_yuv_gives_the_same_scene(encoding):
    assert_shows(decode(raw(pixels_in(encoding, scene()), encoding, padding=4)), scene(), within=5)


@pytest.mark.parametrize(
    ('format_text', 'stored', 'suffix'),
    [
        ('jpeg', 'bgr8', '.jpg'),
        ('jpg', 'bgr8', '.jpg'),
        ('png', 'bgra8', '.png'),
        ('', 'bgr8', '.png'),
        ('rgb8', 'bgr8', '.jpg'),
        ('bgr8; jpeg compressed bgr8', 'bgr8', '.jpg'),
        ('rgb8; jpeg compressed bgr8', 'bgr8', '.jpg'),
        ('rgba16; jpeg compressed bgr8', 'bgr8', '.jpg'),
        ('bgr8; jpeg compressed rgb8', 'rgb8', '.jpg'),
        ('rgb8; jpeg compressed', 'rgb8', '.jpg'),
        ('yuv422; jpeg compressed bgr8', 'bgr8', '.jpg'),
        ('yuv422_yuy2; jpeg compressed mono8', 'mono8', '.jpg'),
        ('mono8; jpeg compressed ', 'mono8', '.jpg'),
        ('mono16; jpeg compressed mono8', 'mono8', '.jpg'),
        ('mono16; png compressed ', 'mono16', '.png'),
        ('rgb16; png compressed bgr16', 'bgr16', '.png'),
        ('rgba8; png compressed bgra8', 'bgra8', '.png'),
        ('rgb8; tiff compressed ', 'rgb8', '.tiff'),
        ('bgr16; tiff compressed ', 'bgr16', '.tiff'),
        ('bayer_rggb8; jpeg compressed ', 'bayer_rggb8', '.jpg'),
        ('bayer_grbg8; jpeg compressed bayer_grbg8', 'bayer_grbg8', '.jpg'),
        ('bayer_rggb8; jpeg compressed mono8', 'mono8', '.jpg'),
        ('bayer_rggb8; jpeg compressed bgr8', 'bgr8', '.jpg'),
        ('bayer_bggr8; png compressed ', 'bayer_bggr8', '.png'),
        ('bayer_gbrg16; png compressed ', 'bayer_gbrg16', '.png'),
    ],
)
def test_every_compressed_format_gives_the_same_scene(format_text, stored, suffix):
    source = scene().astype('u2') * 257 if '16' in stored else scene()
    image = decode(compressed(pixels_in(stored, source), suffix, format_text))
    expected = to_bgr8(pixels_in('mono8', scene())) if 'mono' in stored else scene()
    assert image.dtype == source.dtype
    assert_shows(to_bgr8(image), expected, within=6)


def test_row_padding_is_ignored():
    pixels = np.arange(12, dtype='u1').reshape(2, 2, 3)
    padded = raw(pixels, 'rgb8', padding=2)
    assert padded.step == 8
    assert (decode(padded) == decode(raw(pixels, 'rgb8'))).all()


def test_big_endian_swaps_16_bits_and_leaves_8_alone():
    msg = replace(raw(np.zeros((1, 1), 'u2'), 'mono16'), is_bigendian=1, data=b'\x01\x02')
    assert decode(msg).tolist() == [[258]]
    assert (decode(replace(raw(scene(), 'bgr8'), is_bigendian=1)) == scene()).all()


@pytest.mark.parametrize(
    ('change', 'named'),
    [
        ({'step': 0}, 'step is 0'),
        ({'data': b'123'}, 'data has 3 bytes'),
        ({'width': 0}, 'width 0'),
        ({'encoding': 'h264'}, "encoding 'h264'"),
        ({'encoding': 'yuv422', 'width': 31}, 'width 31'),
        ({'encoding': 'bayer_rggb8', 'height': 2}, 'height 2'),
        ({'encoding': '16UC1'}, "'16UC1' is a depth image"),
        ({'encoding': '32FC1'}, "'32FC1' is a depth image"),
    ],
)
def test_a_malformed_image_names_its_field(change, named):
    with pytest.raises(InputError, match=named):
        decode(replace(raw(scene(), 'bgr8'), **change))


@pytest.mark.parametrize('format_text', ['16UC1; png compressed ', 'mono16; compressedDepth png'])
def test_compressed_depth_is_refused(format_text):
    with pytest.raises(InputError, match='is a depth image'):
        decode(compressed(np.zeros((4, 4), 'u2'), '.png', format_text))


@pytest.mark.parametrize('suffix', ['.jpg', '.png'])
@pytest.mark.parametrize('kept', [0, 0.1, 0.9])
def test_a_cut_compressed_image_is_refused(suffix, kept):
    msg = compressed(scene(160, 120), suffix, suffix[1:])
    with pytest.raises(InputError, match=r'no whole JPEG, PNG|JPEG data is damaged or cut short'):
        decode(replace(msg, data=msg.data[: int(kept * len(msg.data))]))


def test_a_jpeg_may_end_in_padding():
    msg = compressed(scene(), '.jpg', 'jpeg')
    assert_shows(decode(replace(msg, data=np.pad(msg.data, (0, 99)))), scene(), within=6)


@pytest.mark.parametrize('side', [9_000, 30_000])
def test_a_huge_declared_size_is_refused_before_decoding(side):
    msg = compressed(scene(), '.png', 'png')
    data = bytearray(msg.data)
    data[16:24] = struct.pack('>II', side, side)
    data[29:33] = struct.pack('>I', zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match='over the limit'):
        decode(replace(msg, data=data))


@given(
    encoding=st.sampled_from([*YUV, 'mono16', 'rgba8', 'bayer_rggb16', '8UC3', '']),
    sizes=st.tuples(*[st.integers(0, 12) | st.just(2**32 - 1)] * 2, st.integers(0, 48)),
    length=st.integers(0, 800),
)
def test_any_image_gives_pixels_or_our_error(encoding, sizes, length):
    fields = dict(zip(['height', 'width', 'step'], sizes), encoding=encoding, data=bytes(length))
    with suppress(InputError):
        assert decode(replace(raw(scene(), 'bgr8'), **fields)).shape[:2] == sizes[:2]


@pytest.mark.filterwarnings('ignore')
@given(
    suffix=st.sampled_from(['.jpg', '.png', '.tiff']),
    damage=st.dictionaries(st.integers(-150, 150), st.integers(0, 255), max_size=4),
)
def test_any_compressed_image_gives_pixels_or_our_error(suffix, damage):
    msg = compressed(scene(), suffix, 'rgb8; compressed ')
    msg.data[list(damage)] = list(damage.values())
    with suppress(InputError):
        assert decode(msg).shape[2:] in ((), (3,))


@pytest.mark.parametrize('field', [np.empty(0, 'u1'), array.array('B', b'old')])
@pytest.mark.parametrize(
    ('image', 'encoding'),
    [
        (scene()[::2, ::2], 'bgr8'),
        (scene().astype('>u2'), 'bgr16'),
        (scene()[..., 0], 'mono8'),
        (scene()[..., 0].astype('u2'), 'mono16'),
        (scene()[..., 0].astype('f4') / 7, '32FC1'),
    ],
)
def test_a_filled_message_reads_back(field, image, encoding):
    msg = fill_image(replace(raw(scene(), 'rgb8'), data=field), image)
    assert msg.encoding == encoding
    assert len(msg.data) == msg.step * msg.height
    assert (unpack(msg) == image).all()


def test_stamps_keep_every_nanosecond():
    stamp = header().stamp
    stamp.sec, stamp.nanosec = np.int32(1_700_000_000), np.uint32(1)
    assert stamp_ns(replace(header(), stamp=stamp)) == 1_700_000_000_000_000_001


@pytest.mark.parametrize('transport', ['h264', 'hevc', 'zstd'])
def test_a_transport_that_one_message_cannot_be_read_from_is_named(transport):
    with pytest.raises(InputError, match=f"'{transport}' transport.*republish"):
        decode(compressed(scene(), '.png', transport))
