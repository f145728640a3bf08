"""x(p) is the last hidden layer of a small network, which ONNX Runtime runs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.augment import turned_array
from mesa_vision.counting.encoders.base import DenseEncoding, Encoder
from mesa_vision.counting.encoders.cnn.constants import REACH, STRIDE
from mesa_vision.counting.prepare.colour import Planes


@dataclass(frozen=True)
class LastLayer(Encoder):
    """A graph from (1, planes + 1, height, width) to (1, features, rows, columns)."""

    network: Network
    planes: int
    turns: int
    """The features are averaged over this many symmetries of the image."""

    name = 'cnn'
    reach = REACH
    versatile = True

    @cached_property
    def features(self) -> int:
        probe = np.zeros((self.planes, 2 * STRIDE, 3 * STRIDE), np.float32)
        return len(self.encode(probe, np.ones((2, 3), np.float32)).values)

    def encode(self, planes: Planes, perspective: NDArray[np.float32]) -> DenseEncoding:
        given = network_input(planes, perspective)
        mirrored = (np.ascontiguousarray(turned_array(given, k))[None] for k in range(self.turns))
        each = (turned_array(self.network(image)[0], k) for k, image in enumerate(mirrored))
        return DenseEncoding(np.asarray(sum(each) * (perspective > 0) / self.turns, np.float32))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {'graph': np.frombuffer(self.network.graph, np.uint8), 'turns': np.array(self.turns)}


def network_input(planes: Planes, perspective: NDArray[np.float32]) -> Planes:
    """Add the perspective as a plane: a network finds each object once, whatever its size."""
    distance = np.log(np.maximum(perspective, np.float32(0.02))) / np.float32(2)
    return np.concatenate([planes, distance.repeat(STRIDE, 0).repeat(STRIDE, 1)[None]])


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> LastLayer:
    """Rebuild a saved network."""
    turns = int(arrays['turns'])
    if turns not in (1, 2, 4) or stride != STRIDE:
        raise ValueError('the network does not fit the rest of the model')
    return LastLayer(Network(arrays['graph'].tobytes(), threads=1), planes, turns)
