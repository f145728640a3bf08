"""Find the cuts of a sequence, and a model's names for its visits, in the background."""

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
from mesa_vision.places.model import PlaceModel
from mesa_vision.workflows.label_cuts import Vector, find_cuts
from mesa_vision.workflows.pick_appearance import appearance

log = logging.getLogger(__name__)

SAMPLES = 600
"""Frames that are looked at, however long the sequence, and then a few around each cut."""


class Scan:
    """`progress` runs from 0 to 1, and `cuts` is None until then. `on_change` tells of both."""

    def __init__(
        self, frames: Sequence[Frame], model: Path | None, on_change: Callable[[], None]
    ) -> None:
        self.model = PlaceModel.load(model) if model else None
        self.cuts: list[int] | None = None
        self.progress = 0.0
        self._frames, self._on_change, self._stopping = frames, on_change, False
        self._probabilities: dict[int, NDArray[np.float64]] = {}
        self._thread = threading.Thread(target=self._work, name='scan', daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._thread.join()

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
            log.exception('no cuts can be proposed: %r', error)
        self.cuts, self.progress = cuts, 1.0
        self._on_change()

    def _find_cuts(self) -> list[int]:
        length, samples = len(self._frames), {}
        indices = np.linspace(0, length - 1, min(length, SAMPLES)).round().astype(int).tolist()
        for done, index in enumerate(indices):
            if (vector := self._describe(index)) is not None:
                samples[index] = vector
            if done % 20 == 0:
                self.progress = done / len(indices)
                self._on_change()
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
