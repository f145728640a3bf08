"""A trained place classifier: frame → evidence → answer."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.backbones.sift import Floats
from mesa_vision.camera.frame import Frame
from mesa_vision.places.backbones import Backbone, Encoding, encode, encode_views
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
from mesa_vision.places.examples import Examples
from mesa_vision.places.filter import FilterSettings
from mesa_vision.places.held_out import held_out_rows
from mesa_vision.places.scorer import Scorer
from mesa_vision.places.stream import PlaceStream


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
class PlaceModel:
    """`rewards` and `unknown_prior` may be changed at any time: they need no new training."""

    categories: list[str]
    backbone: Backbone
    scorer: Scorer
    calibrator: Calibrator
    transitions: Transitions
    filter_settings: FilterSettings
    examples: Examples | None
    """None in a model that was trained in format version 1."""
    features: str = ''
    rewards: Rewards = field(default_factory=Rewards)
    unknown_prior: float = UNKNOWN_PRIOR
    training: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, check_prior(value) if name == 'unknown_prior' else value)

    def evidence(self, frame: Frame, pool: Executor | None = None) -> Evidence:
        """Encode and score both views, at the same time if a `pool` of threads is given.

        This is the costly step. It keeps no state and is thread safe.
        """
        return self.weigh(*encode_views(lambda view: encode(self.backbone, view()), frame, pool))

    def weigh(self, views: list[Encoding], problem: str = '') -> Evidence:
        """The evidence of a frame whose views are already encoded."""
        if not views:
            return Evidence(problem=problem)
        measured = (self.scorer.measure(v.embeddings[:1], v.patches[None]) for v in views)
        # The cameras see nearly the same, so their evidence is averaged, not multiplied.
        log_odds = np.mean([self.calibrator(*each)[0] for each in measured], axis=0)
        return Evidence(log_odds, views[0].embeddings[0], problem)

    def answer(self, evidence: Evidence) -> Answer:
        """Task 1: the best answer from this frame alone."""
        prior = self.transitions.prior(self.unknown_prior)
        if evidence.log_odds is None:
            return decide(prior, self.categories, self.rewards, blank=True)
        return decide(posterior(evidence.log_odds, prior[-1]), self.categories, self.rewards)

    def stream(self) -> PlaceStream:
        """A fresh stream, for one sequence."""
        return PlaceStream(self)

    def summary(self) -> str:
        """What was learned and how well, as text to print after training."""
        rows = list(held_out_rows(self.validation))
        widths = [max(map(len, column)) for column in zip(*rows)]
        table = ['  '.join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return '\n'.join([f'learned {", ".join(self.categories)}', *(table if rows[1:] else ())])

    def describe(self) -> dict[str, Any]:
        """The categories, training data, settings and held-out results, as plain values."""
        return {
            'categories': self.categories,
            'training': self.training,
            'settings': {
                'features': self.features,
                'unknown_prior': self.unknown_prior,
                'rewards': asdict(self.rewards),
            },
            'validation': self.validation,
        }

    def save(self, path: str | Path) -> None:
        """Write one file that holds all that is needed to run the model, and to add to it."""
        from mesa_vision.places.storage import save_model

        save_model(self, path)

    @classmethod
    def load(cls, path: str | Path, threads: int | None = 1) -> PlaceModel:
        """Open a model file. The network uses `threads` for each view; None takes every core."""
        from mesa_vision.places.storage import load_model

        return load_model(path, threads)
