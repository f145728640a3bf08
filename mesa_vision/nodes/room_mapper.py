"""Maps the rooms and their counts as the robot drives, and says where each room is."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from mesa_vision.camera.messages import stamp_ns, stamped
from mesa_vision.camera.poses import Poses
from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import FloorMap, read_floor_map
from mesa_vision.mapping.fusion import FARTHEST_RANGE, RANGE
from mesa_vision.msg import Place, Rooms, Sighting
from mesa_vision.nodes import room_mapper_messages as messages
from mesa_vision.nodes.parameters import declare, declare_list
from mesa_vision.nodes.process import TrackedNode, run, serve
from mesa_vision.srv import FindRoom
from mesa_vision.workflows.patrol_live import LivePatrol

# In seconds.
WORK_PERIOD, PUBLISH_PERIOD, MAP_PERIOD, SAVE_PERIOD = 0.1, 1.0, 10.0, 60.0
PUBLISH_SHARE = 0.05
"""The most of its time that the node spends on publishing, which grows with the building."""

POSE_TYPES = {
    'odometry': Odometry,
    'pose': PoseStamped,
    'pose_with_covariance': PoseWithCovarianceStamped,
}
RESULTS = {
    'place': (Place, messages.read_place),
    'density/sighting': (Sighting, messages.read_sighting),
}


class RoomMapper(TrackedNode):
    def __init__(self, **options: Any) -> None:
        super().__init__('room_mapper', **options)
        home = Path(os.environ.get('ROS_HOME') or '~/.ros', 'mesa_vision', self.get_namespace()[1:])
        folder = declare(self, 'output', '', f'The folder to save in. Empty is {home / "rooms"}.')
        floor = declare(self, 'floor', '', "A Nav2 map's YAML file, instead of the topic `map`.")
        world = declare(self, 'world_frame', '', "Empty is map, or the top of the camera's tree.")
        mount = declare_list(self, 'mount', 'The left camera on the robot: x y z roll pitch yaw.')
        pose_type = declare(self, 'odom_type', 'odometry', 'What `odom` is.', choices=[*POSE_TYPES])
        farthest = declare(
            self, 'range', RANGE, 'Metres to count to.', between=(0.5, FARTHEST_RANGE)
        )
        try:
            numbers = [float(word) for word in ' '.join(mount).split()]
        except ValueError as error:
            raise InputError(f'parameter mount must be six numbers, not {mount}') from error

        self._lock = threading.Lock()
        folder = Path(folder or home / 'rooms').expanduser().absolute()
        self._live = live = LivePatrol(folder, Poses(numbers), world.lstrip('/') or None, farthest)
        self._map: OccupancyGrid | None = None
        self._publish_at = self._map_at = 0.0
        self._save_at = math.inf
        if floor:
            live.use_floor(read_floor_map(Path(floor).expanduser()), world.lstrip('/') or 'map')
        else:
            self._listen(OccupancyGrid, 'map', partial(setattr, self, '_map'), _latched(1))

        self._rooms = self.create_publisher(Rooms, 'rooms', _latched(1))
        self._markers = self.create_publisher(MarkerArray, 'rooms/markers', _latched(1))
        any_publisher = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._listen(TFMessage, '/tf', live.poses.add_tf, 1000)
        self._listen(
            TFMessage, '/tf_static', partial(live.poses.add_tf, static=True), _latched(100)
        )
        self._listen(POSE_TYPES[pose_type], 'odom', live.poses.add_pose, any_publisher)
        for topic, (kind, read) in RESULTS.items():
            self._listen(kind, topic, partial(self._on_result, topic, read), 200)
        self.create_service(FindRoom, '~/find', self._on_find)
        self.create_service(Trigger, '~/save', self._on_save)
        self.create_timer(
            WORK_PERIOD, self._on_timer, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        self.get_logger().info(f'saving in {folder}')

    def destroy_node(self) -> None:
        with self._lock:
            self._live.work((), math.inf)
            if self._live.has_mapped:
                self._save()
        super().destroy_node()

    def _listen(self, kind: type, topic: str, take: Callable[[Any], None], qos: Any) -> None:
        def on_message(message: Any) -> None:
            try:
                with self._lock:
                    take(message)
            except InputError as error:
                self._warn(f'left out a message on {topic}: {error}')

        self.create_subscription(kind, topic, on_message, qos)

    def _on_result(self, topic: str, read: Callable[[Any], Any], message: Any) -> None:
        header = message.header
        self._live.results.add(
            topic, read(message), header.frame_id, stamp_ns(header), time.monotonic()
        )

    def _on_timer(self) -> None:
        with self._lock:
            now, live = time.monotonic(), self._live
            if self._map and now >= self._map_at:
                grid, self._map, self._map_at = self._map, None, now + MAP_PERIOD
                try:
                    live.use_floor(
                        FloorMap.from_message(grid), grid.header.frame_id.lstrip('/') or 'map'
                    )
                except InputError as error:
                    self._map_at = now
                    self._warn(f'left out the floor map: {error}')
            live.work(list(filter(self._is_published, RESULTS)), now)
            if live.unposed:
                self.get_logger().warning(f'no pose: {live.problem}', throttle_duration_sec=30.0)
            if live.changed and now >= self._publish_at:
                self._publish()
            if now >= self._save_at:
                self._save()

    def _is_published(self, topic: str) -> bool:
        return bool(self.count_publishers(self.resolve_topic_name(topic)))

    def _publish(self) -> None:
        start, found = time.thread_time(), self._live.rooms()
        self._live.changed = False
        header = stamped(Header(frame_id=found.world_frame or ''), self._live.stamp_ns)
        self._rooms.publish(messages.rooms_message(header, found))
        self._markers.publish(messages.room_markers(found))
        now = time.monotonic()
        self._publish_at = now + max(PUBLISH_PERIOD, (time.thread_time() - start) / PUBLISH_SHARE)
        if self._live.has_mapped:
            self._save_at = min(self._save_at, now + SAVE_PERIOD)

    def _save(self) -> tuple[bool, str]:
        self._save_at = math.inf
        try:
            return True, str(self._live.save())
        except (InputError, OSError) as error:
            self.get_logger().error(f'could not save: {error}')
            self._save_at = time.monotonic() + SAVE_PERIOD
            return False, str(error)

    def _warn(self, text: str) -> None:
        self.get_logger().warning(text, throttle_duration_sec=5.0)

    def _on_find(self, request: Any, response: Any) -> Any:
        with self._lock:
            try:
                found = self._live.rooms()
                room = found.find(request.name, self._live.position)
            except InputError as error:
                response.message = str(error)
                return response
        header = Header(frame_id=found.world_frame, stamp=self.get_clock().now().to_msg())
        response.success, response.message = True, room.name
        response.pose = PoseStamped(header=header, pose=messages.goal_pose(room.goal))
        return response

    def _on_save(self, _: Any, response: Any) -> Any:
        with self._lock:
            response.success, response.message = self._save()
        return response


def _latched(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def main() -> int:
    return run('room_mapper', lambda: serve(RoomMapper()))


if __name__ == '__main__':
    sys.exit(main())
