"""Pairs left, right and depth images by their stamps, for live topics and for bags."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

import numpy as np

T = TypeVar('T')
Side = Literal['left', 'right']
Stream = Literal['left', 'right', 'depth']

MAX_WAITING = 32
_MOST_UNANSWERED = 3
"""A camera that sends nothing while its partner sends this many images may be dead."""
_STAMP_BYTES = 16
_SAMPLES = 20_000


@dataclass(frozen=True)
class Pair(Generic[T]):
    """One moment. A side is None if its image never came; `jumped` if time went back."""

    stamp_ns: int
    left: T | None
    right: T | None
    jumped: bool = False
    depth: T | None = None


@dataclass
class _Camera(Generic[T]):
    waiting: list[Pair[T]] = field(default_factory=list)
    last_ns: int | None = None
    period_ns: float = math.inf
    unanswered: int = 0  # Images since the other camera's last.


class Pairer(Generic[T]):
    """Every left image comes out once, in order, with its right image if there is one.

    Stamps match within `tolerance` seconds, and always within less than half a frame period.
    An image waits `patience` seconds, by its own camera's stamps. If the other camera sent
    nothing in that time it is `dead`, and images pass without waiting until it is back.
    A right image comes out alone only while the left camera is dead.
    """

    def __init__(self, tolerance: float = 0.01, patience: float = 0.5) -> None:
        self.tolerance = tolerance
        self.patience = patience
        self.dead: Side | None = None
        self.unpaired = {'left': 0, 'right': 0}
        self._cameras: dict[Side, _Camera[T]] = {'left': _Camera(), 'right': _Camera()}

    def add(self, side: Side, stamp_ns: int, payload: T) -> list[Pair[T]]:
        """Take one image, and return the moments that it settles, oldest first."""
        other: Side = 'right' if side == 'left' else 'left'
        camera = self._cameras[side]
        elapsed = 0 if camera.last_ns is None else stamp_ns - camera.last_ns
        settled = self._release(side) if elapsed < 0 else []
        camera.last_ns = stamp_ns
        camera.period_ns = elapsed if elapsed > 0 else camera.period_ns
        camera.unanswered += 1
        self._cameras[other].unanswered = 0
        if self.dead == side:
            self.dead = None

        images: dict[Side, T] = {side: payload}
        camera.waiting.append(Pair(stamp_ns, images.get('left'), images.get('right'), elapsed < 0))
        partner = self._nearest(other, stamp_ns)
        if partner is not None:
            camera.unanswered = 0
            settled += self._release(other, partner) + self._release(side, len(camera.waiting) - 1)
            left, right = (each.waiting.pop(0) for each in self._cameras.values())
            return [*settled, replace(left, right=right.right)]

        waited = (stamp_ns - camera.waiting[0].stamp_ns) / 1e9
        # Stamps that stand still say nothing of the wait, so then the count alone decides.
        if camera.unanswered >= _MOST_UNANSWERED and not 0 < waited <= self.patience:
            self.dead = other
        if self.dead == other:
            return settled + self._release(other) + self._release(side)
        while len(camera.waiting) > MAX_WAITING or (
            stamp_ns - camera.waiting[0].stamp_ns > self.patience * 1e9
        ):
            settled += self._release(side, 1)
        return settled

    def flush(self) -> list[Pair[T]]:
        """Stop waiting, as at the end of a bag."""
        return self._release('left') + self._release('right')

    def _nearest(self, side: Side, stamp_ns: int) -> int | None:
        gaps = [abs(image.stamp_ns - stamp_ns) for image in self._cameras[side].waiting]
        period_ns = min(camera.period_ns for camera in self._cameras.values())
        if gaps and min(gaps) <= min(self.tolerance * 1e9, 0.45 * period_ns):
            return gaps.index(min(gaps))
        return None

    def _release(self, side: Side, count: int | None = None) -> list[Pair[T]]:
        """Give up on the oldest `count` images of a side, or on all."""
        waiting = self._cameras[side].waiting
        alone = waiting[:count]
        del waiting[:count]
        self.unpaired[side] += len(alone)
        return alone if side == 'left' or self.dead == 'left' else []


class Synchronizer(Generic[T]):
    """Pairs left with right images, and then each pair with its depth image.

    Depth comes from a sensor with a shutter of its own, so it gets twice the tolerance.
    """

    def __init__(self, tolerance: float = 0.01, patience: float = 0.5) -> None:
        self.stereo: Pairer[T] = Pairer(tolerance, patience)
        self.rgbd: Pairer[Any] = Pairer(2 * tolerance, patience)

    def absent(self, stream: Stream) -> None:
        """Do not wait for this stream, until an image comes on it."""
        if stream == 'depth':
            self.rgbd.dead = 'right'
        else:
            self.stereo.dead = stream

    def add(self, stream: Stream, stamp_ns: int, payload: T) -> list[Pair[T]]:
        """Take one image, and return the moments that it settles, oldest first."""
        if stream == 'depth':
            return self._joined(self.rgbd.add('right', stamp_ns, payload))
        return self._with_depth(self.stereo.add(stream, stamp_ns, payload))

    def flush(self) -> list[Pair[T]]:
        """Stop waiting, as at the end of a bag."""
        return self._with_depth(self.stereo.flush()) + self._joined(self.rgbd.flush())

    def _with_depth(self, pairs: list[Pair[T]]) -> list[Pair[T]]:
        return self._joined([m for p in pairs for m in self.rgbd.add('left', p.stamp_ns, p)])

    @staticmethod
    def _joined(moments: list[Pair[Any]]) -> list[Pair[T]]:
        return [replace(moment.left, depth=moment.right) for moment in moments if moment.left]


def fingerprint(data: Any) -> int:
    """A checksum of samples of an image, or of a serialised message without its stamp."""
    values = np.frombuffer(data, np.uint8)[_STAMP_BYTES:]
    return zlib.crc32(values[:: len(values) // _SAMPLES | 1].tobytes(), len(values))


class FrozenWatch:
    """Notices a camera that repeats its last image while its partner goes on.

    A single pair may not show this: a stale view can pass for a nearer or a farther scene.
    """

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
