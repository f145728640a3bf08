"""DINOv2-small without PyTorch: its weights in the form that a model stores, and graphs of them."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.download import published_weights
from mesa_vision.backbones.onnx_builder import GraphBuilder

REPOSITORY = 'facebook/dinov2-small'
REVISION = 'ed25f3a31f01632728cabb09d1542f84ab7b0056'
PATCH, CHANNELS, HEADS, BLOCKS = 14, 384, 6, 12
MOST_PATCHES = 64
"""The most patches along a side of a picture that `Transformer.embed` takes."""
WEIGHT_LEVELS = 63
"""Seven bits: with eight, the integer products overflow on x86 processors that lack VNNI."""
LINEAR_LAYERS = {
    'query': 'attention.attention.query',
    'key': 'attention.attention.key',
    'value': 'attention.attention.value',
    'attended': 'attention.output.dense',
    'widen': 'mlp.fc1',
    'narrow': 'mlp.fc2',
}
"""The linear layers of a block in the order in which they run, each with its published name."""

Weights = dict[str, NDArray[Any]]
"""The stored form, from which a graph for any device can be built.

patches.weight, .bias         the convolution from pixels to tokens
positions                     (rows, columns, channels), added to the patches' tokens
class_token                   with its position added
blockN.norm1.weight, .bias    likewise blockN.norm2, and `layernorm` after the last block
blockN.LAYER.levels           (inputs, outputs) as 8-bit integers, for each of LINEAR_LAYERS
blockN.LAYER.steps, .bias     the layer computes x @ (levels * steps) + bias
"""


def fetch_weights(blocks: int = BLOCKS) -> Weights:
    """Read the first blocks from Hugging Face's cache, downloading them if they are not there."""
    instead = 'train with --features sift or, to count, forest'
    published = published_weights(REPOSITORY, REVISION, instead)
    positions = published['embeddings.position_embeddings'][0]
    side = round(len(positions) ** 0.5)
    weights = {
        'positions': positions[1:].reshape(side, side, CHANNELS),
        'class_token': published['embeddings.cls_token'].ravel() + positions[0],
    }
    for part in 'weight', 'bias':
        weights[f'patches.{part}'] = published[f'embeddings.patch_embeddings.projection.{part}']
        weights[f'layernorm.{part}'] = published[f'layernorm.{part}']
    for index in range(blocks):
        block = _stored_block(published, f'encoder.layer.{index}')
        weights |= {f'block{index}.{name}': array for name, array in block.items()}
    return weights


def _stored_block(published: Weights, prefix: str) -> Weights:
    names = 'norm1.weight', 'norm1.bias', 'norm2.weight', 'norm2.bias'
    block = {name: published[f'{prefix}.{name}'] for name in names}
    # DINOv2 scales each branch before it is added to the tokens. The branch's last layer does that.
    scales = {
        'attended': published[f'{prefix}.layer_scale1.lambda1'],
        'narrow': published[f'{prefix}.layer_scale2.lambda1'],
    }
    for layer, name in LINEAR_LAYERS.items():
        matrix, scale = published[f'{prefix}.{name}.weight'].T, scales.get(layer, np.float32(1))
        steps = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / WEIGHT_LEVELS
        levels = np.rint(matrix / steps).astype(np.min_scalar_type(-WEIGHT_LEVELS), order='C')
        block[f'{layer}.levels'] = levels
        block[f'{layer}.steps'] = steps * scale
        block[f'{layer}.bias'] = published[f'{prefix}.{name}.bias'] * scale
    return block


