"""An even sample of a patrol's frames, for drawing its path and its timeline."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mesa_vision.mapping.stay import Observation

MOST_ROWS = 2000


class Trace:
    """Each row is a time, x, y and the frame's count, with NaN for what is not known."""

    def __init__(self) -> None:
        self.rows: list[tuple[float, float, float, float]] = []
        self.frames = self.posed = self.sighted = self.counted = self.fused = 0
        self.without_depth, self.why_no_depth = 0, ''
        """How many counted frames had depth that could not be true, and the latest cause."""
        self._every = 1

    def add(self, frame: Observation, time: float) -> None:
        """Note a frame. When the rows are full, every second one goes."""
        sighting = frame.counted
        if self.frames % self._every == 0:
            x, y = frame.pose.matrix[:2, 3].tolist() if frame.pose else (math.nan, math.nan)
            self.rows.append((time, x, y, sighting.count if sighting else math.nan))
        if len(self.rows) > MOST_ROWS:
            self.rows, self._every = self.rows[::2], 2 * self._every
        self.frames += 1
        self.posed += bool(frame.pose)
        self.sighted += bool(frame.sighting)
        self.counted += bool(sighting)
        self.fused += bool(frame.pose and sighting and sighting.view)
        if sighting and sighting.why_no_depth:
            self.without_depth, self.why_no_depth = self.without_depth + 1, sighting.why_no_depth
