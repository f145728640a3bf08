"""Turns a camera's topics into frames."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame, View
from mesa_vision.camera.messages import decode, stamp_ns
from mesa_vision.camera.pairing import Pair, Pairer, Side
from mesa_vision.errors import InputError
from mesa_vision.nodes.parameters import declare
from mesa_vision.nodes.subscription import MatchedSubscription

TICK = 0.2
"""Seconds between looks at who publishes."""

LONGEST_WAIT = 4.0
"""Seconds for which the last image of a stream waits for its partner. DDS may resend after 3."""


@dataclass(frozen=True)
class Shot:
    """A frame with the header for its results. `epoch` grows each time that time goes back."""

    header: Header
    frame: Frame
    epoch: int
    arrived_at: float


@dataclass(frozen=True)
class CameraSettings:
    """Nodes of one process whose settings are equal share one CameraInput."""

    topics: tuple[str, ...]
    stereo: bool
    compressed: bool
    tolerance: float
    timeout: float

    @classmethod
    def declared_on(cls, node: Node) -> CameraSettings:
        names = [
            f'{s}/{topic}' for s in ('left', 'right') for topic in ('image_raw', 'camera_info')
        ]
        stereo = declare(node, 'stereo', True, 'Use the right camera too.')
        transport = declare(
            node, 'image_transport', 'raw', 'How images arrive.', choices=('raw', 'compressed')
        )
        tolerance = declare(
            node,
            'sync_tolerance',
            0.01,
            'Seconds by which the stamps of a pair may differ; 0 pairs equal stamps only.',
            between=(0, 1),
        )
        timeout = declare(
            node,
            'camera_timeout',
            2.0,
            'Seconds without an image after which a camera is reported silent.',
            between=(0.1, 3600),
        )
        topics = tuple(map(node.resolve_topic_name, names))
        return cls(topics, stereo, transport == 'compressed', tolerance, timeout)


class CameraInput:
    """Hands each stereo pair, or lone image, to every listener. Runs on the spinning thread."""

    def __init__(self, node: Node, settings: CameraSettings) -> None:
        self.settings = settings
        self.listeners: list[Callable[[Shot], None]] = []
        self.pairer: Pairer[Any] = Pairer(settings.tolerance)
        self.epoch = 0
        self.images: dict[Side, MatchedSubscription] = {}
        self._infos: dict[Side, MatchedSubscription] = {}
        self._calibrations: dict[Side, Calibration | None] = {}
        self._held: Pair[Any] | None = None
        self._held_at = -math.inf
        self._lone_pairs = 0
        self._started_at = math.inf
        # Apart from the node's services, so that frames flow while a model loads.
        group = MutuallyExclusiveCallbackGroup()
        sides: tuple[Side, ...] = ('right', 'left') if settings.stereo else ('left',)
        for side in sides:
            self._subscribe(node, side, group)
        node.create_timer(TICK, self._tick, group, Clock(clock_type=ClockType.STEADY_TIME))

    def problems(self) -> list[str]:
        """What is wrong with the camera's topics now, each with its likely cause."""
        silent = [side for side in reversed(self.images) if self._silent(side)]
        if self.stopped:
            return [
                f'no images on {self.images[side].topic}: {self.images[side].why_silent()}'
                for side in silent
            ]
        if silent:
            (side,) = silent
            hint = ' (for a single camera set stereo:=false)' if side == 'right' else ''
            return [
                f'no images on {self.images[side].topic}, so going on with the other camera{hint}: '
                f'{self.images[side].why_silent()}'
            ]
        if self._lone_pairs >= 5 and self.pairer.dead is None:
            return [
                f'the stamps on {self.images["left"].topic} and {self.images["right"].topic} '
                'do not match; synchronise the cameras, or raise sync_tolerance'
            ]
        return []

    @property
    def open(self) -> bool:
        """Whether the topics are subscribed to yet."""
        return self._started_at < math.inf

    @property
    def stopped(self) -> bool:
        """Whether no camera sends anything."""
        return all(map(self._silent, self.images))

    def _subscribe(self, node: Node, side: Side, group: Any) -> None:
        image, info = f'{side}/image_raw', f'{side}/camera_info'
        topic = node.resolve_topic_name(image)
        base = topic.removesuffix('/compressed')
        compressed = self.settings.compressed or base != topic
        # As in image_transport, the compressed and info topics follow a remapped image topic.
        if node.resolve_topic_name(info) == node.resolve_topic_name(info, only_expand=True):
            info = f'{base.rpartition("/")[0]}/camera_info'
        kind, name = (CompressedImage, f'{base}/compressed') if compressed else (Image, image)
        on_image, on_info = partial(self._on_image, side), partial(self._on_info, side)
        self._infos[side] = MatchedSubscription(
            node, CameraInfo, info, on_info, group, latched=True
        )
        self.images[side] = MatchedSubscription(node, kind, name, on_image, group)

    def _tick(self) -> None:
        for subscription in *self._infos.values(), *self.images.values():
            subscription.refresh()
        now = time.monotonic()
        self._started_at = min(self._started_at, now)
        if now - self._held_at > TICK:
            self._release_held()
        if now - max(images.heard_at for images in self.images.values()) > LONGEST_WAIT:
            for pair in self.pairer.flush():
                self._on_pair(pair)

    def _on_info(self, side: Side, msg: CameraInfo) -> None:
        self._calibrations[side] = Calibration.from_info(msg, self.images[side].topic)
        if len(self._calibrations) == len(self._infos):
            self._release_held()

    def _on_image(self, side: Side, msg: Any) -> None:
        other: Side = 'right' if side == 'left' else 'left'
        if other not in self.images or self.images[other].deserted():
            self.pairer.dead = other
        for pair in self.pairer.add(side, stamp_ns(msg.header), msg):
            self._on_pair(pair)

    def _on_pair(self, pair: Pair[Any]) -> None:
        self._lone_pairs = 0 if pair.left and pair.right else self._lone_pairs + 1
        self._release_held()
        # Drivers send CameraInfo after the image, so the very first frame waits for it.
        due = (not i.deserted() for s, i in self._infos.items() if s not in self._calibrations)
        if self._held_at == -math.inf and any(due):
            self._held, self._held_at = pair, time.monotonic()
        else:
            self._announce(pair)

    def _release_held(self) -> None:
        pair, self._held = self._held, None
        if pair is not None:
            self._announce(pair)

    def _announce(self, pair: Pair[Any]) -> None:
        self.epoch += pair.jumped
        frame = Frame(
            self._view('left', pair.left),
            self._view('right', pair.right),
            stamp_ns=pair.stamp_ns,
            left_calibration=self._calibrations.get('left'),
            right_calibration=self._calibrations.get('right'),
        )
        msg: Any = pair.left or pair.right
        shot = Shot(msg.header, frame, self.epoch, time.monotonic())
        for listener in self.listeners:
            listener(shot)

    def _view(self, side: Side, msg: Any) -> View | None:
        return None if msg is None else _DecodedOnce(msg, self.images[side].topic)

    def _silent(self, side: Side) -> bool:
        since = max(self.images[side].heard_at, self._started_at)
        return time.monotonic() - since > self.settings.timeout


class _DecodedOnce:
    """A view that is decoded by the first node to ask, and never if none does."""

    def __init__(self, msg: Any, topic: str) -> None:
        self._msg, self._topic = msg, topic
        self._lock = threading.Lock()
        self._image: Any = None

    def __call__(self) -> Any:
        with self._lock:
            if self._image is None:
                try:
                    self._image = decode(self._msg)
                except InputError as error:
                    raise InputError(f'{self._topic}: {error}') from error
            return self._image
