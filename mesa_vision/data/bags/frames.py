"""The frames in an open bag, paired and decoded by the same code as live ones."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, Image, View
from mesa_vision.camera.messages import decode, is_depth
from mesa_vision.camera.options import FrameOptions
from mesa_vision.camera.pairing import Pair, Pairer, Side
from mesa_vision.data.bags.reader import Bag, header_stamp_ns, parse
from mesa_vision.data.bags.salvage import Record
from mesa_vision.data.bags.topics import choose_topics, info_topic
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

_IMAGE_TYPES = ('sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage')
_INFO_TYPE = 'sensor_msgs/msg/CameraInfo'
_SAMPLE = 3


@dataclass
class _Camera:
    side: Side
    topic: str
    info_topic: str | None
    stamped: bool
    calibration: Calibration | None = None
    stamp_ns: int = 0
    messages: int = 0
    frame_id: str = ''


def frames_in(bag: Bag, options: FrameOptions) -> Iterator[Frame]:
    """One frame for each left image, named by its index and stamp."""
    images = [topic for topic, kind in bag.topics.items() if kind in _IMAGE_TYPES]
    depths = [topic for topic in images if _holds_depth(bag, topic)]
    try:
        left, right = choose_topics(
            [t for t in images if t not in depths], depths, options.left, options.right
        )
    except InputError as error:
        raise InputError(f'{bag.path}: {error}') from error
    cameras = [_camera(bag, 'left', left), *([_camera(bag, 'right', right)] if right else [])]
    for index, pair in enumerate(pair for pair in _pairs(bag, cameras) if pair.left):
        left_view, left_calibration, recorded_ns, frame_id = pair.left
        right_view, right_calibration, *_ = pair.right or (None, None)
        name = f'{index:06d}_at_{pair.stamp_ns}'
        yield Frame(
            left_view,
            right_view,
            name,
            pair.stamp_ns,
            left_calibration,
            right_calibration,
            frame_id=frame_id,
            recorded_ns=recorded_ns,
        )


def _pairs(bag: Bag, cameras: list[_Camera]) -> Iterator[Pair[tuple[View, Calibration | None]]]:
    pairer: Pairer[tuple[View, Calibration | None]] = Pairer(patience=math.inf)
    topics = {topic for camera in cameras for topic in (camera.topic, camera.info_topic) if topic}
    for record in bag.records(topics):
        for camera in cameras:
            if record.topic == camera.info_topic:
                camera.calibration = _calibration(record, camera.topic) or camera.calibration
            elif record.topic == camera.topic:
                stamp_ns = header_stamp_ns(record) if camera.stamped else record.time_ns
                camera.stamp_ns = camera.stamp_ns if stamp_ns is None else stamp_ns
                camera.messages += 1
                where = f'{bag.path}: message {camera.messages} on {camera.topic}'
                image = (
                    partial(_decode, record, where),
                    camera.calibration,
                    record.time_ns,
                    camera.frame_id,
                )
                yield from pairer.add(camera.side, camera.stamp_ns, image)
                if len(cameras) == 1:
                    yield from pairer.flush()
    yield from pairer.flush()
    for camera in cameras if len(cameras) == 2 else []:
        if alone := pairer.unpaired[camera.side]:
            fate = 'they have no right view' if camera.side == 'left' else 'they are left out'
            log.warning(
                '%s: %d of %d images on %s have no partner with their stamp; %s',
                *(bag.path, alone, camera.messages, camera.topic, fate),
            )


def _camera(bag: Bag, side: Side, topic: str) -> _Camera:
    first = islice(bag.records([topic]), _SAMPLE)
    stamps = [header_stamp_ns(record) for record in first]
    # Where a driver leaves its stamps at zero, the time of recording stands in.
    camera = _Camera(side, topic, None, stamped=len(stamps) < 2 or any(stamps))
    with suppress(InputError, StopIteration):
        camera.frame_id = parse(next(bag.records([topic]))).header.frame_id
    if bag.topics.get(info_topic(topic)) == _INFO_TYPE:
        camera.info_topic = info_topic(topic)
        # The first CameraInfo may have been recorded after the first images.
        for record in islice(bag.records([camera.info_topic]), _SAMPLE):
            camera.calibration = camera.calibration or _calibration(record, topic)
    return camera


def _holds_depth(bag: Bag, topic: str) -> bool:
    for record in islice(bag.records([topic]), _SAMPLE):
        with suppress(InputError):
            return is_depth(parse(record), topic)
    return False


def _calibration(record: Record, image_topic: str) -> Calibration | None:
    with suppress(InputError):
        return Calibration.from_info(parse(record), image_topic)
    return None


def _decode(record: Record, where: str) -> Image:
    try:
        return decode(parse(record))
    except InputError as error:
        raise InputError(f'{where}: {error}') from error
