"""The demo's kinds of room. No two rooms of a kind have the same size, colours or layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.demo.render import BALL_RADIUS, Array, Face, Scene
from mesa_vision.demo.textures import Surface

HEIGHT = 2.6
_WHITE, _STEEL, _DARK, _SKY = (238, 240, 240), (185, 182, 178), (48, 44, 42), (250, 215, 165)


class Room:
    """Furniture stands along the side walls, and balls lie in the aisle between it."""

    def __init__(
        self, rng: np.random.Generator, width: float, length: float, wall: ArrayLike
    ) -> None:
        self.rng, self.width, self.length = rng, width * rng.uniform(0.95, 1.1), length
        wall = self.tint(wall)
        self.floor = Surface(self.width, length, _WHITE)
        self.start, self.end = (Surface(self.width, HEIGHT, wall) for _ in range(2))
        self.sides = {side: Surface(length, HEIGHT, wall) for side in (-1, 1)}
        self.furniture: list[Face] = []
        self.footprints: list[tuple[float, float, float, float]] = []
        """The x and z of two corners of each thing that stands on the floor."""
        self.aisle = self.width / 2

    def tint(self, colour: ArrayLike) -> Array:
        return np.asarray(colour) * self.rng.uniform(0.97, 1.02, 3)

    def bays(self, pitch: float) -> Iterator[tuple[int, float]]:
        """The side and near end of each place for furniture, the farthest first."""
        for side in self.sides:
            for z in np.arange(self.length - pitch - self.rng.uniform(0, 0.3), 0.5, -pitch):
                yield side, float(z)

    def box(
        self, side: int, y: float, z: float, depth: float, front: Surface, colour: ArrayLike
    ) -> None:
        """A box against a wall, whose front faces the aisle."""
        length, height, x = front.width, front.height, side * (self.width / 2 - depth)
        left, top = min(x, x + side * depth), y + height
        lid = Surface(depth, length, colour).finish(1.08, self.rng)
        end = Surface(depth, height, colour).finish(0.85, self.rng)
        self.furniture += [
            self.along(side, x, top, z, front),
            Face((left, top, z + length), (depth, 0, 0), (0, 0, -length), lid),
            Face((left, y, z), (depth, 0, 0), (0, 0, length), end),
            Face((left, top, z), (depth, 0, 0), (0, -height, 0), end),
            Face((left + depth, top, z + length), (-depth, 0, 0), (0, -height, 0), end),
        ]
        if y < 0.75:
            self.footprints.append((left, z, left + depth, z + length))
        self.aisle = min(self.aisle, abs(x))

    def along(self, side: int, x: float, top: float, z: float, surface: Surface) -> Face:
        """A face parallel to a side wall, on which the surface's x runs along z."""
        texture = surface.finish(0.96 - 0.04 * side, self.rng)
        corner = (x, top, z if side < 0 else z + surface.width)
        across, down = (0, 0, -side * surface.width), (0, -surface.height, 0)
        return Face(corner, across, down, texture[:, ::-side].copy())

    def windows(self, sill: float, panes: int) -> None:
        start = self.width / 2 - 0.35 * panes + self.rng.uniform(-0.2, 0.2)
        for pane in range(panes):
            self.end.framed(start + 0.7 * pane, sill, 0.7, 2.3 - sill, _SKY, _WHITE)

    def scene(self, balls: int, between: tuple[float, float], lane: float = 0.0) -> Scene:
        """The floor, the ceiling, the end, left and right walls, the furniture, and the balls.

        The wall at the start is left out. Balls stay `lane` away from the robot's path.
        """
        half, rng = self.width / 2, self.rng
        spots: list[Array] = []
        reach = self.aisle - 2 * BALL_RADIUS
        for spot in rng.uniform((-reach, between[0]), (reach, between[1]), (20 * balls, 2)):
            apart = all(np.hypot(*(spot - other)) > 0.33 for other in spots)
            if len(spots) < balls and apart and abs(spot[0]) >= lane:
                spots.append(spot)
                self.floor.shadow(half + spot[0], spot[1], BALL_RADIUS)
        ceiling = Surface(self.width, self.length, (222, 224, 224))
        ceiling.tile((0.6, 0.6), [(222, 224, 224)], rng)
        for z in np.arange(0.6, self.length, 1.8):
            ceiling.framed(half - 0.6, z, 1.2, 0.6, (300, 300, 300), _STEEL)
        across = (self.width, 0, 0)
        shell = [
            Face((-half, 0, self.length), across, (0, 0, -self.length), self.floor.finish(1, rng)),
            Face((-half, HEIGHT, 0), across, (0, 0, self.length), ceiling.finish(1, rng)),
            Face((-half, HEIGHT, self.length), across, (0, -HEIGHT, 0), self.end.finish(1, rng)),
            *(self.along(side, side * half, HEIGHT, 0, wall) for side, wall in self.sides.items()),
        ]
        centres = np.array([(x, BALL_RADIUS, z) for x, z in spots]).reshape(-1, 3)
        return Scene(shell + self.furniture, centres)


