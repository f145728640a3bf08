"""Where the camera was at a given time, from TF, odometry or a pose topic, live or recorded.

The transforms form a graph and not a tree, because real robots give some frames two parents. A
pose follows the cheapest path from the camera to the world whose links are all known at that time.
"""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.messages import stamp_ns
from mesa_vision.errors import InputError

Matrix = NDArray[np.float64]
"""4×4. It takes points from a child frame to its parent."""
_Origin = Literal['tf', 'global tf', 'topic', 'mount']

BASE = 'base_link'
"""The frame that a pose message without a child frame is taken to describe."""
HISTORY_NS = 60 * 10**9
LONGEST_GAP_NS = 2 * 10**9
"""Poses are interpolated between samples that are at most this far apart."""
LONGEST_HOLD_NS = 50 * 10**6
RESTART_NS = 5 * 10**9
"""A step back in time of more than this starts a new recording."""

OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
"""A camera's optical frame (z forward, x right) in its body's frame (x forward, z up)."""
_MOUNTED = 'the camera'
_GLOBAL_FRAMES = ('earth', 'ecef', 'utm')
"""These lie above a robot's map, and are too large or not level enough to map in."""


class NoPose(InputError):
    """The camera's pose is not known. `kind` is the message without its changing numbers."""

    def __init__(self, kind: str, detail: str = '') -> None:
        super().__init__(kind + detail)
        self.kind, self.detail = kind, detail


@dataclass(frozen=True)
class Pose:
    """The camera's optical frame in the world."""

    matrix: Matrix
    odometry: Matrix | None = None
    """The same in the odometry's frame, which never jumps, if a localiser corrects that."""
    mount: Matrix | None = None
    """The same in the frame of the robot's base, if the transforms have one."""
    lead: float = 0.0
    """Seconds by which the image's stamp was ahead of the newest pose's when the image came."""


@dataclass(eq=False)
class _Link:
    """A frame's samples in its parent, each a position and a unit quaternion (x, y, z, w)."""

    source: _Origin
    parent: str
    child: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    samples: list[tuple[float, ...]] = field(default_factory=list)
    moved: bool = False

    def add(self, stamp: int, sample: tuple[float, ...]) -> None:
        self.moved |= bool(self.samples) and sample != self.samples[-1]
        if self.static or (self.stamps and stamp < self.stamps[-1] - RESTART_NS):
            self.stamps, self.samples = [], []
        index = bisect_left(self.stamps, stamp)
        same = slice(index, index + (self.stamps[index : index + 1] == [stamp]))
        self.stamps[same], self.samples[same] = [stamp], [sample]
        if self.stamps[0] < stamp - 2 * HISTORY_NS:
            old = max(0, bisect_left(self.stamps, stamp - HISTORY_NS) - 1)
            del self.stamps[:old], self.samples[:old]

    @property
    def stepwise(self) -> bool:
        """Whether each sample stands until the next: a localiser's correction, or a fixed part."""
        in_world = _is_odometry(self.parent) or _is_map(self.parent) or 'world' in self.parent
        on_robot = not in_world and self.source != 'topic'
        return self.static or _is_odometry(self.child) or (on_robot and not self.moved)

    def at(self, stamp: int) -> Matrix | None:
        before = max(bisect_right(self.stamps, stamp) - 1, 0)
        if self.stepwise:
            return matrix_of(self.samples[before])
        after = before + (self.stamps[before] < stamp < self.stamps[-1])
        start, end = self.stamps[before], self.stamps[after]
        first, change = np.array(self.samples[before]), self._change(before, after)
        if start < end and (end - start <= LONGEST_GAP_NS or np.abs(change).max() <= 0.02):
            return matrix_of(first + self._without_jump(before) * (stamp - start) / (end - start))
        nearest = min(before, after, key=lambda index: abs(self.stamps[index] - stamp))
        near = abs(self.stamps[nearest] - stamp) <= LONGEST_HOLD_NS
        return matrix_of(self.samples[nearest]) if near else None

    def _change(self, start: int, end: int) -> NDArray[np.float64]:
        """From one sample to another, the short way round."""
        one, other = np.array(self.samples[start]), np.array(self.samples[end])
        other[3:] *= math.copysign(1, one[3:] @ other[3:])
        return np.asarray(other - one)

    def _without_jump(self, index: int) -> NDArray[np.float64]:
        """The change up to the next sample. If no robot could make it, the last motion goes on.

        Interpolation would spread a jump over many frames, and each would be misplaced.
        """
        change = self._change(index, index + 1)
        if index == 0:
            return change
        earlier, seconds = np.diff(self.stamps[index - 1 : index + 2]) / 1e9
        steady = -self._change(index, index - 1) * min(seconds / earlier, 2)
        sudden = np.linalg.norm(change - steady) > 0.25 + 2 * seconds**2
        return steady if sudden and change @ change > steady @ steady else change