class Transformer(GraphBuilder):
    """The parts of a vision transformer. Each method returns the name of its result.

    Images are (batch, 3, height, width), and tokens (batch, 1 + patches, channels) with the class
    token first. With `quantise`, the graph is for the CPU: it multiplies integers, by operators
    that only ONNX Runtime has. Its activations are rounded by their own range, so it takes one
    image at a time, which keeps each result independent of other images. Otherwise the graph has
    floats and standard operators only, and takes a batch of any size.
    """

    def __init__(self, weights: Weights, quantise: bool) -> None:
        super().__init__()
        self.weights = weights
        self.quantise = quantise
        self.batch = 1 if quantise else None
        self.sizes: str | None = None
        """How many patches each token stands for, once some are merged."""

    def embed(self, image: str) -> str:
        """Embed an image of any number of patches, with the positions stretched over it."""
        patches, positions = self._patches(image), self.weights['positions']
        shape = self.add('Shape', patches)
        down = self._stretching(positions.shape[0], self.cut(shape, 0, 2, 3))
        across = self._stretching(positions.shape[1], self.cut(shape, 0, 3, 4))
        x = self.add('MatMul', down, positions.reshape(len(positions), -1))
        x = self.add('MatMul', across, self.reshape(x, -1, *positions.shape[1:]))
        return self._tokens_of(patches, self.add('Transpose', x, perm=[2, 0, 1]))

    def embed_patches(self, image: str, rows: int, columns: int) -> str:
        """Embed an image whose number of patches is known beforehand."""
        x = self.reshape(image, 0, 3, rows, PATCH, columns, PATCH)
        x = self.reshape(self.add('Transpose', x, perm=[0, 2, 4, 1, 3, 5]), 0, rows * columns, -1)
        x = self.add('MatMul', x, self.weights['patches.weight'].reshape(CHANNELS, -1).T)
        positions = self._positions(rows, columns).reshape(CHANNELS, -1).T
        return self._with_class_token(self.add('Add', x, positions + self.weights['patches.bias']))

    def embed_tile(self, image: str, side: int) -> str:
        """Embed an image of any size up to `side` patches, as the corner of one of that size."""
        patches = self._patches(image)
        ends = self.cut(self.add('Shape', patches), 0, 1, 4)
        corner = self.add('Slice', self._positions(side, side), np.zeros(3, np.int64), ends)
        return self._tokens_of(patches, corner)

    def block(self, index: int, x: str, kept: NDArray[Any] | None = None) -> str:
        """Attention and then a perceptron, each of which adds to the tokens.

        With `kept`, only the tokens with those indices are computed. They still attend to all.
        """
        name = f'block{index}'
        seen = self.norm(f'{name}.norm1', x)
        query, key, value = (self._linear(f'{name}.{k}', seen) for k in ('query', 'key', 'value'))
        if kept is not None:
            x, query = (self.add('Gather', each, kept, axis=1) for each in (x, query))
        y = self._attention(query, key, value)
        x = self.add('Add', x, self._linear(f'{name}.attended', y))
        y = self._gelu(self._linear(f'{name}.widen', self.norm(f'{name}.norm2', x)))
        return self.add('Add', x, self._linear(f'{name}.narrow', y))

    def norm(self, name: str, x: str) -> str:
        """The layer normalisation of that name."""
        weight, bias = self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
        return self.add('LayerNormalization', x, weight, bias, epsilon=1e-6)

    def tokens(self, x: str, start: int, stop: int) -> str:
        """The tokens from `start` up to `stop`."""
        return self.cut(x, 1, start, stop)

    def _attention(self, query: str, key: str, value: str) -> str:
        """Written out, because the ONNX Runtime that fits Humble's numpy has no such operator."""

        def heads(x: str, *order: int) -> str:
            x = self.reshape(x, 0, -1, HEADS, CHANNELS // HEADS)
            return self.add('Transpose', x, perm=order or (0, 2, 1, 3))

        scale = (HEADS / CHANNELS) ** 0.5
        if self.quantise:
            both = heads(query), heads(key)
            scores = self.add('com.microsoft.FusedMatMul', *both, transB=1, alpha=scale)
        else:
            query = self.add('Mul', query, np.array(scale, np.float32))
            scores = self.add('MatMul', heads(query), heads(key, 0, 2, 3, 1))
        if self.sizes:
            scores = self.add('Add', scores, self.add('Log', self.sizes))
        y = self.add('MatMul', self.add('Softmax', scores), heads(value))
        return self.reshape(self.add('Transpose', y, perm=[0, 2, 1, 3]), 0, -1, CHANNELS)

    def _linear(self, name: str, x: str) -> str:
        levels, steps, bias = (self.weights[f'{name}.{k}'] for k in ('levels', 'steps', 'bias'))
        if self.quantise:
            return self.add('com.microsoft.DynamicQuantizeMatMul', x, levels, steps, '', bias)
        return self.add('Add', self.add('MatMul', x, (levels * steps).astype(np.float32)), bias)

    def _gelu(self, x: str) -> str:
        if self.quantise:
            return self.add('com.microsoft.Gelu', x)
        root, one, half = (np.array(value, np.float32) for value in (2**0.5, 1, 0.5))
        gate = self.add('Add', self.add('Erf', self.add('Div', x, root)), one)
        return self.add('Mul', self.add('Mul', x, gate), half)

    def _patches(self, image: str) -> str:
        kernel, bias = self.weights['patches.weight'], self.weights['patches.bias']
        return self.add('Conv', image, kernel, bias, strides=[PATCH, PATCH])

    def _tokens_of(self, patches: str, positions: str | NDArray[Any]) -> str:
        """Add the (channels, rows, columns) positions, and put the class token in front."""
        x = self.reshape(self.add('Add', patches, positions), 0, CHANNELS, -1)
        return self._with_class_token(self.add('Transpose', x, perm=[0, 2, 1]))

    def _with_class_token(self, x: str) -> str:
        batch = self.cut(self.add('Shape', x), 0, 0, 1)
        shape = self.add('Concat', batch, np.array([1, CHANNELS], np.int64), axis=0)
        return self.add('Concat', self.add('Expand', self.weights['class_token'], shape), x, axis=1)

    def _positions(self, rows: int, columns: int) -> NDArray[np.float32]:
        """Return the positions, stretched to (channels, rows, columns)."""
        positions = self.weights['positions'].transpose(2, 0, 1)
        down, across = _cubic(positions.shape[1], rows), _cubic(positions.shape[2], columns)
        return np.asarray(down @ np.ascontiguousarray(positions) @ across.T)

    def _stretching(self, length: int, new_length: str) -> str:
        """Look up `_cubic(length, new_length)` when the graph runs. That is faster than Resize."""
        table = np.zeros((MOST_PATCHES + 1, MOST_PATCHES, length), np.float32)
        for count in range(1, MOST_PATCHES + 1):
            table[count, :count] = _cubic(length, count)
        matrix = self.reshape(self.add('Gather', table, new_length), MOST_PATCHES, length)
        return self.add('Slice', matrix, np.zeros(1, np.int64), new_length)


def _cubic(length: int, new_length: int) -> NDArray[np.float32]:
    """The (new_length, length) matrix of cubic interpolation."""
    identity = np.eye(length, dtype=np.float32)
    return np.asarray(cv2.resize(identity, (length, new_length), interpolation=cv2.INTER_CUBIC))
