"""A dotted image at the working scale, ready to learn from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.truth import at_dots, dot_density
from mesa_vision.counting.tone import Planes

LARGEST_SIDE = 512
"""In points."""


@dataclass(frozen=True)
class Light:
    """How far copies are relit: a share of the contrast, and standard deviations of intensity."""

    gain: float = 0.05
    offset: float = 0.4

    def given(self, images: int) -> Light:
        """The more images there are, the more of the lighting to come they already show."""
        return Light(self.gain * images**-0.25, self.offset * images**-0.25)


@dataclass(frozen=True)
class Sample:
    """Densities live on points, `stride` pixels apart. Dots are (x, y) in points."""

    planes: NDArray[Any]
    """Kept in half precision until `tile` or `relit` hands them to features."""
    weights: NDArray[np.float32]
    """What each point's features are multiplied by: perspective, and 0 outside the mask."""
    dots: NDArray[np.float64]

    @property
    def stride(self) -> int:
        return int(self.planes.shape[1] // self.weights.shape[0])

    def truth(self, sigma: float, leak: bool = False) -> NDArray[np.float64]:
        """Return the ground truth, whose σ shrinks with distance as the objects do."""
        sigmas = sigma / np.sqrt(np.clip(at_dots(self.weights, self.dots), 1 / 16, 16))
        return dot_density(self.dots, self.weights.shape, sigmas, leak=leak, mask=self.weights > 0)

    def turned(self, turn: int) -> Sample:
        """Return one of 8 symmetries: bit 0 mirrors, bit 1 turns upside down, bit 2 transposes."""
        dots = self.dots.copy()
        for axis in 0, 1:
            if turn >> axis & 1:
                dots[:, axis] = self.weights.shape[1 - axis] - 1 - dots[:, axis]
        planes, weights = (turned(array, turn) for array in (self.planes, self.weights))
        return Sample(planes, weights, dots[:, ::-1] if turn & 4 else dots)

    def part(self, top: int, left: int, bottom: int, right: int) -> Sample:
        """Return a box of points."""
        weights, s = self.weights[top:bottom, left:right], self.stride
        dots = self.dots - (left, top)
        inside = ((dots >= -0.5) & (dots < np.subtract(weights.shape[::-1], 0.5))).all(axis=1)
        planes = self.planes[:, top * s : bottom * s, left * s : right * s]
        return Sample(planes, weights, dots[inside])

    def tile(self, pixels: tuple[slice, slice]) -> Planes:
        return np.asarray(self.planes[:, pixels[0], pixels[1]], np.float32)

    def pieces(self) -> Iterator[Sample]:
        """Cut a very large image into parts, so that training needs little memory at a time."""
        rows, columns = (spans(length, LARGEST_SIDE) for length in self.weights.shape)
        for (top, bottom), (left, right) in product(rows, columns):
            yield self.part(top, left, bottom, right)

    def relit(self, random: np.random.Generator, light: Light) -> Sample:
        """Change the contrast and the brightness at random."""
        planes = self.planes.astype(np.float32, order='C')
        planes *= np.float32(np.exp(random.uniform(-1, 1) * light.gain))
        planes[0] += np.float32(random.uniform(-1, 1) * light.offset)
        return replace(self, planes=planes)

    def without_colour(self) -> Sample:
        return replace(self, planes=np.delete(self.planes, [1, 2], axis=0))


def spans(length: int, longest: int) -> list[tuple[int, int]]:
    """Cut a length into the fewest equal spans that are short enough."""
    count = -(-length // longest)
    return [(k * length // count, (k + 1) * length // count) for k in range(count)]


def turned(array: NDArray[Any], turn: int) -> NDArray[Any]:
    """Apply a symmetry to the last two axes."""
    array = array[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return array.swapaxes(-1, -2) if turn & 4 else array


def views(
    samples: Sequence[Sample], count: int, turns: int, random: np.random.Generator
) -> Iterator[Sample]:
    """Give `count` varied copies, spread evenly over the samples and the first `turns` turns."""
    light = Light().given(len(samples))
    for k in range(count):
        index = k * len(samples) // count
        yield samples[index].turned((k + k // turns) % turns).relit(random, light)


def blanks(samples: Sequence[Sample], random: np.random.Generator) -> list[Sample]:
    """Make small scenes with nothing in them, from darker to brighter than any pixel seen."""
    first, side = samples[0], 16
    pixels = first.planes.reshape(len(first.planes), -1)[:, :: max(1, first.weights.size // 2000)]
    ranks = np.array([0, 0.1, 0.5, 0.9, 1, 1, 1]) * (pixels.shape[1] - 1)
    tones = pixels[:, np.argsort(pixels[0])[ranks.astype(int)]]
    tones[0] += (-1, 0, 0, 0, (tones[0, 2] - tones[0, 4]) / 2, 0, 1)
    shape = (len(pixels), side * first.stride, side * first.stride)
    return [
        Sample(
            (tone[:, None, None] + noise * random.normal(size=shape)).astype(np.float32),
            np.ones((side, side), np.float32),
            np.empty((0, 2)),
        )
        for tone in tones.T
        for noise in (0, 0.03)
    ]
