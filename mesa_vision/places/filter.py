"""Task 2: a forward HMM filter over the frames so far."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.calibration import Doubles
from mesa_vision.places.chain import PERIOD, Chain

SAME_VIEW = 0.1
"""Views nearer than this share of the mean distance in training count as one view."""


@dataclass(frozen=True)
class FilterSettings:
    """How far past views count. Neighbouring frames are not independent evidence."""

    seconds: float = 2.0
    """Views that last this long count as one observation; shorter ones count in proportion."""
    same_view: float = 0.05
    """The cosine distance within which a view is the last one seen again."""
    stray: float = 0.03
    """The share of views that say nothing of the room: a look through a door, a passer-by."""


class ForwardFilter:
    """P(room now | views so far), for categories and 'unknown'.

    The newest view counts in full, and joins the past only when another view follows. So one view,
    however often it is seen, counts once, and the frame rate does not matter.
    """

    def __init__(self, chain: Chain, settings: FilterSettings) -> None:
        self.chain = chain
        self.settings = settings
        self.reset()

    def reset(self) -> None:
        """Forget the past."""
        self._past = self.chain.prior
        self._view: tuple[Floats, Doubles] | None = None
        self._lasted = 0.0
        self._unseen = 0.0
        self._stamp: float | None = None

    def update(self, posterior: Doubles, embedding: Floats | None, stamp: float | None) -> Doubles:
        """Take one frame's own probabilities. A frame without an embedding only lets time pass."""
        step = PERIOD if stamp is None or self._stamp is None else stamp - self._stamp
        if not 0 <= step < np.inf:
            self.reset()
        else:
            self._unseen += step
        self._stamp = stamp
        if embedding is None:
            return _normalised(self._past_and_last_view())

        likelihood = posterior / self.chain.prior
        if self._view is not None and 1 - self._view[0] @ embedding < self.settings.same_view:
            # A robot that stands still is not leaving the room, however long it stands.
            self._lasted = min(self._lasted + self._unseen, self.settings.seconds)
        else:
            self._past = _normalised(self._past_and_last_view())
            self._view, self._lasted = (embedding, likelihood), 0.0
        self._unseen = 0.0
        return _normalised(self._past * likelihood)

    def _past_and_last_view(self) -> Doubles:
        if self._view is None:
            return self._past
        seconds = self._lasted + self._unseen
        likelihood = (1 - self.settings.stray) * self._view[1] + self.settings.stray
        belief = self._past * likelihood ** min(seconds / self.settings.seconds, 1)
        return self.chain.advance(_normalised(belief), seconds)


def _normalised(belief: Doubles) -> Doubles:
    return np.asarray(belief / belief.sum())
