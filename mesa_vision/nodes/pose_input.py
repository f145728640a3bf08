"""A node's subscriptions to TF and odometry, with the parameters that say how to read them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from mesa_vision.camera.poses import Poses
from mesa_vision.errors import InputError
from mesa_vision.nodes.parameters import declare, declare_list

POSE_TYPES = {
    'odometry': Odometry,
    'pose': PoseStamped,
    'pose_with_covariance': PoseWithCovarianceStamped,
}


def follow_poses(node: Node, lock: AbstractContextManager[Any]) -> Poses:
    """Declare the parameters, and return poses that the node keeps current under `lock`.

    Nav2 moves a robot's TF into its namespace, and other robots keep it global. The node hears
    both, and prefers its namespace's.
    """
    mount = declare_list(node, 'mount', 'The left camera on the robot: x y z roll pitch yaw.')
    pose_type = declare(node, 'odom_type', 'odometry', 'What `odom` is.', choices=[*POSE_TYPES])
    text = "Seconds that are added to the images' stamps to get the time of TF."
    offset = declare(node, 'clock_offset', 0.0, text, between=(-9e9, 9e9))
    try:
        numbers = [float(word) for word in ' '.join(mount).split()]
    except ValueError as error:
        raise InputError(f'parameter mount must be six numbers, not {mount}') from error
    poses = Poses(numbers, clock_offset=offset)

    def listen(kind: type, topic: str, take: Callable[[Any], None], qos: QoSProfile) -> None:
        def on_message(message: Any) -> None:
            with lock:
                take(message)

        node.create_subscription(kind, topic, on_message, qos)

    stored = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    for name, static, qos in ('tf', False, QoSProfile(depth=1000)), ('tf_static', True, stored):
        listen(TFMessage, name, partial(poses.add_tf, static=static), qos)
        if node.resolve_topic_name(f'/{name}') != node.resolve_topic_name(name):
            listen(TFMessage, f'/{name}', partial(poses.add_tf, static=static, own=False), qos)
    any_publisher = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
    listen(POSE_TYPES[pose_type], 'odom', poses.add_pose, any_publisher)
    return poses
