import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mesa_vision.camera.frame import Frame, decoded_once


def test_threads_share_one_decoding_and_an_unused_view_has_none():
    decoded = []

    def view():
        decoded.append(np.zeros((2, 2)))
        time.sleep(0.02)
        return decoded[-1]

    frame = decoded_once(Frame(view, view))
    with ThreadPoolExecutor(3) as pool:
        images = [pool.submit(frame.left) for _ in range(3)]
    assert len(decoded) == 1
    assert all(image.result() is decoded[0] for image in images)
    assert frame.depth is None
