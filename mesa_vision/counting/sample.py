"""Dotted images at the working scale, ready to learn from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.colour import ColourMap, Planes
from mesa_vision.counting.prepare.truth import at_dots, dot_density
from mesa_vision.counting.progress import OnRound

T = TypeVar('T')
LARGEST_SIDE = 512
"""Of a piece, in points."""


@dataclass(frozen=True)
class Sample:
    """Densities live on points, `stride` pixels apart. Dots are (x, y) in points."""

    planes: NDArray[Any]
    """In half precision, until `tile` or an augmentation hands them to an encoder."""
    perspective: NDArray[np.float32]
    """Each point's weight: larger where objects look smaller, and 0 where none are counted."""
    dots: NDArray[np.float64]
    folds: NDArray[np.uint8]
    """The fold of the cross-validation in which each point is held out."""

    @classmethod
    def of(cls, planes: NDArray[Any], perspective: NDArray[Any], dots: NDArray[Any]) -> Sample:
        """Make a sample that is not yet split into folds."""
        return cls(planes, perspective, dots, np.zeros(perspective.shape, np.uint8))

    @property
    def stride(self) -> int:
        return int(self.planes.shape[1] // self.perspective.shape[0])

    @property
    def counted_dots(self) -> NDArray[np.float64]:
        """The dots inside the mask."""
        return self.dots[at_dots(self.perspective, self.dots) > 0]

    def truth(self, sigma: float, leak: bool = False) -> NDArray[np.float64]:
        """Return the ground truth, whose σ shrinks with distance as the objects do."""
        sigmas = sigma / np.sqrt(np.clip(at_dots(self.perspective, self.dots), 1 / 16, 16))
        inside = self.perspective > 0
        return dot_density(self.dots, inside.shape, sigmas, leak=leak, mask=inside)

    def part(self, top: int, left: int, bottom: int, right: int) -> Sample:
        """Return a box of points."""
        box, s = np.s_[top:bottom, left:right], self.stride
        planes = self.planes[:, top * s : bottom * s, left * s : right * s]
        dots = dots_within(self.dots - (left, top), self.perspective[box].shape)
        return Sample(planes, self.perspective[box], dots, self.folds[box])

    def pieces(self) -> Iterator[Sample]:
        """Cut a very large image into parts, so that training needs little memory at a time."""
        rows, columns = (spans(length, LARGEST_SIDE) for length in self.perspective.shape)
        for (top, bottom), (left, right) in product(rows, columns):
            yield self.part(top, left, bottom, right)

    def tile(self, pixels: tuple[slice, slice] = np.s_[:, :]) -> Planes:
        """Return the planes of a box of pixels."""
        return np.asarray(self.planes[:, pixels[0], pixels[1]], np.float32)

    def without_fold(self, fold: int | None) -> Sample:
        """Mask out the points that this fold holds out."""
        return replace(self, perspective=self.perspective * (self.folds != fold))


@dataclass(frozen=True)
class TrainingSet:
    """What an encoder learns from, and what is known of the scene."""

    samples: Sequence[Sample]
    colours: ColourMap
    object_points: float
    """The width of an object, in points."""
    upright: bool
    """People and furniture stand upright. Under a microscope or a drone, any way is up."""
    leak: bool
    seed: int
    on_round: OnRound
    fold: int | None = None
    """The fold that `samples` lack."""
    burnt_out: bool = False
    """Whether to learn for overexposed frames, from copies whose highlights are clipped."""

    @property
    def dots(self) -> int:
        return sum(len(sample.counted_dots) for sample in self.samples)

    def without_fold(self, fold: int | None, on_round: OnRound) -> TrainingSet:
        """Return the rest, in pieces of bounded size."""
        pieces = (piece.without_fold(fold) for sample in self.samples for piece in sample.pieces())
        rest = [piece for piece in pieces if piece.perspective.any()]
        return replace(self, samples=rest, on_round=on_round, fold=fold)

    def random(self, stage: str) -> np.random.Generator:
        """Return a generator of this fold and stage alone, so that threads cannot reorder draws."""
        fold = 0 if self.fold is None else 1 + self.fold
        return np.random.default_rng([self.seed, fold, *stage.encode()])


def dots_within(dots: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the dots that lie on a grid of this shape."""
    return dots[((dots >= -0.5) & (dots < np.subtract(shape[::-1], 0.5))).all(axis=1)]


def spans(length: int, longest: int) -> list[tuple[int, int]]:
    """Cut a length into the fewest equal spans that are short enough."""
    count = -(-length // longest)
    return [(k * length // count, (k + 1) * length // count) for k in range(count)]


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` items, evenly spaced."""
    count = min(most, len(items))
    return [items[k * len(items) // count] for k in range(count)]