class _Step(NamedTuple):
    """A link on the way from the camera to the world, and the frame that it leads to."""

    link: _Link
    frame: str


class Poses:
    """The recent transforms of one robot. Messages may be rclpy's or rosbags'.

    `mount` replaces TF's place of the camera on the robot: x, y and z in metres, then roll, pitch
    and yaw in radians, all 0 for a level camera that looks forward. Odometry and pose messages
    fill in for a link that TF lacks or, with `prefer_topic`, replace it. `clock_offset` is added
    to an image's stamp to get the time of the transforms, in seconds.
    """

    def __init__(
        self, mount: Sequence[float] = (), *, prefer_topic: bool = False, clock_offset: float = 0.0
    ) -> None:
        if len(mount) not in (0, 6) or not all(map(math.isfinite, mount)):
            raise InputError(f'the mount must be six numbers, x y z roll pitch yaw: {list(mount)}')
        if not abs(clock_offset) < 1e10:
            raise InputError(f'the clock offset must be a number of seconds, not {clock_offset}')
        self.offset_ns = round(clock_offset * 1e9)
        self.prefer_topic = prefer_topic
        self._mount = tuple(sample_of(mounted(*mount))) if mount else None
        self._links: dict[tuple[_Origin, str, str], _Link] = {}
        self._paths: dict[tuple[str, tuple[_Link, ...]], dict[str, list[_Step]]] = {}

    def add_tf(self, msg: Any, *, static: bool = False, own: bool = True) -> None:
        """Take a tf2_msgs/TFMessage.

        `own` is False for the global /tf of a robot that may have one in its namespace. Such
        messages place only the frames that the robot's own topics do not.
        """
        source: _Origin = 'tf' if own else 'global tf'
        for each in msg.transforms:
            motion = each.transform.translation, each.transform.rotation
            self._add(source, each.header, each.child_frame_id, *motion, static)

    def add_pose(self, msg: Any) -> None:
        """Take an Odometry, a PoseStamped or a PoseWithCovarianceStamped."""
        pose = getattr(msg.pose, 'pose', msg.pose)
        child = getattr(msg, 'child_frame_id', '') or BASE
        self._add('topic', msg.header, child, pose.position, pose.orientation, False)

    def restart(self) -> None:
        """Forget all but the static transforms, which a recording's later parts may lack."""
        self._links = {key: link for key, link in self._links.items() if link.static}
        self._paths.clear()

    def world_of(self, frame: str) -> str:
        """The frame to map in, if nobody chose one: the map, or else the top of the tree."""
        paths = self._paths_from(frame)
        if 'map' in paths:
            return 'map'
        # A map that hangs below another frame, as a robot's `local_map` does, moves with it.
        if maps := [name for name in paths if _is_map(name) and _ends_upward(paths[name])]:
            return maps[0]
        top = _top(paths)
        moving = any(not step.link.static for step in paths[top])
        return top if moving or _is_odometry(top) or 'world' in top else 'map'

    def pose(self, world: str, frame: str, stamp: int) -> Pose:
        """The pose of a camera's optical frame at an image's stamp in nanoseconds, or NoPose."""
        world, stamp = world.lstrip('/'), stamp + self.offset_ns
        lacking: list[_Link] = []
        while (path := self._paths_from(frame, lacking).get(world)) is not None:
            matrices = [(step, step.link.at(stamp)) for step in path]
            known = [(step, matrix) for step, matrix in matrices if matrix is not None]
            if len(known) == len(path):
                return _pose_along(known, stamp, named_optical='optical' in frame)
            lacking += [step.link for step, matrix in matrices if matrix is None]
            if self.prefer_topic:
                break
        raise _not_at_this_time(lacking[0], stamp) if lacking else self._not_linked(world, frame)

    def _add(
        self, source: _Origin, header: Any, child: str, at: Any, turn: Any, static: bool
    ) -> None:
        """A sample that is no pose, as a lost localiser sends, is left out."""
        parent, child = header.frame_id.lstrip('/'), child.lstrip('/')
        length = math.hypot(turn.x, turn.y, turn.z, turn.w)
        if not (parent and child and 0.9 < length < 1.1 and math.hypot(at.x, at.y, at.z) < 1e8):
            return
        link = self._links.get((source, parent, child))
        if link is None or (link.static and not static):
            link = self._links[source, parent, child] = _Link(source, parent, child, static)
            self._paths.clear()
        if static == link.static:
            quaternion = (part / length for part in (turn.x, turn.y, turn.z, turn.w))
            link.add(stamp_ns(header), (at.x, at.y, at.z, *quaternion))

    def _paths_from(self, frame: str, without: Collection[_Link] = ()) -> dict[str, list[_Step]]:
        """The cheapest path to each frame that the camera is linked to, the cheapest first."""
        start = _MOUNTED if self._mount else frame.lstrip('/')
        if (key := (start, tuple(without))) in self._paths:
            return self._paths[key]
        neighbours: dict[str, list[_Step]] = {}
        for link in self._usable_links():
            if link not in without:
                neighbours.setdefault(link.child, []).append(_Step(link, link.parent))
                neighbours.setdefault(link.parent, []).append(_Step(link, link.child))
        paths: dict[str, list[_Step]] = {}
        queue: list[tuple[int, int, str, list[_Step]]] = [(0, 0, start, [])]
        order = 0
        while queue:
            cost, _, name, path = heapq.heappop(queue)
            if paths.setdefault(name, path) is path:
                for step in neighbours.get(name, ()):
                    order += 1
                    entry = cost + self._cost(step), order, step.frame, [*path, step]
                    heapq.heappush(queue, entry)
        self._paths[key] = paths
        return paths

    def _usable_links(self) -> list[_Link]:
        own = {child for source, _, child in self._links if source == 'tf'}
        links = [e for e in self._links.values() if e.source != 'global tf' or e.child not in own]
        if self._mount:
            bases = [link.child for link in links if link.source == 'topic']
            for name in BASE, 'base_footprint':
                bases += [link.child for link in links if link.child.rpartition('/')[2] == name]
            base = min(bases, key=lambda name: '/' in name, default=BASE)
            links.append(_Link('mount', base, _MOUNTED, True, [0], [self._mount]))
        return links

    def _cost(self, step: _Step) -> int:
        """A path goes from child to parent where it can, and avoids the second-choice source."""
        second_choice = not step.link.static and (step.link.source == 'topic') != self.prefer_topic
        return 1 + 100 * (step.frame == step.link.child) + 10_000 * second_choice

    def _not_linked(self, world: str, frame: str) -> NoPose:
        paths, links = self._paths_from(frame), self._links.values()
        top = _top(paths)
        if all(link.static and link.parent != world for link in links):
            return NoPose(f'nothing places {top or _MOUNTED} in {world}: no TF, odometry or pose')
        if not top:
            return NoPose("the images name no frame: give the camera's mount")
        names = [next(iter(paths)), *(step.frame for step in paths[top])]
        advice = 'make it the world frame' if _is_odometry(top) else "give the camera's mount"
        return NoPose(
            f'no transform links {world} to {top}, the top of the frames '
            f'{" > ".join(reversed(names))}: publish one, or {advice}'
        )


