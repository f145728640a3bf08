"""Choose the frames whose dots would teach a counter most."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized, to_bgr8
from mesa_vision.counting.count import NO_VIEW, Count
from mesa_vision.errors import InputError
from mesa_vision.progress import progress

if TYPE_CHECKING:
    from mesa_vision.camera.frame import Frame
    from mesa_vision.counting.model import DensityModel

log = logging.getLogger(__name__)

CANDIDATES = 100
"""How many frames are compared. More would mostly be near copies of these."""
EMPTY_FRAME = 0.02
"""Added to each estimated count, so that frames without objects are picked now and then."""

_SIZE = 128, 96
_BANDS = 3
_LAB_BINS, _LAB_RANGES = [6, 8, 8], [0, 256, 104, 152, 104, 152]
_EDGE_STEPS = 0, 8, 16, 32, 64, 128, np.inf


@dataclass(frozen=True)
class Impression:
    """How a frame looks, and what a model, if there is one yet, makes of it."""

    look: NDArray[np.float32]
    total: float = 1.0
    unlikeness: float = 0.0

    @classmethod
    def counted(cls, look: NDArray[np.float32], count: Count) -> Impression | None:
        """None for a frame that shows nothing, as through a covered lens."""
        return None if count.status == NO_VIEW else cls(look, count.total, count.unlikeness)

    @property
    def uncertainty(self) -> float:
        """The expected error. It grows with the square root of the count, and with unlikeness."""
        return math.sqrt(self.total + EMPTY_FRAME) * (1 + min(self.unlikeness, 2))


def pick_frames(model: DensityModel, frames: Sequence[Frame], count: int) -> list[int]:
    """The sorted indices of `count` frames to dot, or of fewer if the others cannot be read."""
    indices = sorted(islice(spread_order(len(frames)), max(CANDIDATES, 3 * count)))
    candidates = {}
    for index in progress(indices, 'pick'):
        frame = frames[index]
        try:
            candidate = Impression.counted(appearance(frame), model.stream().update(frame))
        except InputError as error:
            log.warning('%s; left out', error)
            continue
        if candidate:
            candidates[index] = candidate
    picked: dict[int, Impression] = {}
    while candidates and len(picked) < count:
        best = best_next(candidates, list(picked.values()))
        picked[best] = candidates.pop(best)
    return sorted(picked)


def best_next(candidates: dict[int, Impression], dotted: Sequence[Impression]) -> int:
    """Pick the unlabelled frame that represents the most uncertain frames, and return its key.

    Frames are compared by appearance and by estimated count. Those that a dotted frame already
    resembles add nothing, so near copies of dotted frames and one-off frames are picked last.
    """
    everything, number = [*candidates.values(), *dotted], len(candidates)
    looks = np.array([each.look for each in everything])
    roots = np.sqrt([[each.total] for each in everything])
    likeness = np.exp(-_relative_distances(looks) - _relative_distances(roots))[:number]
    covered = likeness[:, number:].max(axis=1, initial=0, keepdims=True)
    uncertainties = np.array([each.uncertainty for each in candidates.values()])
    gains = uncertainties @ np.maximum(likeness[:, :number] - covered, 1e-6)
    return list(candidates)[int(np.argmax(gains * uncertainties))]


def spread_order(length: int) -> Iterator[int]:
    """Every index below `length`, ordered so that the first few already cover the whole range."""
    stride = max(1, round(0.618 * length))  # Steps of the golden ratio leave the evenest gaps.
    while math.gcd(stride, length) > 1:
        stride += 1
    return ((length // 2 + step * stride) % length for step in range(length))


def _relative_distances(points: NDArray[np.floating]) -> NDArray[np.float64]:
    squares = cdist(points, points, 'sqeuclidean')
    return np.asarray(squares / (squares.mean() or 1))


def left_image(frame: Frame) -> Image:
    """Decode the view that dots lie on."""
    if frame.left is None:
        raise InputError(f'{frame.name}: there is no left view')
    return frame.left()


def appearance(frame: Frame) -> NDArray[np.float32]:
    """Histograms of colour and of edge strength in three horizontal bands, as a unit vector.

    Bands, unlike a grid, stay the same as the camera turns.
    """
    small = to_bgr8(resized(left_image(frame), _SIZE, rough=True))
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2LAB)
    lab[..., 1:] = lab[..., 1:].clip(_LAB_RANGES[2], _LAB_RANGES[3] - 1)
    edges = np.hypot(*cv2.spatialGradient(np.ascontiguousarray(lab[..., 0])))
    parts = []
    for colours, strengths in zip(np.split(lab, _BANDS), np.split(edges, _BANDS)):
        parts.append(cv2.calcHist([colours], [0, 1, 2], None, _LAB_BINS, _LAB_RANGES).ravel())
        parts.append(np.histogram(strengths, _EDGE_STEPS)[0])
    counts = np.concatenate(parts)
    return np.asarray(np.sqrt(counts / counts.sum()), np.float32)
