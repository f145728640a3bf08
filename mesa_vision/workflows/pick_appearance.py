"""A cheap summary of how a frame looks, for telling frames apart without a model."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized, to_bgr8
from mesa_vision.errors import InputError

_SIZE = 128, 96
_BANDS = 3
_LAB_BINS, _LAB_RANGES = [6, 8, 8], [0, 256, 104, 152, 104, 152]
_EDGE_STEPS = 0, 8, 16, 32, 64, 128, np.inf


def left_image(frame: Frame) -> Image:
    """Decode the view that dots lie on."""
    if frame.left is None:
        raise InputError(f'{frame.name}: there is no left view')
    return frame.left()


def appearance(frame: Frame) -> NDArray[np.float32]:
    """Histograms of colour and of edge strength in three horizontal bands, as a unit vector.

    Bands, unlike a grid, stay the same as the camera turns.
    """
    small = to_bgr8(resized(left_image(frame), _SIZE, rough=True))
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2LAB)
    lab[..., 1:] = lab[..., 1:].clip(_LAB_RANGES[2], _LAB_RANGES[3] - 1)
    edges = np.hypot(*cv2.spatialGradient(np.ascontiguousarray(lab[..., 0])))
    parts = []
    for colours, strengths in zip(np.split(lab, _BANDS), np.split(edges, _BANDS)):
        parts.append(cv2.calcHist([colours], [0, 1, 2], None, _LAB_BINS, _LAB_RANGES).ravel())
        parts.append(np.histogram(strengths, _EDGE_STEPS)[0])
    counts = np.concatenate(parts)
    return np.asarray(np.sqrt(counts / counts.sum()), np.float32)
