"""Writes frames as a stereo camera's driver would have published them."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image
from mesa_vision.data.bags.reader import typestore

_DEFAULT_PERIOD_NS = 100_000_000


def write_bag(
    path: str | Path,
    frames: Iterable[Frame],
    *,
    namespace: str = '/stereo',
    others: Iterable[tuple[str, int, Any]] = (),
) -> Path:
    """Make a new MCAP bag with the `image_raw` and `camera_info` of `left`, `right` and `depth`.

    `others` are (topic, time in nanoseconds, message of `typestore()`), in order of time.
    """
    store = typestore()
    connections: dict[str, Any] = {}
    messages = heapq.merge(others, _camera(frames, namespace), key=lambda message: message[1])
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, time_ns, msg in messages:
            kind = msg.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], time_ns, store.serialize_cdr(msg, kind))
    return Path(path)


def _camera(frames: Iterable[Frame], namespace: str) -> Iterator[tuple[str, int, Any]]:
    for index, frame in enumerate(frames, start=1):
        stamp_ns = index * _DEFAULT_PERIOD_NS if frame.stamp_ns is None else frame.stamp_ns
        time_ns = stamp_ns if frame.recorded_ns is None else frame.recorded_ns
        for topic, msg in _messages(frame, stamp_ns):
            yield f'{namespace}/{topic}', time_ns, msg


def _messages(frame: Frame, stamp_ns: int) -> Iterator[tuple[str, Any]]:
    types: dict[str, Any] = typestore().types
    stamp = types['builtin_interfaces/msg/Time'](*divmod(stamp_ns, 10**9))
    header = types['std_msgs/msg/Header'](stamp, frame.frame_id or 'camera')
    whole, empty = types['sensor_msgs/msg/RegionOfInterest'](0, 0, 0, 0, False), np.empty(0)
    for side, view, calibration in (
        ('left', frame.left, frame.left_calibration),
        ('right', frame.right, frame.right_calibration),
        ('depth', frame.depth, frame.depth and frame.left_calibration),
    ):
        if calibration:
            info = types['sensor_msgs/msg/CameraInfo'](header, 0, 0, '', *[empty] * 4, 0, 0, whole)
            yield f'{side}/camera_info', calibration.fill_info(info)
        if view:
            image = types['sensor_msgs/msg/Image'](header, 0, 0, '', 0, 0, empty)
            yield f'{side}/image_raw', fill_image(image, view())
