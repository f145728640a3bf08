"""What has changed in a fixed camera's view, judged from past frames only."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.colour import Planes

DRIFT = 0.002
"""How far the background may move in one frame, in standard deviations of the intensity.
Any faster, and people who stand for a while fade into it."""
MOTION_PLANES = 2


class History:
    """The previous frame, and a running median that starts from the training frames' median."""

    def __init__(self, background: NDArray[np.float32]) -> None:
        self._previous = self._background = background

    def update(self, intensity: NDArray[np.float32]) -> Planes:
        """Return the absolute differences from the previous frame and from the background."""
        change = intensity - self._background
        planes = np.abs(np.stack([intensity - self._previous, change]))
        self._previous = intensity
        self._background = self._background + np.clip(change, -DRIFT, DRIFT)
        return planes
