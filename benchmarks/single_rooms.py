"""Rows of the demo's rooms with balls only, and no poses: a small world that is quick to learn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mesa_vision.demo.render import Scene
from mesa_vision.demo.rooms import KINDS
from mesa_vision.demo.world import (
    SIZE,
    Shot,
    World,
    shoot,
    stamped,
    write_recording,
    write_training,
)

FIRST_FLOOR = ('Corridor', 'Office', 'Kitchen', 'Office', 'Corridor', 'Kitchen')
SECOND_FLOOR = ('Corridor', 'Kitchen', 'Library', 'Office')
LENGTH = 8.0
PERIOD_NS = 200_000_000


def build_room(
    category: str, rng: np.random.Generator, balls: int, between: tuple[float, float]
) -> Scene:
    """A room with up to this many balls on its floor, between two distances from its start."""
    return KINDS[category](rng, LENGTH).scene(balls, between)


def drive(
    floor: Sequence[str], seed: int = 0, *, size: tuple[int, int] = SIZE, frames_per_room: int = 12
) -> Iterator[Shot]:
    """Half-way down each room in turn, looking from side to side."""
    for number, category in enumerate(floor):
        rng = np.random.default_rng([seed, number, len(floor)])
        scene = build_room(category, rng, int(rng.integers(12, 36)), (2.5, LENGTH - 0.5))
        phase = rng.uniform(0, 2 * np.pi)
        for step, along in enumerate(np.linspace(0, 1, frames_per_room)):
            sway = np.sin(phase + 2 * np.pi * along)
            shot = shoot(scene, (-0.25 * sway, 1.2, 0.4 + 2.6 * along), 0.25 * sway, size)
            frame = stamped(shot.frame, number * frames_per_room + step, PERIOD_NS)
            yield replace(shot, frame=frame, category=category, area=f'room {number + 1}')


def write_world(
    out: str | Path, seed: int = 0, *, size: tuple[int, int] = SIZE, frames_per_room: int = 12
) -> World:
    """Write two rows of single rooms, without poses: a small world that is quick to learn."""
    world = World.inside(Path(out))
    first, second = (
        list(drive(floor, seed, size=size, frames_per_room=frames_per_room))
        for floor in (FIRST_FLOOR, SECOND_FLOOR)
    )
    write_training(world, first)
    write_recording(world, second)
    return world
