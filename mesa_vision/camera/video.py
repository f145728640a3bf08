"""Pictures out of a stream of video packets, be it a file's or a topic's."""

from __future__ import annotations

import math
import re
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import av
import numpy as np

from mesa_vision.camera.frame import Image, View
from mesa_vision.camera.messages import MAX_PIXELS
from mesa_vision.errors import InputError

_DELAY = 12
"""Packets by which a picture may come out of the decoder later than it went in."""
_LEADING = 5
"""The most B-frames in a row that encoders make by default, and their key frame."""

_ZEROED = re.compile(rb'\x00{16}[\x02-\xff]')  # H.264 and H.265 escape every run of zeros.


class Packet(NamedTuple):
    """One coded picture. `number` counts packets in the order of decoding."""

    number: int
    stamp_ns: int
    key: bool
    where: str
    """Starts any error message about the picture."""
    coded: Any = None
    """PyAV's packet."""
    damaged: bool = False
    shown: bool = True
    """False for one that an edit has cut away, and that only other pictures build on."""
    note: Any = None
    """Whatever the caller wants back with the picture."""


Presented = tuple[Packet, View | None]
"""A packet whose turn it is to be shown, with its view. The view is None if the packet needs
earlier ones that are missing, or holds half a picture."""


class _PresentationOrder:
    """Reorders packets from the order of decoding to that of their stamps, with a short delay."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, int, Packet]] = []
        self._epoch, self._last_ns = 0, -math.inf

    def add(self, packet: Packet) -> Iterator[Presented]:
        """Take the next packet, and give the picture that is now due, if any."""
        if packet.shown:
            if packet.stamp_ns < self._last_ns:  # The clock was set back.
                self._epoch, self._last_ns = self._epoch + 1, -math.inf
            self._waiting.append((self._epoch, packet.stamp_ns, packet.number, packet))
        return self._release(_DELAY)

    def flush(self) -> Iterator[Presented]:
        """Give the pictures that are left at the end of the stream."""
        return self._release(0)

    def play(self, packets: Iterable[Packet]) -> Iterator[Presented]:
        """Give the pictures of a whole stream."""
        for packet in packets:
            yield from self.add(packet)
        yield from self.flush()

    def _release(self, keep: int) -> Iterator[Presented]:
        self._waiting.sort()
        while len(self._waiting) > keep:
            epoch, stamp_ns, _, packet = self._waiting.pop(0)
            self._last_ns = stamp_ns if epoch == self._epoch else self._last_ns
            yield packet, self._view(packet)

    def _view(self, packet: Packet) -> View | None:
        raise NotImplementedError


class Decoder(_PresentationOrder):
    """Decodes as it goes. From a damaged packet to the next key frame, the views raise.

    Pictures take the stamps in rising order, which is also right for a publisher that stamps
    packets as they leave its encoder. `pixel_aspect` is a stored pixel's width over its height.
    """

    def __init__(self, context: Any, pixel_aspect: float = 1) -> None:
        super().__init__()
        self._context, self._pixel_aspect = context, pixel_aspect
        context.thread_count = 1  # With more, errors surface at other packets, or not at all.
        context.options = {'max_pixels': str(MAX_PIXELS)}
        # The other decoders mark a damaged picture, and would also stop at harmless metadata.
        if context.name in ('hevc', 'mjpeg'):
            context.options |= {'err_detect': 'explode'}
        self._keys = [-1]  # The numbers of the key frames.
        self._first_damage: dict[int, int] = {}  # The first damaged packet after each key frame.
        self._key_stamp_ns = -math.inf
        # Pictures that are shown before their key frame, and so build on the previous one too.
        self._leading: set[int] = set()
        self._undecoded: set[int] = set()
        self._decoded: deque[tuple[int, av.VideoFrame]] = deque()

    def add(self, packet: Packet) -> Iterator[Presented]:
        if packet.key:
            self._keys.append(packet.number)
            self._key_stamp_ns = packet.stamp_ns
        elif packet.stamp_ns < self._key_stamp_ns:
            self._leading.add(packet.number)
        if packet.shown:
            self._undecoded.add(packet.number)
        packet.coded.pts, packet.coded.dts = packet.number, None
        zeroed = self._context.name in ('h264', 'hevc') and _is_zeroed(bytes(packet.coded))
        decoded = packet.coded.size > 0 and self._decode(packet.coded)
        if packet.damaged or zeroed or not decoded:
            self._note_damage(packet.number)
        return super().add(packet._replace(coded=None))

    def flush(self) -> Iterator[Presented]:
        self._decode(None)
        return super().flush()

    def _decode(self, coded: Any) -> bool:
        try:
            frames = self._context.decode(coded)
        except av.FFmpegError:
            return False
        for frame in frames:
            if self._undecoded:
                number = frame.pts if frame.pts in self._undecoded else min(self._undecoded)
                self._undecoded.remove(number)
                self._decoded.append((number, frame))
                if frame.is_corrupt:
                    self._note_damage(number)
        return True

    def _view(self, packet: Packet) -> View | None:
        gave_nothing = packet.number in self._undecoded
        self._undecoded.discard(packet.number)
        number, frame = (packet.number, None) if gave_nothing else self._decoded.popleft()
        # On an error the decoder also drops the undamaged pictures that it was holding back.
        dropped = gave_nothing and max(self._first_damage, default=-2) >= self._key_before(number)
        if dropped or self._is_damaged(number) or self._is_damaged(packet.number):
            return _failing(f'{packet.where}: the video is damaged at or near this frame')
        return None if frame is None else partial(np.asarray, _shown(frame, self._pixel_aspect))

    def _key_before(self, number: int) -> int:
        return self._keys[bisect_right(self._keys, number) - 1]

    def _note_damage(self, number: int) -> None:
        key = self._key_before(number)
        self._first_damage[key] = min(number, self._first_damage.get(key, number))

    def _is_damaged(self, number: int) -> bool:
        key = self._key_before(number)
        inherited = number in self._leading and self._key_before(key - 1) in self._first_damage
        return inherited or number >= self._first_damage.get(key, math.inf)


class Seeker(_PresentationOrder):
    """Lists a stream's pictures without decoding. A view decodes from the key frame before it."""

    def __init__(self, play_from: Callable[[Packet], Iterator[Presented]]) -> None:
        super().__init__()
        self._play_from = play_from
        self._starts: list[tuple[int, Packet]] = []  # The last two key frames, by position.
        self._listed = 0
        self._lock = threading.Lock()
        self._playing: Iterator[Presented] = iter(())
        self._position = -1
        self._latest: View | None = None

    def add(self, packet: Packet) -> Iterator[Presented]:
        packet = packet._replace(coded=None)
        self._starts = self._starts or [(0, packet)]
        return super().add(packet)

    def _view(self, packet: Packet) -> View:
        position = self._listed
        self._listed += 1
        if packet.key and position:
            self._starts = [self._starts[-1], (position, packet)]
        # Pictures close to a key frame may build on those before it.
        start = self._starts[0 if position - self._starts[-1][0] < _LEADING else -1]
        return partial(self._fetch, *start, position, packet)

    def _fetch(self, start_position: int, start: Packet, position: int, packet: Packet) -> Image:
        with self._lock:
            if position != self._position:
                if not start_position <= self._position < position:
                    self._playing = self._play_from(start)
                self._position = -1
                views = (view for shown, view in self._playing if shown.number == packet.number)
                self._latest, self._position = next(views, None), position
            view = self._latest
        return (view or no_picture(packet))()


def no_picture(packet: Packet) -> View:
    """The view of a packet that gave nothing."""
    return _failing(f'{packet.where}: the video has no whole picture here')


def _failing(cause: str) -> View:
    """A view that raises InputError, so that only its own frame fails."""
    return partial(_fail, cause)


def _fail(cause: str) -> Image:
    raise InputError(cause)


def _is_zeroed(data: bytes) -> bool:
    return bytes(16) in data and bool(_ZEROED.search(data))


def _shown(frame: av.VideoFrame, pixel_aspect: float) -> Image:
    """The picture as a player shows it: stretched to square pixels, then turned upright."""
    kind = 'gray16le' if frame.format.name.startswith('gray1') else 'bgr24'
    pixels = frame.to_ndarray(format=kind, width=max(1, round(frame.width * pixel_aspect)))
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
