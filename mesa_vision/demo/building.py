"""The demo's building: a floor to learn on, and a patrol of another with its map and its truth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.images import write_image
from mesa_vision.demo.floor import Floor, Space, build_floor, on_map
from mesa_vision.demo.robot import PERIOD_NS, film, route, transforms
from mesa_vision.demo.world import SIZE, Shot, World, stamped, write_recording, write_training
from mesa_vision.mapping.floor_map import FloorMap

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

    def space_at(self, pose: Sequence[float]) -> Space:
        """The true room at a point of the map."""
        return self.floor.spaces[self.floor.space_at(np.array(pose[:2]))]


def write_building(out: Path, seed: int = 0, size: tuple[int, int] = SIZE) -> Building:
    """Write both floors into a folder that does not hold them yet."""
    world, rng = World.inside(out), np.random.default_rng(seed)
    second = build_floor(SECOND_FLOOR, rng)
    poses = route(second)
    write_recording(world, list(film(second, poses, rng, size)), transforms(poses, rng))
    write_floor_map(out / 'second_floor_map.yaml', second.floor_map())
    write_training(world, list(_first_floor(rng, size)), dotted=3)
    return Building(world, out / 'second_floor_map.yaml', second)


def _first_floor(rng: np.random.Generator, size: tuple[int, int]) -> Iterator[Shot]:
    """Every second frame of a drive through each wing. A look through a door gets no category."""
    numbers = count()
    for wing, categories in enumerate(WINGS):
        floor = build_floor(categories, rng)
        poses = route(floor)[::2]
        doors = on_map(np.array([space.entrance for space in floor.spaces[1:]]))
        for (x, y, yaw), shot in zip(poses, film(floor, poses, rng, size)):
            ways = doors - (x, y)
            distances = np.linalg.norm(ways, axis=1)
            facing = ways @ (np.cos(yaw), np.sin(yaw)) > 0.7 * distances
            category = '' if (facing & (distances < DOORWAY)).any() else shot.category
            frame = stamped(shot.frame, next(numbers), 2 * PERIOD_NS)
            yield replace(shot, frame=frame, category=category, area=f'wing {wing}, {shot.area}')


def write_floor_map(path: Path, floor: FloorMap) -> None:
    """As Nav2's map saver would."""
    pixels = np.select([floor.free, floor.occupied], [254, 0], 205).astype(np.uint8)
    write_image(path.with_suffix('.png'), pixels[::-1])
    with atomic_write(path, 'w', kind='a floor map') as file:
        file.write(
            f'image: {path.stem}.png\nmode: trinary\nresolution: {floor.grid.resolution}\n'
            f'origin: {list(floor.grid.origin)}\nnegate: 0\n'
            'occupied_thresh: 0.65\nfree_thresh: 0.25\n'
        )
