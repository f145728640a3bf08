"""What a user says about a camera: which topics are its own, and how it is mounted."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mesa_vision.errors import InputError

ROTATIONS = (0, 90, 180, 270)


@dataclass(frozen=True)
class FrameOptions:
    """`left`, `right` and `depth` are topics, needed only where a bag leaves the choice open."""

    left: str | None = None
    right: str | None = None
    depth: str | None = None
    rotate: int = 0
    """Degrees clockwise that turn the pictures upright."""
    side_by_side: bool = False
    """Whether each picture holds the left view beside the right one."""
    sync_tolerance: float = 0.01
    """Seconds by which the stamps of a stereo pair may differ."""
    depth_unit: float | None = None
    """Metres in one step of the depth images, if not 0.001 for 16 bits and 1 for floats."""

    def __post_init__(self) -> None:
        if self.rotate not in ROTATIONS:
            raise InputError(f'rotate must be 0, 90, 180 or 270, not {self.rotate!r}')
        if not 0 <= self.sync_tolerance < math.inf:
            raise InputError(f'sync_tolerance must be 0 or more seconds, not {self.sync_tolerance}')
        if self.depth_unit is not None and not 1e-6 <= self.depth_unit <= 10:
            raise InputError(f'the depth unit is in metres, such as 0.00025, not {self.depth_unit}')
        if self.side_by_side and self.right:
            raise InputError('a side-by-side picture holds the right view: give no right topic')


DEFAULT_OPTIONS = FrameOptions()