def _ends_upward(path: list[_Step]) -> bool:
    """Whether a path's last step, if it has any, leads from a child to its parent."""
    return not path or path[-1].frame == path[-1].link.parent


def _top(paths: dict[str, list[_Step]]) -> str:
    """The highest of the camera's ancestors, by way of its odometry if it has any."""
    above = [
        name
        for name, path in paths.items()
        if _ends_upward(path)
        and not (path and name in _GLOBAL_FRAMES and any(not s.link.static for s in path[:-1]))
    ]

    def rank(name: str) -> tuple[bool, bool, int]:
        path = paths[name]
        upward = all(step.frame == step.link.parent for step in path)
        return any(not step.link.stepwise for step in path), upward, len(path)

    return max(above, key=rank)


def _pose_along(steps: list[tuple[_Step, Matrix]], stamp: int, named_optical: bool) -> Pose:
    matrix: Matrix = np.eye(4)
    odometry = mount = None
    for (link, frame), motion in steps:
        if _is_odometry(link.child) and frame == link.parent:
            odometry = matrix
        elif odometry is None and link is not steps[0][0].link and not link.stepwise:
            mount = matrix  # The last moving link below the odometry's frame carries the robot.
        matrix = (motion if frame == link.parent else np.linalg.inv(motion)) @ matrix
    path = [step for step, _ in steps]
    given = named_optical or any(step.link.source == 'mount' for step in path)
    if mount is not None and not given and _is_body_frame(matrix, mount):
        matrix, mount = matrix @ OPTICAL, mount @ OPTICAL
        odometry = None if odometry is None else odometry @ OPTICAL
    newest = min((step.link.stamps[-1] for step in path if not step.link.stepwise), default=stamp)
    return Pose(matrix, odometry, mount, (stamp - newest) / 1e9)


