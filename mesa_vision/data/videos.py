"""The frames of a video file, upright and with square pixels, as a player shows them."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.video import Decoder, Packet, Presented, Seeker
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_MATROSKA_OVERHEAD = 256
"""More bytes than this between two packets mean that FFmpeg passed over damage."""


class _Place(NamedTuple):
    """What tells a packet of a file from all others."""

    offset: int | None
    size: int
    pts: int | None

    @classmethod
    def of(cls, coded: Any) -> _Place:
        return cls(coded.pos, coded.size, coded.pts)


def video_frames(path: Path, *, lazy: bool = False) -> Iterator[Frame]:
    """Frames in order. `lazy` ones are decoded only when viewed, from the key frame before."""
    with _opened(path) as video:
        listed: list[Packet] = []
        packets = video.packets()
        if lazy:
            player: Decoder | Seeker = Seeker(lambda start: _play_from(path, listed, start))
            packets = _listing(packets, listed)
        else:
            player = video.decoder()
        first_ns = stamp_ns = shown = empty = 0
        for index, (packet, view) in enumerate(player.play(packets)):
            first_ns = first_ns if index else packet.stamp_ns
            rising = not index or packet.stamp_ns - first_ns > stamp_ns
            stamp_ns = packet.stamp_ns - first_ns if rising else stamp_ns + video.period_ns
            name = f'{path.stem.replace(".", "_")}_{index:06d}'
            if view:
                shown += 1
                yield Frame(view, name=name, stamp_ns=stamp_ns)
            else:
                empty += 1
        if not shown:
            raise InputError(f'{path}: damaged video: it holds no picture that can be decoded')
        if empty:
            log.warning('%s: %d of its packets hold no whole picture', path, empty)
        for warning in video.losses():
            log.warning('%s %s', path, warning)


class _Video:
    """The video track of an open file, and a tally of what is missing from it."""

    def __init__(self, path: Path, container: Any) -> None:
        self.path, self.container = path, container
        self.stream = container.streams.best('video')
        if self.stream is None or self.stream.codec_context is None:
            raise InputError(f'{path}: damaged video, or none in a known codec')
        self.period_ns = round(1e9 / (self.stream.average_rate or 25))
        self._count = self._too_early = self._gaps = self._last_ns = self._end_ns = 0

    def decoder(self) -> Decoder:
        """A decoder that gives square pixels. An absurd pixel shape is ignored."""
        aspect = float(self.stream.sample_aspect_ratio or 1)
        return Decoder(self.stream.codec_context, aspect if 1 / 4 <= aspect <= 4 else 1)

    def coded(self) -> Iterator[tuple[Any, bool]]:
        """PyAV's packets, each with whether data was lost in it or just before it."""
        matroska = 'matroska' in self.container.format.name
        end, lost, started = None, False, False
        with suppress(av.FFmpegError, IndexError):  # What is missing shows in `losses`.
            for coded in self.container.demux():
                if not coded.size:
                    continue
                if matroska and coded.pos is not None:
                    lost |= end is not None and coded.pos > end + _MATROSKA_OVERHEAD
                    extras = coded.has_sidedata('matroska_block_additional')  # Such as alpha.
                    end = None if extras else max(end or 0, coded.pos) + coded.size
                if coded.pts is not None:
                    ends = (coded.pts + (coded.duration or 0)) * coded.time_base
                    self._end_ns = max(self._end_ns, round(ends * 10**9))
                if coded.stream.index != self.stream.index:
                    continue
                started |= coded.is_keyframe
                self._too_early += not started
                if started:
                    self._gaps += lost
                    yield coded, coded.is_corrupt or (lost and not coded.is_keyframe)
                    lost = False

    def packets(self) -> Iterator[Packet]:
        for number, (coded, damaged) in enumerate(self.coded()):
            time = coded.dts if coded.pts is None else coded.pts
            if time is None:
                self._last_ns += self.period_ns * bool(number)
            else:
                time -= self.stream.start_time or 0
                self._last_ns = round(time * self.stream.time_base * 10**9)
            self._count += 1
            where = f'{self.path} at {self._last_ns / 1e9:.3f} s'
            yield Packet(
                number,
                self._last_ns,
                coded.is_keyframe,
                where,
                coded,
                damaged,
                shown=not coded.is_discard,
                note=_Place.of(coded),
            )

    def losses(self) -> Iterator[str]:
        """What the file should hold and did not, once all packets were read."""
        duration = (self.container.duration or 0) / av.time_base
        ends, declared = self._end_ns / 1e9, self.stream.frames - self._too_early
        # An MP4's edit list may leave frames out, and then its duration is shorter too.
        edited = (
            'mov' in self.container.format.name
            and (self._count + 0.5) * self.period_ns / 1e9 > duration
        )
        if self._too_early:
            yield f'starts between key frames: the first {self._too_early} frames are left out'
        if self._gaps:
            yield f'is damaged, and frames are lost in {self._gaps} places'
        elif self._count < declared and not edited:
            yield f'is damaged or cut short: it gives {self._count} of its {declared} frames'
        elif declared <= 0 and self._end_ns and ends + 2 * self.period_ns / 1e9 < duration:
            yield f'is cut short: it ends after {ends:.1f} of its {duration:.1f} s'
        still = av.stream.Disposition.attached_pic
        if len([s for s in self.container.streams.video if not s.disposition & still]) > 1:
            yield f'has several video tracks: only track {self.stream.index} is read'


@contextmanager
def _opened(path: Path) -> Iterator[_Video]:
    try:  # An absolute path, so that FFmpeg cannot take the name for a protocol.
        container = av.open(str(path.resolve()), metadata_errors='ignore')
    except av.FFmpegError as error:
        raise InputError(f'{path}: damaged video: {error.strerror}') from error
    with container:
        yield _Video(path, container)


def _listing(packets: Iterator[Packet], listed: list[Packet]) -> Iterator[Packet]:
    for packet in packets:
        listed.append(packet._replace(coded=None))
        yield packet


def _play_from(path: Path, listed: list[Packet], start: Packet) -> Iterator[Presented]:
    """Decode from a packet on. Where seeking misses it, skip to it from the start of the file."""
    place: _Place = start.note
    can_seek = start.number > 0 and place.pts is not None
    for seek in (True, False) if can_seek else (False,):
        with _opened(path) as video:
            coded: Iterator[Any] = (packet for packet, _ in video.coded())
            if seek:
                with suppress(av.FFmpegError):
                    video.container.seek(place.pts, stream=video.stream)
                coded = dropwhile(lambda c: (c.pos or 0) < (place.offset or 0), coded)
                first = next(coded, None)
                if first is None or _Place.of(first) != place:
                    continue
                coded = chain([first], coded)
            else:
                coded = islice(coded, start.number, None)
            packets = (p._replace(coded=c) for p, c in zip(listed[start.number :], coded))
            yield from video.decoder().play(packets)
            return
