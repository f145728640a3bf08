"""Turns a camera's topics into frames."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.depth_messages import Viewpoint, decode_depth, why_unregistered
from mesa_vision.camera.frame import Frame, Image, View, decoded_once
from mesa_vision.camera.messages import decode, stamp_ns
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.pairing import FrozenWatch, Pair, Stream, Synchronizer, fingerprint
from mesa_vision.errors import InputError
from mesa_vision.nodes.camera_settings import CameraSettings
from mesa_vision.nodes.camera_topics import CameraTopics

TICK = 0.2
"""Seconds between looks at who publishes."""

LONGEST_WAIT = 4.0
"""Seconds for which the last image of a stream waits for its partner. DDS may resend after 3."""

PATIENCE, PATIENCE_FOR_DEPTH = 0.5, 1.5
"""Seconds, by the stamps, that an image waits for a partner that DDS may be resending.
The wait is longer while depth is wanted, because a lone image gives none."""

UNMATCHED = 5
"""After this many frames in a row without a partner, the stamps are reported not to match."""


@dataclass(frozen=True)
class LiveFrame:
    """A frame with the header for its results. `epoch` counts the camera's steps back in time."""

    header: Header
    frame: Frame
    epoch: int
    arrived_at: float


Listener = Callable[[LiveFrame], None]


