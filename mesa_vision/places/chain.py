"""How the robot moves between kinds of room: a Markov chain in continuous time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.places.calibration import Doubles

PERIOD = 0.2
"""The seconds assumed between frames that have no stamps: the contest's rate."""
GAP_PERIODS = 10
"""A step this many times the usual one is a gap, in which anything may have happened."""
UNSEEN_CHANGES = 0.5
"""Changes credited to each category beyond those seen, so that none is impossible."""

Route = Sequence[tuple[float | None, int | None]]
"""Each frame's stamp and category; None where it has none."""


@dataclass(frozen=True)
class Transitions:
    """The seconds spent in each category, and the changes between each two in either direction."""

    seconds: Doubles
    changes: Doubles

    @classmethod
    def learn(cls, routes: Iterable[Route], categories: int) -> Transitions:
        """Count from the labels of whole sequences."""
        seconds = np.zeros(categories)
        changes = _unseen_changes(categories)
        for route in routes:
            steps = np.diff(np.array([stamp for stamp, _ in route], float), append=np.nan)
            usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else PERIOD
            steps[np.isnan(steps)] = usual
            following = [category for _, category in route[1:]] + [None]
            for (_, here), there, step in zip(route, following, steps):
                if here is None:
                    continue
                unbroken = 0 <= step <= GAP_PERIODS * usual
                seconds[here] += step if unbroken else usual
                if unbroken and there is not None and there != here:
                    changes[[here, there], [there, here]] += 0.5
        return cls(np.maximum(seconds, PERIOD), changes)

    def including(self, earlier: Transitions, categories: NDArray[Any]) -> Transitions:
        """With the counts of an earlier model, whose categories have these numbers here."""
        seconds, changes = self.seconds.copy(), self.changes.copy()
        seconds[categories] += earlier.seconds
        seen = earlier.changes - _unseen_changes(len(categories))
        changes[np.ix_(categories, categories)] += seen
        return Transitions(seconds, changes)

    @property
    def dwell(self) -> Doubles:
        """The mean seconds of a stay in each category."""
        return np.asarray(self.seconds / self.changes.sum(axis=1))

    def prior(self, unknown_prior: float) -> Doubles:
        """The share of time in each category, then in unknown rooms."""
        unknown = max(unknown_prior, 1e-15)
        return np.append((1 - unknown) * self.seconds / self.seconds.sum(), unknown)


def _unseen_changes(categories: int) -> Doubles:
    return np.asarray((1 - np.eye(categories)) * UNSEEN_CHANGES / (categories - 1))


class Chain:
    """The transitions with 'unknown' as one more state, whose stays are of the mean length."""

    def __init__(self, transitions: Transitions, unknown_prior: float) -> None:
        self.prior = transitions.prior(unknown_prior)
        unknown = self.prior[-1]
        # The flux is the number of changes a second from each state to each other.
        flux = np.pad(transitions.changes, (0, 1)) * (1 - unknown) / transitions.seconds.sum()
        flux[-1] = flux[:, -1] = flux.sum(axis=1) * unknown / (1 - unknown)
        self.rates = (flux - np.diag(flux.sum(axis=1))) / self.prior[:, None]
        # Symmetric flux makes the chain reversible, so its rates are similar to a symmetric matrix.
        root = np.sqrt(self.prior)
        values, vectors = np.linalg.eigh(root[:, None] * self.rates / root)
        self._values = np.append(values[:-1], 0)
        self._into, self._back = vectors / root[:, None], vectors.T * root

    def advance(self, belief: Doubles, seconds: float) -> Doubles:
        """The belief after this long without evidence: belief · exp(rates × seconds)."""
        later = (belief @ self._into * np.exp(self._values * seconds)) @ self._back
        return np.asarray(np.maximum(later, 1e-12 * self.prior))
