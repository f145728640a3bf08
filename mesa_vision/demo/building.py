"""The demo's building: a floor to learn on, and a patrol of another with its map and its truth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from mesa_vision.demo.floor import Floor, build_floor, on_map, with_figures
from mesa_vision.demo.robot import PERIOD_NS, film, route, transforms
from mesa_vision.demo.world import SIZE, Shot, World, stamped, write_recording, write_training
from mesa_vision.mapping.floor_map import write_floor_map

WINGS = (('Office', 'Kitchen'), ('Kitchen', 'Office'))
"""The rooms of the first floor, by wing. Each wing has a corridor of its own."""
TAUGHT = ('Corridor', 'Office', 'Kitchen')
SECOND_FLOOR = ('Kitchen', 'Office', 'Library', 'Office')
DOORWAY = 2.2
"""Metres. From nearer than this, a camera that faces a door sees mostly the other room."""


@dataclass(frozen=True)
class Building:
    """The files of both floors, and in `floor` the truth about the second."""

    world: World
    floor_map: Path
    floor: Floor


def second_floor(seed: int = 0) -> tuple[Floor, np.random.Generator, np.random.Generator]:
    """The floor to patrol, and the random numbers for the rest of the building and its figures."""
    rng, large = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    return with_figures(build_floor(SECOND_FLOOR, rng), large, walked=[2]), rng, large


def write_building(out: Path, seed: int = 0, size: tuple[int, int] = SIZE) -> Building:
    """Write both floors into a folder that does not hold them yet."""
    world, (second, rng, large) = World.inside(out), second_floor(seed)
    poses = route(second)
    write_recording(world, list(film(second, poses, rng, size)), transforms(poses, rng))
    write_floor_map(out / 'second_floor_map.yaml', second.floor_map())
    write_training(world, list(_first_floor(rng, large, size)), dotted=3)
    return Building(world, out / 'second_floor_map.yaml', second)


def _first_floor(
    rng: np.random.Generator, large: np.random.Generator, size: tuple[int, int]
) -> Iterator[Shot]:
    """Every second frame of a drive through each wing. A look through a door gets no category."""
    numbers = count()
    for wing, categories in enumerate(WINGS):
        floor = with_figures(build_floor(categories, rng), large, walked=[0, 1, 2])
        poses = route(floor)[::2]
        doors = on_map(np.array([space.entrance for space in floor.spaces[1:]]))
        for (x, y, yaw), shot in zip(poses, film(floor, poses, rng, size)):
            ways = doors - (x, y)
            distances = np.linalg.norm(ways, axis=1)
            facing = ways @ (np.cos(yaw), np.sin(yaw)) > 0.7 * distances
            category = '' if (facing & (distances < DOORWAY)).any() else shot.category
            frame = stamped(shot.frame, next(numbers), 2 * PERIOD_NS)
            yield replace(shot, frame=frame, category=category, area=f'wing {wing}, {shot.area}')
