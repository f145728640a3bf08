"""The ONNX graph that embeds a view with DINOv2."""

from __future__ import annotations

import numpy as np

from mesa_vision.backbones.dinov2 import BLOCKS, CHANNELS, PATCH, REPOSITORY, Transformer, Weights

WIDTH, HEIGHT = 224, 168
ROWS, COLUMNS = HEIGHT // PATCH, WIDTH // PATCH
PATCHES = np.flatnonzero((np.arange(COLUMNS) + 3 * np.arange(ROWS)[:, None]) % 8 == 1)
"""The 24 patches whose tokens are given out. They cover the view evenly, and lie on white squares
of the chessboard that merging uses."""
MERGE_BEFORE, MERGED = 7, 78
"""Before this block, this many patch tokens are merged into others that are much like them."""


def build_graph(weights: Weights, quantise: bool = True, *, merge: bool = True) -> bytes:
    """A graph from one normalised RGB image to rows of length 1.

    They are the class token, the mean of the patch tokens that enter the last block, and the
    tokens of `PATCHES`. Activations are quantised by their own range: one image at a time keeps an
    answer independent of other frames.
    """
    graph = _Transformer(weights, quantise)
    tokens = graph.embed_patches('image', ROWS, COLUMNS)
    for index in range(BLOCKS - 1):
        if merge and index == MERGE_BEFORE:
            tokens = graph.merge(index, tokens)
        tokens = graph.block(index, tokens)
    kept = np.append(0, 1 + (PATCHES // 2 if merge else PATCHES))
    last = graph.norm('layernorm', graph.block(BLOCKS - 1, tokens, kept))
    mean = graph.sum_patches(graph.norm('layernorm', tokens))
    rows = graph.tokens(last, 0, 1), mean, graph.tokens(last, 1, len(kept))
    output = graph.add('LpNormalization', graph.add('Concat', *rows, axis=1))
    inputs, outputs = {'image': [1, 3, HEIGHT, WIDTH]}, {output: [1, len(kept) + 1, CHANNELS]}
    return graph.serialise(REPOSITORY, inputs, outputs)


def build_patch_graph(weights: Weights, quantise: bool) -> bytes:
    """A graph that merges nothing, and gives the token of every patch, to show which are new."""
    graph = Transformer(weights, quantise)
    tokens = graph.embed_patches('image', ROWS, COLUMNS)
    for index in range(BLOCKS):
        tokens = graph.block(index, tokens)
    tokens = graph.tokens(graph.norm('layernorm', tokens), 1, 1 + ROWS * COLUMNS)
    shape = [1, ROWS, COLUMNS, CHANNELS]
    output = graph.reshape(graph.add('LpNormalization', tokens), *shape)
    return graph.serialise(REPOSITORY, {'image': [1, 3, HEIGHT, WIDTH]}, {output: shape})


class _Transformer(Transformer):
    def merge(self, index: int, x: str) -> str:
        """Average the most alike tokens, from the black squares of a chessboard into the white."""
        colours = np.indices((ROWS, COLUMNS)).sum(axis=0).ravel() % 2
        black, white = (1 + np.flatnonzero(colours == colour) for colour in (0, 1))
        directions = self.add('LpNormalization', self.norm(f'block{index}.norm1', x))
        directions = self.add('Flatten', directions, axis=2)
        sides = (self.add('Gather', directions, side) for side in (black, white))
        likeness = self.add('Gemm', *sides, transB=1)
        closest = self.add('ReduceMax', likeness, axes=[1], keepdims=0)
        partners = self.add('Gather', white, self.add('ArgMax', likeness, axis=1, keepdims=0))
        order = self.add_several('TopK', 2, closest, np.array([len(black)]))[1]
        lengths = np.array([MERGED, len(black) - MERGED])
        leaving, staying = self.add_several('Split', 2, order, lengths)

        moves = (self.add('Gather', each, leaving) for each in (black, partners))
        homes = self.add('ScatterElements', np.arange(1 + ROWS * COLUMNS), *moves)
        kept = self.add('Concat', np.append(0, white), self.add('Gather', black, staying), axis=0)
        members = self.add('Equal', self.add('Unsqueeze', kept, np.array([1])), homes)
        members = self.add('Cast', members, to=self.floats)
        sizes = self.add('ReduceSum', members, np.array([1]))
        self.sizes = self.reshape(sizes, 1, 1, -1)
        return self.add('MatMul', self.add('Div', members, sizes), x)

    def sum_patches(self, x: str) -> str:
        """The sum of the patch tokens, each counted once for each patch merged into it."""
        if self.sizes:
            x = self.add('Mul', x, self.add('Transpose', self.sizes, perm=[0, 2, 1]))
        return self.add('ReduceSum', self.tokens(x, 1, 2**31), np.array([1]))
