"""DINOv2-small as an ONNX graph, assembled from its published weights without PyTorch."""

from __future__ import annotations

import logging
import os
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.errors import InputError
from mesa_vision.places.graph_builder import GraphBuilder

log = logging.getLogger(__name__)

REPOSITORY = 'facebook/dinov2-small'
REVISION = 'ed25f3a31f01632728cabb09d1542f84ab7b0056'
WIDTH, HEIGHT = 224, 168
PATCH, CHANNELS, HEADS, BLOCKS = 14, 384, 6, 12
ROWS, COLUMNS = HEIGHT // PATCH, WIDTH // PATCH
PATCH_SHARE = 0.7
"""The length of the mean patch token in the embedding, beside a class token of length 1."""
WEIGHT_LEVELS = 63
"""Seven bits: with eight, the integer products overflow on x86 processors that lack VNNI."""
MERGE_BEFORE, MERGED = 7, 78
"""Before this block, this many patch tokens are merged into others that are much like them."""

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


def build_graph(weights: Weights, *, quantise: bool = True, merge: bool = True) -> bytes:
    """A graph from one normalised RGB image to its class token and its mean patch token.

    The last block is computed for the class token alone, so the patch tokens are those that
    enter it. Activations are quantised by their own range: one image at a time keeps an answer
    independent of other frames.
    """
    graph = _Transformer(weights, quantise)
    tokens = graph.embed_patches('image')
    for index in range(BLOCKS - 1):
        if merge and index == MERGE_BEFORE:
            tokens = graph.merge(index, tokens)
        tokens = graph.block(index, tokens)
    first = graph.block(BLOCKS - 1, tokens, class_token_only=True)
    mean = graph.sum_patches(graph.norm('layernorm', tokens))
    parts = [graph.add('LpNormalization', x) for x in (graph.norm('layernorm', first), mean)]
    parts[1] = graph.add('Mul', parts[1], np.array(PATCH_SHARE, np.float32))
    embedding = graph.add('Flatten', graph.add('Concat', *parts, axis=2))
    return graph.serialise(
        REPOSITORY, {'image': [1, 3, HEIGHT, WIDTH]}, {embedding: [1, 2 * CHANNELS]}
    )


class _Transformer(GraphBuilder):
    """The parts of a vision transformer. Each method returns the name of its result."""

    def __init__(self, weights: Weights, quantise: bool) -> None:
        super().__init__()
        self.weights = weights
        self.quantise = quantise
        self.sizes: str | None = None
        """How many patches each token stands for, once some are merged."""

    def embed_patches(self, image: str) -> str:
        x = self.add('Reshape', image, np.array([3, ROWS, PATCH, COLUMNS, PATCH], np.int64))
        x = self.add('Transpose', x, perm=[1, 3, 0, 2, 4])
        x = self.add('Reshape', x, np.array([1, ROWS * COLUMNS, -1], np.int64))
        kernel, bias = self._layer('embeddings.patch_embeddings.projection')
        x = self.add('MatMul', x, kernel.reshape(CHANNELS, -1).T)

        positions = self.weights['embeddings.position_embeddings'][0]
        side = round((len(positions) - 1) ** 0.5)
        planes = np.ascontiguousarray(positions[1:].T).reshape(CHANNELS, side, side)
        grid = [cv2.resize(p, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC) for p in planes]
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

    def merge(self, index: int, x: str) -> str:
        """Average the most alike tokens, from the black squares of a chessboard into the white."""
        colours = np.indices((ROWS, COLUMNS)).sum(axis=0).ravel() % 2
        black, white = (1 + np.flatnonzero(colours == colour) for colour in (0, 1))
        looks = self.add('LpNormalization', self.norm(f'encoder.layer.{index}.norm1', x))
        looks = self.add('Flatten', looks, axis=2)
        sides = (self.add('Gather', looks, side) for side in (black, white))
        likeness = self.add('Gemm', *sides, transB=1)
        closest = self.add('ReduceMax', likeness, axes=[1], keepdims=0)
        partners = self.add('Gather', white, self.add('ArgMax', likeness, axis=1, keepdims=0))
        order = self.add_several('TopK', 2, closest, np.array([len(black)]))[1]
        leaving, staying = self.add_several(
            'Split', 2, order, np.array([MERGED, len(black) - MERGED])
        )

        moves = (self.add('Gather', each, leaving) for each in (black, partners))
        homes = self.add('ScatterElements', np.arange(1 + ROWS * COLUMNS), *moves)
        kept = self.add('Concat', np.append(0, white), self.add('Gather', black, staying), axis=0)
        members = self.add('Equal', self.add('Unsqueeze', kept, np.array([1])), homes)
        members = self.add('Cast', members, to=self.floats)
        sizes = self.add('ReduceSum', members, np.array([1]))
        self.sizes = self.add('Reshape', sizes, np.array([1, 1, -1]))
        return self.add('MatMul', self.add('Div', members, sizes), x)

    def sum_patches(self, x: str) -> str:
        if self.sizes:
            x = self.add('Mul', x, self.add('Transpose', self.sizes, perm=[0, 2, 1]))
        return self.add('ReduceSum', self.tokens(x, 1, 2**31), np.array([1]))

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
