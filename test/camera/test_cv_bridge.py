"""cv_bridge is the oracle. It runs in the system's Python: apt's python3-cv-bridge."""

import os
import pickle
import subprocess

import numpy as np
import pytest
from camera_messages import BAYER_ORDERS, COLOUR_ORDERS, compressed, raw

from mesa_vision.camera.messages import decode, fill_image

SYSTEM_PYTHON = '/usr/bin/python3'
CONVERT = """
import pickle, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import CompressedImage, Image

def convert(fields, encoding):
    if 'format' in fields:
        return CvBridge().compressed_imgmsg_to_cv2(CompressedImage(**fields), encoding)
    return CvBridge().imgmsg_to_cv2(Image(**fields), encoding)

pickle.dump([convert(*job).tolist() for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def cv_bridge(jobs):
    """Convert each (message, encoding)."""
    fields = ['height', 'width', 'encoding', 'is_bigendian', 'step', 'format']
    plain = [
        ({n: getattr(msg, n) for n in fields if hasattr(msg, n)} | {'data': bytes(msg.data)}, to)
        for msg, to in jobs
    ]
    if not os.path.exists(SYSTEM_PYTHON):
        pytest.skip(f'no {SYSTEM_PYTHON}')
    command = [SYSTEM_PYTHON, '-I', '-c', CONVERT]
    done = subprocess.run(command, input=pickle.dumps(plain), capture_output=True, env={})
    if b'ModuleNotFoundError' in done.stderr:
        pytest.skip('apt install python3-cv-bridge python3-sensor-msgs')
    assert done.returncode == 0, done.stderr.decode()
    return [np.array(pixels) for pixels in pickle.loads(done.stdout)]


def noise(bits, *channels):
    return np.random.default_rng(0).integers(0, 2**bits, (10, 16, *channels), f'u{bits // 8}')


def test_we_decode_what_cv_bridge_decodes():
    jobs = [
        (raw(noise(8, 2), 'yuv422'), 'bgr8'),
        (compressed(noise(8, 3), '.png', 'rgb8; png compressed bgr8'), 'bgr8'),
        (compressed(noise(8, 3), '.jpg', 'jpg'), 'bgr8'),
    ]
    for bits, big_endian in (8, False), (16, False), (16, True):
        sources = {'mono': noise(bits)} | {f'bayer_{order}': noise(bits) for order in BAYER_ORDERS}
        sources |= {order: noise(bits, len(order)) for order in COLOUR_ORDERS}
        for name, pixels in sources.items():
            msg = raw(pixels, f'{name}{bits}', big_endian=big_endian)
            jobs.append((msg, f'mono{bits}' if name == 'mono' else f'bgr{bits}'))
    for (msg, _), expected in zip(jobs, cv_bridge(jobs), strict=True):
        # Versions of OpenCV round differently.
        np.testing.assert_allclose(decode(msg), expected, atol=1, err_msg=str(msg)[:200])


def test_cv_bridge_reads_what_we_publish():
    images = [noise(8), noise(8, 3)[:, ::2], noise(16), noise(16, 3), noise(8) / np.float32(7)]
    jobs = [(fill_image(raw(noise(8), ''), image), 'passthrough') for image in images]
    for image, read in zip(images, cv_bridge(jobs), strict=True):
        np.testing.assert_array_equal(read, image)
