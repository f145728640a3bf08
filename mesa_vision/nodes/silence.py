"""The likely reason that no images arrive on a topic, and the way out."""

from __future__ import annotations

from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

from mesa_vision.nodes.subscription import MatchedSubscription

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


def why_silent(node: Node, images: MatchedSubscription) -> str:
    """Look at the topic's publishers, or else at the topics that do exist."""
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
