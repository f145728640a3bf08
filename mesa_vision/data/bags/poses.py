"""A bag's poses, read just ahead of its frames so that memory does not grow with its length."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import stamp_ns
from mesa_vision.camera.poses import LONGEST_GAP_NS, RESTART_NS, NoPose, Pose, Poses
from mesa_vision.data.bags.bag import Message, bag_topics, is_bag, read_messages
from mesa_vision.errors import InputError

_TF = ('TFMessage', 'tfMessage')
_POSES = ('Odometry', 'PoseWithCovarianceStamped', 'PoseStamped')
_NOT_THE_ROBOT = re.compile('goal|initial|target|setpoint')


class RecordedPoses:
    """The camera's pose for each frame of one source, asked for in order. Only a bag has any."""

    def __init__(self, path: str | Path, poses: Poses, topic: str | None = None) -> None:
        self._poses, self._ambiguous = poses, ''
        topics = bag_topics(path) if is_bag(path) else {}
        kinds = {name: kind.rpartition('/')[2] for name, kind in topics.items()}
        tf = [name for name, kind in kinds.items() if kind in _TF]
        static = [name for name in tf if name.endswith('_static')]
        moving = [name for name in tf if name not in static] + self._choose(path, kinds, topic)
        poses.restart()
        for message in read_messages(path, static) if static else ():
            poses.add_tf(message.msg, static=True)
        self._messages: Iterator[Message] = read_messages(path, moving) if moving else iter(())
        self._next = next(self._messages, None)
        self._stamps: dict[str, int] = {}

    def pose(self, frame: Frame, world: str | None) -> tuple[str, Pose]:
        """The world frame, which is chosen if it is None, and the camera's pose in it."""
        if frame.stamp_ns is None or frame.recorded_ns is None:
            raise NoPose('only a bag holds poses')
        self._read_up_to(frame.recorded_ns, frame.stamp_ns)
        world = world or self._poses.world_of(frame.frame_id)
        try:
            return world, self._poses.pose(world, frame.frame_id, frame.stamp_ns)
        except NoPose as error:
            raise NoPose(f'{error}{self._ambiguous}') from None

    def _read_up_to(self, recorded: int, stamp: int) -> None:
        while (message := self._next) and message.recorded_ns <= recorded + LONGEST_GAP_NS:
            is_tf = message.type.endswith(_TF)
            for part in message.msg.transforms[:1] if is_tf else [message.msg]:
                link = message.topic + getattr(part, 'child_frame_id', '')
                now = stamp_ns(part.header)
                # Where the clock restarts, the frames before that still need the old poses.
                restarts = now < min(self._stamps.get(link, now), stamp) - RESTART_NS
                if restarts and message.recorded_ns > recorded:
                    return
                self._stamps[link] = now
            (self._poses.add_tf if is_tf else self._poses.add_pose)(message.msg)
            self._next = next(self._messages, None)

    def _choose(self, path: str | Path, kinds: dict[str, str], topic: str | None) -> list[str]:
        """The odometry or pose topic to read, if the user named one or the choice is clear."""
        usable = [name for name, kind in kinds.items() if kind in _POSES]
        if topic:
            if chosen := [name for name in usable if name.lstrip('/') == topic.lstrip('/')]:
                return chosen
            others = f'; it has them on {", ".join(usable)}' if usable else ''
            raise InputError(f'{path}: there is no odometry or pose on {topic}{others}')
        usable = [name for name in usable if not _NOT_THE_ROBOT.search(name)]
        odometry = [name for name in usable if kinds[name] == 'Odometry']
        best = [name for name in odometry if name.lstrip('/') == 'odom'] or odometry or usable
        if len(best) > 1:
            self._ambiguous = f'; or choose among {", ".join(best)} with --pose'
            return []
        return best


def recorded_map(path: str | Path) -> Any:
    """The last OccupancyGrid on a bag's `map` topic, or None."""
    topics = bag_topics(path) if is_bag(path) else {}
    grids = [name for name, kind in topics.items() if kind.endswith('/OccupancyGrid')]
    maps = [name for name in grids if Path(name).name == 'map']
    last = deque(read_messages(path, [min(maps, key=len)]) if maps else (), maxlen=1)
    return last[0].msg if last else None
