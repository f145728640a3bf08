"""What every encoder offers, and where each is found.

An encoder's training module has two functions. `scales(objects)` lists the scales at which it
could count them, and `train(data, effort)` returns a `Trained`.
"""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.mesa.cells import Cells, DenseCells, pooled
from mesa_vision.counting.prepare.colour import Planes
from mesa_vision.counting.prepare.truth import at_dots
from mesa_vision.counting.sample import Sample, spread

Weights = NDArray[np.float32]
"""(classes, features)"""
Density = NDArray[np.float32]
"""(classes, rows, columns)"""
Measures = dict[str, float]
"""Numbers by which a frame is compared with those of training. `trust.familiarity` lists them."""

GREY, BURNT_OUT = 'grey', 'burnt_out'
"""The names of a regressor's variants."""
KNOTS = -7.0, -5.0, -3.5, -2.5, -1.5, 0.0, 2.0
"""The levels of a network's output at which the MESA learner sets a weight."""
KNOT_WEIGHTS = 0.0, 0.6, 1.05, 1.05, 1.05, 1.05, 1.05
"""The weights that it starts from. The faintest responses are mostly the background's."""

# Modules are named, not imported: a robot needs no PyTorch, and a forest no ONNX Runtime.
_MODULES = {
    'forest': ('forest.encoder', 'forest.training'),
    'dinov2': ('dinov2.encoder', 'dinov2.training'),
    'cnn': ('cnn.encoder', 'cnn.training'),
    'sift': ('sift', 'sift'),
}


class Effort(Enum):
    """A brief training takes seconds. It serves the labelling page, and to compare scales."""

    BRIEF = 'brief'
    FULL = 'full'


class Encoding(ABC):
    """The vectors x(p) of one image."""

    measures: Measures
    """What the encoder can tell of how familiar the image is."""

    @abstractmethod
    def density(self, weights: Weights) -> Density:
        """Return w'x at each point, for each class's w."""

    @abstractmethod
    def cells(self, side: int) -> Sequence[Cells]:
        """Return the sums of x over square cells of points: for each class, or once for all."""


@dataclass(frozen=True)
class DenseEncoding(Encoding):
    """x(p) written out, as (classes, features, rows, columns). One entry may serve all classes."""

    values: NDArray[np.float32]
    measures: Measures = field(default_factory=dict)

    def density(self, weights: Weights) -> Density:
        flat = self.values.reshape(*self.values.shape[:2], -1)
        return np.reshape(weights[:, None] @ flat, (len(weights), *self.values.shape[2:]))

    def cells(self, side: int) -> Sequence[Cells]:
        return [DenseCells(pooled(each.transpose(1, 2, 0).copy(), side)) for each in self.values]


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


class Regressor(NamedTuple):
    """The density at a point is the weights times the encoder's x(p)."""

    encoder: Encoder
    weights: Weights


class HeldOut(NamedTuple):
    """An image, as a regressor that had not learnt from it counted it."""

    sample: Sample
    density: Density
    measures: Measures


@dataclass(frozen=True)
class Trained:
    """What an encoder's training gives."""

    regressor: Regressor
    held_out: Sequence[HeldOut]
    on: str
    """What was held out, in words."""
    regularisation: float
    spread: float
    """The σ of one object's density, in points."""
    excess: float = 1.0
    """How many times as large the held-out errors are as those of the final regressor."""
    shares_bias: bool = True
    """Whether the final regressor has the bias of the held-out counts, so that a gain undoes it."""
    variants: Mapping[str, Regressor] = field(default_factory=dict)
    """Regressors for `GREY` and `BURNT_OUT` frames, if the encoder is not versatile."""


def training_module(name: str) -> Any:
    """Return the module with the `scales` and `train` of the encoder of this name."""
    return importlib.import_module(f'{__package__}.{_MODULES[name][1]}')


def restore_encoder(
    name: str, arrays: dict[str, NDArray[Any]], planes: int, stride: int
) -> Encoder:
    """Rebuild a saved encoder of images with this many planes."""
    module = importlib.import_module(f'{__package__}.{_MODULES[name][0]}')
    encoder: Encoder = module.restore(arrays, planes, stride)
    return encoder


def softplus(z: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))))


def by_confidence(outputs: NDArray[np.float32], spread: float = 1.0) -> NDArray[np.float32]:
    """Turn networks' (networks, classes, rows, columns) outputs z into x(p) for each class.

    The mean density softplus(z) is shared between the two knots on either side of z. The weights
    can then raise what faint responses count and lower what confident ones do, or the reverse.
    `spread` is the σ that the networks were taught, since a wider object has a lower peak.
    """
    steps = np.arange(len(KNOTS), dtype=np.float32)
    position = np.interp(outputs + 2 * np.log(spread), KNOTS, steps).astype(np.float32)
    shares = np.maximum(1 - np.abs(position[:, :, None] - steps[:, None, None]), 0)
    return np.asarray((shares * softplus(outputs)[:, :, None]).mean(axis=0), np.float32)


def at_faintest_dots(
    samples: Sequence[Sample], strength: Callable[[Sample], NDArray[Any]]
) -> float:
    """Return the value of a map that 99% of the dots reach, or 0 if there are none.

    Well below it, a learnt trace of density would only add up over an empty image.
    """
    dotted = spread([sample for sample in samples if len(sample.counted_dots)], 16)
    found = [at_dots(strength(sample), sample.counted_dots) for sample in dotted]
    return float(np.quantile(np.concatenate(found), 0.01)) if found else 0.0
