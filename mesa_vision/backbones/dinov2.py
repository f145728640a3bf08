"""DINOv2-small as an ONNX graph, assembled from its published weights without PyTorch."""

from __future__ import annotations

import logging
import os
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.onnx_builder import GraphBuilder
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

REPOSITORY = 'facebook/dinov2-small'
REVISION = 'ed25f3a31f01632728cabb09d1542f84ab7b0056'
PATCH, CHANNELS, HEADS, BLOCKS = 14, 384, 6, 12
WEIGHT_LEVELS = 63
"""Seven bits: with eight, the integer products overflow on x86 processors that lack VNNI."""
Weights = dict[str, NDArray[np.float32]]


def fetch_weights() -> Weights:
    """Read the weights from Hugging Face's cache, downloading them if they are not there."""
    os.environ['HF_HUB_DISABLE_TELEMETRY'] = '1'
    import huggingface_hub.constants
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # If it was imported before.
    file: dict[str, Any] = {
        'repo_id': REPOSITORY,
        'filename': 'model.safetensors',
        'revision': REVISION,
    }
    path = huggingface_hub.try_to_load_from_cache(**file)
    if not isinstance(path, str):
        log.info('downloading %s (88 MB), once', REPOSITORY)
        huggingface_hub.logging.set_verbosity_error()
        try:
            path = huggingface_hub.hf_hub_download(**file, token=False)
        except Exception as error:  # Its HTTP libraries' errors share no narrower base.
            cause = str(error.__cause__ or error).strip().partition('\n')[0]
            raise InputError(
                f'cannot download {REPOSITORY} from Hugging Face ({cause}): connect to the '
                'network for this one download, or train with --features sift'
            ) from error
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f'{os.path.realpath(path)}: damaged download: delete it') from error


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

        positions = self.weights['embeddings.position_embeddings'][0]
        side = round((len(positions) - 1) ** 0.5)
        planes = np.ascontiguousarray(positions[1:].T).reshape(CHANNELS, side, side)
        grid = [cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC) for p in planes]
        x = self.add('Add', x, np.reshape(grid, (CHANNELS, -1)).T + bias)
        return self.add('Concat', self.weights['embeddings.cls_token'] + positions[0], x, axis=1)

    def block(self, index: int, x: str, *, class_token_only: bool = False) -> str:
        name = f'encoder.layer.{index}'
        seen = asking = self.norm(f'{name}.norm1', x)
        if class_token_only:
            x, asking = self.tokens(x, 0, 1), self.tokens(seen, 0, 1)
        query = self.linear(f'{name}.attention.attention.query', asking)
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

    def _layer(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
