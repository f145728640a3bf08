"""Tells a jump of the localiser from a move of the camera."""

from __future__ import annotations

import math

import numpy as np

from mesa_vision.camera.poses import Pose
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.sighting import DepthView

CORRECTION = (0.25, math.radians(5))
"""The metres and radians by which a localiser may correct odometry without it being a jump."""
SURPRISE, SURPRISE_RATE = (0.3, 0.3), (0.7, 1.0)
"""Without odometry, the same for a departure from steady motion, and its growth a second."""
LONGEST_STEP = 3.0
"""Seconds. Without odometry, nothing is expected of a frame that comes later than this."""


class Jumps:
    """Compares each pose with the one expected, and lets the depth decide where they differ."""

    def __init__(self) -> None:
        self._last: tuple[float, Pose, DepthView] | None = None
        self._velocity: tuple[Array, float] | None = None

    def update(self, time: float, pose: Pose, view: DepthView) -> Array | None:
        """If the localiser jumped, the 4×4 motion that takes earlier points to their new place."""
        last, self._last = self._last, (time, pose, view)
        if last is None:
            return None
        seconds, before = time - last[0], last[1]
        step = np.linalg.inv(before.matrix) @ pose.matrix
        velocity, self._velocity = self._velocity, (step, seconds)
        if pose.odometry is not None and before.odometry is not None:
            expected, limits = np.linalg.inv(before.odometry) @ pose.odometry, np.array(CORRECTION)
        elif seconds <= LONGEST_STEP:
            steady = velocity and 0.5 * seconds < velocity[1] < 2 * seconds
            expected = velocity[0] if velocity and steady else np.eye(4)
            limits = np.add(SURPRISE, np.multiply(SURPRISE_RATE, seconds))
        else:
            return None
        error = np.linalg.inv(expected) @ step
        angle = math.acos(np.clip((np.trace(error[:3, :3]) - 1) / 2, -1, 1))
        if np.linalg.norm(error[:3, 3]) <= limits[0] and angle <= limits[1]:
            return None
        if _agreement(last[2], view, expected) < max(0.3, _agreement(last[2], view, step) - 0.02):
            self._velocity = None
            return None
        self._velocity = expected, seconds
        return np.asarray(pose.matrix @ np.linalg.inv(before.matrix @ expected))


def _agreement(before: DepthView, view: DepthView, step: Array) -> float:
    """Of the points of a view, the share that the view before it shows at the same depth.

    `step` is the camera's motion between the two. Only points in both views count, unless they
    are few.
    """
    points = view.points(step=4).reshape(-1, 3)
    points = points[np.isfinite(points[:, 2])] @ step[:3, :3].T + step[:3, 3]
    ahead = points[points[:, 2] > 0.1]
    cells = np.rint(ahead[:, :2] / ahead[:, 2:] * before.pinhole[:2] + before.pinhole[2:])
    inside = ((cells >= 0) & (cells < before.depth.shape[::-1])).all(axis=1)
    columns, rows = cells[inside].astype(int).T
    alike = np.abs(before.depth[rows, columns] / ahead[inside, 2] - 1) < 0.07
    return float(alike.sum() / max(len(alike), 0.2 * len(points), 1))
