"""The paper's features for cells: each pixel's dense SIFT descriptor as one word of a codebook."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import dense_sift, learn_codebook, lengths, nearest_words
from mesa_vision.counting.encoders.faintest import at_faintest_dots
from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.mesa.cells import Floats, SparseCells
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, views
from mesa_vision.counting.tone import Planes

WORDS = 256
DESCRIPTORS = 40_000
VIEWS = 16
PLAIN = 0.7
"""Descriptors shorter than this share of those at the faintest dots are plain ground."""
BIN_SIZE = 2
CONTRAST = 0.03
"""Scales planes of variance 1 so that only strong gradients give descriptors of full length."""


@dataclass(frozen=True)
class Words:
    """A codebook, and the density that each of its words stands for."""

    codebook: NDArray[np.float32]
    weights: NDArray[np.float32]
    plain: float
    """Nothing is counted where the descriptor is shorter than this."""
    stride: int

    name = 'sift'
    reach = 4 * BIN_SIZE + 4
    regularisations = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)

    def words(
        self, planes: Planes, weights: NDArray[np.float32]
    ) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Return each point's word, and its weight, which is 0 on plain ground."""
        descriptors = _describe(planes, self.stride)
        strong = lengths(descriptors) >= self.plain
        return nearest_words(descriptors, self.codebook), weights * strong

    def density(self, planes: Planes, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        words, weights = self.words(planes, weights)
        return self.weights[words] * weights

    def choices(self) -> Sequence[Words]:
        return [self]

    def encode(self, sample: Sample, cell: int) -> tuple[SparseCells, NDArray[np.float32]]:
        words, weights = self.words(sample.planes, sample.weights)
        cells = SparseCells.pool(words.astype(np.uint8)[None], len(self.weights), weights, cell)
        return cells, self.weights[words] * weights

    def plus(self, weights: Floats) -> Words:
        return replace(self, weights=(self.weights + weights).astype(np.float32))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {'codebook': self.codebook, 'weights': self.weights, 'plain': np.array(self.plain)}


def learn(lesson: Lesson) -> Words:
    """Cluster descriptors drawn from the samples, apart from those of plain ground."""
    samples, stride, drawn = lesson.samples, lesson.samples[0].stride, []
    plain = PLAIN * at_faintest_dots(samples, lambda planes, _: lengths(_describe(planes, stride)))
    for index, view in enumerate(views(samples, VIEWS, lesson.turns, lesson.random)):
        lesson.on_round(Round('codebook', index))
        inside = _describe(view.planes, stride)[view.weights > 0]
        inside = inside[lengths(inside) >= plain]
        drawn.append(inside[lesson.random.permutation(len(inside))[: DESCRIPTORS // VIEWS]])
    codebook = learn_codebook(np.concatenate(drawn), WORDS, int(lesson.random.integers(2**31)))
    return Words(codebook, np.zeros(len(codebook), np.float32), plain, stride)


def restore(arrays: dict[str, NDArray[Any]], planes: int, stride: int) -> Words:
    """Rebuild saved words."""
    codebook, weights = (arrays[name].astype(np.float32) for name in ('codebook', 'weights'))
    if weights.ndim != 1 or not len(weights) or codebook.shape != (len(weights), 128):
        raise ValueError('the codebook and its weights do not fit together')
    return Words(codebook, weights, float(arrays['plain']), stride)


def _describe(planes: Planes, stride: int) -> NDArray[np.float32]:
    return dense_sift(planes[0] * np.float32(CONTRAST), BIN_SIZE, stride)