def _is_body_frame(matrix: Matrix, mount: Matrix) -> bool:
    """Whether an upright robot holds a frame with y level and z within 60° of straight up.

    As an optical frame it would look at the ceiling. Simulators often name the body's instead.
    """
    upright = matrix[2, :3] @ mount[2, :3] > 0.95
    return bool(upright and mount[2, 2] > 0.49 and abs(mount[2, 1]) < 0.1)


def _not_at_this_time(link: _Link, stamp: int) -> NoPose:
    kind = f'the transform from {link.parent} to {link.child} is missing at this time'
    if link.stamps[0] - 10**9 < stamp < link.stamps[-1] + 10**9:
        return NoPose(kind)
    offset = (link.stamps[-1] - stamp) / 1e9
    side = 'before its newest' if offset > 0 else 'after its newest'
    return NoPose(
        kind,
        f': an image is stamped {abs(offset):.1f} s {side} sample. If both were running then, '
        f'their clocks differ: synchronise them, or give --clock-offset {offset:.1f}',
    )


def matrix_of(sample: Sequence[float] | NDArray[Any]) -> Matrix:
    """The matrix of a position and a quaternion (x, y, z, w)."""
    x, y, z, w = np.array(sample[3:]) / math.hypot(*sample[3:])
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = sample[:3]
    return matrix


def sample_of(matrix: Matrix) -> list[float]:
    """The inverse of `matrix_of`."""
    from scipy.spatial.transform import Rotation

    return [*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()]


def mounted(x: float, y: float, z: float, roll: float, pitch: float, yaw: float) -> Matrix:
    """The optical frame of a camera whose body, with x forward and z up, has this pose."""
    from scipy.spatial.transform import Rotation

    return matrix_of([x, y, z, *Rotation.from_euler('xyz', [roll, pitch, yaw]).as_quat()]) @ OPTICAL


def _is_odometry(frame: str) -> bool:
    return 'odom' in frame


def _is_map(frame: str) -> bool:
    """Whether the name is `map`, or one robot's or floor's, as in `robot1/map` and `map_2`."""
    return 'map' in frame.replace('_', '/').rstrip('0123456789').split('/')