class CameraInput:
    """Hands each frame to every listener, on the spinning thread. Without any, it unsubscribes."""

    def __init__(self, node: Node, settings: CameraSettings) -> None:
        self.settings = settings
        self.epoch = 0
        self._listeners: dict[Listener, Callable[[], bool]] = {}
        self._synchronizer: Synchronizer[Any] = Synchronizer(settings.options.sync_tolerance)
        self._calibrations: dict[Stream, Calibration | None] = {}
        self._frame_ids: dict[Stream, str] = {'left': '', 'depth': ''}
        self._held: Pair[Any] | None = None
        self._held_at = -math.inf
        self._unmatched: dict[Stream, int] = {'right': 0, 'depth': 0}
        self._with_depth = False
        self._frozen = FrozenWatch()
        # Apart from the node's services, so that frames flow while a model loads.
        group = MutuallyExclusiveCallbackGroup()
        self.topics = CameraTopics(node, settings, group, self._on_image, self._on_info)
        self._timer = node.create_timer(
            TICK, self._tick, group, Clock(clock_type=ClockType.STEADY_TIME)
        )
        self._listeners_changed = node.create_guard_condition(self._wake, group)

    def listen(self, listener: Listener, wants_depth: Callable[[], bool]) -> None:
        """Add a listener, from any thread. Frames wait for depth only while one wants it."""
        self._listeners[listener] = wants_depth
        self._listeners_changed.trigger()

    def leave(self, listener: Listener) -> None:
        """Remove a listener, from any thread."""
        self._listeners.pop(listener, None)
        self._listeners_changed.trigger()

    @property
    def unpaired(self) -> int:
        """How many left and right images found no partner."""
        two_topics = 'right' in self.topics.images
        return sum(self._synchronizer.stereo.unpaired.values()) if two_topics else 0

    def problems(self) -> list[str]:
        """What is wrong with the camera's topics now, each with its likely cause."""
        images = self.topics.images
        if self._with_depth and (cause := self._why_unregistered()):
            return [cause]
        pairers = {'right': self._synchronizer.stereo, 'depth': self._synchronizer.rgbd}
        return self.topics.problems(with_depth=self._with_depth) or [
            f'the stamps on {images["left"].topic} and {images[stream].topic} '
            'do not match; synchronise the cameras, or raise sync_tolerance'
            for stream, count in self._unmatched.items()
            if count >= UNMATCHED and pairers[stream].dead is None
        ]

    def _wake(self) -> None:
        self._timer.reset()
        self._tick()

    def _tick(self) -> None:
        if not self._listeners:
            self._timer.cancel()
            self.topics.close()
            self._synchronizer.flush()
            self._held, self._held_at = None, -math.inf
            return
        self.topics.refresh()
        now = time.monotonic()
        if now - self._held_at > TICK:
            self._release_held()
        if now - max(images.heard_at for images in self.topics.images.values()) > LONGEST_WAIT:
            for pair in self._synchronizer.flush():
                self._on_pair(pair)

    def _on_info(self, stream: Stream, msg: CameraInfo) -> None:
        images = self.topics.images.get(stream, self.topics.images['left'])
        self._calibrations[stream] = Calibration.from_info(msg, images.topic)
        if self._held is not None and not self._calibration_due():
            self._release_held()

    def _calibration_due(self) -> bool:
        """Whether a camera_info topic has a publisher, but has sent nothing yet."""
        awaited = (info for s, info in self.topics.infos.items() if s not in self._calibrations)
        return not all(info.unpublished() for info in awaited)

    def _why_unregistered(self) -> str:
        """The user chose the depth topic, so without calibrations it is trusted."""
        streams: tuple[Stream, Stream] = 'depth', 'left'
        depth, left = (
            Viewpoint(self.topics.images[s].topic, self._frame_ids[s], self._calibrations.get(s))
            for s in streams
        )
        known = depth.calibration and left.calibration
        return why_unregistered(depth, left, stereo=False) if known else ''

    def _on_image(self, stream: Stream, msg: Any) -> None:
        images, self._frame_ids[stream] = self.topics.images, msg.header.frame_id
        wanted = any(wants() for wants in list(self._listeners.values()))
        for pairer in self._synchronizer.stereo, self._synchronizer.rgbd:
            pairer.patience = PATIENCE_FOR_DEPTH if wanted else PATIENCE
        with_depth = wanted and not images['depth'].unpublished()
        if with_depth and not self._with_depth:
            self._synchronizer.rgbd.dead = None
        self._with_depth = with_depth
        if not with_depth:
            if stream == 'depth':
                return
            self._synchronizer.absent('depth')
        other: Stream = 'right' if stream == 'left' else 'left'
        if stream != 'depth' and (other not in images or images[other].unpublished()):
            self._synchronizer.absent(other)
        for pair in self._synchronizer.add(stream, stamp_ns(msg.header), msg):
            self._on_pair(pair)

    def _on_pair(self, pair: Pair[Any]) -> None:
        self._unmatched['right'] = 0 if pair.left and pair.right else self._unmatched['right'] + 1
        self._unmatched['depth'] = 0 if pair.depth else self._unmatched['depth'] + 1
        self._release_held()
        # Drivers send CameraInfo after the image, so the very first frame waits for it.
        if self._held_at == -math.inf and self._calibration_due():
            self._held, self._held_at = pair, time.monotonic()
        else:
            self._announce(pair)

    def _release_held(self) -> None:
        pair, self._held = self._held, None
        if pair is not None:
            self._announce(pair)

    def _announce(self, pair: Pair[Any]) -> None:
        self.epoch += pair.jumped
        msg: Any = pair.left or pair.right
        unregistered = self._why_unregistered() if pair.depth else ''
        frame = Frame(
            self._view('left', pair.left),
            self._view('right', pair.right),
            stamp_ns=pair.stamp_ns,
            left_calibration=self._calibrations.get('left'),
            right_calibration=self._calibrations.get('right'),
            depth=self._view('depth', None if unregistered else pair.depth),
            why_no_depth=unregistered,
            frame_id=msg.header.frame_id,
            frozen=self._frozen.update(
                *(m and fingerprint(m.data) for m in (pair.left, pair.right))
            ),
        )
        # Both halves of a picture share its decoding, and both nodes share each upright view.
        frame = decoded_once(arranged(decoded_once(frame), self.settings.options))
        if not self.settings.stereo:
            frame = replace(frame, right=None)
        live = LiveFrame(msg.header, frame, self.epoch, time.monotonic())
        for listener in list(self._listeners):
            listener(live)

    def _view(self, stream: Stream, msg: Any) -> View | None:
        if msg is None:
            return None
        depth = partial(decode_depth, unit=self.settings.options.depth_unit)
        decoder = depth if stream == 'depth' else decode
        return partial(_decoded, decoder, msg, self.topics.images[stream].topic)


def _decoded(decoder: Callable[[Any], Image], msg: Any, topic: str) -> Image:
    try:
        return decoder(msg)
    except InputError as error:
        raise InputError(f'{topic}: {error}') from error
