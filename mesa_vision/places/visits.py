"""Visits: the stays in one kind of room that best explain a sequence of frames.

A path through the categories earns each frame's log probability for the time that the frame stands
for, and pays a fixed cost for each change. `find_visits` gives the best path through a whole
sequence (Viterbi). `VisitTracker` sees only the past, and announces a change as soon as it has paid
for itself (CUSUM).
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.calibration import Doubles
from mesa_vision.places.chain import PERIOD
from mesa_vision.places.decision import UNKNOWN

CHANGE_COST = 6.0
"""In nats × seconds. With STRAY, a change needs at least 2.5 s of certain frames."""
STRAY = 0.1
"""Added to each probability, so that a glance through a door cannot pay for a change."""
LONGEST_STEP, LONGEST_VIEW = 1.0, 6.0
"""The most seconds that one frame stands for, and that one unchanged view does."""
SECOND_OF_MOTION = 4
"""A step of this many times `same_view` is worth a second, however fast the frames come."""
SHORT_STAY = 10.0
"""Where the stays of training were shorter than this, seconds count for more in proportion."""


@dataclass(frozen=True)
class Observation:
    """What one frame adds to the visits."""

    stamp_ns: int | None
    probabilities: Doubles | None
    """From the frame alone. None if it is blank or unreadable."""
    seconds: float | None = None
    """The time that it stands for, if not the step from the frame before."""

    def worth(self, previous: Observation) -> float:
        """Its seconds of evidence."""
        return _step(previous.stamp_ns, self.stamp_ns) if self.seconds is None else self.seconds


def _step(previous_ns: int | None, stamp_ns: int | None) -> float:
    if previous_ns is None or stamp_ns is None or stamp_ns <= previous_ns:
        return PERIOD
    return min((stamp_ns - previous_ns) / 1e9, LONGEST_STEP)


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


class ViewClock:
    """Says how many seconds of evidence each frame is worth, at any frame rate.

    A robot that stands and looks at one doubtful view must not grow certain of it.
    """

    def __init__(self, same_view: float, usual_stay: float) -> None:
        self.same_view = same_view
        self.pace = max(SHORT_STAY / usual_stay, 1)
        self._stamp_ns: int | None = None
        self._views: tuple[Floats, Floats] | None = None
        """The last view, and the first of those that have been like it."""
        self._lasted = 0.0

    def tick(self, stamp_ns: int | None, embedding: Floats | None) -> float:
        """The seconds for the next frame."""
        step, self._stamp_ns = self.pace * _step(self._stamp_ns, stamp_ns), stamp_ns
        if embedding is None:
            return 0.0
        last, first = self._views or (embedding, embedding)
        if 1 - first @ embedding >= self.same_view:
            first, self._lasted = embedding, 0.0
        self._views = embedding, first
        # Squared, so that the small changes between the frames of a fast camera add nothing.
        motion = (float(1 - last @ embedding) / self.same_view / SECOND_OF_MOTION) ** 2
        seconds = min(max(step, motion), LONGEST_STEP, LONGEST_VIEW - self._lasted)
        self._lasted += seconds
        return seconds


def find_visits(categories: Sequence[str], observations: Iterable[Observation]) -> list[Visit]:
    """Divide a whole sequence into visits. Later frames may change the visit of an earlier one."""
    frames = list(observations)
    seen = [index for index, frame in enumerate(frames) if frame.probabilities is not None]
    if not seen:
        return []
    probabilities = np.array([frames[index].probabilities for index in seen])
    seconds = np.array([frames[index].worth(frames[max(index - 1, 0)]) for index in seen])
    path = _best_path(np.log(probabilities + STRAY) * seconds[:, None])
    visits = []
    for state, run in groupby(range(len(seen)), path.__getitem__):
        rows = list(run)
        first, last = seen[rows[0]], seen[rows[-1]]
        confidence = float(probabilities[rows, state].mean())
        stamps = frames[first].stamp_ns, frames[last].stamp_ns
        visits.append(Visit([*categories, UNKNOWN][state], confidence, first, last, *stamps))
    return visits


def _best_path(gains: Doubles) -> list[int]:
    """The state of each frame on the path with the highest gains, less the cost of changes."""
    totals, stays, leaders = np.zeros(gains.shape[1]), [], []
    for gain in gains:
        leaders.append(int(totals.argmax()))
        # Of equal paths, take the one that changes latest: a long still view adds nothing.
        stays.append(totals > totals.max() - CHANGE_COST + 1e-9)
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
        self._previous, self._index = Observation(None, None), -1
        self._present: int | None = None
        # For each label: its lead over the present one, and the frames that built that lead.
        self._leads = np.zeros(len(self.labels))
        self._since: list[tuple[int, int | None]] = [(0, None)] * len(self.labels)
        self._sums, self._frames = np.zeros((2, len(self.labels)))

    def update(self, frame: Observation) -> bool:
        """Take one more frame, and say whether a new visit is announced with it."""
        seconds = frame.worth(self._previous)
        self._previous, self._index = frame, self._index + 1
        if frame.probabilities is None:
            return False
        for other in np.flatnonzero(self._leads == 0):
            if other != self._present:
                self._since[other] = self._index, frame.stamp_ns
                self._sums[other] = self._frames[other] = 0
        self._sums += frame.probabilities
        self._frames += 1

        gains = np.log(frame.probabilities + STRAY) * seconds
        # The first visit displaces none, and need only lead the best of the others by half as much.
        first = self._present is None
        second, best = np.sort(gains)[-2:]
        rival = np.where(gains < best, best, second) if first else gains[self._present]
        self._leads = np.maximum(self._leads + gains - rival, 0)
        arrived = bool(self._leads.max() > CHANGE_COST / (2 if first else 1))
        if arrived:
            self._present = int(self._leads.argmax())
            self._leads[:] = 0
        if (state := self._present) is not None:
            confidence = float(self._sums[state] / self._frames[state])
            index, start_ns = self._since[state]
            label = self.labels[state]
            self.visit = Visit(label, confidence, index, self._index, start_ns, frame.stamp_ns)
        return arrived
