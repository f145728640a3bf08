"""x(p) is the density that the heads find in DINOv2's tokens, split by how sure they are of it.

Each head's density goes to the two knots on either side of its output z. The weights can then
raise what faint responses count and lower what confident ones do, or the other way round.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.encoders.base import DenseEncoding, Encoder, Likeness
from mesa_vision.counting.encoders.dinov2.backbone import PATCH, Backbone, Tokens
from mesa_vision.counting.encoders.dinov2.constants import (
    FAINT_KNOTS,
    FEW_OBJECTS,
    KNOTS,
    QUERIED_PATCHES,
    REACH,
    STRIDE,
)
from mesa_vision.counting.encoders.dinov2.head import Array, Head, softplus
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.prepare.colour import Planes

MATRICES = 'projection', 'patches', 'zoom'


@dataclass(frozen=True)
class Dinov2(Encoder):
    backbone: Backbone
    projection: Array
    """An affine map from a token to its principal components. The last row is the offset."""
    heads: Sequence[Head]
    patches: Array
    """The components of some training patches, each of length 1."""
    zoom: Array
    """An affine map from the components to the logarithm of the objects' zoom."""

    name = 'dinov2'
    reach = REACH
    versatile = True
    features = len(KNOTS)

    def encode(self, planes: Planes, perspective: NDArray[np.float32]) -> DenseEncoding:
        components = project(self.backbone.tokens(planes), self.projection)
        motion = planes[self.backbone.to_rgb.shape[1] - 1 :]
        inputs = head_inputs(components, side_inputs(motion, perspective))
        rows, columns = perspective.shape
        outputs = np.array([head(inputs)[:rows, :columns] for head in self.heads])
        values = split_by_output(outputs) * (perspective > 0)
        return _Judged(values, self._likeness(components, values))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            'graph': np.frombuffer(self.backbone.network.graph, np.uint8),
            'to_rgb': self.backbone.to_rgb,
            **{name: getattr(self, name) for name in MATRICES},
            **{name: np.array(each) for name, each in zip(Head._fields, zip(*self.heads))},
        }

    def _likeness(self, components: Array, values: Array) -> Likeness:
        density = pooled(values.sum(axis=0), 2)
        flat = components.reshape(-1, components.shape[2])
        some = unit(
            flat[np.linspace(0, len(flat) - 1, min(len(flat), QUERIED_PATCHES)).astype(int)]
        )
        distance = 1 - (some @ self.patches.T).max(axis=1).mean()
        # Only objects tell their size. With next to none, the answer stays near 0.
        zoom = density.ravel() @ (flat @ self.zoom[:-1] + self.zoom[-1]) / (density.sum() + 0.5)
        faintness = values[:FAINT_KNOTS].sum() / (density.sum() + FEW_OBJECTS)
        return Likeness(float(distance), float(zoom), float(faintness))


@dataclass(frozen=True)
class _Judged(DenseEncoding):
    found: Likeness

    def likeness(self) -> Likeness:
        return self.found


def project(tokens: Tokens, projection: Array) -> Array:
    flat = (
        tokens.reshape(-1, tokens.shape[-1]).astype(np.float32) @ projection[:-1] + projection[-1]
    )
    return np.asarray(flat.reshape(*tokens.shape[:-1], -1))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))


def side_inputs(motion: Planes, perspective: NDArray[np.float32]) -> Array:
    """Return what a head is told beside each token: its points' perspective and any motion."""
    distance = np.log(np.where(perspective > 0, perspective, 1))
    moving = [4 * np.sqrt(pooled(np.abs(plane), STRIDE) / STRIDE**2) for plane in motion]
    points = np.pad(
        np.dstack([distance, *moving]), [*((0, n % 2) for n in distance.shape), (0, 0)], 'edge'
    )
    rows, columns = len(points) // 2, points.shape[1] // 2
    return (
        points.reshape(rows, 2, columns, -1)
        .swapaxes(1, 2)
        .reshape(rows, columns, -1)
        .astype(np.float32)
    )


def head_inputs(components: Array, sides: Array) -> Array:
    """Join them, inside a border of zeros for the 3×3 convolution."""
    return np.pad(np.dstack([components, sides]), [(1, 1), (1, 1), (0, 0)])


def split_by_output(outputs: Array) -> Array:
    """Turn (heads, rows, columns) outputs into (knots, rows, columns) features."""
    shares = (np.interp(outputs, KNOTS, one_hot) for one_hot in np.eye(len(KNOTS)))
    densities = softplus(outputs)
    return np.array([(share * densities).mean(axis=0) for share in shares], np.float32)


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Dinov2:
    """Rebuild a saved encoder, and try it."""
    floats = {name: array.astype(np.float32) for name, array in arrays.items() if name != 'graph'}
    backbone = Backbone(Network(arrays['graph'].tobytes(), threads=1), floats['to_rgb'])
    heads = [Head(*each) for each in zip(*(floats[name] for name in Head._fields))]
    encoder = Dinov2(backbone, floats['projection'], heads, floats['patches'], floats['zoom'])
    if stride != STRIDE:
        raise ValueError('the encoder does not fit the rest of the model')
    encoder.encode(np.zeros((planes, PATCH, PATCH), np.float32), np.ones((2, 2), np.float32))
    return encoder
