"""Maps the rooms and their objects as the robot drives, and says where each of them is."""

from __future__ import annotations

import math
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from mesa_vision.camera.messages import stamp_ns, stamped
from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import FloorMap, read_floor_map
from mesa_vision.mapping.results import RoomMap
from mesa_vision.mapping.room_map import find
from mesa_vision.mapping.visibility import FARTHEST_RANGE, RANGE, warm_up
from mesa_vision.msg import Objects, Place, Room, Rooms, Sighting
from mesa_vision.nodes import room_mapper_messages as messages
from mesa_vision.nodes.parameters import declare, declare_list
from mesa_vision.nodes.pose_input import follow_poses
from mesa_vision.nodes.process import TrackedNode, run, serve
from mesa_vision.nodes.room_mapper_detections import TOPIC, DetectorInput
from mesa_vision.srv import FindRoom
from mesa_vision.workflows.patrol_live import LivePatrol

# In seconds.
WORK_PERIOD, PUBLISH_PERIOD, MAP_PERIOD, SAVE_PERIOD = 0.1, 1.0, 10.0, 60.0
PUBLISH_SHARE = 0.05
"""The most of its time that the node spends on publishing, which grows with the building."""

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
        classes = declare_list(self, 'classes', "The detector's classes to map. Empty is all.")
        farthest = declare(
            self, 'range', RANGE, 'Metres to count to.', between=(0.5, FARTHEST_RANGE)
        )

        warm_up()
        self._lock = threading.Lock()
        folder = Path(folder or home / 'rooms').expanduser().absolute()
        poses, world = follow_poses(self, self._lock), world.lstrip('/')
        self._live = LivePatrol(folder, poses, world or None, farthest)
        self._map: OccupancyGrid | None = None
        self._found, self._room_number = RoomMap(None), -1
        self._causes: set[str] = set()
        self._publish_at = self._map_at = 0.0
        self._save_at = math.inf
        if floor:
            self._live.use_floor(read_floor_map(Path(floor).expanduser()), world or 'map')
        else:
            self.create_subscription(
                OccupancyGrid, 'map', partial(setattr, self, '_map'), _latched(1)
            )

        self._rooms = self.create_publisher(Rooms, 'rooms', _latched(1))
        self._room = self.create_publisher(Room, 'room', _latched(1))
        self._objects = self.create_publisher(Objects, 'objects', _latched(1))
        self._markers = self.create_publisher(MarkerArray, 'rooms/markers', _latched(1))
        self._diagnostics = self.create_publisher(DiagnosticArray, '/diagnostics', 10)
        for topic, (kind, read) in RESULTS.items():
            self.create_subscription(kind, topic, partial(self._on_message, topic, read), 200)
        self._detector = DetectorInput(self, classes, partial(self._on_result, TOPIC))
        self.create_service(FindRoom, '~/find', self._on_find)
        self.create_service(Trigger, '~/save', self._on_save)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(WORK_PERIOD, self._on_timer, clock=steady)
        self.create_timer(PUBLISH_PERIOD, self._report_health, clock=steady)
        self.get_logger().info(f'saving in {folder}')

    def destroy_node(self) -> None:
        with self._lock:
            self._live.work((), math.inf)
            if self._live.patrol.frames:
                self._save()
        super().destroy_node()

    def _on_message(self, topic: str, read: Callable[[Any], Any], message: Any) -> None:
        try:
            self._on_result(topic, message.header, read(message))
        except InputError as error:
            self._warn(f'left out a message on {topic}: {error}')

    def _on_result(self, topic: str, header: Header, result: Any) -> None:
        with self._lock:
            camera = header.frame_id
            self._live.results[camera].add(
                topic, result, camera, stamp_ns(header), time.monotonic()
            )

    def _on_timer(self) -> None:
        self._detector.refresh()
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
            expected = [t for t in RESULTS if self.count_publishers(self.resolve_topic_name(t))]
            live.work(expected + [TOPIC] * self._detector.listening, now)
            if live.changed and now >= self._publish_at:
                self._publish()
            self._publish_room()
            if now >= self._save_at:
                self._save()

    def _publish(self) -> None:
        start = time.thread_time()
        found = self._found = self._live.rooms()
        self._live.changed, self._room_number = False, -1
        header = stamped(Header(frame_id=found.world_frame or ''), self._live.stamp_ns)
        self._rooms.publish(messages.rooms_message(header, found))
        self._objects.publish(messages.objects_message(header, found))
        self._markers.publish(messages.room_markers(found))
        now = time.monotonic()
        self._publish_at = now + max(PUBLISH_PERIOD, (time.thread_time() - start) / PUBLISH_SHARE)
        if self._live.patrol.frames:
            self._save_at = min(self._save_at, now + SAVE_PERIOD)

    def _publish_room(self) -> None:
        """Say at once when the robot enters another room, and whenever the rooms were published."""
        found, position = self._found, self._live.position
        if not (found.layout and position):
            return
        number = 0 if self._live.unposed else int(found.layout.rooms_at(np.array([position]))[0])
        if number != self._room_number:
            self._room_number = number
            rooms = (room for room in found.rooms if room.number == number)
            inside = (messages.room_message(room, found.tallies[number]) for room in rooms)
            self._room.publish(next(inside, messages.no_room_message()))

    def _report_health(self) -> None:
        with self._lock:
            warnings = [*self._live.warnings(), *self._detector.problems()]
        # A cause may hold a number that changes, which does not make it a new one.
        causes = {re.sub(r'[-\d.]+', '', text): text for text in warnings}
        for cause, text in causes.items():
            if cause not in self._causes:
                self.get_logger().warning(text)
        self._causes = set(causes)
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name().lstrip('/'),
            message='; '.join(warnings) or 'ok',
        )
        header = Header(stamp=self.get_clock().now().to_msg())
        self._diagnostics.publish(DiagnosticArray(header=header, status=[status]))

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
                response.message, goal = find(found, request.name, self._live.position)
            except InputError as error:
                response.message = str(error)
                return response
        header = Header(frame_id=found.world_frame, stamp=self.get_clock().now().to_msg())
        response.success = True
        response.pose = PoseStamped(header=header, pose=messages.goal_pose(goal))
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
