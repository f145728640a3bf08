"""A camera's subscriptions: their names and types, and what is wrong with them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mesa_vision.camera.pairing import Stream
from mesa_vision.nodes.camera_settings import CameraSettings
from mesa_vision.nodes.subscription import MatchedSubscription

LOSS_WINDOW = 5.0
"""Seconds for which a lost image is reported."""

_GOING_ON = {
    'left': ', so going on with the other camera',
    'right': ', so going on with the other camera (for a single camera set stereo:=false)',
    'depth': ', so going on without it',
}
_IMAGES = {'sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage'}
_VIDEO_TYPES = {'FFMPEGPacket': 'ffmpeg', 'CompressedVideo': 'foxglove'}
_OTHER_TRANSPORTS = {
    'ffmpeg': 'H.264 or H.265',
    'foxglove': 'H.264 or H.265',
    'theora': 'Theora',
    'zstd': 'zstd',
}
_LARGE_IMAGE_ADVICE = {
    'fastrtps': "start the driver with this package's Fast DDS profile",
    'cyclonedds': "raise net.core.rmem_max and Cyclone DDS's SocketReceiveBufferSize",
}


class CameraTopics:
    """Subscribed between `refresh` and `close`, which must run on the spinning thread."""

    def __init__(
        self,
        node: Node,
        settings: CameraSettings,
        group: CallbackGroup,
        on_image: Callable[[Stream, Any], None],
        on_info: Callable[[Stream, CameraInfo], None],
    ) -> None:
        self.images: dict[Stream, MatchedSubscription] = {}
        self.infos: dict[Stream, MatchedSubscription] = {}
        self._node, self._settings = node, settings
        self._opened_at = math.inf
        subscribe = partial(MatchedSubscription, node, group=group)

        streams: list[Stream] = ['left', 'right', 'depth'] if settings.stereo else ['left', 'depth']
        for stream in streams:
            image, info = f'{stream}/image_raw', f'{stream}/camera_info'
            topic = node.resolve_topic_name(image)
            suffix = '/compressedDepth' if stream == 'depth' else '/compressed'
            base = topic.removesuffix(suffix)
            # As in image_transport, the compressed and info topics follow a remapped image topic.
            if node.resolve_topic_name(info) == node.resolve_topic_name(info, only_expand=True):
                info = f'{base.rpartition("/")[0]}/camera_info'
            self.infos[stream] = subscribe(CameraInfo, info, partial(on_info, stream), latched=True)
            if stream == 'right' and settings.options.side_by_side:
                continue
            forms = [(Image, image if base == topic else base), (CompressedImage, base + suffix)]
            if settings.compressed or base != topic:
                forms.reverse()
            if stream == 'depth':
                # Drivers that compress their pictures often leave depth raw, so either will do.
                self._depths = [subscribe(*form, partial(on_image, stream)) for form in forms]
                self.images[stream] = self._depths[0]
            else:
                self.images[stream] = subscribe(*forms[0], partial(on_image, stream))

    def refresh(self) -> None:
        """Subscribe, or follow a change of publishers."""
        published = (each for each in self._depths if self._node.count_publishers(each.topic))
        depth = next(published, self._depths[0])
        if depth is not self.images['depth']:
            self.images['depth'].close()
            self.images['depth'] = depth
        for subscription in *self.infos.values(), *reversed(self.images.values()):
            subscription.refresh()
        self._opened_at = min(self._opened_at, time.monotonic())

    def close(self) -> None:
        """Unsubscribe from every topic."""
        for subscription in *self.infos.values(), *self.images.values():
            subscription.close()
        self._opened_at = math.inf

    def silent(self, stream: Stream) -> bool:
        """Whether nothing has come for `camera_timeout`."""
        since = max(self.images[stream].heard_at, self._opened_at)
        return time.monotonic() - since > self._settings.timeout

    @property
    def stopped(self) -> bool:
        """Whether no camera sends pictures."""
        return all(self.silent(stream) for stream in self.images if stream != 'depth')

    @property
    def lost(self) -> int:
        """How many images were sent and never arrived."""
        return sum(each.lost for each in {*self.images.values(), *self._depths})

    def problems(self, *, with_depth: bool) -> list[str]:
        """The topics that are silent or lose images, each with the likely cause."""
        problems = []
        rgbd = bool(self.images['depth'].publishers)
        for stream, images in self.images.items():
            if stream == 'depth' and not (with_depth and rgbd):
                continue
            if stream == 'right' and rgbd and not images.publishers:
                continue  # An RGB-D camera has no right view.
            if self.silent(stream):
                outcome = '' if self.stopped else _GOING_ON[stream]
                cause = _why_silent(self._node, images)
                problems.append(f'no images on {images.topic}{outcome}: {cause}')
            elif time.monotonic() - images.lost_at < LOSS_WINDOW:
                middleware = get_rmw_implementation_identifier()
                advice = large_image_advice(middleware, reliable=not images.best_effort)
                problems.append(f'images on {images.topic} are lost on the way ({advice})')
        return problems


def _why_silent(node: Node, images: MatchedSubscription) -> str:
    """The likely reason that no images arrive on a topic, and the remedy."""
    if not images.publishers:
        return _look_around(node, images.topic)
    offered = images.publishers[0].topic_type
    name = offered.rpartition('/')[2]
    if name in _VIDEO_TYPES:
        return _republish(images.topic, _VIDEO_TYPES[name])
    if name != images.kind.__name__:
        return f'it carries {offered}, not {images.kind.__name__}; check image_transport'
    if images.offers_best_effort() and not images.best_effort:
        return 'its publisher is best effort, but qos_overrides asks for reliable'
    if images.best_effort:
        advice = large_image_advice(get_rmw_implementation_identifier(), reliable=False)
        return f'the camera has stopped, or best-effort delivery loses its large images ({advice})'
    return 'its publisher sends nothing; the camera has stopped, or the bag is paused'


def large_image_advice(middleware: str, *, reliable: bool) -> str:
    """What to do about lost images, under the rmw implementation of this name."""
    steps = [text for name, text in _LARGE_IMAGE_ADVICE.items() if name in middleware]
    steps.append('give its publisher a deeper queue' if reliable else 'make it reliable')
    return f'{", or ".join(steps)}: see "Large images" in docs/install.md'


def _look_around(node: Node, topic: str) -> str:
    published = {
        name: set(types)
        for name, types in node.get_topic_names_and_types()
        if node.count_publishers(name)
    }
    base = topic.removesuffix('/compressed')
    if f'{topic}/compressed' in published:
        return f'only {topic}/compressed is published; set image_transport:=compressed'
    if base in published:
        return f'only {base} is published; set image_transport:=raw'
    for transport in _OTHER_TRANSPORTS:
        if f'{base}/{transport}' in published:
            return _republish(f'{base}/{transport}', transport)
    images = [name for name, types in published.items() if types & _IMAGES]
    if images := sorted(name for name in images if '/density' not in name):
        return f'nothing publishes it; the image topics are {", ".join(images[:8])}'
    for name, types in published.items():
        for kind in _VIDEO_TYPES.keys() & {each.rpartition('/')[2] for each in types}:
            return _republish(name, _VIDEO_TYPES[kind])
    router = ' and a Zenoh router' if 'zenoh' in get_rmw_implementation_identifier() else ''
    return f'nothing publishes it; is the driver running, with the same ROS_DOMAIN_ID{router}?'


def _republish(topic: str, transport: str) -> str:
    return (
        f'{topic} carries {_OTHER_TRANSPORTS[transport]} (the {transport} transport), which the '
        'nodes do not decode; have the driver publish raw or compressed images, or convert them '
        'with `ros2 run image_transport republish`'
    )
