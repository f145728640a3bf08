"""Depth from an RGB-D camera or a calibrated stereo pair."""

from __future__ import annotations

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image, View
from mesa_vision.camera.rectification import coverage, rays, rectify
from mesa_vision.errors import InputError, NoView

WORKING_WIDTH = 384
"""Wider images are matched at this width: a weight per cell needs no finer depth."""

_BLOCK = 5
_SMALLEST_DISPARITY = 0.25
_LEAST_MATCHED = 0.02


def has_depth(frame: Frame) -> bool:
    """Whether the frame has registered depth, or two views that were calibrated as a pair."""
    left, right = frame.left_calibration, frame.right_calibration
    return bool(
        frame.depth
        or (frame.left and frame.right and left and right and left.offset != right.offset)
    )


def frame_depth(frame: Frame, size: tuple[int, int], *, fill: bool = True) -> NDArray[np.float32]:
    """Metres along the optical axis, on a (width, height) grid over the raw left image.

    Registered depth is used if there is some, else stereo. Without `fill`, holes are NaN.
    """
    if frame.depth is None:
        return stereo_depth(frame, size, fill=fill)
    metres = frame.depth()
    if not fill:  # A mean across an edge would be a point in mid-air.
        return cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
    nearness = np.nan_to_num(1 / metres[:: (step := 1 + metres.shape[1] // 400), ::step])
    return (1 / cv2.resize(_fill_holes(nearness), size, interpolation=cv2.INTER_AREA)).astype(
        np.float32
    )


def stereo_depth(frame: Frame, size: tuple[int, int], *, fill: bool = True) -> NDArray[np.float32]:
    """As `frame_depth`, from the two views alone."""
    if frame.left is None or frame.right is None:
        missing = 'left' if frame.left is None else 'right'
        raise InputError(f'stereo depth needs both views, but the {missing} image is missing')
    if frame.left_calibration is None or frame.right_calibration is None:
        missing = 'left' if frame.left_calibration is None else 'right'
        raise InputError(
            f'stereo depth needs the {missing} calibration: a calibrated camera_info topic, '
            f'or {missing}.yaml beside the images'
        )
    baseline = frame.right_calibration.offset - frame.left_calibration.offset
    if baseline <= 0:
        raise InputError(
            f'the calibration gives a baseline of {baseline + 0:.3g} m (P[3] of the right camera): '
            + ('left and right are swapped' if baseline else 'calibrate the two cameras as a pair')
        )

    # Both sides share the left camera's rectified view, so disparity 0 is infinitely far.
    camera = _at_working_size(frame.left_calibration)
    view = camera.rectified()
    # The matcher skips as many columns as it has disparities, so the view gets that many more.
    reach = 16 * math.ceil(view.width / 4 / 16)
    wide = view.sampled((view.width + reach, view.height), corner=(-reach, 0))
    left, left_seen = _rectified_grey(frame.left, frame.left_calibration, wide)
    right, right_seen = _rectified_grey(frame.right, frame.right_calibration, wide)
    disparity = _match(left, right, reach)
    disparity[~_seen_by_both(disparity, left_seen, right_seen, reach)] = 0
    disparity = disparity[:, reach:]
    where, stretch = _raw_to_rectified(camera)
    if not fill:
        disparity = cv2.remap(disparity, where, None, cv2.INTER_NEAREST)
        metres = view.P[0] * baseline / np.where(disparity > 0, disparity * stretch, np.nan)
        return cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
    disparity = _fill_holes(disparity)
    disparity = cv2.remap(disparity, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    shrinking = size[0] < camera.width
    nearness = cv2.resize(
        np.maximum(disparity, _SMALLEST_DISPARITY) * stretch,
        size,
        interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR,
    )
    return (view.P[0] * baseline / nearness).astype(np.float32)


def _at_working_size(camera: Calibration) -> Calibration:
    scale = min(1.0, WORKING_WIDTH / camera.rectified().width)
    return camera.resized((round(camera.width * scale), max(1, round(camera.height * scale))))


def _rectified_grey(raw: View, camera: Calibration, view: Calibration) -> tuple[Image, Image]:
    """A camera's image in the view, and where in it a whole block is real."""
    image = raw()
    height, width = image.shape[:2]
    if abs(width * camera.height / (height * camera.width) - 1) > 0.02:
        raise InputError(
            f'the image is {width}x{height}, but its calibration is for '
            f'{camera.width}x{camera.height}'
        )
    if min(view.width, view.height) < 4 * _BLOCK:
        raise InputError(f'an image of {width}x{height} is too small for stereo depth')
    camera = _at_working_size(camera)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    # Halving is much faster than averaging by any other ratio.
    while grey.shape[1] >= 2 * camera.width:
        half = (grey.shape[1] // 2, grey.shape[0] // 2)
        grey = cv2.resize(grey, half, interpolation=cv2.INTER_AREA)
    grey = cv2.resize(grey, (camera.width, camera.height), interpolation=cv2.INTER_LINEAR)
    # The same mean and contrast on both sides, whatever their exposure and bit depth.
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(grey))
    gain = 50 / max(deviation, 1e-6)
    grey = cv2.addWeighted(grey, gain, grey, 0, 128 - gain * mean, dtype=cv2.CV_8U)
    return rectify(grey, camera, view), coverage(camera, view, margin=_BLOCK // 2 + 1)


def _match(left: Image, right: Image, reach: int) -> Image:
    """Semi-global matching. Holes are zero or negative."""
    matcher = cv2.StereoSGBM.create(
        numDisparities=reach,
        blockSize=_BLOCK,
        P1=8 * _BLOCK**2,
        P2=64 * _BLOCK**2,
        disp12MaxDiff=1,
        preFilterCap=31,
        uniquenessRatio=10,
        speckleWindowSize=left.size // 600,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    disparity: Image = matcher.compute(left, right).astype(np.float32) / 16
    # A best match at the very end of the search is seldom a true one.
    disparity[disparity > reach - _BLOCK] = 0
    return disparity


def _seen_by_both(disparity: Image, left_seen: Image, right_seen: Image, reach: int) -> Image:
    """Where only one camera sees, the matcher still finds something, and it is wrong."""
    # The left camera alone sees a band about as wide as the disparity beside it.
    band = np.percentile(disparity[:, reach + reach // 2 : 2 * reach], 75, axis=1, keepdims=True)
    columns = np.arange(disparity.shape[1])
    beside_band = columns >= right_seen.argmax(axis=1)[:, None] + band
    partners = (columns - disparity.astype(int)).clip(0, columns[-1])
    seen: Image = left_seen & beside_band & np.take_along_axis(right_seen, partners, axis=1)
    return seen


def _fill_holes(disparity: Image) -> Image:
    """Give a hole the farther of its two neighbours: most holes are hidden background."""
    if np.mean(disparity > 0) < _LEAST_MATCHED:
        raise NoView(
            'the two views have nothing in common to measure depth by: '
            'they are blank or the same, or the calibration is wrong'
        )
    filled = np.where(disparity > 0, disparity, np.float32(np.inf))
    for _ in 'rows', 'columns':
        if np.isinf(filled).any():
            filled = np.minimum(_carry_right(filled), _carry_right(filled[:, ::-1])[:, ::-1])
        filled = filled.T
    return cv2.medianBlur(np.ascontiguousarray(filled), 5)


def _carry_right(values: Image) -> Image:
    columns = np.isfinite(values) * np.arange(values.shape[1], dtype=np.int16)
    return np.take_along_axis(values, np.maximum.accumulate(columns, axis=1), axis=1)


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
