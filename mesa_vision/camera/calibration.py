"""One camera's calibration, as CameraInfo gives it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_vision.errors import InputError

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_FISHEYE_MODELS = ('equidistant', 'fisheye', 'kannala_brandt', 'kannala_brandt4')
_ZED_RAW_RIGHT = re.compile(
    r'right_raw(_gray)?/image_raw_(color|gray)|right/(color|gray)/raw/image'
)
"""On these topics a ZED gives R in ROS's axes: x forward, y left and z up."""
_TO_OPTICAL = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


@dataclass(frozen=True)
class Calibration:
    """For images of `width` by `height`. The matrices are flat and row-major, as in ROS."""

    width: int
    height: int
    K: tuple[float, ...]
    D: tuple[float, ...]
    R: tuple[float, ...]
    P: tuple[float, ...]
    model: str = 'plumb_bob'

    def __post_init__(self) -> None:
        for name, length in ('K', 9), ('D', None), ('R', 9), ('P', 12):
            values = _flat(getattr(self, name))
            if length not in (None, len(values)):
                raise InputError(f'{name} has {len(values)} numbers, not {length}')
            if not np.isfinite(values).all():
                raise InputError(f'{name} holds NaN or infinity')
            object.__setattr__(self, name, values)
        if self.fisheye and len(self.D) == 8 and not any(self.D[2:4] + self.D[6:]):
            # Orbbec's driver puts a fisheye's k1 to k4 in their places of rational_polynomial.
            object.__setattr__(self, 'D', self.D[:2] + self.D[4:6])
        if min(self.width, self.height, self.K[0], self.K[4], self.P[0], self.P[5]) <= 0:
            raise InputError('the image size and the focal lengths in K and P must be positive')

    @classmethod
    def pinhole(cls, width: int, height: int, focal: float, baseline: float = 0.0) -> Calibration:
        """An ideal camera, `baseline` metres to the right of its pair's left camera."""
        K = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        P = np.column_stack([K, [0.0 - focal * baseline, 0, 0]])
        return cls(width, height, _flat(K), (0.0,) * 5, _IDENTITY, _flat(P))

    @classmethod
    def from_info(cls, msg: Any, topic: str = '') -> Calibration | None:
        """The calibration of the images as published, or None if the camera has none.

        `topic` is that of the images. CameraInfo describes the raw image even beside an
        `image_rect` topic, which must not be rectified again.
        """
        # ROS 1 names these fields in upper case.
        K, D, R, P = (_flat(getattr(msg, n if hasattr(msg, n) else n.upper())) for n in 'kdrp')
        roi = msg.roi
        x_step, y_step = max(int(msg.binning_x), 1), max(int(msg.binning_y), 1)
        size = int(roi.width or msg.width) // x_step, int(roi.height or msg.height) // y_step
        fields = int(msg.width), int(msg.height), K, D, R, P, msg.distortion_model
        try:
            return _published(fields, topic, size, (roi.x_offset, roi.y_offset), (x_step, y_step))
        except InputError:
            return None

    def fill_info(self, msg: Any) -> Any:
        """Put this calibration into a ROS 2 CameraInfo, and return the message."""
        msg.width, msg.height, msg.distortion_model = self.width, self.height, self.model
        msg.d = np.array(self.D) if isinstance(msg.d, np.ndarray) else list(self.D)
        msg.k, msg.r, msg.p = np.array(self.K), np.array(self.R), np.array(self.P)
        return msg

    @property
    def focal(self) -> float:
        """The raw image's focal length in pixels."""
        return self.K[0]

    @property
    def offset(self) -> float:
        """Metres to the right of the pair's left camera."""
        return -self.P[3] / self.P[0]

    @property
    def fisheye(self) -> bool:
        """Whether the distortion is a function of the angle from the axis."""
        return self.model.lower() in _FISHEYE_MODELS

    @property
    def sideways(self) -> bool:
        """Whether rectifying takes a quarter turn, so that width and height change places."""
        return abs(self.R[1]) > abs(self.R[0])

    def fits(self, size: tuple[int, int]) -> bool:
        """Whether an image of (width, height) may be this camera's, at any resolution."""
        return abs(size[0] * self.height / (size[1] * self.width) - 1) <= 0.02

    def same_view(self, other: Calibration, tolerance: float) -> bool:
        """Whether this camera's images, once resized, are `other`'s raw or rectified ones.

        `tolerance` is a share of the width.
        """
        K = self.resized((other.width, other.height)).K
        views = other, other.rectified()
        return any(np.allclose(K, view.K, rtol=0, atol=tolerance * other.width) for view in views)

    def rectified(self) -> Calibration:
        """The ideal camera that P describes."""
        size = (self.height, self.width) if self.sideways else (self.width, self.height)
        K = _flat(np.reshape(self.P, (3, 4))[:, :3])
        return Calibration(*size, K, (0.0,) * 5, _IDENTITY, self.P)

    def resized(self, size: tuple[int, int]) -> Calibration:
        """The calibration of the same view, resized to (width, height)."""
        return self.sampled(size, (0, 0), (self.width / size[0], self.height / size[1]))

    def sampled(
        self, size: tuple[int, int], corner: tuple[int, int], step: tuple[float, float] = (1, 1)
    ) -> Calibration:
        """The calibration of an image that starts at (x, y), with pixels `step` times as large."""
        order = -1 if self.sideways else 1
        K = _to_sampled(corner, step) @ np.reshape(self.K, (3, 3))
        P = _to_sampled(corner[::order], step[::order]) @ np.reshape(self.P, (3, 4))
        return replace(self, width=size[0], height=size[1], K=_flat(K), P=_flat(P))


@lru_cache(maxsize=16)  # A camera sends the same CameraInfo with every image.
def _published(
    fields: tuple[Any, ...],
    topic: str,
    size: tuple[int, int],
    corner: tuple[int, int],
    step: tuple[int, int],
) -> Calibration:
    """Correct the quirks of drivers, then apply the region of interest and the binning."""
    width, height, K, D, R, P, model = fields
    # Drivers without a stereo calibration often leave R and P at zero.
    R = R if any(R) else _IDENTITY
    P = P if any(P) else (*K[0:3], 0.0, *K[3:6], 0.0, *K[6:9], 0.0)
    calibration = Calibration(width, height, K, D, R, P, model)
    if _ZED_RAW_RIGHT.search(topic) and P[:3] == K[:3]:
        turn = _TO_OPTICAL @ np.reshape(R, (3, 3)) @ _TO_OPTICAL.T
        calibration = replace(calibration, R=_flat(turn))
    # An OAK publishes rectified images as image_raw, with D and R's diagonal overwritten.
    oak = not any(D) and R[::4] == (1, 1, 1) and R != _IDENTITY
    if oak or '/image_rect' in f'/{topic}':
        calibration = calibration.rectified()
    return calibration.sampled(size, corner, step)


def _to_sampled(corner: tuple[int, ...], step: tuple[float, ...]) -> NDArray[np.float64]:
    """The matrix from pixels of the full image to those of the cropped and scaled one."""
    matrix: NDArray[np.float64] = np.eye(3)
    for axis in 0, 1:
        matrix[axis, axis] = 1 / step[axis]
        matrix[axis, 2] = (0.5 - corner[axis]) / step[axis] - 0.5
    return matrix


def _flat(values: ArrayLike) -> tuple[float, ...]:
    return tuple(np.asarray(values, dtype=float).ravel().tolist())
