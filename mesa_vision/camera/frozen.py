"""Tells a camera that repeats its last image while its partner goes on.

A single pair may not show this: a stale view can pass for a nearer or a farther scene.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

_STAMP_BYTES = 16
_SAMPLES = 20_000


def fingerprint(data: Any) -> int:
    """A number that is equal for equal image data, be it bare or in a serialised message."""
    values = np.frombuffer(data, np.uint8)[_STAMP_BYTES:]
    return zlib.crc32(values[:: len(values) // _SAMPLES | 1].tobytes(), len(values))


class FrozenWatch:
    """Compares each stereo pair with the one before."""

    def __init__(self) -> None:
        self._before: tuple[int | None, int | None] = None, None

    def update(self, left: int | None, right: int | None) -> str:
        """Take the fingerprints, with None for a missing image, and return `Frame.frozen`."""
        before, self._before = self._before, (left, right)
        if None in (*before, left, right):
            return ''
        return frozen_side(left == before[0], right == before[1])


def frozen_side(left_repeats: bool, right_repeats: bool) -> str:
    """`Frame.frozen`. Where both repeat, as in a simulator at rest, they are still a pair."""
    return '' if left_repeats == right_repeats else 'left' if left_repeats else 'right'
