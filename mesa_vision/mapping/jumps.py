"""Tells a jump of the localiser from a move of the camera."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from mesa_vision.camera.poses import Pose
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.misfits import Keyframe, Surfaces, motion_between, share_seen_through
from mesa_vision.mapping.sighting import DepthView

CORRECTION = (0.25, math.radians(5))
"""The metres and radians by which a localiser may correct odometry without it being a jump."""
SPREAD = 1.5
"""Seconds. A particle filter may spread one jump over the scans of this time."""
SURPRISE, SURPRISE_RATE = (0.3, 0.3), (0.7, 1.0)
"""Without odometry, the same for a departure from steady motion, and its growth a second."""
LONGEST_STEP = 3.0
"""Seconds. Without odometry, nothing is expected of a frame that comes later than this."""


class _Seen(NamedTuple):
    time: float
    pose: Pose
    view: DepthView

    def keyframe(self) -> Keyframe:
        return Keyframe(self.time, self.pose, Surfaces.of(self.view))


class Jumps:
    """Compares each pose with the one expected, and lets the depth decide where they differ."""

    def __init__(self) -> None:
        self._recent: deque[_Seen] = deque()
        self._velocity: tuple[Array, float] | None = None

    def update(self, time: float, pose: Pose, view: DepthView) -> Array | None:
        """If the localiser jumped, the 4×4 motion that takes earlier points to their new place."""
        now, recent = _Seen(time, pose, view), self._recent
        while len(recent) > 1 and time - recent[0].time > SPREAD:
            recent.popleft()
        jump = None
        if recent and pose.odometry is not None and recent[0].pose.odometry is not None:
            jump = self._against_odometry(now)
        elif recent and time - recent[-1].time <= LONGEST_STEP:
            jump = self._against_steady_motion(now)
        recent.append(now)
        return jump

    def _against_odometry(self, now: _Seen) -> Array | None:
        for before in self._recent[-1], self._recent[0]:
            if before.pose.odometry is not None and now.pose.odometry is not None:
                expected = np.linalg.inv(before.pose.odometry) @ now.pose.odometry
                if _is_surprise(before, now, expected, CORRECTION):
                    self._recent.clear()
                    return _jump(before, now, expected, trusted=True)
        return None

    def _against_steady_motion(self, now: _Seen) -> Array | None:
        before = self._recent[-1]
        seconds, step = now.time - before.time, np.linalg.inv(before.pose.matrix) @ now.pose.matrix
        velocity, self._velocity = self._velocity, (step, seconds)
        steady = velocity and 0.5 * seconds < velocity[1] < 2 * seconds
        expected = velocity[0] if velocity and steady else np.eye(4)
        limits = np.add(SURPRISE, np.multiply(SURPRISE_RATE, seconds))
        if not _is_surprise(before, now, expected, tuple(limits)):
            return None
        jump = _jump(before, now, expected, trusted=False)
        self._velocity = None if jump is None else (expected, seconds)
        return jump


def _is_surprise(before: _Seen, now: _Seen, expected: Array, limits: tuple[float, ...]) -> bool:
    metres, radians = motion_between(before.pose.matrix @ expected, now.pose.matrix)
    return metres > limits[0] or radians > limits[1]


def _jump(before: _Seen, now: _Seen, expected: Array, trusted: bool) -> Array | None:
    """The jump, unless the views show that the camera did not make the expected step.

    Where the views do not overlap, only a `trusted` expectation holds.
    """
    views = before.keyframe(), now.keyframe()
    as_posed = share_seen_through(*views, np.linalg.inv(before.pose.matrix) @ now.pose.matrix)
    as_expected = share_seen_through(*views, expected)
    if as_expected > as_posed + 0.02 or not (trusted or as_expected < 0.3):
        return None
    return np.asarray(now.pose.matrix @ np.linalg.inv(before.pose.matrix @ expected))
