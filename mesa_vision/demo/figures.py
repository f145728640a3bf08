"""The demo's large things: potted plants that stand still, and people who walk."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.camera.frame import Image
from mesa_vision.demo.render import Array, Figure

PLANT, PERSON = 'plant', 'person'
SPEED = 0.6
"""Metres a second."""


@dataclass(frozen=True)
class Walker:
    """Someone who paces between two points of the floor, given in the scene's axes."""

    start: Array
    end: Array
    picture: Image

    def at(self, seconds: float) -> Figure:
        walked = SPEED * seconds / np.linalg.norm(self.end - self.start)
        x, _, z = self.end + (self.start - self.end) * abs(walked % 2 - 1)
        return person(x, z, self.picture)


def person(x: float, z: float, picture: Image) -> Figure:
    """Someone who stands at a point of the floor."""
    return Figure(PERSON, (x, 0.85, z), 1.7, picture)


def person_picture(rng: np.random.Generator, shirt: ArrayLike | None = None) -> Image:
    """A head, a shirt of this or of a random colour, and dark trousers."""
    canvas = np.zeros((170, 56, 4), np.float32)
    shirt = rng.uniform((120, 40, 30), (230, 110, 160)) if shirt is None else shirt
    for left in 12, 30:
        cv2.rectangle(canvas, (left, 95), (left + 13, 169), (70, 50, 45, 1), -1)
    cv2.rectangle(canvas, (3, 30), (52, 97), (*np.asarray(shirt, float).tolist(), 1), -1)
    cv2.ellipse(canvas, (28, 15), (11, 14), 0, 0, 360, (140, 165, 205, 1), -1)
    cv2.ellipse(canvas, (28, 11), (11, 10), 0, 180, 360, (30, 35, 45, 1), -1)
    return _mottled(canvas, rng)


def plant(x: float, z: float, rng: np.random.Generator) -> Figure:
    """A bush in a pot at a point of the floor."""
    canvas, height = np.zeros((110, 60, 4), np.float32), rng.uniform(0.85, 1.1)
    cv2.fillPoly(canvas, [np.array([(16, 78), (44, 78), (39, 109), (21, 109)])], (225, 228, 230, 1))
    for _ in range(70):
        centre = np.rint(rng.uniform(-1, 1, 2) * (17, 32) + (30, 45)).astype(int).tolist()
        green = rng.uniform((20, 90, 20), (70, 190, 80)).tolist()
        cv2.ellipse(canvas, centre, (11, 4), rng.uniform(0, 180), 0, 360, (*green, 1), -1)
    return Figure(PLANT, (x, height / 2, z), height, _mottled(canvas, rng))


def _mottled(canvas: Image, rng: np.random.Generator) -> Image:
    """Stereo matching needs some texture."""
    shades = cv2.resize(rng.uniform(0.8, 1.1, (40, 16)), canvas.shape[1::-1])
    canvas[..., :3] = np.minimum(canvas[..., :3] * shades[..., None], 254)
    return canvas
