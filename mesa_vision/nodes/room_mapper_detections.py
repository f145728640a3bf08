"""Gives the messages of someone else's detector the camera's depth, for the mapper."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import zip_longest
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from mesa_vision.camera.detections import TYPES, Box, boxes_of, describes
from mesa_vision.camera.messages import stamp_ns
from mesa_vision.errors import InputError
from mesa_vision.mapping.sighting import Sighting, sight_boxes
from mesa_vision.nodes.camera_input import CameraInput, LiveFrame
from mesa_vision.nodes.camera_settings import CameraSettings

TOPIC = 'detections'
PERIOD_NS = 190 * 10**6
"""Messages that follow each other faster than this add nothing."""
KEPT_FRAMES, PATIENCE = 90, 5.0
"""How many frames wait for their detections, and how many seconds those wait for their frame."""


class DetectorInput:
    """It takes the camera's images only while a node other than density_counter is detecting."""

    def __init__(
        self, node: Node, classes: Sequence[str], on_sighting: Callable[[Any, Sighting], None]
    ) -> None:
        self._node, self._classes, self._on_sighting = node, classes, on_sighting
        self._camera = CameraInput(node, CameraSettings.declared_on(node))
        self._subscription: Any = None
        self._frames: deque[LiveFrame] = deque(maxlen=KEPT_FRAMES)
        self._waiting: deque[tuple[float, int, list[Box]]] = deque(maxlen=KEPT_FRAMES)
        self._taken_ns = -PERIOD_NS
        self._problem = ''

    @property
    def listening(self) -> bool:
        return self._subscription is not None

    def problems(self) -> list[str]:
        """Why detections are not being mapped, if they are not."""
        of_camera = self._camera.problems() if self.listening else []
        return of_camera or [self._problem] * bool(self._problem)

    def refresh(self) -> None:
        """Follow the detectors that have come and gone."""
        publishers, counters = (
            self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
            for topic in (TOPIC, 'density/sighting')
        )
        ours = {(each.node_namespace, each.node_name) for each in counters}
        kinds = [p.topic_type for p in publishers if (p.node_namespace, p.node_name) not in ours]
        if not self.listening:
            self._problem = ''
        if kinds and len(kinds) < len(publishers):
            # Their messages could not be told apart, and each would miss the other's objects.
            self._problem, kinds = (
                f'a counter also publishes on {TOPIC}: give the detector a topic of its own',
                [],
            )
        if kinds and not self.listening:
            self._subscribe(kinds[0])
        elif not kinds and self.listening and not self._waiting:
            self._node.destroy_subscription(self._subscription)
            self._camera.leave(self._on_frame)
            self._subscription = None
            self._frames.clear()
        self._pair()

    def _subscribe(self, kind: str) -> None:
        package, _, name = kind.split('/')
        if kind not in TYPES:
            self._problem = f'{TOPIC} is a {kind}, and not a {TYPES[0]} or {TYPES[1]}'
            return
        try:
            message = getattr(import_module(f'{package}.msg'), name)
        except ImportError:
            self._problem = f'{TOPIC} is a {kind}: source the workspace that holds {package}'
            return
        any_publisher = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = self._node.create_subscription(
            message, TOPIC, self._on_boxes, any_publisher
        )
        self._camera.listen(self._on_frame, wants_depth=lambda: True)

    def _on_frame(self, live: LiveFrame) -> None:
        self._frames.append(live)
        self._pair()

    def _on_boxes(self, message: Any) -> None:
        stamp = stamp_ns(message.header) or self._node.get_clock().now().nanoseconds
        if abs(stamp - self._taken_ns) >= PERIOD_NS:
            self._taken_ns = stamp
            self._waiting.append((time.monotonic(), stamp, boxes_of(message)))
            self._pair()

    def _pair(self) -> None:
        """A message may come before its frame, which waits for its depth."""
        stamps = [live.frame.stamp_ns or 0 for live in self._frames] if self._waiting else []
        while self._waiting:
            arrived, stamp, boxes = self._waiting[0]
            overdue = time.monotonic() - arrived > PATIENCE
            if not (overdue or (stamps and stamps[-1] >= stamp)):
                return
            self._waiting.popleft()
            frames = zip_longest(self._frames, stamps, stamps[1:])
            found = [live for live, own, following in frames if describes(stamp, own, following)]
            try:
                if not found:
                    raise InputError('no recent image of the camera has their stamp')
                live, self._problem = found[-1], ''
                self._on_sighting(live.header, sight_boxes(live.frame, boxes, self._classes))
            except InputError as error:
                self._problem = f'{TOPIC} are left out: {error}'
