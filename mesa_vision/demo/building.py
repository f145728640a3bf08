"""The demo's building: a floor to learn on, and a patrol of another with its map and its truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.images import write_image
from mesa_vision.demo.floor import Floor, Space, build_floor
from mesa_vision.demo.robot import film, route, transforms
from mesa_vision.demo.world import SIZE, World, write_recording, write_training
from mesa_vision.mapping.floor_map import FloorMap

FIRST_FLOOR = ('Office', 'Kitchen', 'Kitchen', 'Office')
SECOND_FLOOR = ('Kitchen', 'Office', 'Library', 'Office')


@dataclass(frozen=True)
class Building:
    """`floor` is the truth about the second floor."""

    world: World
    floor_map: Path
    floor: Floor

    def space_at(self, pose: Sequence[float]) -> Space:
        """The true room at a point of the map."""
        return self.floor.spaces[self.floor.space_at(np.array(pose[:2]))]


def write_building(out: Path, seed: int = 0, size: tuple[int, int] = SIZE) -> Building:
    """Write both floors into a folder that does not hold them yet."""
    world, rng = World.inside(out), np.random.default_rng(seed)
    first, second = build_floor(FIRST_FLOOR, rng), build_floor(SECOND_FLOOR, rng)
    write_training(world, list(film(first, route(first)[::2], rng, size)), dotted=3)
    poses = route(second)
    write_recording(world, list(film(second, poses, rng, size)), transforms(poses, rng))
    write_floor_map(out / 'second_floor_map.yaml', second.floor_map())
    return Building(world, out / 'second_floor_map.yaml', second)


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
