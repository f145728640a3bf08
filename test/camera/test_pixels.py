import cv2
import numpy as np
import PIL.Image
import pytest

from mesa_vision.camera.pixels import as_image, resized, to_bgr8, white_level
from mesa_vision.errors import InputError


@pytest.mark.parametrize(('channels', 'kept'), [((), ()), ((1,), ()), ((2,), ()), ((4,), (3,))])
def test_alpha_is_dropped(channels, kept):
    image = as_image(np.zeros((5, 6, *channels), 'u1'))
    assert image.shape == (5, 6, *kept)
    assert image.flags.c_contiguous


@pytest.mark.parametrize(
    ('value', 'given', 'dtype'),
    [(3, '>u2', 'u2'), (3, 'i2', 'u2'), (3, 'i8', 'u1'), (300, 'i4', 'u2'), (-3, 'i2', 'f4')],
)
def test_other_numbers_keep_their_values(value, given, dtype):
    image = as_image(np.full((2, 2), value, given))
    assert image.dtype == np.dtype(dtype)
    assert (image == value).all()


@pytest.mark.parametrize(
    ('array', 'cause'),
    [
        (None, 'None'),
        (np.zeros((3, 8, 8)), r'shape \(3, 8, 8\)'),
        (np.zeros((0, 8)), r'shape \(0, 8\)'),
        (np.full((2, 2), np.nan), 'NaN'),
        (np.full((2, 2), 1e300), 'infinite'),
        ([['a']], 'numbers'),
    ],
)
def test_what_is_no_image_is_refused(array, cause):
    with pytest.raises(InputError, match=cause):
        as_image(array)


@pytest.mark.parametrize(('white', 'dtype'), [(4095, 'u2'), (65535, 'u2'), (1, 'f4'), (255, 'f4')])
def test_every_scale_looks_the_same_in_8_bits(white, dtype):
    image = (np.array([[0, 51, 204]]) / 255 * white).astype(dtype)
    assert white_level(image) == white
    assert to_bgr8(image).tolist() == [[[0] * 3, [51] * 3, [204] * 3]]


def ramp(white, dtype):
    return np.linspace(0, 0.9 * white, 200 * 200).reshape(200, 200).astype(dtype)


@pytest.mark.parametrize(
    ('white', 'dtype', 'hot'),
    [(4095, 'u2', 4096), (4095, 'u2', 65535), (1, 'f4', 1.02), (1, 'f4', 40), (255, 'f4', 256)],
)
def test_one_hot_pixel_leaves_white_where_it_is(white, dtype, hot):
    image = ramp(white, dtype)
    image[0, 0] = hot
    assert white_level(image) == white


def test_a_few_bright_spots_on_black_are_the_picture():
    image = np.full((200, 200), 100, 'u2')
    image[0, :3] = 40_000
    assert white_level(image) == 65535


@pytest.mark.parametrize('size', [(131, 97), (301, 150), (300, 202), (100, 1), (301, 202)])
def test_colour_shrinks_as_in_opencv(size):
    image = np.random.default_rng(0).integers(0, 256, (203, 320, 3), np.uint8)[:, :301]
    error = resized(image, size) - cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(int)
    assert np.abs(error).max() <= 1
    assert abs(error.mean()) < 0.01


@pytest.mark.parametrize('mode', ['RGB', 'RGBA', 'P', 'CMYK'])
def test_a_pillow_image_keeps_its_colours(mode):
    red = PIL.Image.new('RGB', (4, 3), (255, 51, 0)).convert(mode)
    assert as_image(red).tolist() == [[[0, 51, 255]] * 4] * 3


@pytest.mark.parametrize(('mode', 'value'), [('L', 7), ('LA', 7), ('I;16', 4000), ('F', 0.5)])
def test_a_grey_pillow_image_keeps_its_values(mode, value):
    assert as_image(PIL.Image.new(mode, (4, 3), value)).tolist() == [[value] * 4] * 3
