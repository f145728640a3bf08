"""Choose the frames whose dots would teach a counter most."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from mesa_vision.counting.count import NO_VIEW, Count
from mesa_vision.errors import InputError
from mesa_vision.progress import progress
from mesa_vision.workflows.pick_appearance import appearance

if TYPE_CHECKING:
    from mesa_vision.camera.frame import Frame
    from mesa_vision.counting.model import DensityModel

log = logging.getLogger(__name__)

CANDIDATES = 100
"""Frames to choose among. The neighbours of a recording's frame would add little."""
EMPTY_FRAME = 0.02
"""What a familiar frame without objects has to teach, in objects."""


@dataclass(frozen=True)
class Candidate:
    """How a frame looks, and what a model, if there is one yet, makes of it."""

    look: NDArray[np.float32]
    total: float = 1.0
    unlikeness: float = 0.0

    @classmethod
    def counted(cls, look: NDArray[np.float32], count: Count) -> Candidate | None:
        """None for a frame that shows nothing, as through a covered lens."""
        return None if count.status == NO_VIEW else cls(look, count.total, count.unlikeness)

    @property
    def doubt(self) -> float:
        """Errors grow with the root of the count, and on frames unlike those of training."""
        return math.sqrt(self.total + EMPTY_FRAME) * (1 + min(self.unlikeness, 2))


def pick_frames(model: DensityModel, frames: Sequence[Frame], count: int) -> list[int]:
    """The sorted indices of `count` frames to dot, or of fewer if the others cannot be read."""
    indices = sorted(islice(spread_order(len(frames)), max(CANDIDATES, 3 * count)))
    candidates = {}
    for index in progress(indices, 'pick'):
        frame = frames[index]
        try:
            candidate = Candidate.counted(appearance(frame), model.stream().update(frame))
        except InputError as error:
            log.warning('%s; left out', error)
            continue
        if candidate:
            candidates[index] = candidate
    picked: dict[int, Candidate] = {}
    while candidates and len(picked) < count:
        best = best_next(candidates, list(picked.values()))
        picked[best] = candidates.pop(best)
    return sorted(picked)


def best_next(candidates: dict[int, Candidate], dotted: Sequence[Candidate]) -> int:
    """The key of the frame that stands for the most doubt that no dotted frame stands for yet.

    A frame stands for another as far as the two are alike, in their looks and in their counts. So
    neither a near copy of a dotted frame nor a one-off is chosen while better ones are left.
    """
    everything, number = [*candidates.values(), *dotted], len(candidates)
    looks = np.array([each.look for each in everything])
    roots = np.sqrt([[each.total] for each in everything])
    likeness = np.exp(-_relative_distances(looks) - _relative_distances(roots))[:number]
    covered = likeness[:, number:].max(axis=1, initial=0, keepdims=True)
    doubts = np.array([each.doubt for each in candidates.values()])
    gains = doubts @ np.maximum(likeness[:, :number] - covered, 1e-6)
    return list(candidates)[int(np.argmax(gains * doubts))]


def spread_order(length: int) -> Iterator[int]:
    """Every index below `length`, in an order of which each beginning is spread over them all."""
    stride = max(1, round(0.618 * length))  # Steps of the golden ratio leave the evenest gaps.
    while math.gcd(stride, length) > 1:
        stride += 1
    return ((length // 2 + step * stride) % length for step in range(length))


def _relative_distances(points: NDArray[np.floating]) -> NDArray[np.float64]:
    squares = cdist(points, points, 'sqeuclidean')
    return np.asarray(squares / (squares.mean() or 1))