def corridor(rng: np.random.Generator, length: float, *, closed_doors: bool = True) -> Room:
    """Its side walls have painted doors, unless they are to get real ones."""
    room = Room(rng, 2.4, length, (212, 226, 228))
    room.floor.tile((room.width / 2, 2.0), [room.tint((150, 165, 150))], rng)
    door, band = room.tint((150, 100, 55)), room.tint((160, 175, 165))
    for wall in *room.sides.values(), room.end, room.start:
        wall.patch(0, 0, length, 1.0, band)
        wall.patch(0, 0, length, 0.1, _DARK)
    doors = [(room.sides[side], z) for side, z in room.bays(rng.uniform(1.9, 2.3)) if closed_doors]
    for wall, x in *doors, (room.end, room.width / 2 - 0.45):
        wall.framed(x, -0.05, 0.9, 2.1, door, _WHITE)
        wall.framed(x + 0.3, 1.25, 0.3, 0.55, _SKY, _DARK)
        wall.patch(x + 0.68, 1.0, 0.14, 0.04, _WHITE)
        wall.framed(x + 1.0, 1.45, 0.22, 0.16, _WHITE, _DARK)
    room.end.framed(room.width / 2 - 0.2, 2.15, 0.4, 0.18, (80, 170, 30), _WHITE)
    return room


def _office(rng: np.random.Generator, length: float) -> Room:
    room = Room(rng, 4.4, length, (228, 226, 222))
    room.floor.tile((0.5, 0.5), [room.tint((128, 104, 88)), room.tint((120, 98, 84))], rng)
    room.windows(0.85, 4)
    wood = room.tint((165, 200, 218))
    for side, z in room.bays(1.8):
        room.sides[side].framed(z + 0.2, 1.4, 1.1, 0.7, _WHITE, _STEEL)
        for line in range(4):
            ink = rng.uniform(40, 190, 3)
            room.sides[side].patch(z + 0.3, 1.52 + 0.12 * line, rng.uniform(0.2, 0.8), 0.02, ink)
        drawers = Surface(0.4, 0.7, _STEEL)
        for y in 0.03, 0.25, 0.47:
            drawers.framed(0, y, 0.4, 0.22, _WHITE, _STEEL)
        room.box(side, 0, z + 1.05, 0.7, drawers, _STEEL)
        room.box(side, 0, z, 0.7, Surface(0.04, 0.7, _DARK), _STEEL)
        room.box(side, 0.7, z, 0.75, Surface(1.5, 0.05, wood), wood)
        screen = Surface(0.6, 0.38, _DARK)
        screen.framed(0, 0, 0.6, 0.38, room.tint((220, 150, 70)), _DARK)
        screen.patch(0.08, 0.1, rng.uniform(0.15, 0.4), 0.2, _WHITE)
        room.box(side, 0.75, z + 0.65, 0.08, Surface(0.1, 0.1, _DARK), _DARK)
        room.box(side, 0.83, z + 0.4, 0.1, screen, _DARK)
    return room


def _kitchen(rng: np.random.Generator, length: float) -> Room:
    room = Room(rng, 3.8, length, _WHITE)
    room.floor.tile((0.4, 0.4), [room.tint((225, 228, 228)), room.tint((95, 92, 90))], rng)
    for wall in *room.sides.values(), room.end:
        wall.tile((0.2, 0.2), [room.tint((232, 232, 225))], rng)
    room.windows(1.1, 2)
    paint = room.tint((165, 185, 130))
    for side, z in room.bays(0.7):
        kind = rng.choice(['cupboard', 'oven', 'fridge'], p=[0.66, 0.22, 0.12])
        if kind == 'fridge':
            fridge = Surface(0.7, 1.9, _WHITE)
            for y, height in (0, 0.7), (0.7, 1.2):
                fridge.framed(0, y, 0.7, height, _WHITE, _STEEL)
                fridge.patch(0.08, y + 0.2, 0.03, 0.4, _DARK)
            room.box(side, 0, z, 0.62, fridge, _WHITE)
            continue
        below, above = Surface(0.7, 0.86, _DARK), Surface(0.7, 0.65, paint)
        below.framed(0, 0.1, 0.7, 0.76, _STEEL if kind == 'oven' else paint, paint * 0.7)
        below.patch(0.2, 0.72, 0.3, 0.03, _WHITE)
        if kind == 'oven':
            below.framed(0.08, 0.2, 0.54, 0.45, _DARK, _WHITE)
        above.framed(0, 0, 0.7, 0.65, paint, paint * 0.7)
        above.patch(0.2, 0.08, 0.3, 0.03, _WHITE)
        room.box(side, 0, z, 0.6, below, paint)
        room.box(side, 0.86, z, 0.62, Surface(0.7, 0.04, _DARK), (80, 78, 76))
        room.box(side, 1.5, z, 0.33, above, paint)
    return room


def _library(rng: np.random.Generator, length: float) -> Room:
    room = Room(rng, 3.4, length, (215, 220, 220))
    room.floor.tile((0.5, 0.5), [room.tint((112, 128, 98)), room.tint((104, 120, 92))], rng)
    wood = room.tint((72, 68, 66))

    def fill_with_books(shelves: Surface) -> Surface:
        shelves.patch(0, 0, shelves.width, 2.2, wood)
        for y in np.arange(0.1, 2.0, 0.35):
            shelves.patch(0.04, y, shelves.width - 0.08, 0.31, wood * 0.4)
            for x in np.arange(0.05, shelves.width - 0.1, 0.06):
                cover = np.sort(rng.uniform(50, 220, 3))[::-1]
                shelves.patch(x, y, 0.05, rng.uniform(0.18, 0.29), cover)
        return shelves

    fill_with_books(room.end)
    for side, z in room.bays(1.1):
        room.box(side, 0, z, 0.32, fill_with_books(Surface(1.05, 2.2, wood)), wood)
    return room


KINDS: dict[str, Callable[[np.random.Generator, float], Room]] = {
    'Corridor': corridor,
    'Office': _office,
    'Kitchen': _kitchen,
    'Library': _library,
}
