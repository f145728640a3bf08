"""Visits: the stays in one kind of room that best explain a sequence of frames.

A path through the categories earns each frame's log probability and pays a fixed cost for each
change. `find_visits` gives the best path of a whole sequence (Viterbi). `VisitTracker` sees only
the past, and announces a change as soon as it has paid for itself (CUSUM).
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from mesa_vision.places.calibration import Doubles
from mesa_vision.places.chain import PERIOD
from mesa_vision.places.decision import UNKNOWN

CHANGE_COST = 6.0
"""What a change of category costs, in nats × seconds."""
STRAY = 0.02
"""Added to each probability, so that one glance through a door cannot pay for a change."""
LONGEST_STEP = 1.0
"""The most seconds that one frame stands for."""


@dataclass(frozen=True)
class Observation:
    """One frame's time and its own probabilities; None for a blank or unreadable frame."""

    stamp_ns: int | None
    probabilities: Doubles | None


@dataclass(frozen=True)
class Visit:
    """A stay in one category, or in 'unknown'."""

    category: str
    confidence: float
    """The mean probability of the category over the stay's frames, each taken alone."""
    first: int
    last: int
    """The indices of its first and last frame in the sequence."""
    start_ns: int | None
    end_ns: int | None
    """Their stamps."""


def find_visits(categories: Sequence[str], observations: Iterable[Observation]) -> list[Visit]:
    """Divide a whole sequence into visits. Later frames may change the visit of an earlier one."""
    frames = list(observations)
    seen = [index for index, frame in enumerate(frames) if frame.probabilities is not None]
    if not seen:
        return []
    probabilities = np.array([frames[index].probabilities for index in seen])
    seconds = [_seconds(frames[max(index - 1, 0)], frames[index]) for index in seen]
    path = _best_path(np.log(probabilities + STRAY) * np.array(seconds)[:, None])
    visits = []
    for state, run in groupby(range(len(seen)), path.__getitem__):
        rows = list(run)
        first, last = seen[rows[0]], seen[rows[-1]]
        confidence = float(probabilities[rows, state].mean())
        stamps = frames[first].stamp_ns, frames[last].stamp_ns
        visits.append(Visit([*categories, UNKNOWN][state], confidence, first, last, *stamps))
    return visits


def _best_path(gains: Doubles) -> list[int]:
    totals, stays, leaders = np.zeros(gains.shape[1]), [], []
    for gain in gains:
        leaders.append(int(totals.argmax()))
        stays.append(totals >= totals.max() - CHANGE_COST)
        totals = np.maximum(totals, totals.max() - CHANGE_COST) + gain
    path = [int(totals.argmax())]
    for stay, leader in zip(stays[:0:-1], leaders[:0:-1]):
        path.append(path[-1] if stay[path[-1]] else leader)
    return path[::-1]


class VisitTracker:
    """Follows the visits live. `visit` is the present one."""

    def __init__(self, categories: Sequence[str]) -> None:
        self.labels = [*categories, UNKNOWN]
        self.visit: Visit | None = None
        self._leads = np.zeros(len(self.labels))
        self._previous: Observation | None = None
        self._index = -1

    def update(self, frame: Observation) -> bool:
        """Take one more frame, and say whether a new visit is announced with it."""
        seconds = _seconds(self._previous or frame, frame)
        self._previous, self._index = frame, self._index + 1
        if frame.probabilities is None:
            return False
        gains = np.log(frame.probabilities + STRAY) * seconds
        present = gains[self.labels.index(self.visit.category)] if self.visit else gains.mean()
        self._leads = np.maximum(self._leads + gains - present, 0)
        best = int(self._leads.argmax())
        if self._leads[best] > CHANGE_COST:
            self._leads[:] = 0
            where = self._index, self._index, frame.stamp_ns, frame.stamp_ns
            self.visit = Visit(self.labels[best], float(frame.probabilities[best]), *where)
            return True
        if self.visit:
            self.visit = replace(self.visit, last=self._index, end_ns=frame.stamp_ns)
        return False


def _seconds(previous: Observation, frame: Observation) -> float:
    if previous.stamp_ns is None or frame.stamp_ns is None or frame.stamp_ns <= previous.stamp_ns:
        return PERIOD
    return min((frame.stamp_ns - previous.stamp_ns) / 1e9, LONGEST_STEP)
