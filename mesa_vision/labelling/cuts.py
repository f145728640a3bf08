"""Propose where to cut a sequence into visits, and a model's name for each visit."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.errors import InputError
from mesa_vision.labelling.pick import appearance
from mesa_vision.places.model import PlaceModel

log = logging.getLogger(__name__)

Vector = NDArray[np.float32]

PENALTY = 4.0
"""The cost of a cut, as a multiple of the typical squared change between two samples."""
LEAST_VARIATION = 0.01
"""A floor for that change. Without it, a still camera would get a cut at every flicker."""
SAMPLES = 600
"""How many frames are read, however long the sequence. A few more then place each cut."""


class Scan:
    """Works in a thread of its own. `progress` runs from 0 to 1, and `cuts` is None until then."""

    def __init__(self, frames: Sequence[Frame], model: Path | None) -> None:
        self.model = PlaceModel.load(model) if model else None
        self.cuts: list[int] | None = None
        self.progress = 0.0
        self.problem = ''
        self._frames, self._stopping = frames, False
        self._probabilities: dict[int, NDArray[np.float64]] = {}
        self._thread = threading.Thread(target=self._work, name='scan', daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._thread.join(timeout=1)

    def name(self, start: int, end: int) -> str:
        """The model's likeliest category for these frames, or '' for an unknown kind of room."""
        known = self._probabilities.copy()
        inside = [each for index, each in known.items() if start <= index < end]
        if not self.model or not inside:
            return ''
        return [*self.model.categories, ''][int(np.sum(inside, axis=0).argmax())]

    def _work(self) -> None:
        cuts: list[int] = []
        try:
            cuts = self._find_cuts()
        except Exception as error:  # Labelling goes on without proposals.
            self.problem = f'no cuts can be proposed: {error!r}'
            log.exception('%s', self.problem)
        self.cuts, self.progress = cuts, 1.0

    def _find_cuts(self) -> list[int]:
        length, samples = len(self._frames), {}
        indices = np.linspace(0, length - 1, min(length, SAMPLES)).round().astype(int).tolist()
        for done, index in enumerate(indices):
            if (vector := self._describe(index)) is not None:
                samples[index] = vector
            self.progress = done / len(indices)
        cuts = find_cuts(samples, self._describe)
        names = [self.name(start, end) for start, end in pairwise([0, *cuts, length])]
        # A new view of the same kind of room needs no cut.
        return [cut for cut, (one, other) in zip(cuts, pairwise(names)) if not one or one != other]

    def _describe(self, index: int) -> Vector | None:
        if self._stopping:
            return None
        try:
            look = appearance(self._frames[index])
            if not self.model:
                return look
            probabilities = self.model.stream().update(self._frames[index]).alone.probabilities
        except InputError as error:
            log.warning('%s', error)
            return None
        self._probabilities[index] = probabilities
        return np.asarray(np.r_[look, np.sqrt(probabilities)], np.float32)


def change_points(vectors: NDArray[np.floating], penalty: float = PENALTY) -> list[int]:
    """Split the vectors into runs of like ones, and return where each run after the first starts.

    The split minimises the squared error within the runs plus a cost for each run. This is optimal
    partitioning (Jackson et al. 2005), by dynamic programming.
    """
    if len(vectors) < 2:
        return []
    steps = np.square(np.diff(vectors, axis=0)).sum(axis=1)
    cost = penalty * max(float(np.median(steps)), LEAST_VARIATION)
    sums = np.cumsum(np.r_[0 * vectors[:1], vectors], axis=0, dtype=np.float64)
    products = sums @ sums.T
    best, previous = np.zeros(len(sums)), np.zeros(len(sums), int)
    for end in range(1, len(sums)):
        # A run's squared error is a constant less |its sum|² / its length.
        squares = products[end, end] - 2 * products[end, :end] + products.diagonal()[:end]
        totals = best[:end] - squares / np.arange(end, 0, -1) + cost
        best[end], previous[end] = totals.min(), totals.argmin()
    starts, end = [], len(vectors)
    while end := int(previous[end]):
        starts.append(end)
    return starts[::-1]


def find_cuts(
    samples: dict[int, Vector], describe: Callable[[int], Vector | None], penalty: float = PENALTY
) -> list[int]:
    """The first frames of the new views. A cut between two samples is narrowed by bisection."""
    indices = sorted(samples)
    gaps = list(pairwise(indices))
    cuts = []
    for start in change_points(np.array([samples[index] for index in indices]), penalty):
        low, high = gaps[start - 1]
        before, after = samples[low], samples[high]
        while high - low > 1 and (vector := describe(middle := (low + high) // 2)) is not None:
            if np.linalg.norm(vector - before) < np.linalg.norm(vector - after):
                low = middle
            else:
                high = middle
        cuts.append(high)
    return cuts
