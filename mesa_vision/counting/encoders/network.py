"""The last hidden layer of a small network as features, run by ONNX Runtime."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.mesa.cells import DenseCells, Floats, pooled
from mesa_vision.counting.sample import Sample, turned
from mesa_vision.counting.tone import Planes


@dataclass(frozen=True)
class LastLayer:
    """A graph from (1, planes, height, width) to (1, features, rows, columns), and weights."""

    network: Network
    weights: NDArray[np.float32]
    turns: int
    """The features are averaged over this many symmetries of the image."""

    name = 'cnn'
    reach = 16
    regularisations = (1e-7, 1e-6, 1e-5, 1e-4)

    def features(self, planes: Planes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        given = network_input(planes, weights)
        views = (np.ascontiguousarray(turned(given, turn))[None] for turn in range(self.turns))
        each = (turned(self.network(view)[0], turn) for turn, view in enumerate(views))
        return np.asarray(sum(each) * ((weights > 0) / np.float32(self.turns)), np.float32)

    def density(self, planes: Planes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(np.einsum('k,kyx->yx', self.weights, self.features(planes, weights)))

    def choices(self) -> Sequence[LastLayer]:
        return [self]

    def encode(self, sample: Sample, cell: int) -> tuple[DenseCells, NDArray[np.float32]]:
        points = self.features(sample.planes, sample.weights).transpose(1, 2, 0).copy()
        return DenseCells(pooled(points, cell)), points @ self.weights

    def plus(self, weights: Floats) -> LastLayer:
        return replace(self, weights=(self.weights + weights).astype(np.float32))

    def arrays(self) -> dict[str, NDArray[Any]]:
        graph = np.frombuffer(self.network.graph, np.uint8)
        return {'graph': graph, 'weights': self.weights, 'turns': np.array(self.turns)}


def network_input(planes: Planes, weights: NDArray[np.float32]) -> Planes:
    """Add the perspective as a plane: a network finds each object once, whatever its size."""
    distance = np.log(np.maximum(weights, np.float32(0.02))) / np.float32(2)
    stride = planes.shape[1] // len(weights)
    return np.concatenate([planes, distance.repeat(stride, 0).repeat(stride, 1)[None]])


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> LastLayer:
    """Rebuild a saved network, and try it."""
    network = Network(arrays['graph'].tobytes(), threads=1)
    layer = LastLayer(network, arrays['weights'].astype(np.float32), int(arrays['turns']))
    probe = np.zeros((planes, 2 * stride, 3 * stride), np.float32)
    if layer.turns not in (1, 2, 4) or layer.density(probe, np.ones((2, 3), np.float32)).ndim != 2:
        raise ValueError('the network does not fit the rest of the model')
    return layer
