"""Acts as a camera that sends its next frame only when the nodes have answered the last."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image, stamp_ns, stamped
from mesa_vision.errors import InputError
from mesa_vision.msg import FrameStatus
from mesa_vision.nodes.running_nodes import publishers

SETTLE = 0.3
"""Seconds to wait after we see a new subscriber, since it may not have seen our publisher yet."""

LISTEN = 2.0
"""Seconds for which another publisher of the left image must be silent before replay starts."""

LEFT = 'left/image_raw'


@dataclass
class Replies:
    """What came back for one frame."""

    results: dict[str, Any] = field(default_factory=dict)
    """By topic."""
    statuses: dict[str, FrameStatus] = field(default_factory=dict)
    """By the name of the node that has no result."""
    problem: str = ''
    """Why any results are missing."""
    failed: bool = False
    """Whether one is missing for another reason than that the frame shows nothing."""


class Player:
    """Its node must be spinning on another thread."""

    def __init__(self, node: Node, frame_id: str, timeout: float) -> None:
        self._node, self._frame_id, self._timeout = node, frame_id, timeout
        self._changed = threading.Condition()
        self._makers: dict[str, str] = {}
        self._awaited_ns: int | None = None
        self._replies = Replies()
        self._publishers: dict[str, Publisher] = {}
        self._last_topics: Collection[str] = ()

    def refuse_a_live_camera(self) -> None:
        """Raise InputError beside a running camera, whose robot would take our frames for real."""
        topic, heard = self._node.resolve_topic_name(LEFT), threading.Event()
        for camera in self._node.get_publishers_info_by_topic(topic)[:1]:
            qos = QoSProfile(depth=1, reliability=camera.qos_profile.reliability)
            self._node.create_subscription(Image, topic, lambda _: heard.set(), qos, raw=True)
            if heard.wait(LISTEN):
                raise InputError(
                    f'a camera is publishing on {topic}: run replay and its nodes in another '
                    'namespace, as replay.launch.py does by default'
                )

    def listen(self, maker: str, topics: Mapping[str, type]) -> None:
        """For each frame, await these topics or else a status from the node named `maker`."""
        on_status = partial(self._on_status, maker)
        self._node.create_subscription(FrameStatus, f'{maker}/status', on_status, 10)
        for topic, kind in topics.items():
            self._makers[topic] = maker
            self._node.create_subscription(kind, topic, partial(self._on_result, topic), 10)

    def play(self, frame: Frame, stamp: int) -> Replies:
        """Send a frame, and wait for its results."""
        header = stamped(Header(frame_id=self._frame_id), stamp)
        try:
            messages = _messages(frame, header)
        except InputError as error:
            return Replies(problem=str(error), failed=True)
        self._connect(messages)
        with self._changed:
            self._awaited_ns, self._replies = stamp, Replies()
        for topic, msg in messages.items():
            self._publishers[topic].publish(msg)
            if isinstance(msg, Image) and topic != LEFT and topic not in self._last_topics:
                # This stream was silent. The nodes must hear it before the left image comes, or
                # they would not wait for it.
                time.sleep(SETTLE)
        self._last_topics = set(messages)
        return self._wait()

    def gone(self) -> list[str]:
        """The nodes that were listened to and no longer run."""
        return sorted(set(self._makers.values()) - set(publishers(self._node).values()))

    def _wait(self) -> Replies:
        replies = self._replies

        def answered() -> bool:
            return all(
                t in replies.results or m in replies.statuses for t, m in self._makers.items()
            )

        with self._changed:
            in_time = self._changed.wait_for(answered, self._timeout)
            self._awaited_ns = None
        causes = [status.cause for status in replies.statuses.values()]
        causes += [] if in_time else [f'no answer within {self._timeout:g} s']
        replies.problem = '; '.join(dict.fromkeys(causes))
        kinds = {status.status for status in replies.statuses.values()}
        replies.failed = not in_time or bool(kinds - {FrameStatus.NO_VIEW})
        return replies

    def _connect(self, messages: Mapping[str, Any]) -> None:
        """Advertise each topic at its first use, so that nodes never wait for an absent camera."""
        new = {
            topic: self._node.create_publisher(type(msg), topic, 2)
            for topic, msg in messages.items()
            if topic not in self._publishers
        }
        self._publishers.update(new)
        deadline = time.monotonic() + self._timeout
        for topic, publisher in new.items():
            readers = max(self._node.count_subscribers(publisher.topic_name), topic == LEFT)
            while publisher.get_subscription_count() < readers and time.monotonic() < deadline:
                time.sleep(0.02)
        if LEFT in new and not new[LEFT].get_subscription_count():
            raise InputError(
                f'the nodes do not listen to {new[LEFT].topic_name}: '
                'start them with that topic, and with image_transport raw'
            )
        if new:
            time.sleep(SETTLE)

    def _on_status(self, maker: str, msg: FrameStatus) -> None:
        with self._changed:
            if stamp_ns(msg.header) == self._awaited_ns:
                self._replies.statuses[maker] = msg
                self._changed.notify_all()

    def _on_result(self, topic: str, msg: Any) -> None:
        with self._changed:
            if stamp_ns(msg.header) == self._awaited_ns:
                self._replies.results[topic] = msg
                self._changed.notify_all()


def _messages(frame: Frame, header: Header) -> dict[str, Any]:
    """By topic, in the order of sending. The left image, which completes the frame, is last."""
    messages = {}
    for side in 'right', 'left':
        info, calibration = CameraInfo(header=header), getattr(frame, f'{side}_calibration')
        if calibration or getattr(frame, side):
            messages[f'{side}/camera_info'] = calibration.fill_info(info) if calibration else info
    for stream in 'depth', 'right', 'left':
        if view := getattr(frame, stream):
            messages[f'{stream}/image_raw'] = fill_image(Image(header=header), view())
    return messages
