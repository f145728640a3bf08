"""A bag's poses, read just ahead of its frames so that memory does not grow with its length."""

from __future__ import annotations

import posixpath
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import stamp_ns
from mesa_vision.camera.poses import LONGEST_GAP_NS, RESTART_NS, NoPose, Pose, Poses
from mesa_vision.data.bags.bag import Message, bag_topics, is_bag, read_messages
from mesa_vision.errors import InputError

_POSES = ('Odometry', 'PoseWithCovarianceStamped', 'PoseStamped')
_NOT_THE_ROBOT = re.compile('goal|initial|target|setpoint')


class RecordedPoses:
    """The camera's pose for each frame of one source, asked for in order. Only a bag has any.

    `topic` names the odometry or poses to use, or the TF topic of the camera's robot.
    """

    def __init__(self, path: str | Path, poses: Poses, topic: str | None = None) -> None:
        self._path, self._poses = path, poses
        topics = bag_topics(path) if is_bag(path) else {}
        self._kinds = {name: kind.rpartition('/')[2] for name, kind in topics.items()}
        self._chosen = self._find(topic) if topic else None
        self._namespace = self._advice = ''
        self._messages: Iterator[Message] | None = None
        self._ahead: list[Message] = []
        self._stamps: dict[str, int] = {}
        self._clock_ns: int | None = None
        """The stamp of the robot's latest pose, less the time at which it was recorded."""

    def pose(self, frame: Frame, world: str | None) -> tuple[str, Pose]:
        """The world frame, which is chosen if it is None, and the camera's pose in it."""
        if frame.stamp_ns is None or frame.recorded_ns is None:
            raise NoPose('only a bag holds poses')
        if self._messages is None:
            self._messages = self._open(frame)
        stamp = frame.stamp_ns + self._poses.offset_ns
        self._read_up_to(frame.recorded_ns, stamp)
        # The recorder's clock is common to both, so it shows how far the other two are apart.
        lead = 0.0 if self._clock_ns is None else (stamp - frame.recorded_ns - self._clock_ns) / 1e9
        world = world or self._poses.world_of(frame.frame_id)
        try:
            pose = self._poses.pose(world, frame.frame_id, frame.stamp_ns)
        except NoPose as error:
            if error.detail and abs(lead) > 1:
                offset = self._poses.offset_ns / 1e9 - lead
                error.detail = (
                    f": the camera's clock is {abs(lead):.1f} s "
                    f'{"ahead of" if lead > 0 else "behind"} that of the poses. '
                    f'Synchronise them, or give --clock-offset {offset:.2f}'
                )
            raise NoPose(error.kind + self._advice, error.detail) from None
        return world, replace(pose, lead=lead)

    def _find(self, topic: str) -> str:
        usable = self._topics_of('TFMessage', *_POSES)
        for name in usable:
            if name.lstrip('/') == topic.lstrip('/'):
                return name
        others = f'; it has them on {", ".join(usable)}' if usable else ''
        raise InputError(f'{self._path}: there is no odometry or pose on {topic}{others}')

    def _topics_of(self, *kinds: str) -> list[str]:
        return [name for name, kind in self._kinds.items() if kind in kinds]

    def _open(self, frame: Frame) -> Iterator[Message]:
        """Take the transforms that hold from the start, and return the messages of the others."""
        tf = self._topics_of('TFMessage')
        self._namespace = self._robot_of(frame, tf)
        tf = [name for name in tf if _namespace(name) in (self._namespace, '/')]
        static = [name for name in tf if name.endswith('_static')]
        moving = [name for name in tf if name not in static]
        pose_topics = self._pose_topics(frame)
        self._poses.restart()
        self._poses.prefer_topic = self._chosen in pose_topics
        for message in read_messages(self._path, static):
            self._add(message)
        for message in islice(read_messages(self._path, moving, containing=b'base'), 1):
            self._add(message)  # An image that comes before it is then told how long before.
        # Odometry has no breaks, so a late localiser's first correction also holds before it.
        for message in read_messages(self._path, moving, containing=b'map'):
            if any('odom' in each.child_frame_id for each in message.msg.transforms):
                self._add(message)
                break
        return read_messages(self._path, moving + pose_topics)

    def _robot_of(self, frame: Frame, tf: list[str]) -> str:
        """The namespace of the TF topics of the camera's own robot."""
        if self._chosen in tf:
            return _namespace(self._chosen)
        if around := [name for name in _nearest(tf, frame.topic) if _namespace(name) != '/']:
            return _namespace(around[0])
        robots = {_namespace(name) for name in tf}
        if len(robots) > 1:
            name = frame.frame_id.lstrip('/').encode()
            messages = read_messages(self._path, tf, containing=name)
            robots = {_namespace(message.topic) for message in messages}
        if len(robots - {'/'}) > 1:
            names = ', '.join(sorted(f'{robot}/tf' for robot in robots - {'/'}))
            self._advice = f"; or choose the camera's robot among {names} with --pose"
            return '/'
        return max(robots, key=len, default='/')

    def _pose_topics(self, frame: Frame) -> list[str]:
        """The odometry or pose topic to read, if the user named one or the choice is clear."""
        usable = self._topics_of(*_POSES)
        if self._chosen in usable:
            return [self._chosen]
        usable = [name for name in usable if not _NOT_THE_ROBOT.search(name)]
        odometry = [name for name in usable if self._kinds[name] == 'Odometry']
        plain = [name for name in odometry if posixpath.basename(name) == 'odom']
        own = _nearest(plain, frame.topic if self._namespace == '/' else f'{self._namespace}/')
        best = own or odometry or usable
        if len(best) > 1:
            self._advice = self._advice or f'; or choose among {", ".join(best)} with --pose'
            return []
        return best

    def _read_up_to(self, recorded: int, stamp: int) -> None:
        assert self._messages is not None
        until = recorded + LONGEST_GAP_NS + min(max(self._poses.offset_ns, 0), 50 * 10**9)
        while message := self._ahead.pop() if self._ahead else next(self._messages, None):
            for part in getattr(message.msg, 'transforms', [message.msg]):
                child, now = getattr(part, 'child_frame_id', ''), stamp_ns(part.header)
                # Where the clock restarts, the frames before that still need the old poses.
                last = self._stamps.get(message.topic + child, now)
                restarts = now < min(last, stamp) - RESTART_NS and message.recorded_ns > recorded
                if restarts or message.recorded_ns > until:
                    self._ahead.append(message)
                    return
                self._stamps[message.topic + child] = now
                if not child or 'base' in child:
                    self._clock_ns = now - message.recorded_ns
            self._add(message)

    def _add(self, message: Message) -> None:
        if self._kinds[message.topic] == 'TFMessage':
            own = _namespace(message.topic) == self._namespace
            self._poses.add_tf(message.msg, static=message.topic.endswith('_static'), own=own)
        else:
            self._poses.add_pose(message.msg)


def recorded_map(path: str | Path, camera_topic: str = '') -> Any:
    """The last OccupancyGrid on a bag's `map` topic, or None. The camera's robot's comes first."""
    topics = bag_topics(path) if is_bag(path) else {}
    grids = [name for name, kind in topics.items() if kind.endswith('/OccupancyGrid')]
    maps = [name for name in grids if posixpath.basename(name) == 'map']
    chosen = _nearest(maps, camera_topic) or sorted(maps, key=len)
    last = deque(read_messages(path, chosen[:1]), maxlen=1)
    return last[0].msg if last else None


def _namespace(topic: str) -> str:
    return posixpath.dirname('/' + topic.lstrip('/'))


def _nearest(topics: Collection[str], camera_topic: str) -> list[str]:
    """Those of the topics that lie in the innermost namespace around the camera's topic."""
    camera = '/' + camera_topic.lstrip('/')
    around = [name for name in topics if camera.startswith(_namespace(name).rstrip('/') + '/')]
    innermost = max(map(_namespace, around), key=len, default='')
    return [name for name in around if _namespace(name) == innermost]
