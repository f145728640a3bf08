"""The count of a room or a visit, and how its interval follows from those of the frames."""

from __future__ import annotations

import math
from dataclasses import dataclass

FUSION_ERROR = 0.15
"""The share of a count that errors common to all its objects may add or lose: those of depth and
pose, and a counter's bias in one room."""


@dataclass(frozen=True)
class Tally:
    """None is not known."""

    count: float | None = None
    low: float | None = None
    high: float | None = None
    seen: float | None = None
    """The share of the room's floor that the count covers."""
    lower_bound: bool = False
    """Whether this is only the highest count that two of three frames in a row reached."""


@dataclass(frozen=True)
class Margins:
    """Sums of the frames' margins, each divided by √(count + 1).

    Many frames of one object repeat its error, so more frames do not narrow an interval. Errors
    of different objects partly cancel, so it grows with the root of the count.
    """

    below: float = 0.0
    above: float = 0.0
    frames: int = 0

    def with_frame(self, count: float, low: float, high: float) -> Margins:
        """Add a frame, if its counter gives intervals."""
        if not (math.isfinite(low) and math.isfinite(high)):
            return self
        root = math.sqrt(count + 1)
        # A frame's lower end stops at 0, which would hide its margin.
        below = count - low if low > 0 else max(count, high - count)
        return Margins(
            self.below + below / root, self.above + (high - count) / root, self.frames + 1
        )

    def tally(self, count: float, seen: float | None = None, *, lower_bound: bool = False) -> Tally:
        """A count with its interval. A lower bound has no upper end."""
        count = max(count, 0.0)
        if not self.frames:
            return Tally(count, seen=seen, lower_bound=lower_bound)
        below, above = (
            math.hypot(margin / self.frames * math.sqrt(count + 1), FUSION_ERROR * count)
            for margin in (self.below, self.above)
        )
        high = None if lower_bound else count + above
        return Tally(count, max(count - below, 0.0), high, seen, lower_bound)
