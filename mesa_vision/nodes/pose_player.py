"""Publishes the pose of each frame that replay plays, so that room_mapper can map a bag."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import stamped
from mesa_vision.camera.mounting import turn
from mesa_vision.camera.poses import NoPose, Poses, sample_of
from mesa_vision.data.bags.poses import RecordedPoses


class PosePlayer:
    """It publishes only while a room_mapper runs, and in the namespace of replay."""

    def __init__(self, node: Node, source: Path, frame_id: str) -> None:
        self._node, self._frame_id = node, frame_id
        self._recorded = RecordedPoses(source, Poses())
        self._world: str | None = None
        self._publisher = node.create_publisher(TFMessage, 'tf', 100)

    def play(self, frame: Frame, stamp: int) -> None:
        """Call this just before the frame is sent with this stamp."""
        mapper = 'room_mapper', self._node.get_namespace()
        if mapper not in self._node.get_node_names_and_namespaces():
            return
        try:
            self._world, pose = self._recorded.pose(frame, self._world)
        except NoPose:
            return
        upright = np.eye(4)
        upright[:3, :3] = turn(frame.rotation).T
        # The mapper's checks need the odometry and the robot's base as well as the camera.
        parents = [
            (self._world, pose.matrix),
            ('replay_odom', pose.odometry),
            ('replay_base', pose.mount),
        ]
        chain = [(name, camera @ upright) for name, camera in parents if camera is not None]
        chain.append((self._frame_id, np.eye(4)))
        links = [(a, b, in_a @ np.linalg.inv(in_b)) for (a, in_a), (b, in_b) in pairwise(chain)]
        message = TFMessage()
        for parent, child, matrix in links:
            sample, header = sample_of(matrix), stamped(Header(frame_id=parent), stamp)
            transform = Transform(
                translation=Vector3(**dict(zip('xyz', sample))),
                rotation=Quaternion(**dict(zip('xyzw', sample[3:]))),
            )
            message.transforms.append(
                TransformStamped(header=header, child_frame_id=child, transform=transform)
            )
        self._publisher.publish(message)
