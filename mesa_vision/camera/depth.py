"""Depth from an RGB-D camera or a calibrated stereo pair."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.rectification import rays
from mesa_vision.camera.stereo import WORKING_WIDTH, match_pair
from mesa_vision.errors import InputError, NoView

_SMALLEST_DISPARITY = 0.25
_LEAST_MEASURED = 0.02
_FARTHEST = 150
"""Metres. Floats that are mostly larger than this are millimetres."""


def has_depth(frame: Frame) -> bool:
    """Whether the frame has registered depth, or two views that were calibrated as a pair."""
    left, right = frame.left_calibration, frame.right_calibration
    calibrated = left and right and left.offset != right.offset
    return bool(frame.depth or (frame.left and frame.right and calibrated))


def frame_depth(frame: Frame, size: tuple[int, int], *, fill: bool = True) -> NDArray[np.float32]:
    """Metres along the optical axis, on a (width, height) grid over the raw left image.

    Registered depth is used if there is some, else stereo. Without `fill`, holes are NaN.
    Raises NoView if the frame's images give no depth that could be true.
    """
    if frame.depth is None:
        return stereo_depth(frame, size, fill=fill)
    metres = frame.depth()
    _check_registered(metres, frame.left_calibration)
    if not fill:
        return _sampled(metres, size)
    step = max(1, metres.shape[1] // max(WORKING_WIDTH, size[0]))
    metres = _sampled(metres, (metres.shape[1] // step, max(1, metres.shape[0] // step)))
    return np.float32(1) / _averaged(_fill_holes(1 / metres), size)


def stereo_depth(frame: Frame, size: tuple[int, int], *, fill: bool = True) -> NDArray[np.float32]:
    """As `frame_depth`, from the two views alone."""
    disparity, camera, baseline = match_pair(frame)
    if np.mean(disparity > 0) < _LEAST_MEASURED:
        raise NoView(
            'the two views have nothing in common to measure depth by: '
            'they are blank or the same, or the calibration is wrong'
        )
    where, stretch = _raw_to_rectified(camera)
    at_unit_disparity = np.float32(camera.P[0] * baseline)
    if not fill:
        disparity = cv2.remap(disparity, where, None, cv2.INTER_NEAREST)
        disparity[disparity <= 0] = np.nan
        return _sampled(at_unit_disparity / (disparity * stretch), size)
    disparity = cv2.remap(
        _fill_holes(disparity), where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return at_unit_disparity / _averaged(np.maximum(disparity, _SMALLEST_DISPARITY) * stretch, size)


def _check_registered(metres: Image, camera: Calibration | None) -> None:
    height, width = metres.shape
    if camera and not camera.fits((width, height)):
        raise InputError(
            f'the depth image is {width}x{height}, so it is not registered to the picture, '
            f'whose calibration is for {camera.width}x{camera.height}'
        )
    some = metres[:: 1 + height // 100, :: 1 + width // 100]
    measured = some[some > 0]
    if measured.size < _LEAST_MEASURED * some.size:
        raise NoView('the depth image is empty: the sensor is covered, or all is out of its range')
    if np.median(measured) > _FARTHEST:
        raise NoView(
            f'the depths are over {_FARTHEST} m: floats must be metres, not millimetres. '
            'Give --depth-unit 0.001, or 0.01 for centimetres'
        )


def _sampled(metres: Image, size: tuple[int, int]) -> NDArray[np.float32]:
    """Resize without averaging: the mean across an edge would be a point in mid-air."""
    return np.asarray(cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)


def _averaged(nearness: Image, size: tuple[int, int]) -> NDArray[np.float32]:
    method = cv2.INTER_AREA if size[0] < nearness.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(nearness, size, interpolation=method), np.float32)


def _fill_holes(nearness: Image) -> Image:
    """Give a hole the farther of its two neighbours: most holes are hidden background."""
    filled = _fill_rows(np.where(nearness > 0, nearness, np.float32(np.inf)))
    if np.isinf(filled[:, 0]).any():  # Rows that are all hole are filled from above and below.
        filled = _fill_rows(filled.T).T
    return cv2.medianBlur(np.ascontiguousarray(filled), 5)


def _fill_rows(values: Image) -> Image:
    """Give each run of infinities along a row the lesser of the values at its two ends."""
    margins = (0, 0), (1, 1)
    holes = np.pad(np.isinf(values), margins).ravel()
    flat = np.pad(values, margins, constant_values=np.inf).ravel()
    before, last = np.flatnonzero(holes[1:] != holes[:-1]).reshape(-1, 2).T
    flat[holes] = np.minimum(flat[before], flat[last + 1]).repeat(last - before)
    return flat.reshape(len(values), -1)[:, 1:-1]


@lru_cache(maxsize=4)
def _raw_to_rectified(camera: Calibration) -> tuple[Image, Image]:
    """Each raw pixel's place in the rectified image, and its rectified depth over its own."""
    turned = rays(camera) @ np.reshape(camera.R, (3, 3)).T
    stretch = np.clip(turned[..., 2], 0.5, 2)
    P = np.reshape(camera.P, (3, 4))
    where = turned[..., :2] / np.maximum(turned[..., 2:], 1e-3) * P.diagonal()[:2] + P[:2, 2]
    view = camera.rectified()
    where = np.clip(where, 0, [view.width - 1, view.height - 1])
    return where.astype(np.float32), stretch.astype(np.float32)
