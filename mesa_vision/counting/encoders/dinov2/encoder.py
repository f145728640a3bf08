"""x(p) is the density that the heads find in DINOv2's tokens, split by how sure they are of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.dinov2 import PATCH
from mesa_vision.counting.encoders.base import (
    KNOTS,
    DenseEncoding,
    Encoder,
    Measures,
    by_confidence,
)
from mesa_vision.counting.encoders.dinov2.backbone import Tokeniser, Tokens
from mesa_vision.counting.encoders.dinov2.constants import (
    QUERIED_PATCHES,
    REACH,
    STRIDE,
    TILES,
    WHOLE,
)
from mesa_vision.counting.encoders.dinov2.head import Array, Head
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.prepare.colour import Planes
from mesa_vision.data.model_file import arrays_under, with_prefix

MATRICES = 'projection', 'patches', 'zoom'


@dataclass(frozen=True)
class TokenHeads(Encoder):
    backbone: Tokeniser
    projection: Array
    """An affine map from a token to its principal components. The last row is the offset."""
    heads: Sequence[Head]
    patches: Array
    """The components of some training patches, each of length 1."""
    zoom: Array
    """An affine map from the components to the logarithm of the objects' zoom.
    It is 0 for the whole view, whose objects may have any size."""

    name = 'dinov2'
    reach = REACH
    versatile = True
    features = len(KNOTS)

    def encode(self, planes: Planes, perspective: NDArray[np.float32]) -> DenseEncoding:
        components = project(self.backbone.tokens(planes), self.projection)
        motion = planes[self.backbone.to_rgb.shape[1] - 1 :]
        inputs = head_inputs(components, motion, perspective)
        rows, columns = perspective.shape
        outputs = np.array([head(inputs)[:, :rows, :columns] for head in self.heads])
        values = by_confidence(outputs, self.backbone.view.spread) * (perspective > 0)
        return DenseEncoding(values, self._measures(components, values))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            **with_prefix('backbone', self.backbone.weights),
            'whole': np.array(self.backbone.kind == WHOLE),
            'to_rgb': self.backbone.to_rgb,
            **{name: getattr(self, name) for name in MATRICES},
            **{name: np.array(each) for name, each in zip(Head._fields, zip(*self.heads))},
        }

    def _measures(self, components: Array, values: Array) -> Measures:
        density = pooled(values.sum(axis=(0, 1)), 2)
        flat = components.reshape(-1, components.shape[2])
        some = unit(
            flat[np.linspace(0, len(flat) - 1, min(len(flat), QUERIED_PATCHES)).astype(int)]
        )
        distance = 1 - (some @ self.patches.T).max(axis=1).mean()
        # Only objects tell their size. With next to none, the answer stays near 0.
        zoom = density.ravel() @ (flat @ self.zoom[:-1] + self.zoom[-1]) / (density.sum() + 0.5)
        return {'distance': float(distance), 'zoom': float(zoom)}


def project(tokens: Tokens, projection: Array) -> Array:
    flat = (
        tokens.reshape(-1, tokens.shape[-1]).astype(np.float32) @ projection[:-1] + projection[-1]
    )
    return np.asarray(flat.reshape(*tokens.shape[:-1], -1))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))


def _side_inputs(motion: Planes, perspective: NDArray[np.float32]) -> Array:
    """Return what a head is told beside each token: its points' perspective and any motion."""
    distance = np.log(np.where(perspective > 0, perspective, 1))
    moving = [
        4 * np.sqrt(pooled(np.abs(plane, dtype=np.float32), STRIDE) / STRIDE**2) for plane in motion
    ]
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


def head_inputs(components: Array, motion: Planes, perspective: NDArray[np.float32]) -> Array:
    """Join them for each token, inside a border of zeros for the 3×3 convolution."""
    joined = np.dstack([components, _side_inputs(motion, perspective)])
    return np.pad(joined, [(1, 1), (1, 1), (0, 0)])


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> TokenHeads:
    """Rebuild a saved encoder, and try it."""
    floats = {
        name: arrays[name].astype(np.float32) for name in ('to_rgb', *MATRICES, *Head._fields)
    }
    kind = WHOLE if arrays['whole'] else TILES
    backbone = Tokeniser.build(kind, arrays_under(arrays, 'backbone'), floats['to_rgb'])
    heads = [Head(*each) for each in zip(*(floats[name] for name in Head._fields))]
    encoder = TokenHeads(backbone, floats['projection'], heads, floats['patches'], floats['zoom'])
    if stride != STRIDE:
        raise ValueError('the encoder does not fit the rest of the model')
    tried = encoder.encode(
        np.zeros((planes, PATCH, PATCH), np.float32), np.ones((2, 2), np.float32)
    )
    if len(tried.values) != len(arrays['weights']):
        raise ValueError('the heads do not fit the classes')
    return encoder
