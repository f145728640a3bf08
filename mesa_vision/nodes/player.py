"""Acts as a camera that sends its next frame only when the nodes have answered the last."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image, stamp_ns
from mesa_vision.errors import InputError

NODES = {'place': 'place_classifier', 'count': 'density_counter'}
"""Each result topic, and the node that publishes it."""

GRACE = 5.0
"""Seconds that a second node, in a process of its own, may start later than the first."""

SETTLE = 0.3
"""DDS tells only our half of a new connection. This many seconds are left for the other half."""

Status = Mapping[str, str]


class Player:
    """Its node must be spinning on another thread."""

    def __init__(self, node: Node, frame_id: str, timeout: float) -> None:
        self._node, self._frame_id, self._timeout = node, frame_id, timeout
        self._changed = threading.Condition()
        self._statuses: dict[str, Status] = {}
        self._statuses_before: dict[str, Status] = {}
        self._makers: dict[str, str] = {}
        self._awaited_ns: int | None = None
        self._results: dict[str, Any] = {}
        self._cameras: dict[str, tuple[Publisher, Publisher]] = {}
        self._last_sides: Collection[str] = ()
        node.create_subscription(DiagnosticArray, '/diagnostics', self._on_diagnostics, 50)

    def wait_for_nodes(self, needed: Collection[str], seconds: float) -> dict[str, Status]:
        """The diagnostics of each node that has a model, by its result topic."""
        deadline = settled_at = time.monotonic() + seconds
        while True:
            seen = {topic: self._statuses.get(name) for topic, name in self._publishers().items()}
            ready = {topic: status for topic, status in seen.items() if status and status['model']}
            now, started = time.monotonic(), bool(seen) and all(seen.values())
            if started and ready and set(needed) <= set(ready):
                settled_at = min(settled_at, now + GRACE)
                if len(seen) == len(NODES) or now > settled_at:
                    return ready
            elif now > deadline or (started and len(seen) == len(NODES)):
                absent = [NODES[topic] for topic in needed if topic not in ready]
                names = ' and '.join(absent) or ' or '.join(NODES.values())
                raise InputError(f'found no {names} that runs with a model')
            time.sleep(0.1)

    def listen(self, result: str, topic: str, kind: type) -> None:
        """Await `topic` for each frame, from the node that publishes `result`."""
        self._makers[topic] = self._publishers()[result]
        self._node.create_subscription(kind, topic, partial(self._on_result, topic), 10)

    def play(self, frame: Frame, stamp: int) -> tuple[dict[str, Any], str]:
        """Send a frame. Return the messages that answer it, by topic, and why any are missing."""
        header = Header(frame_id=self._frame_id)
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, 10**9)
        views = {'right': frame.right, 'left': frame.left}
        try:
            images = {s: fill_image(Image(header=header), v()) for s, v in views.items() if v}
        except InputError as error:
            return {}, str(error)
        self._connect(images)
        with self._changed:
            self._awaited_ns, self._results = stamp, {}
            self._statuses_before = dict(self._statuses)
        for side, image in images.items():
            info, calibration = CameraInfo(header=header), getattr(frame, f'{side}_calibration')
            self._cameras[side][0].publish(calibration.fill_info(info) if calibration else info)
            self._cameras[side][1].publish(image)
            if side not in self._last_sides:
                time.sleep(SETTLE)  # Or the nodes might still take this camera for dead.
        self._last_sides = set(images)
        return self._wait()

    def _wait(self) -> tuple[dict[str, Any], str]:
        with self._changed:
            self._changed.wait_for(lambda: all(self._refusals()), self._timeout)
            late = f'no answer within {self._timeout:g} s'
            causes = dict.fromkeys(cause or late for cause in self._refusals())
            self._awaited_ns = None
            return self._results, '; '.join(causes)

    def _refusals(self) -> list[str]:
        """For each topic still awaited, the error that its node has with this frame, or ''."""
        awaited = (name for topic, name in self._makers.items() if topic not in self._results)
        return [
            status['last error'] if self._is_fresh_refusal(name, status) else ''
            for name, status in ((name, self._statuses[name]) for name in awaited)
        ]

    def _is_fresh_refusal(self, name: str, status: Status) -> bool:
        same_stamp = status['last error stamp (ns)'] == str(self._awaited_ns)
        return same_stamp and status['failed'] != self._statuses_before[name]['failed']

    def gone(self) -> list[str]:
        """The nodes that were listened to and no longer run."""
        return sorted(set(self._makers.values()) - set(self._publishers().values()))

    def _connect(self, sides: Collection[str]) -> None:
        """A camera appears with its first image, so that nodes never wait for an absent one."""
        new = {
            side: (
                self._node.create_publisher(CameraInfo, f'{side}/camera_info', 2),
                self._node.create_publisher(Image, f'{side}/image_raw', 2),
            )
            for side in sides
            if side not in self._cameras
        }
        self._cameras.update(new)
        deadline = time.monotonic() + self._timeout
        for publisher in (publisher for pair in new.values() for publisher in pair):
            readers = self._node.count_subscribers(publisher.topic_name)
            while publisher.get_subscription_count() < readers and time.monotonic() < deadline:
                time.sleep(0.02)
        if 'left' in new and not new['left'][1].get_subscription_count():
            raise InputError(
                f'the nodes do not listen to {new["left"][1].topic_name}: '
                'start them with that topic, and with image_transport raw'
            )
        if new:
            time.sleep(SETTLE)

    def _publishers(self) -> dict[str, str]:
        return {
            topic: f'{info.node_namespace}/{info.node_name}'.lstrip('/')
            for topic in NODES
            for info in self._node.get_publishers_info_by_topic(
                self._node.resolve_topic_name(topic)
            )
        }

    def _on_diagnostics(self, msg: DiagnosticArray) -> None:
        with self._changed:
            for status in msg.status:
                values = {each.key: each.value for each in status.values}
                self._statuses[status.name] = {'node': status.name, **values}
            self._changed.notify_all()

    def _on_result(self, topic: str, msg: Any) -> None:
        with self._changed:
            if stamp_ns(msg.header) == self._awaited_ns:
                self._results[topic] = msg
                self._changed.notify_all()
