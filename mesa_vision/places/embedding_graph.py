"""The ONNX graph that embeds a view with DINOv2."""

from __future__ import annotations

import numpy as np

from mesa_vision.backbones.dinov2 import BLOCKS, CHANNELS, PATCH, REPOSITORY, Transformer, Weights

WIDTH, HEIGHT = 224, 168
ROWS, COLUMNS = HEIGHT // PATCH, WIDTH // PATCH
PATCH_SHARE = 0.7
"""The length of the mean patch token in the embedding, beside a class token of length 1."""
MERGE_BEFORE, MERGED = 7, 78
"""Before this block, this many patch tokens are merged into others that are much like them."""


def build_graph(weights: Weights, *, quantise: bool = True, merge: bool = True) -> bytes:
    """A graph from one normalised RGB image to its class token and its mean patch token.

    The last block is computed for the class token alone, so the patch tokens are those that
    enter it. Activations are quantised by their own range: one image at a time keeps an answer
    independent of other frames.
    """
    graph = _Transformer(weights, quantise)
    tokens = graph.embed_patches('image', ROWS, COLUMNS)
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


class _Transformer(Transformer):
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
