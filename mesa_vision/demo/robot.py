"""The demo's robot: its route over a floor, its camera's exposure, and its imperfect poses."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.poses import BASE, mounted, sample_of
from mesa_vision.data.bags.reader import typestore
from mesa_vision.demo.floor import FIRST_DOOR, Floor
from mesa_vision.demo.render import Array
from mesa_vision.demo.world import PITCH, SIZE, START_NS, Shot, shoot, stamped

CAMERA = 'camera'
CAMERA_HEIGHT = 1.2
PERIOD_NS = 10**9
STRIDE, TURN, SWAY = 0.65, math.radians(40), math.radians(22)
"""The most metres and radians between two frames, and how far it looks aside as it drives."""


def route(floor: Floor) -> Array:
    """The (n, 3) poses x, y and yaw: along the corridor, into each room, and a look back."""
    stops = [(FIRST_DOOR + 1.3, 0.0)]  # It starts facing back, or it would never see the near end.
    for space in floor.spaces[1:]:
        door = space.entrance[2], 0.0
        far_end = door[0], -space.side * (abs(space.entrance[0]) + space.room.length - 1.5)
        stops += [door, far_end, door]
    end = floor.spaces[0].room.length - 0.9
    stops += [(end, 0.0), (end - 1.3, 0.0)]
    poses: list[tuple[float, ...]] = [(*stops[0], math.pi)]
    yaw = math.pi
    for start, stop in zip(np.array(stops), np.array(stops[1:])):
        dx, dy = stop - start
        turn = math.remainder(math.atan2(dy, dx) - yaw, math.tau)
        for share in np.linspace(0, 1, math.ceil(abs(turn) / TURN) + 1)[1:]:
            poses.append((*start, yaw + share * turn))
        yaw += turn
        for share in np.linspace(0, 1, math.ceil(math.hypot(dx, dy) / STRIDE) + 1)[1:]:
            sway = SWAY * math.sin(math.tau * share)
            poses.append((*(start + share * (stop - start)), yaw + sway))
    return np.array(poses)


def film(
    floor: Floor, poses: Array, rng: np.random.Generator, size: tuple[int, int] = SIZE
) -> Iterator[Shot]:
    """Exposure drifts by a factor of two, the white balance wanders, and the sensor is noisy."""
    phases = rng.uniform(0, math.tau, 4)
    for index, (x, y, yaw) in enumerate(poses):
        figures = [*floor.plants, *(each.at(index * PERIOD_NS / 1e9) for each in floor.walkers)]
        shot = shoot(floor.scene, (-y, CAMERA_HEIGHT, x), -yaw, size, figures)
        waves = np.sin(phases + index / np.array([2.7, 4.3, 5.9, 7.1]))
        gains = np.diag(np.exp(0.35 * waves[0] - 0.13 + 0.06 * waves[1:]))
        assert shot.frame.left
        assert shot.frame.right
        views = Frame.of(*(_sensed(v(), gains, rng) for v in (shot.frame.left, shot.frame.right)))
        frame = replace(shot.frame, left=views.left, right=views.right, frame_id=CAMERA)
        space = floor.space_at(np.array([x, y]))
        category, area = floor.spaces[space].category, f'room {space}'
        yield replace(shot, frame=stamped(frame, index, PERIOD_NS), category=category, area=area)


def _sensed(image: Image, gains: Array, rng: np.random.Generator) -> Image:
    noise = rng.integers(-3, 4, image.shape, np.int8)
    return cv2.add(cv2.transform(image, gains), noise, dtype=cv2.CV_8U)


def transforms(poses: Array, rng: np.random.Generator) -> Iterator[tuple[str, int, Any]]:
    """TF as (topic, time, message). The odometry drifts, and a localiser corrects it every 3 s.

    The localiser is a little noisy. Once, for six seconds, it is wrong by 0.7 m.
    """
    mount = mounted(0, 0, CAMERA_HEIGHT, 0, float(PITCH), 0)
    yield '/tf_static', START_NS, tf_message(START_NS, [(BASE, CAMERA, mount)])
    odometry, before, correction = np.eye(4), planar(*poses[0]), np.eye(4)
    first_wrong = 3 * (len(poses) // 15)
    for index, pose in enumerate(poses):
        true, stamp = planar(*pose), START_NS + index * PERIOD_NS
        slip = planar(*rng.normal((0.015, 0, 0.003), (0.01, 0.005, 0.003)))
        odometry, before = odometry @ np.linalg.inv(before) @ true @ slip, true
        if index % 3 == 0:
            error = rng.normal(0, (0.03, 0.03, 0.007))
            if first_wrong <= index < first_wrong + 6:
                error += (0.5, 0.5, 0)
            correction = planar(*(pose + error)) @ np.linalg.inv(odometry)
        links = [('map', 'odom', correction), ('odom', BASE, odometry)]
        yield '/tf', stamp, tf_message(stamp, links)


def planar(x: float, y: float, yaw: float) -> Array:
    """The 4×4 matrix of a pose on the floor."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])


def tf_message(stamp_ns: int, links: Sequence[tuple[str, str, Array]]) -> Any:
    """A TFMessage for a bag, from each link's parent, child and matrix."""
    types: dict[str, Any] = typestore().types
    vector, quaternion, transform, stamped_transform = (
        types[f'geometry_msgs/msg/{name}']
        for name in ('Vector3', 'Quaternion', 'Transform', 'TransformStamped')
    )
    stamp = types['builtin_interfaces/msg/Time'](*divmod(stamp_ns, 10**9))
    parts = []
    for parent, child, matrix in links:
        sample, header = sample_of(matrix), types['std_msgs/msg/Header'](stamp, parent)
        pose = transform(vector(*sample[:3]), quaternion(*sample[3:]))
        parts.append(stamped_transform(header, child, pose))
    return types['tf2_msgs/msg/TFMessage'](parts)
