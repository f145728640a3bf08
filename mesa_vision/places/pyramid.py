"""The classic descriptor of a scene: a spatial pyramid of dense SIFT words."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats, dense_sift, learn_codebook, nearest_words
from mesa_vision.camera.frame import Image

SIZE = (256, 192)
WORDS, BIN_SIZE, STRIDE = 200, 4, 4
LEVELS = {1: 0.25, 2: 0.25, 4: 0.5}
"""Cells along a side, and the weight of that level."""


@dataclass(frozen=True)
class Pyramid:
    """Square roots of word counts, so that distances between embeddings are Hellinger's."""

    codebook: Floats
    size: tuple[int, int] = SIZE
    kind: ClassVar[str] = 'sift'

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What a model file keeps of the backbone."""
        return {'codebook': self.codebook}

    def __call__(self, view: Image) -> NDArray[Any]:
        grey = np.divide(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), 255, dtype=np.float32)
        words = nearest_words(dense_sift(grey, BIN_SIZE, STRIDE), self.codebook)
        rows, columns = np.indices(words.shape)
        histograms = []
        for side, weight in LEVELS.items():
            cells = rows * side // words.shape[0] * side + columns * side // words.shape[1]
            bins = (words * side**2 + cells).ravel()
            histograms.append(weight * np.bincount(bins, minlength=len(self.codebook) * side**2))
        return np.asarray(np.sqrt(np.concatenate(histograms)))


@cache
def generic_codebook() -> Floats:
    """Words learned from drawn clutter, so that a new room leaves cached embeddings valid."""
    import sklearn.cluster  # noqa: F401 (its threads can only be limited once it is loaded)
    from threadpoolctl import threadpool_limits

    random = np.random.default_rng(0)
    samples = [dense_sift(_clutter(random), BIN_SIZE, 8).reshape(-1, 128) for _ in range(24)]
    with threadpool_limits(1):  # On so small a problem, more threads only wait for each other.
        return learn_codebook(np.concatenate(samples), WORDS, seed=0)


def _clutter(random: np.random.Generator) -> Floats:
    """Boxes of all sizes that hide one another, most of them nearly upright, as indoors."""
    width, height = SIZE
    canvas = np.full((2 * height, 2 * width), 128, np.uint8)
    for _ in range(random.integers(20, 300)):
        centre = random.uniform(0, 2, 2) * SIZE
        sides = np.exp(random.uniform(np.log(4), np.log(400), 2))
        angle = random.normal(0, random.choice([2, 30]))
        corners = cv2.boxPoints((centre.tolist(), sides.tolist(), float(angle)))
        cv2.fillConvexPoly(canvas, corners.astype(np.int32), (int(random.integers(256)),))
    grey = cv2.resize(canvas, SIZE, interpolation=cv2.INTER_AREA)
    return np.asarray((grey + random.normal(0, 1, grey.shape)) / 255, np.float32)
