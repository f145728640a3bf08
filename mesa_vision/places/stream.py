"""Classify the frames of one sequence, in order: the same steps live and from a recording."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mesa_vision.camera.pixels import as_frame
from mesa_vision.places.chain import Chain
from mesa_vision.places.classifier import Evidence, FrameClassifier
from mesa_vision.places.decision import Answer, decide
from mesa_vision.places.filter import ForwardFilter
from mesa_vision.places.visits import Observation, ViewClock, Visit, VisitTracker


@dataclass(frozen=True)
class PlaceResult(Answer):
    """The answer from this frame and those before it (task 2), and what else the frame gave."""

    alone: Answer
    """The answer from this frame alone (task 1)."""
    visit: Visit | None
    """The stay that the robot is in, as far as it has gone. None until the first is certain."""
    arrived: bool
    """Whether this frame is the one that announces `visit`."""
    observation: Observation
    """What `find_visits` needs of this frame."""
    problem: str
    """Why one of two views could not be read."""

    def answer(self, temporal: bool) -> Answer:
        """The answer for task 2, or else for task 1."""
        return self if temporal else self.alone


class PlaceStream:
    """Holds what earlier frames said. After a step back in time, the answers start afresh."""

    def __init__(self, model: FrameClassifier) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._unknown_prior = self.model.unknown_prior
        chain = Chain(self.model.transitions, self._unknown_prior)
        self._filter = ForwardFilter(chain, self.model.filter_settings)
        usual_stay = float(np.median(self.model.transitions.dwell))
        self._clock = ViewClock(self.model.filter_settings.same_view, usual_stay)
        self._visits = VisitTracker(self.model.categories)

    def update(self, frame: Any, pool: Executor | None = None) -> PlaceResult:
        """Take the next Frame, image or (left, right). Raises InputError if it is unreadable.

        With a `pool` of threads, the two views are encoded at the same time.
        """
        frame = as_frame(frame)
        return self.advance(self.model.evidence(frame, pool), frame.stamp_ns)

    def advance(self, evidence: Evidence, stamp_ns: int | None) -> PlaceResult:
        """The cheap half of `update`, for callers that compute `model.evidence` in parallel."""
        model = self.model
        if model.unknown_prior != self._unknown_prior:
            self.reset()
        alone, blank = model.answer(evidence), evidence.log_odds is None
        stamp = None if stamp_ns is None else stamp_ns / 1e9
        own = alone.probabilities
        if not model.unknown_prior:  # A run of strange views would outweigh any tiny prior.
            own = np.append(own[:-1], 0)
        belief = self._filter.update(own, evidence.embedding, stamp)
        answer = decide(belief, model.categories, model.rewards, blank=blank)
        if not evidence.readable:  # Rewards can force an answer for a blank view, but not here.
            alone, answer = replace(alone, label=''), replace(answer, label='')
        seconds = self._clock.tick(stamp_ns, evidence.embedding)
        observation = Observation(stamp_ns, None if blank else alone.probabilities, seconds)
        arrived = self._visits.update(observation)
        return PlaceResult(
            answer.label,
            answer.confidence,
            answer.probabilities,
            alone,
            self._visits.visit,
            arrived,
            observation,
            evidence.problem,
        )
