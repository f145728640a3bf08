"""Draws textured rectangles and balls through a pinhole camera.

World axes, in metres: x to the right, y up from the floor, z along the room.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Image

Point = tuple[float, float, float]
Array = NDArray[np.float64]

BALL_RADIUS = 0.075
_NEAREST = 0.2
_SPRITE = 64


@dataclass(frozen=True)
class Face:
    """A rectangle, seen only from its front. The vectors start at its texture's top left."""

    corner: Point
    across: Point
    down: Point
    texture: Image


@dataclass(frozen=True)
class Scene:
    """Faces in the order of drawing, and the (n, 3) centres of balls that nothing hides."""

    faces: list[Face]
    balls: Array


def projection(camera: Calibration, position: Point, yaw: float, pitch: float) -> Array:
    """The 3x4 matrix of one camera of a rig that is turned right by yaw and down by pitch."""
    turn = (
        cv2.Rodrigues(np.array([pitch, 0.0, 0.0]))[0] @ cv2.Rodrigues(np.array([0, -yaw, 0.0]))[0]
    )
    to_optical = np.eye(4)
    to_optical[:3, :3] = turn * [1, -1, 1]
    to_optical[:3, 3] = -to_optical[:3, :3] @ position
    return np.reshape(camera.P, (3, 4)) @ to_optical


def render(scene: Scene, matrix: Array, camera: Calibration) -> Image:
    """The scene in bgr8, drawn at twice the size to smooth its edges."""
    doubled = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ matrix
    canvas = np.full((2 * camera.height, 2 * camera.width, 3), 90, np.uint8)
    for face in scene.faces:
        _draw_face(canvas, face, doubled)
    centres, depths = project(scene.balls, doubled)
    for index in np.argsort(-depths):
        _draw_ball(canvas, centres[index], 2 * camera.focal * BALL_RADIUS / depths[index])
    return cv2.resize(canvas, (camera.width, camera.height), interpolation=cv2.INTER_AREA)


def project(points: Array, matrix: Array) -> tuple[Array, Array]:
    """The pixels and depths of the points in front of the camera."""
    seen = points @ matrix[:, :3].T + matrix[:, 3]
    seen = seen[seen[:, 2] > _NEAREST]
    return seen[:, :2] / seen[:, 2:], seen[:, 2]


def _draw_face(canvas: Image, face: Face, matrix: Array) -> None:
    plane = matrix @ np.array([[*face.across, 0], [*face.down, 0], [*face.corner, 1]]).T
    outline = _in_front(np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]) @ plane.T)
    if np.linalg.det(plane) <= 0 or len(outline) < 3:
        return
    pixels = outline[:, :2] / outline[:, 2:]
    window, start = _window(canvas, pixels.min(axis=0), pixels.max(axis=0))
    if window.size == 0:
        return
    rows, columns = face.texture.shape[:2]
    texels = np.array([[1 / columns, 0, 0.5 / columns], [0, 1 / rows, 0.5 / rows], [0, 0, 1]])
    shift = np.array([[1, 0, -start[0]], [0, 1, -start[1]], [0, 0, 1]])
    warped = cv2.warpPerspective(
        face.texture, shift @ plane @ texels, window.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
    )
    mask = np.zeros(window.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, np.rint(pixels - start).astype(np.int32), 1)
    cv2.copyTo(warped, mask, window)


def _in_front(outline: Array) -> Array:
    """Cut off the part of a polygon that is beside or behind the camera."""
    kept = []
    for one, other in zip(outline, outline[[1, 2, 3, 0]]):
        if one[2] >= _NEAREST:
            kept.append(one)
        if (one[2] >= _NEAREST) != (other[2] >= _NEAREST):
            kept.append(one + (other - one) * (_NEAREST - one[2]) / (other[2] - one[2]))
    return np.array(kept)


def _draw_ball(canvas: Image, centre: Array, radius: float) -> None:
    window, start = _window(canvas, centre - radius, centre + radius)
    if window.size == 0:
        return
    scale = radius / (_SPRITE / 2)
    placed = np.column_stack([scale * np.eye(2), centre - start - scale * (_SPRITE - 1) / 2])
    ball = cv2.warpAffine(_ball_sprite(), placed, window.shape[1::-1])
    window[...] = ball[..., :3] + window * (1 - ball[..., 3:])


@cache
def _ball_sprite() -> Image:
    """An orange ball lit from above, with premultiplied alpha."""
    y, x = (np.indices((_SPRITE, _SPRITE)) - (_SPRITE - 1) / 2) / (_SPRITE / 2)
    light = np.clip(-0.3 * x - 0.7 * y + 0.65 * np.sqrt(np.clip(1 - x * x - y * y, 0, 1)), 0, 1)
    colour = (
        np.array([15, 125, 255]) * (0.5 + 0.5 * light[..., None]) + 110 * light[..., None] ** 24
    )
    alpha = (np.hypot(x, y) <= 1)[..., None]
    return np.dstack([np.minimum(colour, 254) * alpha, alpha]).astype(np.float32)


def _window(canvas: Image, low: Array, high: Array) -> tuple[Image, Array]:
    """The part of the canvas between two (x, y) corners, and where it starts."""
    start, end = np.clip([np.floor(low), np.ceil(high) + 1], 0, canvas.shape[1::-1]).astype(int)
    return canvas[start[1] : end[1], start[0] : end[0]], start
