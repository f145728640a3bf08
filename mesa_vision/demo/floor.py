"""One connected floor: a corridor with doors into rooms on both sides, and its floor map.

The corridor runs along the scene's z, which is the map's x. The map's y is the scene's -x.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mesa_vision.demo.clutter import poster, shelves
from mesa_vision.demo.figures import Walker, person_picture, plant
from mesa_vision.demo.render import Array, Face, Figure, Point, Scene
from mesa_vision.demo.rooms import HEIGHT, KINDS, Room, corridor
from mesa_vision.demo.textures import Surface
from mesa_vision.demo.world import BALL
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Grid

# In metres.
ROOM_LENGTH, WALL = 6.0, 0.15
DOOR_WIDTH, DOOR_HEIGHT = 1.0, 2.1
FIRST_DOOR, DOOR_SPACING = 2.9, 2.6
LANE = 0.3  # Kept free of balls on each side of the robot's path.
RESOLUTION = 0.05


@dataclass(frozen=True)
class Space:
    """A room or the corridor, with the truth about it."""

    category: str
    room: Room
    balls: int
    side: int = 0
    """-1 to the left of the corridor, and 1 to its right."""
    entrance: Point = (0.0, 0.0, 0.0)

    @property
    def turn(self) -> Array:
        """From the room's own axes to the floor's."""
        return np.asarray(cv2.Rodrigues(np.array([0, self.side * np.pi / 2, 0]))[0].round())

    def corners(self, x0: float, z0: float, x1: float, z1: float) -> Array:
        """Two corners in the room's own axes, as the lower and upper corner on the map."""
        placed = np.array([[x0, 0, z0], [x1, 0, z1]]) @ self.turn.T + self.entrance
        return np.sort(on_map(placed), axis=0)

    @property
    def box(self) -> Array:
        """Its lower and upper corner on the map."""
        return self.corners(-self.room.width / 2, 0, self.room.width / 2, self.room.length)


@dataclass(frozen=True)
class Floor:
    """The corridor is the first space."""

    spaces: list[Space]
    scene: Scene
    plants: Sequence[Figure] = ()
    walkers: Sequence[Walker] = ()

    def truth(self, space: int) -> Counter[str]:
        """How many of each class the space with this index holds."""
        figures = [*self.plants, *(walker.at(0) for walker in self.walkers)]
        inside = (f for f in figures if self.space_at(on_map(np.array(f.centre))) == space)
        return Counter([BALL] * self.spaces[space].balls + [figure.label for figure in inside])

    def space_at(self, point: Array) -> int:
        """The index of the space at a point of the map. A doorway belongs to the corridor."""
        inside = ((s.box[0] <= point).all() and (point <= s.box[1]).all() for s in self.spaces)
        return next((index for index, found in enumerate(inside) if found), 0)

    def floor_map(self) -> FloorMap:
        """As a laser scanner near the ground would have mapped it."""
        grid = Grid.around(np.vstack([space.box for space in self.spaces]), RESOLUTION, 0.5)
        free, known = np.zeros((2, *grid.shape), bool)

        def cells(box: Array) -> tuple[slice, slice]:
            (left, top), (right, bottom) = np.ceil(grid.to_pixels(box)).astype(int)
            return np.s_[top:bottom, left:right]

        for space in self.spaces:
            known[cells(space.box + np.array([[-WALL], [WALL]]))] = free[cells(space.box)] = True
            if space.side:
                free[cells(space.corners(-DOOR_WIDTH / 2, -WALL, DOOR_WIDTH / 2, 0))] = True
            for footprint in space.room.footprints:
                free[cells(space.corners(*footprint))] = False
        return FloorMap(grid, free, known & ~free)


def on_map(points: Array) -> Array:
    """The map's x and y of points in the scene."""
    return np.asarray(points[..., [2, 0]] * (1, -1))


def build_floor(categories: Sequence[str], rng: np.random.Generator) -> Floor:
    """Rooms of these categories, on the left and the right in turn."""
    hall = corridor(rng, 2 * FIRST_DOOR + DOOR_SPACING * (len(categories) - 1), closed_doors=False)
    band = rng.uniform(110, 210, 3)
    for wall in *hall.sides.values(), hall.start:
        wall.patch(0, 0.1, hall.length, 0.9, band)
    hall.floor.tile((hall.width / rng.integers(2, 5), rng.uniform(0.8, 2)), [0.5 * band + 70], rng)
    spaces, scenes = [], []
    doors: dict[int, list[float]] = {-1: [], 1: []}
    for index, category in enumerate(categories):
        side, z = 2 * (index % 2) - 1, FIRST_DOOR + DOOR_SPACING * index
        room = KINDS[category](rng, ROOM_LENGTH)
        scene = _furnished(room, int(rng.integers(6, 22)))
        entrance = side * (hall.width / 2 + WALL), 0.0, z
        spaces.append(Space(category, room, len(scene.balls), side, entrance))
        scenes.append(scene.placed(spaces[-1].turn, entrance))
        doors[side].append(z)
        _door_frame(hall.sides[side], z)
        for x in z - 1.9, z + 1.2:
            poster(hall, hall.sides[side], x, rng.uniform(0.3, 1.3))

    shelves(hall, -0.6, 1.2, 1.15, at_end=False)
    scene = hall.scene(int(rng.integers(6, 12)), (0.8, hall.length - 0.5), LANE)
    ground, ceiling, end, left, right, *furniture = scene.faces
    faces = [ground, ceiling, end, *furniture, _first_wall(hall)]
    faces += _with_doors(left, doors[-1])
    faces += _with_doors(right, [hall.length - z for z in reversed(doors[1])])
    faces += [face for each in scenes for face in each.faces]
    balls = np.vstack([each.balls for each in (scene, *scenes)])
    return Floor([Space('Corridor', hall, len(scene.balls)), *spaces], Scene(faces, balls))


