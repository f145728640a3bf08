"""Shelves and posters in the balls' own colour, so that colour alone does not find a ball."""

from __future__ import annotations

import numpy as np

from mesa_vision.demo.render import Array, Face
from mesa_vision.demo.rooms import Room
from mesa_vision.demo.textures import Surface

ORANGE = (15, 120, 245)
SHELF_DEPTH = 0.3


def poster(room: Room, wall: Surface, x: float, y: float) -> None:
    """An orange sheet with lines of text and a picture."""
    width, height = room.rng.uniform((0.4, 0.5), (0.6, 0.8))
    wall.patch(x, y, width, height, _orange(room))
    wall.patch(x + 0.06, y + height - 0.26, width - 0.12, 0.2, room.rng.uniform(30, 250, 3))
    for line in np.arange(0.06, height - 0.32, 0.07):
        wall.patch(x + 0.06, y + line, room.rng.uniform(0.15, width - 0.12), 0.025, (245, 245, 245))


def shelves(room: Room, x: float, width: float, height: float, *, at_end: bool) -> None:
    """Orange shelves full of books, on the floor against the room's first or last wall."""
    wood, rng = _orange(room), room.rng
    front = Surface(width, height, wood)
    for y in np.arange(0.06, height - 0.3, 0.36):
        front.patch(0.04, y, width - 0.08, 0.3, wood * 0.3)
        for left in np.arange(0.06, width - 0.12, 0.07):
            cover = _orange(room) if rng.random() < 0.3 else rng.uniform(30, 230, 3)
            front.patch(left, y, 0.055, rng.uniform(0.16, 0.27), cover)
    z = room.length - SHELF_DEPTH if at_end else 0.0
    far, down = z + SHELF_DEPTH, (0, -height, 0)
    face, side = front.finish(1, rng), Surface(SHELF_DEPTH, height, wood).finish(0.85, rng)
    lid = Surface(width, SHELF_DEPTH, wood).finish(1.05, rng)
    room.furniture += [
        Face((x, height, z), (width, 0, 0), down, face),
        Face((x + width, height, far), (-width, 0, 0), down, face),
        Face((x, height, far), (0, 0, -SHELF_DEPTH), down, side),
        Face((x + width, height, z), (0, 0, SHELF_DEPTH), down, side),
        Face((x, height, far), (width, 0, 0), (0, 0, -SHELF_DEPTH), lid),
    ]
    room.footprints.append((x, z, x + width, far))


def _orange(room: Room) -> Array:
    return np.asarray(np.multiply(ORANGE, room.rng.uniform(0.8, 1.04)))
