"""A generated floor with an office and a kitchen, as a perfect counter and depth camera see it."""

from dataclasses import replace
from functools import cache

import numpy as np

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import Pose, mounted
from mesa_vision.counting.count import Count
from mesa_vision.counting.prepare.truth import dot_density
from mesa_vision.demo.floor import build_floor
from mesa_vision.demo.render import is_hidden, project, projection, render
from mesa_vision.demo.robot import CAMERA_HEIGHT, planar, route
from mesa_vision.demo.world import PITCH
from mesa_vision.mapping.findings import Findings
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.names import named
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.rooms import room_map
from mesa_vision.mapping.sighting import sight
from mesa_vision.mapping.stay import Observation

SIZE = 128, 96
CAMERA = Calibration.pinhole(*SIZE, 100.0)
MOUNT = 0, 0, CAMERA_HEIGHT, 0, float(PITCH), 0
CATEGORIES = 'Corridor', 'Kitchen', 'Office', 'unknown'
FLOOR = build_floor(['Office', 'Kitchen'], np.random.default_rng(0))
ROUTE = route(FLOOR)
BALLS = {space.category: space.balls for space in FLOOR.spaces}


def look(pose, scene=FLOOR.scene):
    """Return the RGB-D frame at (x, y, yaw), its dots, and its true count."""
    x, y, yaw = pose
    matrix = projection(CAMERA, (-y, CAMERA_HEIGHT, x), -yaw, PITCH)
    image, depth = render(scene, matrix, CAMERA)
    dots, depths = project(scene.balls, matrix)
    inside = ((dots >= 0) & (dots <= np.subtract(SIZE, 1))).all(axis=1)
    columns, rows = np.rint(dots[inside]).astype(int).T
    dots = dots[inside][~is_hidden(depths[inside], depth[rows, columns])]
    frame = Frame.of(image, left_calibration=CAMERA, depth=lambda: depth, frame_id='camera')
    density, total = dot_density(dots, SIZE[::-1], 1.0).astype(np.float32), float(len(dots))
    return frame, dots, Count(total, {}, density, None, SIZE, None, max(total - 1, 0), total + 1)


def sure_of(category):
    return {name: 0.97 if name == category else 0.01 for name in CATEGORIES}


def observe(poses, scene=FLOOR.scene):
    frames = []
    for pose in poses:
        frame, _, count = look(pose, scene)
        category = FLOOR.spaces[FLOOR.space_at(np.array(pose[:2]))].category
        camera = Pose(planar(*pose) @ mounted(*MOUNT))
        frames.append(Observation(None, camera, sure_of(category), sight(frame, count)))
    return timed(frames)


def timed(frames, start=100):
    """One frame a second."""
    return [replace(frame, stamp_ns=(start + n) * 10**9) for n, frame in enumerate(frames)]


@cache
def lap():
    return observe(ROUTE)


@cache
def layout():
    return Layout.of(FLOOR.floor_map())


def mapped(frames, *, floor=True, earlier=()):
    patrol = Patrol(Findings(layout() if floor else None))
    for frame in frames:
        patrol.add(frame)
    patrol.end_recording()
    return named(room_map(patrol.findings(), 'map'), earlier)


def counts(found):
    return {room.category: room.tally.count for room in found.rooms}
