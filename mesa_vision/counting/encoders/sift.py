"""The paper's encoder for cells: each pixel's dense SIFT descriptor as one word of a codebook."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import dense_sift, learn_codebook, lengths, nearest_words
from mesa_vision.counting.augment import copies
from mesa_vision.counting.encoders.base import (
    Density,
    Effort,
    Encoder,
    Encoding,
    Measures,
    Trained,
    Weights,
    at_faintest_dots,
)
from mesa_vision.counting.fitting import mesa_weights, train_small_encoder
from mesa_vision.counting.mesa.cells import SparseCells
from mesa_vision.counting.prepare.colour import Planes
from mesa_vision.counting.prepare.object_size import Objects
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Scale, TrainingSet

OBJECT_PIXELS = 9.0
WORDS = 256
DESCRIPTORS = 40_000
COPIES = 16, 128
"""The fewest and the most."""
PLAIN = 0.7
"""Descriptors shorter than this share of those at the faintest dots are plain ground."""
BIN_SIZE = 2
CONTRAST = 0.03
"""Scales planes of variance 1 so that only strong gradients give descriptors of full length."""
REGULARISATIONS = 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2


@dataclass(frozen=True)
class Codebook(Encoder):
    """x(p) is one-hot: the word nearest to the point's descriptor."""

    words: NDArray[np.float32]
    plain: float
    """Where the descriptor is shorter than this, x(p) is 0."""
    stride: int

    name = 'sift'
    reach = 4 * BIN_SIZE + 4

    @property
    def features(self) -> int:
        return len(self.words)

    def encode(self, planes: Planes, perspective: NDArray[np.float32]) -> Encoding:
        descriptors = _describe(planes, self.stride)
        strong = lengths(descriptors) >= self.plain
        return _Words(nearest_words(descriptors, self.words), self.features, perspective * strong)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {'codebook': self.words, 'plain': np.array(self.plain)}


@dataclass(frozen=True)
class _Words(Encoding):
    words: NDArray[np.intp]
    features: int
    perspective: NDArray[np.float32]
    measures: Measures = field(default_factory=dict)

    def density(self, weights: Weights) -> Density:
        return weights[:, self.words] * self.perspective

    def cells(self, side: int) -> Sequence[SparseCells]:
        codes = self.words.astype(np.uint8)[None]
        return [SparseCells.pool(codes, self.features, self.perspective, side)]


def scales(objects: Objects) -> list[Scale]:
    return [Scale(objects.shrunk_to(OBJECT_PIXELS), 1)]


def train(data: TrainingSet, effort: Effort) -> Trained:
    return train_small_encoder(_fit, REGULARISATIONS, max(data.sigma, 1.0), data, effort)


def _fit(data: TrainingSet, effort: Effort) -> tuple[Codebook, list[Weights]]:
    """Cluster descriptors, apart from those of plain ground, and give each word its weight."""
    random, stride, drawn = data.random('codebook'), data.samples[0].stride, []
    plain = PLAIN * at_faintest_dots(data.samples, lambda s: lengths(_describe(s.tile(), stride)))
    for index, copy in enumerate(copies(data, COPIES[0], random)):
        data.on_round(Round('codebook', index, total=COPIES[0]))
        inside = _describe(copy.planes, stride)[copy.perspective > 0]
        inside = inside[lengths(inside) >= plain]
        drawn.append(inside[random.permutation(len(inside))[: DESCRIPTORS // COPIES[0]]])
    words = learn_codebook(np.concatenate(drawn), WORDS, int(random.integers(2**31)))
    codebook, start = Codebook(words, plain, stride), np.zeros((data.class_count, len(words)), 'f4')

    shown = copies(data, int(np.clip(len(data.samples), *COPIES)), data.random('examples'))
    encoded = ((codebook.encode(copy.planes, copy.perspective), copy) for copy in shown)
    return codebook, mesa_weights(encoded, start, data, data.cell_side, REGULARISATIONS)


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Codebook:
    """Rebuild a saved codebook."""
    words = arrays['codebook'].astype(np.float32)
    if words.ndim != 2 or not len(words) or words.shape[1] != 128:
        raise ValueError('the codebook does not hold SIFT descriptors')
    return Codebook(words, float(arrays['plain']), stride)


def _describe(planes: Planes, stride: int) -> NDArray[np.float32]:
    return dense_sift(planes[0] * np.float32(CONTRAST), BIN_SIZE, stride)
