"""Surfaces for the demo's rooms. Sizes are in metres and colours are BGR."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mesa_vision.camera.frame import Image

_TEXELS_PER_METRE = 80


class Surface:
    """A rectangle to paint on, with x from its left edge and y up from its lower edge."""

    def __init__(self, width: float, height: float, colour: ArrayLike) -> None:
        self.width, self.height = width, height
        self.pixels = np.empty((max(_texels(height), 1), max(_texels(width), 1), 3), np.float32)
        self.pixels[:] = colour

    def patch(self, x: float, y: float, width: float, height: float, colour: ArrayLike) -> None:
        """Fill a rectangle."""
        rows = slice(max(_texels(y), 0), max(_texels(y + height), 0))
        columns = slice(max(_texels(x), 0), max(_texels(x + width), 0))
        self.pixels[::-1][rows, columns] = colour

    def framed(
        self, x: float, y: float, width: float, height: float, colour: ArrayLike, frame: ArrayLike
    ) -> None:
        """Fill a rectangle that has a thin border."""
        self.patch(x, y, width, height, frame)
        self.patch(x + 0.03, y + 0.03, width - 0.06, height - 0.06, colour)

    def tile(self, size: tuple[float, float], colours: ArrayLike, rng: np.random.Generator) -> None:
        """Cover it with tiles whose colours alternate, with joints between them."""
        palette = np.asarray(colours)
        for row, y in enumerate(np.arange(0, self.height, size[1])):
            for column, x in enumerate(np.arange(0, self.width, size[0])):
                colour = palette[(row + column) % len(palette)] * rng.uniform(0.94, 1.04)
                self.patch(x, y, *size, colour * 0.8)
                self.patch(x, y, size[0] - 0.02, size[1] - 0.02, colour)

    def shadow(self, x: float, y: float, radius: float) -> None:
        """Darken a soft spot."""
        reach = _texels(2 * radius)
        row, column = _texels(self.height - y), _texels(x)
        spot = self.pixels[
            max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach
        ]
        spot *= 1 - 0.6 * np.outer(*map(np.hanning, spot.shape[:2]))[..., None]

    def finish(self, light: float, rng: np.random.Generator) -> Image:
        """The texture, darker towards its edges, with a grain for stereo matching to hold on to."""
        shape = self.pixels.shape[:2]
        grain = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), 1.2)
        edges = [np.minimum(np.arange(n), np.arange(n)[::-1]) / _TEXELS_PER_METRE for n in shape]
        shade = np.outer(*(1 - 0.14 * np.exp(-4 * edge) for edge in edges)).astype(np.float32)
        return cv2.convertScaleAbs(self.pixels * (light * shade * (1 + 0.07 * grain))[..., None])


def _texels(metres: float) -> int:
    return round(metres * _TEXELS_PER_METRE)
