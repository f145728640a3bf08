"""Upright single views from a camera that is mounted turned, or that joins its two views."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image, View
from mesa_vision.camera.options import FrameOptions
from mesa_vision.errors import InputError

_CODES = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def arranged(frame: Frame, options: FrameOptions) -> Frame:
    """Split a side-by-side picture, then turn each view and its calibration. Decodes nothing."""
    if options.side_by_side and frame.left:
        if frame.right:
            raise InputError(f'{frame.name} has a right view of its own, so it is not side by side')
        left, right = partial(_half, frame.left, 0), partial(_half, frame.left, 1)
        frame = replace(frame, left=left, right=right)
    if not (degrees := options.rotate):
        return frame
    changes: dict[str, Any] = {'rotation': (frame.rotation + degrees) % 360}
    for name in 'left', 'right', 'depth':
        if view := getattr(frame, name):
            changes[name] = partial(_turned_view, view, degrees)
    for name in 'left_calibration', 'right_calibration':
        if calibration := getattr(frame, name):
            changes[name] = _turned_calibration(calibration, degrees)
    return replace(frame, **changes)


def turn(degrees: int) -> NDArray[np.float64]:
    """The rotation from a camera's optical frame to that of its picture turned clockwise."""
    cos, sin = np.rint([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def turned_points(points: NDArray[Any], size: tuple[int, int], degrees: int) -> NDArray[Any]:
    """Where (x, y) of a picture of (width, height) lie once it is turned clockwise."""
    rotation, centre = turn(degrees)[:2, :2], (np.array(size) - 1) / 2
    moved: NDArray[Any] = (points - centre) @ rotation.T + np.abs(rotation @ centre)
    return moved


def _half(joined: View, index: int) -> Image:
    image = joined()
    if image.shape[1] % 2:
        raise InputError(f'a picture {image.shape[1]} pixels wide is not two views side by side')
    return np.ascontiguousarray(np.hsplit(image, 2)[index])


def _turned_view(view: View, degrees: int) -> Image:
    return cv2.rotate(view(), _CODES[degrees])


@lru_cache(maxsize=8)
def _turned_calibration(camera: Calibration, degrees: int) -> Calibration:
    """The turned picture's calibration. R turns it back, so stereo still follows the baseline."""
    rotation, size = turn(degrees), (camera.width, camera.height)
    plane = rotation[:2, :2]
    K = np.reshape(camera.K, (3, 3))
    fx, fy = np.abs(plane @ K.diagonal()[:2])
    cx, cy = turned_points(K[:2, 2], size, degrees)
    D = list(camera.D)
    if len(D) >= 4 and not camera.fisheye:  # The tangential terms (p2, p1) turn like (x, y).
        D[3], D[2] = plane @ (D[3], D[2])
    width, height = size if degrees == 180 else size[::-1]
    R = tuple((np.reshape(camera.R, (3, 3)) @ rotation.T).flat)
    K_turned = (fx, 0, cx, 0, fy, cy, 0, 0, 1)
    return replace(camera, width=width, height=height, K=K_turned, D=tuple(D), R=R)
