"""The parameters and topic names that describe a node's camera."""

from __future__ import annotations

from dataclasses import dataclass, replace

from rclpy.node import Node

from mesa_vision.camera.options import FrameOptions
from mesa_vision.nodes.parameters import declare

TOPICS = (
    'left/image_raw',
    'left/camera_info',
    'right/image_raw',
    'right/camera_info',
    'depth/image_raw',
    'depth/camera_info',
)


@dataclass(frozen=True)
class CameraSettings:
    """Nodes of one process whose settings are equal share one CameraInput."""

    topics: tuple[str, ...]
    stereo: bool
    compressed: bool
    timeout: float
    options: FrameOptions

    @classmethod
    def declared_on(cls, node: Node) -> CameraSettings:
        """Declare the parameters on a node, and read them."""
        stereo = declare(node, 'stereo', True, 'Use the right camera too.')
        transport = declare(
            node, 'image_transport', 'raw', 'How images arrive.', choices=('raw', 'compressed')
        )
        timeout = declare(
            node,
            'camera_timeout',
            2.0,
            'Seconds without an image after which a camera is reported silent.',
            between=(0.1, 3600),
        )
        options = replace(
            declare_mounting(node),
            sync_tolerance=declare_tolerance(node),
            depth_unit=declare_depth_unit(node),
        )
        topics = tuple(map(node.resolve_topic_name, TOPICS))
        return cls(topics, stereo, transport == 'compressed', timeout, options)


def declare_mounting(node: Node) -> FrameOptions:
    """Declare `rotate` and `side_by_side`, which the trainer has too."""
    return FrameOptions(
        rotate=declare(node, 'rotate', 0, 'Degrees clockwise that turn the images upright.'),
        side_by_side=declare(node, 'side_by_side', False, 'Each left image holds both views.'),
    )


def declare_depth_unit(node: Node) -> float | None:
    """Declare `depth_unit`, which replay has too."""
    text = 'Metres in one step of the depth images; 0 is 0.001 for 16 bits and 1 for floats.'
    return float(declare(node, 'depth_unit', 0.0, text, between=(0, 10))) or None


def declare_tolerance(node: Node) -> float:
    """Declare `sync_tolerance`, which replay has too."""
    text = 'Seconds by which the stamps of a pair may differ; 0 pairs equal stamps only.'
    return float(declare(node, 'sync_tolerance', FrameOptions.sync_tolerance, text, between=(0, 1)))
