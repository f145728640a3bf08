"""What every encoder offers, how it is trained, and where each is found."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.mesa.cells import Cells, DenseCells, pooled
from mesa_vision.counting.prepare.colour import Planes
from mesa_vision.counting.prepare.truth import at_dots
from mesa_vision.counting.sample import Sample, TrainingSet, spread

if TYPE_CHECKING:
    from mesa_vision.counting.prepare.estimate import Scene
    from mesa_vision.counting.prepare.object_size import Objects
    from mesa_vision.counting.prepare.preparation import Preparation

Weights = NDArray[np.float32]

# Modules are named, not imported: a robot needs no PyTorch, and a forest no ONNX Runtime.
_MODULES = {
    'forest': ('forest.encoder', 'forest.training'),
    'dinov2': ('dinov2.encoder', 'dinov2.training'),
    'cnn': ('cnn.encoder', 'cnn.training'),
    'sift': ('sift', 'sift'),
}


class Likeness(NamedTuple):
    """How an image compares with those that the encoder was trained on."""

    distance: float
    """The mean distance from its patches to the nearest stored ones."""
    zoom: float
    """The logarithm of how much larger its objects look."""
    faintness: float
    """The share of its count that comes from responses too faint to be sure of."""


class Encoding(ABC):
    """The vectors x(p) of one image."""

    @abstractmethod
    def density(self, weights: Weights) -> NDArray[np.float32]:
        """Return w'x at each point."""

    @abstractmethod
    def cells(self, side: int) -> Cells:
        """Return the sums of x over square cells of points."""

    def likeness(self) -> Likeness | None:
        """Compare the image with those of training, if the encoder can."""
        return None


@dataclass(frozen=True)
class DenseEncoding(Encoding):
    """x(p) written out, as a (features, rows, columns) array."""

    values: NDArray[np.float32]

    def density(self, weights: Weights) -> NDArray[np.float32]:
        return np.asarray(np.einsum('k,kyx->yx', weights, self.values))

    def cells(self, side: int) -> Cells:
        return DenseCells(pooled(self.values.transpose(1, 2, 0).copy(), side))


class Encoder(ABC):
    """Turns an image into x(p), the vector whose product with the weights is the density."""

    name: ClassVar[str]
    reach: ClassVar[int]
    """How many points away a pixel can still change x(p)."""
    versatile: ClassVar[bool] = False
    """Whether it also learns from grey and overexposed copies. If not, variants of it do."""

    @property
    @abstractmethod
    def features(self) -> int:
        """The length of x(p)."""

    @abstractmethod
    def encode(self, planes: Planes, perspective: NDArray[np.float32]) -> Encoding:
        """Encode an image. x(p) is 0 wherever the perspective is."""

    @abstractmethod
    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return what a model file must hold, for its module's `restore`."""


class Trainer(ABC):
    """Learns one kind of encoder, for each fold and then for all the data."""

    regularisations: Sequence[float]
    """The values of λ worth trying, in rising order."""
    windows: ClassVar[Sequence[int]] = ()
    """Beside whole images, the learner also takes windows this many cells wide as images."""
    most_folds: ClassVar[int] = 99
    """Fewer than all, where training is too slow to be repeated for each."""
    fold_excess: ClassVar[float] = 1.0
    """How many times as much a fold's encoder errs as the final one. Intervals allow for it."""
    colour: ClassVar[bool] = True
    balanced: ClassVar[bool] = False
    """Whether a colour cast is undone for it, since it cannot learn to ignore one."""

    @staticmethod
    @abstractmethod
    def working_scale(objects: Objects) -> tuple[float, int]:
        """Return the working pixels for each pixel of the images, and the stride."""

    def preparation(self, scene: Scene) -> Preparation:
        """Settle how frames are prepared for this encoder."""
        return scene.preparation(*self.working_scale(scene.objects), self.colour, self.balanced)

    def start(self, data: TrainingSet) -> None:  # noqa: B027
        """Do the work that all folds share."""

    def cell_side(self, data: TrainingSet) -> int:
        """Return the side, in points, of the cells on whose edges the learner's boxes lie."""
        return max(1, round(0.85 * data.object_points))

    @abstractmethod
    def learn(self, data: TrainingSet) -> tuple[Encoder, Weights]:
        """Return an encoder, and the weights that the MESA learner starts from."""

    @abstractmethod
    def examples(self, encoder: Any, data: TrainingSet) -> Iterator[tuple[Encoding, Sample]]:
        """Give encoded copies of the samples, for the MESA learner."""


def trainer_of(name: str) -> Trainer:
    """Return a new trainer for the encoder of this name."""
    trainer: Trainer = importlib.import_module(f'{__package__}.{_MODULES[name][1]}').TRAINER()
    return trainer


def restore_encoder(
    name: str, arrays: dict[str, NDArray[Any]], planes: int, stride: int
) -> Encoder:
    """Rebuild a saved encoder of images with this many planes."""
    module = importlib.import_module(f'{__package__}.{_MODULES[name][0]}')
    encoder: Encoder = module.restore(arrays, planes, stride)
    return encoder


def at_faintest_dots(
    samples: Sequence[Sample], strength: Callable[[Sample], NDArray[Any]]
) -> float:
    """Return the value of a map that 99% of the dots reach, or 0 if there are none.

    Well below it, a learnt trace of density would only add up over an empty image.
    """
    dotted = spread([sample for sample in samples if len(sample.counted_dots)], 16)
    found = [at_dots(strength(sample), sample.counted_dots) for sample in dotted]
    return float(np.quantile(np.concatenate(found), 0.01)) if found else 0.0
