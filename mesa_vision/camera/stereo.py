"""Disparity of a calibrated stereo pair, by semi-global matching."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image, SharedView, View
from mesa_vision.camera.pair_check import check_pair
from mesa_vision.camera.rectification import coverage, rectify
from mesa_vision.errors import InputError, NoView

WORKING_WIDTH = 384
"""Wider images are matched at this width: a weight per cell needs no finer depth."""

_BLOCK = 5
_BASELINES = 0.002, 3.0
"""Metres between which a robot's two cameras may lie apart."""

_matches: WeakKeyDictionary[SharedView, dict[Any, tuple[Image, Calibration, float]]] = (
    WeakKeyDictionary()
)


def match_pair(frame: Frame) -> tuple[Image, Calibration, float]:
    """The disparity, the left camera at the size whose rectified view it fills, and the baseline.

    Holes are zero or negative. Raises NoView for two views that are no pair. A frame that is
    decoded once is also matched once.
    """
    if not isinstance(frame.left, SharedView):
        return _match_views(frame)
    rest = frame.right, frame.left_calibration, frame.right_calibration, frame.frozen
    matches = _matches.setdefault(frame.left, {})
    if rest not in matches:
        matches[rest] = _match_views(frame)
    return matches[rest]


def _match_views(frame: Frame) -> tuple[Image, Calibration, float]:
    if frame.left is None or frame.right is None:
        missing = 'left' if frame.left is None else 'right'
        raise InputError(
            f'depth needs a registered depth image or both views, but the {missing} image '
            'is missing'
        )
    if frame.left_calibration is None or frame.right_calibration is None:
        missing = 'left' if frame.left_calibration is None else 'right'
        raise InputError(
            f'stereo depth needs the {missing} calibration: a calibrated camera_info topic, '
            f'or {missing}.yaml beside the images'
        )
    baseline = _baseline(frame.left_calibration, frame.right_calibration)
    if frame.frozen:
        raise NoView(
            f'the {frame.frozen} image is frozen: it stays the same while the other changes'
        )

    # Both sides share the left camera's rectified view, so disparity 0 is infinitely far.
    camera = _at_working_size(frame.left_calibration)
    wide, reach = _widened_view(camera)
    left, left_seen = _rectified_grey(frame.left, frame.left_calibration, wide)
    right, right_seen = _rectified_grey(frame.right, frame.right_calibration, wide)
    check_pair(
        [left.unstretched(reach), right.unstretched(reach)],
        [left_seen[:, reach:], right_seen[:, reach:]],
        reach,
        frame.left_calibration.width / camera.width,
    )
    disparity = _match(left.pixels, right.pixels, reach)
    disparity[~_seen_by_both(disparity, left_seen, right_seen, reach)] = 0
    return disparity[:, reach:], camera, baseline


def _baseline(left: Calibration, right: Calibration) -> float:
    """The sign is left to the pictures to tell: an OAK puts the baseline in the left P."""
    baseline = abs(right.offset - left.offset)
    if not baseline:
        raise InputError(
            'the calibration gives a baseline of 0 m (P[3] of the right camera): '
            'calibrate the two cameras as a pair'
        )
    if not _BASELINES[0] <= baseline <= _BASELINES[1]:
        raise NoView(
            f'the calibration gives a baseline of {baseline:.3g} m: P[3] of the right camera must '
            'be -P[0] times the baseline in metres, not in millimetres or another unit'
        )
    return baseline


class _Stretched(NamedTuple):
    """Pixels with a set mean and contrast, and the value that black has among them."""

    pixels: Image
    black: float

    def unstretched(self, first_column: int) -> Image:
        return self.pixels[:, first_column:] - np.float32(self.black)


@lru_cache(maxsize=8)
def _at_working_size(camera: Calibration) -> Calibration:
    scale = min(1.0, WORKING_WIDTH / camera.rectified().width)
    return camera.resized((round(camera.width * scale), max(1, round(camera.height * scale))))


@lru_cache(maxsize=4)
def _widened_view(camera: Calibration) -> tuple[Calibration, int]:
    """The rectified view and the largest disparity, by which the view is wider on its left.

    The matcher skips as many columns as it has disparities.
    """
    view = camera.rectified()
    reach = 16 * math.ceil(view.width / 4 / 16)
    return view.sampled((view.width + reach, view.height), corner=(-reach, 0)), reach


def _rectified_grey(raw: View, camera: Calibration, view: Calibration) -> tuple[_Stretched, Image]:
    """A camera's image in the view, and where in it a whole block is real."""
    image = raw()
    height, width = image.shape[:2]
    if not camera.fits((width, height)):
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
    stretched = _Stretched(rectify(grey, camera, view), 128 - gain * mean)
    return stretched, coverage(camera, view, margin=_BLOCK // 2 + 1)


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
    height, width = disparity.shape
    rows, columns = np.arange(height, dtype=np.int32)[:, None], np.arange(width, dtype=np.int32)
    beside_band = columns >= right_seen.argmax(axis=1)[:, None] + band
    partners = (columns - disparity.astype(np.int32)).clip(0, width - 1)
    seen: Image = left_seen & beside_band & right_seen.take(rows * width + partners)
    return seen
