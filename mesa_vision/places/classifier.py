"""Task 1: from one frame to its evidence, and from that to an answer."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mesa_vision.backbones.sift import Floats
from mesa_vision.camera.frame import Frame
from mesa_vision.places.backbones import Backbone, EncodedView, encode, encode_views
from mesa_vision.places.calibration import Calibrator, Doubles
from mesa_vision.places.chain import Transitions
from mesa_vision.places.decision import (
    UNKNOWN_PRIOR,
    Answer,
    Rewards,
    check_prior,
    decide,
    posterior,
)
from mesa_vision.places.filter import FilterSettings
from mesa_vision.places.scorer import Scorer


@dataclass(frozen=True)
class Evidence:
    """What one frame says. Without arguments: nothing, as from a blank view."""

    log_odds: Doubles | None = None
    """log P(category | known) for each category, then the log likelihood ratio of 'unknown'."""
    embedding: Floats | None = None
    problem: str = ''
    """Why a view could not be read."""
    readable: bool = True
    """False if no view could be read."""


@dataclass
class FrameClassifier:
    """`rewards` and `unknown_prior` may be changed at any time: they need no new training."""

    categories: list[str]
    backbone: Backbone
    scorer: Scorer
    calibrator: Calibrator
    transitions: Transitions
    filter_settings: FilterSettings
    rewards: Rewards = field(default_factory=Rewards)
    unknown_prior: float = UNKNOWN_PRIOR

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, check_prior(value) if name == 'unknown_prior' else value)

    def evidence(self, frame: Frame, pool: Executor | None = None) -> Evidence:
        """Encode and score both views, at the same time if a `pool` of threads is given.

        This is the costly step. It keeps no state and is thread safe.
        """
        return self.weigh(*encode_views(lambda view: encode(self.backbone, view()), frame, pool))

    def weigh(self, views: list[EncodedView], problem: str = '') -> Evidence:
        """The evidence of a frame whose views are already encoded."""
        if not views:
            return Evidence(problem=problem)
        wholes = [view.embeddings[:1].astype(np.float32) for view in views]
        measured = map(self.scorer.measure, wholes, (view.patches[None] for view in views))
        # The cameras see nearly the same, so their evidence is averaged, not multiplied.
        log_odds = np.mean([self.calibrator(*each)[0] for each in measured], axis=0)
        return Evidence(log_odds, wholes[0][0], problem)

    def answer(self, evidence: Evidence) -> Answer:
        """Task 1: the best answer from this frame alone."""
        prior = self.transitions.prior(self.unknown_prior)
        if evidence.log_odds is None:
            return decide(prior, self.categories, self.rewards, blank=True)
        return decide(posterior(evidence.log_odds, prior[-1]), self.categories, self.rewards)
