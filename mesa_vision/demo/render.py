"""Draws textured rectangles, balls and upright figures through a pinhole camera.

World axes, in metres: x to the right, y up from the floor, z along the room.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Image
from mesa_vision.compiled import compiled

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
class Figure:
    """A large thing that looks the same from all sides, drawn as a picture facing the camera."""

    label: str
    centre: Point
    height: float
    picture: Image
    """BGR from 0 to 255, premultiplied with an alpha from 0 to 1."""


@dataclass(frozen=True)
class Scene:
    """Faces, and the (n, 3) centres of balls."""

    faces: list[Face]
    balls: Array

    def placed(self, turn: Array, shift: Point) -> Scene:
        """The scene after a 3×3 rotation and a shift."""
        faces = [
            Face(
                tuple(turn @ f.corner + shift),
                tuple(turn @ f.across),
                tuple(turn @ f.down),
                f.texture,
            )
            for f in self.faces
        ]
        return Scene(faces, self.balls @ turn.T + shift)

    @cached_property
    def arrays(self) -> tuple[Array, Image, Image]:
        """Each face's 4×3 plane, its texture's first texel, rows and columns, and all texels."""
        planes = np.array(
            [[[*f.across, 0], [*f.down, 0], [*f.corner, 1]] for f in self.faces], float
        )
        shapes = np.array([face.texture.shape[:2] for face in self.faces])
        starts = np.cumsum(shapes.prod(axis=1)) - shapes.prod(axis=1)
        texels = np.concatenate([face.texture.reshape(-1, 3) for face in self.faces])
        return planes.transpose(0, 2, 1), np.column_stack([starts, shapes]), texels


def projection(camera: Calibration, position: Point, yaw: float, pitch: float) -> Array:
    """The 3x4 matrix of one camera of a rig that is turned right by yaw and down by pitch."""
    down, right = (cv2.Rodrigues(np.array(v, float))[0] for v in ((pitch, 0, 0), (0, -yaw, 0)))
    to_optical = np.eye(4)
    to_optical[:3, :3] = down @ right * [1, -1, 1]
    to_optical[:3, 3] = -to_optical[:3, :3] @ position
    return np.reshape(camera.P, (3, 4)) @ to_optical


def render(
    scene: Scene, matrix: Array, camera: Calibration, figures: Sequence[Figure] = ()
) -> tuple[Image, Image]:
    """The picture in bgr8, drawn at twice the size to smooth edges, and depth without the balls."""
    doubled = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ matrix
    planes, textures, texels = scene.arrays
    planes = doubled @ planes
    farthest_corner = planes[:, 2, 2] + planes[:, 2, :2].clip(0).sum(axis=1)
    facing = (np.linalg.det(planes) > 1e-9) & (farthest_corner > 0)
    canvas, nearness = _draw_faces(
        np.linalg.inv(planes[facing]), textures[facing], texels, 2 * camera.height, 2 * camera.width
    )
    for figure in figures:
        _draw_figure(canvas, nearness, figure, doubled, 2 * camera.focal)
    centres, depths = project(scene.balls, doubled)
    for index in np.argsort(-depths):
        radius = 2 * camera.focal * BALL_RADIUS / depths[index]
        _draw_ball(canvas, nearness, centres[index], radius, depths[index])
    size = camera.width, camera.height
    depth = 1 / np.maximum(cv2.resize(nearness, size, interpolation=cv2.INTER_AREA), 1e-3)
    return cv2.resize(canvas, size, interpolation=cv2.INTER_AREA), depth


def project(points: Array, matrix: Array) -> tuple[Array, Array]:
    """The pixels and depths of the points in front of the camera."""
    seen = points @ matrix[:, :3].T + matrix[:, 3]
    seen = seen[seen[:, 2] > _NEAREST]
    return seen[:, :2] / seen[:, 2:], seen[:, 2]


def dots_in_view(points: Array, matrix: Array, depth: Image) -> tuple[Array, Array, Image]:
    """The pixels, depths and indices of the points that a picture with this depth shows."""
    indices = np.flatnonzero(points @ matrix[2, :3] + matrix[2, 3] > _NEAREST)
    dots, depths = project(points[indices], matrix)
    shown = np.asarray(((dots >= 0) & (dots <= np.subtract(depth.shape[::-1], 1))).all(axis=1))
    columns, rows = np.rint(dots[shown]).astype(int).T
    shown[shown] = ~is_hidden(depths[shown], depth[rows, columns])
    return dots[shown], depths[shown], indices[shown]


@compiled(fastmath=True)
def _draw_faces(
    inverses: Array, textures: Image, texels: Image, height: int, width: int
) -> tuple[Image, Image]:
    """The picture, and each pixel's nearness: 1 / depth, or 0 where there is no face.

    Each inverse takes a pixel to (across, down, 1) on its face, all divided by the depth.
    """
    canvas = np.full((height, width, 3), 90, np.uint8)
    nearness, owners = np.zeros((height, width), np.float32), np.zeros(width, np.int64)
    for y in range(height):
        for face in range(len(inverses)):
            m = inverses[face]
            u, v, w = m[0, 1] * y + m[0, 2], m[1, 1] * y + m[1, 2], m[2, 1] * y + m[2, 2]
            first, last = 0.0, width - 1.0
            # Along a row, each of the four edges is a limit: slope * x + offset >= 0.
            for slope, offset in (
                (m[0, 0], u),
                (m[1, 0], v),
                (m[2, 0] - m[0, 0], w - u),
                (m[2, 0] - m[1, 0], w - v),
            ):
                if slope > 1e-12:
                    first = max(first, -offset / slope)
                elif slope < -1e-12:
                    last = min(last, -offset / slope)
                elif offset < 0:
                    last = -1.0
            if first <= last:
                for x in range(int(np.ceil(first - 1e-6)), int(last + 1e-6) + 1):
                    if m[2, 0] * x + w > nearness[y, x]:
                        nearness[y, x], owners[x] = m[2, 0] * x + w, face
        for x in range(width):
            if nearness[y, x] > 0:
                n = owners[x]
                start, rows, columns = textures[n, 0], textures[n, 1], textures[n, 2]
                u = inverses[n, 0, 0] * x + inverses[n, 0, 1] * y + inverses[n, 0, 2]
                v = inverses[n, 1, 0] * x + inverses[n, 1, 1] * y + inverses[n, 1, 2]
                u = min(max(u / nearness[y, x] * columns - 0.5, 0), columns - 1)
                v = min(max(v / nearness[y, x] * rows - 0.5, 0), rows - 1)
                left, right = int(u), min(int(u) + 1, columns - 1)
                top, bottom = start + int(v) * columns, start + min(int(v) + 1, rows - 1) * columns
                u, v = u - int(u), v - int(v)
                for c in range(3):
                    upper = (1 - u) * texels[top + left, c] + u * texels[top + right, c]
                    lower = (1 - u) * texels[bottom + left, c] + u * texels[bottom + right, c]
                    canvas[y, x, c] = int((1 - v) * upper + v * lower + 0.5)
    return canvas, nearness


def _draw_figure(
    canvas: Image, nearness: Image, figure: Figure, matrix: Array, focal: float
) -> None:
    for centre, depth in zip(*project(np.array([figure.centre]), matrix)):
        scale = focal * figure.height / depth / len(figure.picture)
        half = scale * np.array(figure.picture.shape[1::-1]) / 2
        window, start = _window(canvas, centre - half, centre + half)
        if window.size:
            placed = np.column_stack([scale * np.eye(2), centre - start - half + scale / 2])
            drawn = cv2.warpAffine(figure.picture, placed, window.shape[1::-1])
            behind, _ = _window(nearness, centre - half, centre + half)
            drawn[behind * (depth - 0.3) > 1] = 0  # The floor at its foot does not hide it.
            window[...] = drawn[..., :3] + window * (1 - drawn[..., 3:])
            behind[drawn[..., 3] > 0.5] = 1 / depth


def _draw_ball(canvas: Image, nearness: Image, centre: Array, radius: float, depth: float) -> None:
    window, start = _window(canvas, centre - radius, centre + radius)
    if window.size == 0:
        return
    scale = radius / (_SPRITE / 2)
    placed = np.column_stack([scale * np.eye(2), centre - start - scale * (_SPRITE - 1) / 2])
    ball = cv2.warpAffine(_ball_sprite(), placed, window.shape[1::-1])
    face_nearness, _ = _window(nearness, centre - radius, centre + radius)
    ball[is_hidden(depth, 1 / face_nearness.clip(1e-3))] = 0
    window[...] = ball[..., :3] + window * (1 - ball[..., 3:])


def is_hidden(ball: Array | float, face: Image) -> Image:
    """Whether a face at one depth hides a ball at another. The floor under a ball does not."""
    return np.asarray(face < ball - 2 * BALL_RADIUS)


@cache
def _ball_sprite() -> Image:
    """An orange ball lit from above, with premultiplied alpha."""
    y, x = (np.indices((_SPRITE, _SPRITE)) - (_SPRITE - 1) / 2) / (_SPRITE / 2)
    light = np.clip(-0.3 * x - 0.7 * y + 0.65 * np.sqrt(np.clip(1 - x * x - y * y, 0, 1)), 0, 1)
    light = light[..., None]
    colour = np.array([15, 125, 255]) * (0.5 + 0.5 * light) + 110 * light**24  # With a highlight.
    alpha = (np.hypot(x, y) <= 1)[..., None]
    return np.dstack([np.minimum(colour, 254) * alpha, alpha]).astype(np.float32)


def _window(canvas: Image, low: Array, high: Array) -> tuple[Image, Array]:
    """The part of the canvas between two (x, y) corners, and where it starts."""
    start, end = np.clip([np.floor(low), np.ceil(high) + 1], 0, canvas.shape[1::-1]).astype(int)
    return canvas[start[1] : end[1], start[0] : end[0]], start
