"""Between a camera's raw pixels, their rays and the rectified image."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Image
from mesa_vision.errors import InputError

_PINHOLE_MODELS = (
    *('plumb_bob', 'rational_polynomial', 'radtan', 'radial-tangential'),
    *('brown conrady', 'modified brown conrady', 'inverse brown conrady'),  # RealSense's SDK
)
_WIDEST_ANGLE = np.radians(85)  # A ray must still meet the plane z = 1.


def rectify(image: Image, camera: Calibration, view: Calibration) -> Image:
    """A raw image of `camera`'s size, as the ideal camera in `view.P` would see it."""
    maps = _rectifying_maps(camera, view)
    return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=8)
def coverage(camera: Calibration, view: Calibration, margin: int) -> NDArray[np.bool_]:
    """The pixels of the view that lie `margin` or more inside both it and the raw image."""
    raw = np.ones((camera.height, camera.width), np.uint8)
    inside = cv2.remap(raw, *_rectifying_maps(camera, view), cv2.INTER_LINEAR)
    return cv2.erode(inside, np.ones((2 * margin + 1,) * 2, np.uint8), borderValue=0).astype(bool)


@lru_cache(maxsize=8)
def _rectifying_maps(camera: Calibration, view: Calibration) -> tuple[Image, Image]:
    fisheye, distortion = _distortion(camera)
    maps: tuple[Image, Image] = (cv2.fisheye if fisheye else cv2).initUndistortRectifyMap(
        np.reshape(camera.K, (3, 3)),
        distortion,
        np.reshape(camera.R, (3, 3)),
        np.reshape(view.P, (3, 4))[:, :3],
        (view.width, view.height),
        cv2.CV_16SC2,
    )
    return maps


@lru_cache(maxsize=8)
def rays(camera: Calibration) -> NDArray[np.float32]:
    """For each raw pixel, the point at depth 1 in the camera's optical frame: (h, w, 3)."""
    fisheye, distortion = _distortion(camera)
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))).astype(float)
    sensor_tilt = np.zeros(14) if fisheye else distortion * (np.arange(14) >= 12)
    bent = cv2.undistortPoints(pixels.reshape(-1, 1, 2), np.reshape(camera.K, (3, 3)), sensor_tilt)
    points = bent = bent.reshape(pixels.shape)
    # OpenCV's own iteration does not converge for wide lenses. A table inverts the radial part
    # exactly, and only the small rest needs iterating.
    if distortion.any() or fisheye:
        radii, angles = _radial_table(fisheye, distortion)
        for step in range(1 if fisheye else 8):
            radial = bent - _decentring(points, distortion) if step else bent
            radius = np.maximum(np.hypot(radial[..., :1], radial[..., 1:]), 1e-9)
            points = radial / radius * np.tan(np.interp(radius, radii, angles))
    result = np.dstack([points, np.ones(pixels.shape[:2])]).astype(np.float32)
    result.flags.writeable = False
    return result


def _radial_table(fisheye: bool, distortion: Image) -> tuple[Image, Image]:
    """Rising radii in the image plane, and the angles from the axis that the lens puts there."""
    angles = np.linspace(0, _WIDEST_ANGLE, 4096)
    if fisheye:
        radii = angles * polyval(angles**2, [1, *distortion])
    else:
        tangents = np.tan(angles)
        above, below = (polyval(tangents**2, [1, *distortion[k]]) for k in ([0, 1, 4], [5, 6, 7]))
        radii = tangents * above / below
    # A fitted polynomial may turn back, and a fitted fraction may have a pole. No lens does.
    slopes = np.gradient(radii, np.tan(angles))
    real = (slopes > 0) & (slopes < 3)
    return np.maximum.accumulate(radii[real]), angles[real]


def _decentring(points: Image, distortion: Image) -> Image:
    """The shift of (h, w, 2) points by the tangential and thin-prism coefficients."""
    x, y, (p1, p2), prism = points[..., 0], points[..., 1], distortion[2:4], distortion[8:12]
    r2 = x * x + y * y
    across = 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (prism[0] + prism[1] * r2)
    down = 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (prism[2] + prism[3] * r2)
    return np.dstack([across, down])


def back_project(camera: Calibration, depth: Image) -> NDArray[np.float32]:
    """The (h, w, 3) points, in the optical frame, of a depth map that covers the raw image."""
    height, width = depth.shape
    return rays(camera.resized((width, height))) * depth[..., None].astype(np.float32)


def _distortion(camera: Calibration) -> tuple[bool, NDArray[np.float64]]:
    """Whether the lens is a fisheye, and its coefficients as OpenCV takes them."""
    model, fisheye = camera.model.lower(), camera.fisheye
    length = 4 if fisheye else 14
    if any(camera.D[length:]) or (any(camera.D) and not fisheye and model not in _PINHOLE_MODELS):
        raise InputError(
            f'the distortion model {camera.model!r} with {len(camera.D)} coefficients is not '
            'supported: use plumb_bob, rational_polynomial or equidistant'
        )
    return fisheye, np.array((camera.D + (0.0,) * length)[:length])
