"""DINOv2-small as an ONNX graph, assembled from its published weights without PyTorch."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.download import download
from mesa_vision.backbones.onnx_builder import GraphBuilder
from mesa_vision.errors import InputError

REPOSITORY = 'facebook/dinov2-small'
REVISION = 'ed25f3a31f01632728cabb09d1542f84ab7b0056'
PATCH, CHANNELS, HEADS, BLOCKS = 14, 384, 6, 12
WEIGHT_LEVELS = 63
"""Seven bits: with eight, the integer products overflow on x86 processors that lack VNNI."""
Weights = dict[str, NDArray[np.float32]]


def fetch_weights() -> Weights:
    """Read the weights from Hugging Face's cache, downloading them if they are not there."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = download(
        REPOSITORY, REVISION, 'model.safetensors', 'train with --features sift or, to count, forest'
    )
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f'{path.resolve()}: damaged download: delete it') from error


class Transformer(GraphBuilder):
    """The parts of a vision transformer. Each method returns the name of its result."""

    def __init__(self, weights: Weights, quantise: bool) -> None:
        super().__init__()
        self.weights = weights
        self.quantise = quantise
        self.sizes: str | None = None
        """How many patches each token stands for, once some are merged."""

    def embed_patches(self, image: str, rows: int, columns: int) -> str:
        x = self.add('Reshape', image, np.array([3, rows, PATCH, columns, PATCH], np.int64))
        x = self.add('Transpose', x, perm=[1, 3, 0, 2, 4])
        x = self.add('Reshape', x, np.array([1, rows * columns, -1], np.int64))
        kernel, bias = self._layer('embeddings.patch_embeddings.projection')
        x = self.add('MatMul', x, kernel.reshape(CHANNELS, -1).T)

        return self._with_class_token(
            self.add('Add', x, self._positions(rows, columns).reshape(-1, CHANNELS) + bias)
        )

    def embed_tile(self, image: str, side: int) -> str:
        """Embed an image of any size up to `side` patches, as the corner of one of that size."""
        kernel, bias = self._layer('embeddings.patch_embeddings.projection')
        x = self.add('Conv', image, kernel, bias, strides=[PATCH, PATCH])
        positions = self._positions(side, side).transpose(2, 0, 1)[None]
        corner = self.add('Slice', positions, np.zeros(4, np.int64), self.add('Shape', x))
        x = self.add('Reshape', self.add('Add', x, corner), np.array([1, CHANNELS, -1], np.int64))
        return self._with_class_token(self.add('Transpose', x, perm=[0, 2, 1]))

    def block(self, index: int, x: str) -> str:
        name = f'encoder.layer.{index}'
        seen = self.norm(f'{name}.norm1', x)
        query = self.linear(f'{name}.attention.attention.query', seen)
        key = self.linear(f'{name}.attention.attention.key', seen)
        value = self.linear(f'{name}.attention.attention.value', seen)
        y = self.attention(query, key, value)
        y = self.linear(f'{name}.attention.output.dense', y, f'{name}.layer_scale1.lambda1')
        x = self.add('Add', x, y)
        y = self.linear(f'{name}.mlp.fc1', self.norm(f'{name}.norm2', x))
        y = self.add('com.microsoft.Gelu', y)
        y = self.linear(f'{name}.mlp.fc2', y, f'{name}.layer_scale2.lambda1')
        return self.add('Add', x, y)

    def attention(self, query: str, key: str, value: str) -> str:
        """Written out, because the ONNX Runtime that fits Humble's numpy has no such operator."""

        def heads(x: str, order: list[int]) -> str:
            x = self.add('Reshape', x, np.array([-1, HEADS, CHANNELS // HEADS], np.int64))
            return self.add('Transpose', x, perm=order)

        both = heads(query, [1, 0, 2]), heads(key, [1, 0, 2])
        scores = self.add(
            'com.microsoft.FusedMatMul', *both, transB=1, alpha=(HEADS / CHANNELS) ** 0.5
        )
        if self.sizes:
            scores = self.add('Add', scores, self.add('Log', self.sizes))
        y = self.add('MatMul', self.add('Softmax', scores), heads(value, [1, 0, 2]))
        y = self.add('Transpose', y, perm=[1, 0, 2])
        return self.add('Reshape', y, np.array([1, -1, CHANNELS], np.int64))

    def linear(self, name: str, x: str, layer_scale: str | None = None) -> str:
        matrix, bias = self._layer(name)
        scale = self.weights[layer_scale] if layer_scale else np.float32(1)
        if not self.quantise:
            return self.add('Add', self.add('MatMul', x, matrix.T * scale), bias * scale)
        step = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / WEIGHT_LEVELS
        levels = np.rint(matrix.T / step).astype(np.int8)
        inputs = x, levels, step * scale, '', bias * scale
        return self.add('com.microsoft.DynamicQuantizeMatMul', *inputs)

    def norm(self, name: str, x: str) -> str:
        return self.add('LayerNormalization', x, *self._layer(name), epsilon=1e-6)

    def tokens(self, x: str, start: int, stop: int) -> str:
        return self.add('Slice', x, *np.array([[start], [stop], [1]], np.int64))

    def _positions(self, rows: int, columns: int) -> NDArray[np.float32]:
        """Return the (rows, columns, channels) embeddings of the patches' positions."""
        positions = self.weights['embeddings.position_embeddings'][0, 1:]
        side = round(len(positions) ** 0.5)
        planes = np.ascontiguousarray(positions.T).reshape(CHANNELS, side, side)
        return np.dstack(
            [cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC) for p in planes]
        )

    def _with_class_token(self, x: str) -> str:
        position = self.weights['embeddings.position_embeddings'][0, 0]
        return self.add('Concat', self.weights['embeddings.cls_token'] + position, x, axis=1)

    def _layer(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
