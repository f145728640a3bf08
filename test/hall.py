"""A generated floor with an office and a kitchen, as a perfect counter and depth camera see it."""

from functools import cache

import numpy as np

from benchmarks.patrol_scenes import CAMERA, MOUNT, SIZE, camera_at, film, patrolled, timed
from mesa_vision.counting.count import ClassCount, Count
from mesa_vision.counting.prepare.truth import dot_density
from mesa_vision.data.dotted import UNNAMED
from mesa_vision.demo.floor import build_floor
from mesa_vision.demo.render import dots_in_view
from mesa_vision.demo.robot import route
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.sighting import sight
from mesa_vision.mapping.stay import Reading

__all__ = ['CAMERA', 'MOUNT', 'SIZE', 'timed']

CATEGORIES = 'Corridor', 'Kitchen', 'Office', 'unknown'
FLOOR = build_floor(['Office', 'Kitchen'], np.random.default_rng(0))
ROUTE = route(FLOOR)
BALLS = {space.category: space.balls for space in FLOOR.spaces}


def look(pose, scene=FLOOR.scene):
    """Return the RGB-D frame at (x, y, yaw), its dots, and its true count."""
    frame, matrix = film(scene, pose)
    dots = dots_in_view(scene.balls, matrix, frame.depth())[0]
    return frame, dots, count_of(dots)


def count_of(dots):
    density, total = dot_density(dots, SIZE[::-1], 1.0).astype(np.float32), float(len(dots))
    low, high = max(total - 1, 0), total + 1
    classes = {UNNAMED: ClassCount(total, low, high, density)}
    return Count(total, {}, density, None, SIZE, None, low, high, classes=classes)


def sure_of(category):
    return {name: 0.97 if name == category else 0.01 for name in CATEGORIES}


def reading(pose, *sightings):
    category = FLOOR.spaces[FLOOR.space_at(np.array(pose[:2]))].category
    return Reading(None, camera_at(pose), sure_of(category), sightings)


def observe(poses, scene=FLOOR.scene):
    return timed([reading(pose, sight(*look(pose, scene)[::2])) for pose in poses])


@cache
def lap():
    return observe(ROUTE)


@cache
def layout():
    return Layout.of(FLOOR.floor_map())


def mapped(*patrols, floor=True):
    return patrolled(*patrols, layout=layout() if floor else None)


def tallies(found):
    return {room.category: found.tallies[room.number] for room in found.rooms}


def counts(found):
    return {category: tally.count for category, tally in tallies(found).items()}
