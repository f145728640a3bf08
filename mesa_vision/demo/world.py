"""A generated building: a stereo camera drives through rooms with balls on the floor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.calibration_file import write_calibration
from mesa_vision.data.images import write_image
from mesa_vision.data.tables import write_table
from mesa_vision.demo.render import Array, Point, Scene, project, projection, render
from mesa_vision.demo.rooms import LENGTH, build_room
from mesa_vision.errors import InputError

FIRST_FLOOR = ('Corridor', 'Office', 'Kitchen', 'Office', 'Corridor', 'Kitchen')
SECOND_FLOOR = ('Corridor', 'Kitchen', 'Library', 'Office')
SIZE = (480, 360)
BASELINE = 0.2
PERIOD_NS = 200_000_000
_START_NS = 1_000 * 10**9
_PITCH = np.radians(12)


@dataclass(frozen=True)
class Shot:
    """A stereo frame, a dot on each ball in its left view, and each ball's depth in metres."""

    frame: Frame
    dots: Array
    depths: Array
    category: str = ''
    area: str = ''


@dataclass(frozen=True)
class World:
    """`train` is the first floor, as DATA and SEQUENCE. The rest is the second floor."""

    train: Path
    bag: Path
    labels: Path
    dots: Path


def shoot(scene: Scene, position: Point, yaw: float, size: tuple[int, int] = SIZE) -> Shot:
    """What the stereo camera sees from one pose."""
    cameras = [Calibration.pinhole(*size, 0.8 * size[0], offset) for offset in (0, BASELINE)]
    matrices = [projection(camera, position, yaw, _PITCH) for camera in cameras]
    left, right = (render(scene, matrix, camera) for matrix, camera in zip(matrices, cameras))
    dots, depths = project(scene.balls, matrices[0])
    inside = ((dots >= 0) & (dots <= np.subtract(size, 1))).all(axis=1)
    frame = Frame.of(left, right, left_calibration=cameras[0], right_calibration=cameras[1])
    return Shot(frame, dots[inside], depths[inside])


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
            index = number * frames_per_room + step
            stamp_ns = _START_NS + index * PERIOD_NS
            # The name that the frame will have when it is read from a bag.
            frame = replace(shot.frame, name=f'{index:06d}_at_{stamp_ns}', stamp_ns=stamp_ns)
            yield replace(shot, frame=frame, category=category, area=f'room {number + 1}')


def write_world(
    out: str | Path, seed: int = 0, *, size: tuple[int, int] = SIZE, frames_per_room: int = 12
) -> World:
    """Write both floors into a folder that does not hold them yet."""
    names = 'first_floor', 'second_floor', 'second_floor_labels.csv', 'second_floor_dots'
    paths = [Path(out, name) for name in names]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f'{taken[0]}: already exists')
    world = World(*paths)
    first, second = (
        list(drive(floor, seed, size=size, frames_per_room=frames_per_room))
        for floor in (FIRST_FLOOR, SECOND_FLOOR)
    )

    _write_dotted(world.train / 'left', first)
    for shot in first:
        assert shot.frame.right
        write_image(world.train / 'right' / f'{shot.frame.name}.png', shot.frame.right())
    frame = first[0].frame
    assert frame.left_calibration
    assert frame.right_calibration
    write_calibration(world.train / 'left.yaml', frame.left_calibration)
    write_calibration(world.train / 'right.yaml', frame.right_calibration)
    rows = [(f'{s.frame.name}.png', s.category, s.frame.stamp, s.area) for s in first]
    write_table(world.train / 'labels.csv', ('image', 'category', 'stamp', 'area'), rows)

    write_bag(world.bag, (shot.frame for shot in second))
    _write_dotted(world.dots, second)
    # In seconds from the first frame. A room ends half-way between two frames.
    ends = (np.arange(len(SECOND_FLOOR) + 1) * frames_per_room - 0.5) * PERIOD_NS / 1e9
    ends = ends.clip(0).round(3).tolist()
    write_table(world.labels, ('start', 'end', 'category'), zip(ends, ends[1:], SECOND_FLOOR))
    return world


def _write_dotted(folder: Path, shots: list[Shot]) -> None:
    for shot in shots:
        assert shot.frame.left
        write_image(folder / f'{shot.frame.name}.png', shot.frame.left())
        write_table(folder / f'{shot.frame.name}.csv', ('x', 'y'), shot.dots.round(2).tolist())
