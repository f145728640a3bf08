"""Where the camera was at a given time, from TF, odometry or a pose topic, live or recorded."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.messages import stamp_ns
from mesa_vision.errors import InputError

Matrix = NDArray[np.float64]
"""4×4. It takes points from a child frame to its parent."""

BASE = 'base_link'
"""The frame that a pose message without a child frame is taken to describe."""
HISTORY_NS = 30 * 10**9
LONGEST_GAP_NS = 2 * 10**9
"""Poses are interpolated between samples that are at most this far apart."""
LONGEST_HOLD_NS = 50 * 10**6
RESTART_NS = 5 * 10**9
"""A step back in time of more than this starts a new recording."""

_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


class NoPose(InputError):
    """The camera's pose is not known. The message names the link that is missing."""


@dataclass(frozen=True)
class Pose:
    """The camera's optical frame in the world."""

    matrix: Matrix
    odometry: Matrix | None = None
    """The same in the odometry's frame, which never jumps, if a localiser corrects that."""


@dataclass
class _Link:
    """A frame's samples in its parent, each a position and a unit quaternion (x, y, z, w)."""

    parent: str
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

    def at(self, stamp: int, hold: bool) -> Matrix | None:
        """With `hold`, the latest sample stands until there is another."""
        after = bisect_left(self.stamps, stamp)
        before, after = max(after - 1, 0), min(after, len(self.stamps) - 1)
        start, end = self.stamps[before], self.stamps[after]
        one, other = np.array(self.samples[before]), np.array(self.samples[after])
        other[3:] *= math.copysign(1, one[3:] @ other[3:])
        if start < end and (end - start <= LONGEST_GAP_NS or np.allclose(one, other, atol=0.02)):
            return matrix_of(one + (other - one) * (stamp - start) / (end - start))
        if abs(end - stamp) <= LONGEST_HOLD_NS:
            return matrix_of(other)
        if self.static or hold or abs(start - stamp) <= LONGEST_HOLD_NS:
            return matrix_of(one)
        return None


class Poses:
    """The recent transforms of one robot. Messages may be rclpy's or rosbags'.

    `mount` replaces TF's place of the camera on the robot: x, y and z in metres, then roll, pitch
    and yaw in radians, all 0 for a level camera that looks forward. Odometry and pose messages
    fill in for a link that TF lacks or, with `prefer_topic`, replace it.
    """

    def __init__(self, mount: Sequence[float] = (), *, prefer_topic: bool = False) -> None:
        if len(mount) not in (0, 6) or not all(map(math.isfinite, mount)):
            raise InputError(f'the mount must be six numbers, x y z roll pitch yaw: {list(mount)}')
        self._mount = mounted(*mount) if mount else None
        self._tf: dict[str, _Link] = {}
        self._topics: dict[str, _Link] = {}
        self._prefer_topic = prefer_topic

    def add_tf(self, msg: Any, *, static: bool = False) -> None:
        """Take a tf2_msgs/TFMessage."""
        for each in msg.transforms:
            motion = each.transform.translation, each.transform.rotation
            _add(self._tf, each.header, each.child_frame_id, *motion, static)

    def add_pose(self, msg: Any) -> None:
        """Take an Odometry, a PoseStamped or a PoseWithCovarianceStamped."""
        pose = getattr(msg.pose, 'pose', msg.pose)
        child = getattr(msg, 'child_frame_id', '') or BASE
        _add(self._topics, msg.header, child, pose.position, pose.orientation, False)

    def restart(self) -> None:
        """Forget all but the static transforms, which a recording's later parts may lack."""
        self._tf = {child: link for child, link in self._tf.items() if link.static}
        self._topics = {}

    def world_of(self, frame: str) -> str:
        """The frame to map in, if nobody chose one: `map`, or else the top of the camera's tree."""
        names, links = self._chain(frame)
        if 'map' in names:
            return 'map'
        fixed = any(word in names[-1] for word in ('map', 'odom', 'world'))
        return names[-1] if fixed or any(link and not link.static for link in links) else 'map'

    def pose(self, world: str, frame: str, stamp: int) -> Pose:
        """The pose of a camera's optical frame at a stamp in nanoseconds, or else NoPose."""
        names, links = self._chain(frame)
        above, other_links = self._chain(world, camera=False)
        if not (shared := next((name for name in above if name in names), None)):
            raise NoPose(self._missing(world.lstrip('/'), names))
        matrix, odometry = np.eye(4), None
        for child, link in zip(names[: names.index(shared)], links):
            odometry = matrix if _is_odometry(child) else odometry
            matrix = self._step(child, link, stamp) @ matrix
        for child, link in reversed(list(zip(above[: above.index(shared)], other_links))):
            matrix = np.linalg.inv(self._step(child, link, stamp)) @ matrix
        return Pose(matrix, odometry)

    def _chain(self, frame: str, camera: bool = True) -> tuple[list[str], list[_Link | None]]:
        """The frames from this one up to its root, and the links between. None is the mount."""
        links = self._tf | self._topics if self._prefer_topic else self._topics | self._tf
        names = [frame.lstrip('/')]
        chain: list[_Link | None] = []
        if camera and self._mount is not None:
            bases = [*self._topics, *(name for name in (BASE, 'base_footprint') if name in links)]
            names, chain = ['the camera', (*bases, BASE)[0]], [None]
        while (link := links.get(names[-1])) and link.parent not in names:
            names.append(link.parent)
            chain.append(link)
        return names, chain

    def _step(self, child: str, link: _Link | None, stamp: int) -> Matrix:
        if link is None:
            assert self._mount is not None
            return self._mount
        # A localiser's correction stands until the next, and so does a fixed part of the robot.
        on_robot = not (_is_odometry(link.parent) or link.parent in ('map', 'world'))
        matrix = link.at(stamp, hold=_is_odometry(child) or (on_robot and not link.moved))
        if matrix is None:
            raise NoPose(f'the transform from {link.parent} to {child} is missing at this time')
        return matrix

    def _missing(self, world: str, names: list[str]) -> str:
        links = self._topics | self._tf
        if not any(not link.static for link in links.values()) and world not in {
            link.parent for link in links.values()
        }:
            return f'nothing places {names[-1] or "the camera"} in {world}: no TF, odometry or pose'
        if not names[0]:
            return "the images name no frame: give the camera's mount"
        advice = 'make it the world frame' if _is_odometry(names[-1]) else "give the camera's mount"
        return (
            f'no transform links {world} to {names[-1]}, the top of the frames '
            f'{" > ".join(reversed(names))}: publish one, or {advice}'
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

    return (
        matrix_of([x, y, z, *Rotation.from_euler('xyz', [roll, pitch, yaw]).as_quat()]) @ _OPTICAL
    )


def _is_odometry(frame: str) -> bool:
    return 'odom' in frame


def _add(
    links: dict[str, _Link], header: Any, child: str, at: Any, turn: Any, static: bool
) -> None:
    """A sample that is no pose, as a lost localiser sends, is left out."""
    parent, child = header.frame_id.lstrip('/'), child.lstrip('/')
    length = math.hypot(turn.x, turn.y, turn.z, turn.w)
    if not (parent and child and 0.9 < length < 1.1 and math.hypot(at.x, at.y, at.z) < 1e8):
        return
    if child not in links or (links[child].parent, links[child].static) != (parent, static):
        links[child] = _Link(parent, static)
    quaternion = (part / length for part in (turn.x, turn.y, turn.z, turn.w))
    links[child].add(stamp_ns(header), (at.x, at.y, at.z, *quaternion))