def with_figures(floor: Floor, rng: np.random.Generator, walked: Collection[int]) -> Floor:
    """Put a few plants into each space, and into those with these indices someone who paces
    across the far end.
    """
    plants: list[Figure] = []
    walkers = []
    for index, space in enumerate(floor.spaces):
        room = space.room
        beside = room.aisle - 0.3
        places = [(side * beside, 0, z) for side in (1, -1) for z in np.arange(2, room.length - 1)]
        if index in walked:
            ends = np.array([(-beside, 0, room.length - 0.7), (beside, 0, room.length - 0.7)])
            start, end = ends @ space.turn.T + space.entrance
            walkers.append(Walker(start, end, person_picture(rng)))
        free = np.array(places) @ space.turn.T + space.entrance
        doors = np.array([each.entrance for each in floor.spaces[1:]])
        free = free[np.linalg.norm(free[:, None] - doors, axis=2).min(axis=1) > 1.2]
        plants += [plant(x, z, rng) for x, _, z in rng.permutation(free)[: rng.integers(1, 4)]]
    return replace(floor, plants=plants, walkers=walkers)


def _furnished(room: Room, balls: int) -> Scene:
    """A room with its clutter, its balls and its doorway, in its own axes."""
    rng, half = room.rng, DOOR_WIDTH / 2
    shelves(room, half + 0.2, 0.8, 1.85, at_end=False)
    shelves(room, rng.uniform(-1.0, -0.2), 1.2, 0.8, at_end=True)
    poster(room, room.start, room.width / 2 + half + 0.25, rng.uniform(0.3, 1.3))
    poster(room, room.end, rng.uniform(0.1, 0.4), 1.2)
    _door_frame(room.start, room.width / 2)
    scene = room.scene(balls, (0.8, room.length - 0.7), LANE)
    paint, down = Surface(WALL, DOOR_HEIGHT, (200, 205, 205)).finish(1, rng), (0, -DOOR_HEIGHT, 0)
    doorway = [
        Face((-half, DOOR_HEIGHT, -WALL), (0, 0, WALL), down, paint),
        Face((half, DOOR_HEIGHT, 0), (0, 0, -WALL), down, paint),
        Face((-half, 0, 0), (DOOR_WIDTH, 0, 0), (0, 0, -WALL), paint),
        Face((-half, DOOR_HEIGHT, -WALL), (DOOR_WIDTH, 0, 0), (0, 0, WALL), paint),
    ]
    wall = _with_doors(_first_wall(room), [room.width / 2])
    return Scene([*scene.faces, *wall, *doorway], scene.balls)


def _door_frame(wall: Surface, middle: float) -> None:
    wall.patch(
        middle - DOOR_WIDTH / 2 - 0.08, 0, DOOR_WIDTH + 0.16, DOOR_HEIGHT + 0.08, (150, 100, 55)
    )


def _first_wall(room: Room) -> Face:
    texture = room.start.finish(0.95, room.rng)
    return Face((room.width / 2, HEIGHT, 0), (-room.width, 0, 0), (0, -HEIGHT, 0), texture)


def _with_doors(wall: Face, middles: Sequence[float]) -> list[Face]:
    """A wall in pieces, around doors at these distances from its left edge."""
    length, (rows, columns) = np.linalg.norm(wall.across), wall.texture.shape[:2]
    posts = np.add.outer(middles, [-DOOR_WIDTH / 2, DOOR_WIDTH / 2]).ravel() / length
    pieces = []
    for index, (left, right) in enumerate(zip([0, *posts], [*posts, 1])):
        share = 1 - DOOR_HEIGHT / HEIGHT * (index % 2)
        corner = np.add(wall.corner, np.multiply(wall.across, left))
        across, down = np.multiply(wall.across, right - left), np.multiply(wall.down, share)
        texture = wall.texture[
            : round(rows * share), round(columns * left) : round(columns * right)
        ]
        pieces.append(Face(tuple(corner), tuple(across), tuple(down), texture))
    return pieces
