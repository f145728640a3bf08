"""Correct a forest's leaves so that sums come out right, and not just single points."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from mesa_vision.counting.encoders.crowds import crowded_views
from mesa_vision.counting.encoders.forest import DEPTHS, Forest
from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import blanks

VIEWS = 16, 96
CELL = 4
"""In points."""
WINDOW = 1.75
"""The σ, in cells, of the windows over which the errors are summed."""
RIDGE = 1e4


def refit(forest: Forest, lesson: Lesson, sigma: float) -> Forest:
    """Solve a ridge regression from windowed sums of the leaves to those of the residual."""
    samples, forest = lesson.samples, replace(forest, depth=max(DEPTHS))
    count = int(np.clip(len(samples), *VIEWS))
    varied = crowded_views(lesson, count)
    gram: Any = 0.0
    for index, sample in enumerate(chain(blanks(samples, lesson.random), varied)):
        lesson.on_round(Round('leaves', index))
        cells, density = forest.encode(sample, CELL)
        shape = (len(cells.starts) - 1, cells.features + 1)
        table = sparse.csr_matrix((cells.amounts, cells.indices, cells.starts), shape).toarray()
        table[:, -1] = pooled(sample.truth(sigma) - density, CELL).ravel()
        down, across = map(_windows, cells.shape)
        sums = across @ (down @ table.reshape(cells.shape[0], -1)).reshape(len(down), -1, shape[1])
        sums = sums.reshape(-1, shape[1])
        gram += (sums.T @ sums).astype(np.float64)
    # Several views of one image are not that much more evidence.
    ridge = RIDGE * max(1, count / len(samples)) * np.eye(len(gram) - 1)
    return forest.plus(linalg.solve(gram[:-1, :-1] + ridge, gram[:-1, -1], assume_a='pos'))


def _windows(cells: int) -> NDArray[np.float32]:
    """Return a Gaussian window on every other cell of an axis."""
    offsets = np.arange(0.5, cells, 2)[:, None] - np.arange(cells)
    return np.asarray(np.exp(-0.5 * (offsets / WINDOW) ** 2) * (abs(offsets) < 4 * WINDOW), 'f4')
