"""What every kind of features offers, and where each is found."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.mesa.cells import Cells, Floats
from mesa_vision.counting.progress import OnRound
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.tone import Planes


class Features(Protocol):
    """Features with their weights folded in."""

    @property
    def name(self) -> str: ...

    @property
    def reach(self) -> int:
        """How many points away a pixel can still change the density."""

    @property
    def regularisations(self) -> Sequence[float]:
        """The values of λ worth trying, in rising order."""

    def density(self, planes: Planes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return w'x at each point, given each point's weight from the mask and perspective."""

    def choices(self) -> Sequence[Features]:
        """Return the variants for validation to choose from."""

    def encode(self, sample: Sample, cell: int) -> tuple[Cells, NDArray[np.float32]]:
        """Return the weighted features pooled over cells of points, and the density so far."""

    def plus(self, weights: Floats) -> Features:
        """Add to the weights."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return what a model file must hold."""


@dataclass(frozen=True)
class Lesson:
    """What features are learnt from."""

    samples: Sequence[Sample]
    turns: int
    """How many of the symmetries of `Sample.turned` the scene allows."""
    object_points: float
    """The width of an object, in points."""
    random: np.random.Generator
    on_round: OnRound
    draft: Features | None = None
    """The same kind of features, learnt from part of these samples, if there are any."""


@dataclass(frozen=True)
class Kind:
    """Modules are named, not imported: a robot needs no PyTorch, and a forest no ONNX Runtime."""

    runner: str
    trainer: str
    object_pixels: float
    """Images are shrunk until objects are about this wide."""
    stride: int

    def learn(self, lesson: Lesson) -> Features:
        features: Features = _module(self.trainer).learn(lesson)
        return features

    def restore(self, arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Features:
        features: Features = _module(self.runner).restore(arrays, planes, stride)
        return features


KINDS = {
    'forest': Kind('forest', 'forest_training', 9.0, 2),
    'sift': Kind('words', 'words', 9.0, 1),
    'cnn': Kind('network', 'network_training', 13.0, 4),
}


def _module(name: str) -> Any:
    return importlib.import_module(f'{__package__}.{name}')
