"""The frames in an open bag, paired and decoded by the same code as live ones."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth_messages import decode_depth
from mesa_vision.camera.frame import Frame, Image, View
from mesa_vision.camera.messages import decode
from mesa_vision.camera.options import FrameOptions
from mesa_vision.camera.pairing import FrozenWatch, Pair, Stream, Synchronizer, fingerprint
from mesa_vision.data.bags.reader import Bag, header_stamp_ns, parse
from mesa_vision.data.bags.records import Record
from mesa_vision.data.bags.rig import ImageTopic, Rig, find_rig
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.data.bags.video_topic import VideoTopic

log = logging.getLogger(__name__)


class _Arrival(NamedTuple):
    """When an image was recorded, the calibrations at that time, and its fingerprint if paired."""

    recorded_ns: int
    calibrations: dict[Stream, Calibration | None]
    fingerprint: int | None


_Image = tuple[View, _Arrival]
_Decoder = Callable[[Any], Image]


def frames_in(bag: Bag, options: FrameOptions, *, lazy: bool = False) -> Iterator[Frame]:
    """One frame for each left image, named by its index and stamp.

    A frame holds its messages, or if `lazy` only their places, and then needs the bag to be open.
    """
    rig = find_rig(bag, options)
    pairs = _pairs(bag, rig, options, lazy)
    watch = FrozenWatch()
    for index, pair in enumerate(pair for pair in pairs if pair.left):
        assert pair.left
        left, arrival = pair.left
        right, right_arrival = pair.right or (None, arrival)
        yield Frame(
            left,
            right,
            f'{index:06d}_at_{pair.stamp_ns}',
            pair.stamp_ns,
            arrival.calibrations.get('left'),
            right_arrival.calibrations.get('right'),
            depth=pair.depth[0] if pair.depth else None,
            frame_id=rig.images['left'].frame_id,
            topic=rig.images['left'].name,
            why_no_depth=rig.why_no_depth,
            recorded_ns=arrival.recorded_ns,
            frozen=watch.update(arrival.fingerprint, right_arrival.fingerprint if right else None),
        )


def _pairs(bag: Bag, rig: Rig, options: FrameOptions, lazy: bool) -> Iterator[Pair[_Image]]:
    synchronizer: Synchronizer[_Image] = Synchronizer(options.sync_tolerance, patience=math.inf)
    optional: tuple[Stream, ...] = 'right', 'depth'
    for stream in optional:
        if stream not in rig.images:
            synchronizer.absent(stream)
    depth = partial(decode_depth, unit=options.depth_unit)
    readers = {
        topic.name: _TopicReader(bag, stream, topic, depth if stream == 'depth' else decode, lazy)
        for stream, topic in rig.images.items()
    }

    def paired(stream: Stream, images: Iterator[tuple[int, View, Any]]) -> Iterator[Pair[_Image]]:
        for stamp_ns, view, arrival in images:
            yield from synchronizer.add(stream, stamp_ns, (view, arrival))

    for record in bag.records({*readers, *(info.topic for info in rig.infos.values())}):
        for info in rig.infos.values():
            if record.topic == info.topic:
                info.update(record)
        if reader := readers.get(record.topic):
            calibrations = {side: info.calibration for side, info in rig.infos.items()}
            mark = fingerprint(record.data) if 'right' in rig.images else None
            arrival = _Arrival(record.time_ns, calibrations, mark)
            yield from paired(reader.stream, reader.add(record, arrival))
    for reader in readers.values():
        yield from paired(reader.stream, reader.finish())
    yield from synchronizer.flush()
    _report_unpaired(bag, synchronizer, {reader.stream: reader for reader in readers.values()})


class _TopicReader:
    """Turns one topic's messages into stamped views."""

    def __init__(
        self, bag: Bag, stream: Stream, topic: ImageTopic, decoder: _Decoder, lazy: bool
    ) -> None:
        self.stream, self.topic, self.count = stream, topic, 0
        self._bag, self._decoder, self._lazy, self._stamp_ns = bag, decoder, lazy, 0
        self._video: VideoTopic | None = None
        if topic.codec and stream != 'depth':
            from mesa_vision.data.bags import video_topic

            self._video = video_topic.VideoTopic(topic.codec, lazy)

    def add(self, record: Record, arrival: _Arrival) -> Iterator[tuple[int, View, Any]]:
        stamp_ns = header_stamp_ns(record) if self.topic.stamped else record.time_ns
        self._stamp_ns = self._stamp_ns if stamp_ns is None else stamp_ns
        self.count += 1
        where = f'{self._bag.path}: message {self.count} on {self.topic.name}'
        load = self._bag.bookmark(record) if self._lazy else partial(Record, *record)
        if self._video:
            return self._video.add(record, load, self._stamp_ns, where, arrival)
        view = partial(_decode, self._decoder, load, where)
        return iter([(self._stamp_ns, view, arrival)])

    def finish(self) -> Iterator[tuple[int, View, Any]]:
        if not self._video:
            return iter(())
        place = f'{self._bag.path}: {self.topic.name}'
        if self._video.too_early == self.count:
            raise InputError(f'{place}: the video has no key frame with parameter sets to start at')
        if early := self._video.too_early:
            log.warning('%s: %d packets before the first key frame are left out', place, early)
        return self._video.flush()


def _report_unpaired(
    bag: Bag, synchronizer: Synchronizer[_Image], readers: dict[Stream, _TopicReader]
) -> None:
    losses: list[tuple[Stream, Stream, int, str]] = [
        ('left', 'right', synchronizer.stereo.unpaired['left'], 'they have no right view'),
        ('right', 'left', synchronizer.stereo.unpaired['right'], 'they are left out'),
        ('left', 'depth', synchronizer.rgbd.unpaired['left'], 'they have no depth'),
    ]
    for stream, partner, alone, fate in losses:
        if alone and stream in readers and partner in readers:
            reader = readers[stream]
            hint = '. A larger --sync-tolerance may pair them' if 2 * alone > reader.count else ''
            log.warning(
                '%s: %d of %d images on %s have no partner with their stamp; %s%s',
                *(bag.path, alone, reader.count, reader.topic.name, fate, hint),
            )


def _decode(decoder: _Decoder, load: Callable[[], Record], where: str) -> Image:
    try:
        return decoder(parse(load()))
    except InputError as error:
        raise InputError(f'{where}: {error}') from error
