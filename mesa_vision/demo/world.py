"""The demo's stereo camera, and the files of a drive."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.calibration_file import write_calibration
from mesa_vision.data.images import write_image
from mesa_vision.data.tables import write_table
from mesa_vision.demo.render import Array, Figure, Point, Scene, dots_in_view, projection, render
from mesa_vision.errors import InputError

SIZE = (480, 360)
BASELINE = 0.2
START_NS = 1_000 * 10**9
BALL = 'ball'
PITCH = np.radians(12)


@dataclass(frozen=True)
class Shot:
    """A stereo frame, a dot on each thing in its left view, and each one's depth and class."""

    frame: Frame
    dots: Array
    depths: Array
    labels: Sequence[str] | None = None
    """None in a world that has only balls."""
    category: str = ''
    area: str = ''


@dataclass(frozen=True)
class World:
    """`train` is the first floor, as DATA and SEQUENCE. The rest is the second floor."""

    train: Path
    bag: Path
    labels: Path
    dots: Path

    @classmethod
    def inside(cls, out: Path) -> World:
        """The paths in a folder that does not hold them yet."""
        names = 'first_floor', 'second_floor', 'second_floor_labels.csv', 'second_floor_dots'
        if taken := [name for name in names if (out / name).exists()]:
            raise InputError(f'{out / taken[0]}: already exists')
        return cls(*(out / name for name in names))


def shoot(
    scene: Scene,
    position: Point,
    yaw: float,
    size: tuple[int, int] = SIZE,
    figures: Sequence[Figure] = (),
) -> Shot:
    """What the stereo camera sees from one pose."""
    cameras = [Calibration.pinhole(*size, 0.8 * size[0], offset) for offset in (0, BASELINE)]
    matrices = [projection(camera, position, yaw, PITCH) for camera in cameras]
    (left, depth), (right, _) = (render(scene, *each, figures) for each in zip(matrices, cameras))
    centres = np.vstack([scene.balls, *(figure.centre for figure in figures)])
    dots, depths, shown = dots_in_view(centres, matrices[0], depth)
    labels = [BALL] * len(scene.balls) + [figure.label for figure in figures]
    frame = Frame.of(left, right, left_calibration=cameras[0], right_calibration=cameras[1])
    return Shot(frame, dots, depths, [labels[index] for index in shown] if figures else None)


def stamped(frame: Frame, index: int, period_ns: int) -> Frame:
    """With its stamp, and the name that it will have when it is read from a bag."""
    stamp_ns = START_NS + index * period_ns
    return replace(frame, name=f'{index:06d}_at_{stamp_ns}', stamp_ns=stamp_ns)


def write_training(world: World, shots: Sequence[Shot], dotted: int = 1) -> None:
    """Every frame gets its category, and every `dotted`-th one its dots."""
    for index, shot in enumerate(shots):
        assert shot.frame.right
        _write_left(world.train / 'left', shot, with_dots=index % dotted == 0)
        write_image(world.train / 'right' / f'{shot.frame.name}.png', shot.frame.right())
    frame = shots[0].frame
    assert frame.left_calibration
    assert frame.right_calibration
    write_calibration(world.train / 'left.yaml', frame.left_calibration)
    write_calibration(world.train / 'right.yaml', frame.right_calibration)
    rows = [(f'{s.frame.name}.png', s.category, s.frame.stamp, s.area) for s in shots]
    write_table(world.train / 'labels.csv', ('image', 'category', 'stamp', 'area'), rows)


def write_recording(
    world: World, shots: Sequence[Shot], others: Iterable[tuple[str, int, Any]] = ()
) -> None:
    """The bag with any other messages, and its truth."""
    write_bag(world.bag, (shot.frame for shot in shots), others=others)
    for shot in shots:
        _write_left(world.dots, shot, with_dots=True)
    # In seconds from the first frame. A room ends half-way between two frames.
    period = (shots[1].frame.stamp or 0) - (shots[0].frame.stamp or 0)
    stays = [(category, len(list(run))) for category, run in groupby(s.category for s in shots)]
    ends = (np.cumsum([0, *(frames for _, frames in stays)]) - 0.5) * period
    times = ends.clip(0).round(3).tolist()
    rows = zip(times, times[1:], (category for category, _ in stays))
    write_table(world.labels, ('start', 'end', 'category'), rows)


def _write_left(folder: Path, shot: Shot, *, with_dots: bool) -> None:
    assert shot.frame.left
    write_image(folder / f'{shot.frame.name}.png', shot.frame.left())
    if with_dots:
        header, rows = ['x', 'y'], shot.dots.round(2).tolist()
        if shot.labels is not None:
            header, rows = [*header, 'label'], [[*dot, n] for dot, n in zip(rows, shot.labels)]
        write_table(folder / f'{shot.frame.name}.csv', header, rows)
