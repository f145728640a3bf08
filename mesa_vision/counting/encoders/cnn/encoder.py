"""x(p) comes from a small network, which ONNX Runtime runs.

The plain network's x(p) is its last hidden layer. The pretrained network's is its density, split
by how sure the network is of it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.mobilenet import COARSE_CHANNELS, Kernels, padding
from mesa_vision.backbones.onnx_builder import GraphBuilder
from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.augment import turned_array
from mesa_vision.counting.encoders.base import KNOTS, DenseEncoding, Encoder, by_confidence
from mesa_vision.counting.encoders.cnn.designs import DESIGNS, PLAIN, PLAIN_LAYERS, Design
from mesa_vision.counting.prepare.colour import Planes

Array = NDArray[np.float32]
HARMLESS_SHIFT = 0.03
"""A squared shift of the mean token that light or resampling may cause. Frames of a fixed camera
shift far less, and without this floor any such change would make them unfamiliar."""


class _Graph(GraphBuilder):
    """`Layers` that are written into an ONNX graph of standard operators."""

    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels

    def has(self, name: str) -> bool:
        return f'{name}.kernel' in self.kernels

    def convolve(
        self, name: str, x: str, stride: int = 1, dilation: int = 1, depthwise: bool = False
    ) -> str:
        kernel = self.kernels[f'{name}.kernel']
        return self.add(
            'Conv',
            *(x, kernel, self.kernels[f'{name}.bias']),
            strides=[stride] * 2,
            dilations=[dilation] * 2,
            pads=[padding(kernel.shape[-1], dilation)] * 4,
            group=len(kernel) if depthwise else 1,
        )

    def relu(self, x: str) -> str:
        return self.add('Relu', x)

    def plus(self, x: str, y: str) -> str:
        return self.add('Add', x, y)

    def enlarged(self, x: str, like: str) -> str:
        x = self.add('Resize', x, '', np.array([1, 1, 2, 2], np.float32), mode='nearest')
        starts, axes = np.array([[0, 0], [2, 3]], np.int64)
        return self.add('Slice', x, starts, self.cut(self.add('Shape', like), 0, 2, 4), axes)


def network_of(design: Design, kernels: Kernels) -> Network:
    """Return the function from images to their outputs, with any tokens as further channels."""
    graph = _Graph(kernels)
    output, tokens = design.layers(graph, 'planes')
    if tokens is not None:
        output = graph.add('Concat', output, tokens, axis=1)
    planes = kernels[f'{design.first_layer}.kernel'].shape[1]
    given = {'planes': [None, planes, None, None]}
    return Network(graph.serialise('density', given, {output: [None] * 4}), threads=1)


@dataclass(frozen=True)
class SmallNetwork(Encoder):
    design: Design
    kernels: Kernels
    turns: int = 1
    """The outputs are averaged over this many symmetries of the image."""
    whitening: Array | None = None
    """An affine map that gives the training images' tokens mean 0 and about variance 1 along
    every axis. Its last row is the offset."""
    spread: float = 1.0
    """The σ of the densities that it was taught, in points."""

    name = 'cnn'
    reach = 16
    versatile = True

    @property
    def features(self) -> int:
        return PLAIN_LAYERS[-1][0] if self.design is PLAIN else len(KNOTS)

    def encode(self, planes: Planes, perspective: Array) -> DenseEncoding:
        outputs, inside = self.outputs(planes, perspective), perspective > 0
        if self.design is PLAIN:
            return DenseEncoding(outputs[None] * inside)
        logits, tokens = outputs[:-COARSE_CHANNELS], outputs[-COARSE_CHANNELS:]
        measures = {}
        if self.whitening is not None:
            # The mean token tells scenes apart. Single tokens, once tuned, hardly do.
            shift = tokens.mean(axis=(1, 2)) @ self.whitening[:-1] + self.whitening[-1]
            measures['mean_token'] = float(np.log(np.square(shift).mean() + HARMLESS_SHIFT))
        return DenseEncoding(by_confidence(logits[None], self.spread) * inside, measures)

    def outputs(self, planes: Planes, perspective: Array) -> Array:
        """Run the network on an image. The result is (channels, rows, columns)."""
        given = network_input(planes, perspective, self._network.input_shape[1] != len(planes))
        if self.turns == 1:
            return np.asarray(self._network(given[None])[0])
        mirrored = (np.ascontiguousarray(turned_array(given, k))[None] for k in range(self.turns))
        each = [turned_array(self._network(image)[0], k) for k, image in enumerate(mirrored)]
        return np.asarray(sum(each) / np.float32(self.turns))

    def arrays(self) -> dict[str, NDArray[Any]]:
        own = {'turns': self.turns, 'whitening': self.whitening, 'spread': self.spread}
        return self.kernels | {
            k: np.asarray(value) for k, value in own.items() if value is not None
        }

    @cached_property
    def _network(self) -> Network:
        return network_of(self.design, self.kernels)


def network_input(planes: Planes, perspective: Array, with_perspective: bool) -> Planes:
    """Add the perspective as a plane, if asked: it tells the network how large objects look."""
    if not with_perspective:
        return planes
    stride = planes.shape[1] // len(perspective)
    distance = np.log(np.maximum(perspective, np.float32(0.02))) / np.float32(2)
    return np.concatenate([planes, distance.repeat(stride, 0).repeat(stride, 1)[None]])


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> SmallNetwork:
    """Rebuild a saved network, and try it."""
    floats = {name: array.astype(np.float32) for name, array in arrays.items()}
    kernels = {name: array for name, array in floats.items() if name.endswith(('kernel', 'bias'))}
    turns, misfit = int(arrays['turns']), 'the network does not fit the rest of the model'
    spread = float(arrays.get('spread', 1))
    if turns not in (1, 2, 4) or stride not in DESIGNS or spread <= 0:
        raise ValueError(misfit)
    encoder = SmallNetwork(DESIGNS[stride], kernels, turns, floats.get('whitening'), spread)
    probe = np.zeros((planes, 2 * stride, 3 * stride), np.float32)
    values = encoder.encode(probe, np.ones((2, 3), np.float32)).values
    classes = 1 if encoder.design is PLAIN else len(arrays['weights'])
    if values.shape != (classes, encoder.features, 2, 3):
        raise ValueError(misfit)
    return encoder
