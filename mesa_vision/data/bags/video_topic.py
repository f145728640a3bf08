"""The pictures on a topic of H.264 or H.265 packets."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import av

from mesa_vision.camera.frame import View
from mesa_vision.camera.video import Decoder, Packet, Presented, Seeker, no_picture
from mesa_vision.camera.video_units import UnitReader
from mesa_vision.data.bags.reader import parse
from mesa_vision.data.bags.records import Record
from mesa_vision.errors import InputError

Load = Callable[[], Record]


class VideoTopic:
    """Turns packets into views. `lazy` ones are decoded when viewed, from the key frame before."""

    def __init__(self, codec: str, lazy: bool) -> None:
        self.too_early = 0
        """Messages from before the parameter sets, without which nothing can be decoded."""
        self._codec, self._lazy = codec, lazy
        self._player = Seeker(self._play_from) if lazy else self._decoder()
        self._units = UnitReader(codec)
        self._count = 0
        self._listed: list[tuple[Packet, bytes, Load]] = []

    def add(
        self, record: Record, load: Load, stamp_ns: int, where: str, note: Any
    ) -> Iterator[tuple[int, View, Any]]:
        """Take a message, and give the stamp, view and note of any picture that is now due."""
        data = _payload(record)
        content = self._units.read(data)
        if not content.picture:
            return iter(())
        if not self._units.parameters:
            self.too_early += 1
            return iter(())
        # With the parameter sets before it, decoding can start at any key frame.
        before = self._units.parameters if content.key or not self._count else b''
        packet = Packet(self._count, stamp_ns, content.key, where, None, content.damaged, note=note)
        self._count += 1
        if self._lazy:
            self._listed.append((packet, before, load))
        return _views(self._player.add(packet._replace(coded=av.Packet(before + data))))

    def flush(self) -> Iterator[tuple[int, View, Any]]:
        """Give the pictures that are left at the end of the bag."""
        return _views(self._player.flush())

    def _decoder(self) -> Decoder:
        return Decoder(av.CodecContext.create(self._codec, 'r'))

    def _play_from(self, start: Packet) -> Iterator[Presented]:
        return self._decoder().play(
            packet._replace(coded=av.Packet(before + _payload(load())))
            for packet, before, load in self._listed[start.number :]
        )


def _payload(record: Record) -> bytes:
    with suppress(InputError):
        return bytes(parse(record).data)
    return b''


def _views(pictures: Iterator[Presented]) -> Iterator[tuple[int, View, Any]]:
    return ((p.stamp_ns, view or no_picture(p), p.note) for p, view in pictures)
