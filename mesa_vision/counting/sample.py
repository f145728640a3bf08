"""Dotted images at the working scale, ready to learn from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.colour import ColourMap, Planes
from mesa_vision.counting.prepare.truth import at_dots, dot_density
from mesa_vision.counting.progress import OnRound, ignore
from mesa_vision.counting.settings import Settings

T = TypeVar('T')
LARGEST_SIDE = 512
"""The longest side, in points, of the pieces that a very large image is cut into."""


class Scale(NamedTuple):
    """The size at which an encoder looks at images."""

    zoom: float
    """Working pixels for each pixel of the training images."""
    stride: int
    """Densities are worked out on points, which lie this many working pixels apart."""
    kind: str = ''
    """Which form of the encoder works at this scale, if it has several."""


@dataclass(frozen=True)
class Sample:
    """An image with its dots, which are (x, y) in points."""

    planes: NDArray[Any]
    """They are kept in half precision, until `tile` or an augmentation hands them on."""
    perspective: NDArray[np.float32]
    """Each point's weight: larger where objects look smaller, and 0 where none are counted."""
    dots: NDArray[np.float64]
    folds: NDArray[np.uint8]
    """The fold of the cross-validation in which each point is held out."""
    classes: NDArray[np.intp]
    """The index of each dot's class."""
    known: NDArray[np.bool_]
    """For each class, whether all its objects in this image are dotted."""
    group: int = 0
    """Once the samples are split into folds, only near copies of one picture share this number."""

    @classmethod
    def of(
        cls,
        planes: NDArray[Any],
        perspective: NDArray[Any],
        dots: NDArray[Any],
        classes: NDArray[Any] | None = None,
        known: Sequence[bool] | NDArray[Any] = (True,),
    ) -> Sample:
        """Make a sample that is not yet split into folds. By default there is one class."""
        classes = np.zeros(len(dots), np.intp) if classes is None else classes
        folds = np.zeros(perspective.shape, np.uint8)
        return cls(planes, perspective, dots, folds, classes, np.array(known, bool))

    @property
    def stride(self) -> int:
        return int(self.planes.shape[1] // self.perspective.shape[0])

    @property
    def counted_dots(self) -> NDArray[np.float64]:
        """The dots inside the mask."""
        return self.dots[at_dots(self.perspective, self.dots) > 0]

    @property
    def counts(self) -> NDArray[np.intp]:
        """The number of each class's dots inside the mask."""
        inside = at_dots(self.perspective, self.dots) > 0
        return np.bincount(self.classes[inside], minlength=len(self.known))

    def truth(self, sigma: float, leak: bool = False) -> NDArray[np.float64]:
        """Return the (classes, rows, columns) ground truth. Its σ shrinks as the objects do."""
        sigmas = sigma / np.sqrt(np.clip(at_dots(self.perspective, self.dots), 1 / 16, 16))
        inside = self.perspective > 0
        owned = (self.classes == index for index in range(len(self.known)))
        return np.array(
            [
                dot_density(self.dots[k], inside.shape, sigmas[k], leak=leak, mask=inside)
                for k in owned
            ]
        )

    def with_dots(self, dots: NDArray[np.float64], **grids: Any) -> Sample:
        """Return a changed sample whose dots have moved. Those that left its grid are dropped."""
        size = grids['perspective'].shape[::-1]
        kept = ((dots >= -0.5) & (dots < np.subtract(size, 0.5))).all(axis=1)
        return replace(self, dots=dots[kept], classes=self.classes[kept], **grids)

    def part(self, top: int, left: int, bottom: int, right: int) -> Sample:
        """Return a box of points."""
        box, s = np.s_[top:bottom, left:right], self.stride
        return self.with_dots(
            self.dots - (left, top),
            planes=self.planes[:, top * s : bottom * s, left * s : right * s],
            perspective=self.perspective[box],
            folds=self.folds[box],
        )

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


Taught = tuple[Sample, NDArray[np.float32]]
"""A frame without dots, and the (classes, rows, columns) density that another counter gave it."""


@dataclass(frozen=True)
class TrainingSet:
    """What an encoder learns from, and what is known of the scene."""

    samples: Sequence[Sample]
    colours: ColourMap
    object_points: float
    """The width of an object, in points."""
    upright: bool
    """People and furniture stand upright. Under a microscope or a drone, any way is up."""
    sigma: float = 1.0
    """The σ of the MESA learner's ground truth, in points."""
    settings: Settings = field(default_factory=Settings)
    on_round: OnRound = ignore
    kind: str = ''
    """That of the `Scale` at which the samples are."""
    validation: Sequence[Sample] = ()
    """Images to measure the error on. If there are none, it is cross-validated."""
    taught: Callable[[], Sequence[Taught]] = tuple
    """Has a teacher count the frames without dots. That takes time, so it is done on demand."""
    memory: dict[Any, Any] = field(default_factory=dict)
    """Where an encoder may keep costly work for its next training on much the same images."""
    fold: int | None = None
    """The fold that `samples` lack."""
    burnt_out: bool = False
    """Whether to learn for overexposed frames, from copies whose highlights are clipped."""

    @property
    def dots(self) -> int:
        return sum(len(sample.counted_dots) for sample in self.samples)

    @property
    def class_count(self) -> int:
        return len(self.samples[0].known)

    @property
    def cell_side(self) -> int:
        """The usual side, in points, of the cells on whose edges the MESA learner's boxes lie."""
        return max(1, round(0.85 * self.object_points))

    def without_fold(self, fold: int | None, on_round: OnRound) -> TrainingSet:
        """Return the samples outside a fold, in pieces of bounded size."""
        pieces = (piece.without_fold(fold) for sample in self.samples for piece in sample.pieces())
        rest = [piece for piece in pieces if piece.perspective.any()]
        return replace(self, samples=rest, on_round=on_round, fold=fold)

    def random(self, stage: str) -> np.random.Generator:
        """Return a generator of this fold and stage alone, so that threads cannot reorder draws."""
        fold = 0 if self.fold is None else 1 + self.fold
        return np.random.default_rng([self.settings.seed, fold, *stage.encode()])


def spans(length: int, longest: int) -> list[tuple[int, int]]:
    """Cut a length into the fewest equal spans that are short enough."""
    count = -(-length // longest)
    return [(k * length // count, (k + 1) * length // count) for k in range(count)]


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` items, evenly spaced."""
    count = min(most, len(items))
    return [items[k * len(items) // count] for k in range(count)]
