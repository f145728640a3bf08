import io

import cv2
import numpy as np
import pytest
from PIL import Image

from mesa_vision.camera.jpeg import decode_jpeg
from mesa_vision.errors import InputError

TEXTURE = cv2.GaussianBlur(
    np.random.default_rng(0).integers(0, 255, (240, 320, 3), 'u1'), (0, 0), 1
)


def encoded(image, *options):
    return cv2.imencode('.jpg', image, options)[1].tobytes()


def by_opencv(data):
    return cv2.imdecode(np.frombuffer(data, 'u1'), cv2.IMREAD_UNCHANGED)


@pytest.mark.parametrize('image', [TEXTURE, TEXTURE[..., 0], np.zeros((2000, 2000), 'u1')])
@pytest.mark.parametrize('option', [cv2.IMWRITE_JPEG_OPTIMIZE, cv2.IMWRITE_JPEG_PROGRESSIVE])
def test_a_sound_jpeg_gives_the_pixels_that_opencv_gives(image, option):
    data = encoded(image, option, 1)
    np.testing.assert_array_equal(decode_jpeg(data), by_opencv(data))


@pytest.mark.parametrize(('marker', 'length'), [(b'\xff\xd9', 2000), (b'\xff\xda', 40)])
def test_a_webcams_padding_is_no_damage(marker, length):
    data = encoded(TEXTURE)
    padded = data.replace(marker, bytes(length) + marker)
    np.testing.assert_array_equal(decode_jpeg(padded), by_opencv(data))


@pytest.mark.parametrize('patch', [bytes(4096), np.random.default_rng(0).bytes(4096), None])
def test_damage_inside_and_a_missing_end_are_refused(patch):
    data = encoded(TEXTURE)
    with pytest.raises(InputError, match='damaged or cut short'):
        decode_jpeg(data[:5000] + (patch + data[9096:] if patch else b''))


def test_a_cmyk_jpeg_is_checked_too():
    file = io.BytesIO()
    Image.fromarray(TEXTURE).convert('CMYK').save(file, 'JPEG', quality=95)
    data = file.getvalue()
    np.testing.assert_array_equal(decode_jpeg(data), by_opencv(data))
    with pytest.raises(InputError, match='damaged or cut short'):
        decode_jpeg(data[:5000] + data[9096:])
