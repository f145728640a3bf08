"""A trained place classifier: frame → evidence → answer, and its file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.backbones.sift import Floats
from mesa_vision.camera.frame import Frame, View
from mesa_vision.data.model_file import open_model, write_model
from mesa_vision.data.sequences.categories import is_name
from mesa_vision.errors import InputError
from mesa_vision.places.backbones import Backbone, embed, embedding_length, restore_backbone
from mesa_vision.places.calibration import Doubles, Odds
from mesa_vision.places.chain import Chain, Habits
from mesa_vision.places.decision import UNKNOWN_PRIOR, Answer, Rewards, decide
from mesa_vision.places.exemplars import Exemplars
from mesa_vision.places.filter import ForwardFilter, Memory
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
    exemplars: Exemplars
    odds: Odds
    habits: Habits
    memory: Memory
    features: str
    rewards: Rewards = field(default_factory=Rewards)
    unknown_prior: float = UNKNOWN_PRIOR
    training: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, check_prior(value) if name == 'unknown_prior' else value)

    def evidence(self, frame: Frame) -> Evidence:
        """Look at both views. This is the costly step; it keeps no state and is thread safe."""
        embeddings, problem = embed_views(lambda view: embed(self.backbone, view()), frame)
        return self.weigh(embeddings, problem)

    def weigh(self, embeddings: list[Floats], problem: str = '') -> Evidence:
        """The evidence of a frame whose views are already embedded."""
        if not embeddings:
            return Evidence(problem=problem)
        # The cameras see nearly the same, so their evidence is averaged, not multiplied.
        each = [self.odds(*self.exemplars.measure(embedding[None]))[0] for embedding in embeddings]
        return Evidence(np.mean(each, axis=0), embeddings[0], problem)

    def probabilities(self, evidence: Evidence) -> Doubles:
        """Of each category, then of 'unknown', from one frame alone."""
        prior = self.habits.prior(self.unknown_prior)
        if evidence.log_odds is None:
            return prior
        odds = np.exp(evidence.log_odds)
        joint = np.append((1 - prior[-1]) * odds[:-1] / odds[:-1].sum(), prior[-1] * odds[-1])
        return np.asarray(joint / joint.sum())

    def answer(self, evidence: Evidence) -> Answer:
        """Task 1: the best answer from this frame alone."""
        blank = evidence.log_odds is None
        return decide(self.probabilities(evidence), self.categories, self.rewards, blank=blank)

    def stream(self) -> PlaceStream:
        """A fresh stream, for one sequence."""
        return PlaceStream(self)

    def summary(self) -> str:
        """What was learned and how well, as text to print after training."""
        result = '{accuracy:.1%} of {held_out_views} held-out views are nearest their own category'
        return f'learned {", ".join(self.categories)}\n{result.format(**self.validation)}'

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

    def tracker(self) -> Tracker:
        return Tracker(self)

    def save(self, path: str | Path) -> None:
        """Write one file that holds all that is needed to run the model."""
        manifest = {
            **self.describe(),
            'backbone': {'kind': self.backbone.kind, 'size': self.backbone.size},
            'bandwidth': self.exemplars.bandwidth,
            'sharpness': self.odds.sharpness,
            'memory': asdict(self.memory),
        }
        arrays = {
            'backbone': self.backbone.parameters,
            'embeddings': self.exemplars.embeddings.astype(np.float16),
            'classes': self.exemplars.classes,
            'coefficients': self.exemplars.coefficients,
            'novelty': self.odds.novelty,
            'seconds': self.habits.seconds,
            'changes': self.habits.changes,
        }
        write_model(path, 'places', manifest, arrays)

    @classmethod
    def load(cls, path: str | Path, threads: int | None = 1) -> PlaceModel:
        """Open a model file. The network uses `threads` for each view; None takes every core."""
        with open_model(path, 'places') as (manifest, arrays):
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError('it holds numbers that are not finite')
            settings = manifest['settings']
            kind, (width, height) = manifest['backbone']['kind'], manifest['backbone']['size']
            try:
                model = cls(
                    list(manifest['categories']),
                    restore_backbone(kind, arrays['backbone'], (width, height), threads),
                    Exemplars(
                        arrays['embeddings'].astype(np.float32),
                        arrays['classes'],
                        arrays['coefficients'],
                        float(manifest['bandwidth']),
                    ),
                    Odds(float(manifest['sharpness']), arrays['novelty']),
                    Habits(arrays['seconds'], arrays['changes']),
                    Memory(**{key: float(value) for key, value in manifest['memory'].items()}),
                    str(settings['features']),
                    Rewards(**settings['rewards']),
                    settings['unknown_prior'],
                    dict(manifest['training']),
                    dict(manifest['validation']),
                )
                model._try_out()
            except InputError as error:  # To be told as damage, with the file's name.
                raise ValueError(error) from error
        return model

    def _try_out(self) -> None:
        """Fail on opening a file, not on the robot's first frame."""
        if not all(isinstance(name, str) and is_name(name) for name in self.categories):
            raise ValueError('its categories are not names')
        count, views = len(self.categories), len(self.exemplars.embeddings)
        shapes = [
            (self.exemplars.classes, (views,)),
            (self.exemplars.coefficients, (views, count + 1)),
            (self.habits.seconds, (count,)),
            (self.habits.changes, (count, count)),
            (self.odds.novelty, (len(self.odds.novelty), 4)),
        ]
        if any(array.shape != shape for array, shape in shapes):
            raise ValueError('its arrays do not fit one another')
        embedding = np.eye(1, embedding_length(self.backbone), dtype=np.float32)
        with np.errstate(divide='raise', over='raise', invalid='raise'):
            evidence = Evidence(self.odds(*self.exemplars.measure(embedding))[0], embedding[0])
            stream = self.stream()
            stream.advance(evidence, 0)
            stream.advance(Evidence(), 10**9)


class Tracker:
    """Answers from the frames of one sequence, in order."""

    def __init__(self, model: PlaceModel) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        """Forget the past, as a step back in time also does."""
        self._unknown_prior = self.model.unknown_prior
        chain = Chain(self.model.habits, self._unknown_prior)
        self._filter = ForwardFilter(chain, self.model.memory)

    def update(self, evidence: Evidence, stamp: float | None) -> Answer:
        """The best answer after one more frame, taken at `stamp` seconds."""
        model = self.model
        if model.unknown_prior != self._unknown_prior:
            self.reset()
        belief = self._filter.update(model.probabilities(evidence), evidence.embedding, stamp)
        return decide(belief, model.categories, model.rewards, blank=evidence.log_odds is None)


def check_prior(share: float) -> float:
    """Return a share of unknown rooms that makes sense."""
    if not 0 <= share < 1:
        raise InputError(f'the unknown prior must be at least 0 and below 1, not {share}')
    return float(share)


def embed_views(embed_view: Callable[[View], Any], frame: Frame) -> tuple[list[Any], str]:
    """The embeddings of the views that show something, and why one view could not be read.

    Either camera is enough, so only a frame with no readable view is an error.
    """
    views = [view for view in (frame.left, frame.right) if view]
    embeddings, problems = [], []
    for view in views:
        try:
            embeddings.append(embed_view(view))
        except InputError as error:
            problems.append(str(error))  # The error itself would hold the images in a cycle.
    if problems and not embeddings:
        raise InputError(problems[0])
    return [each for each in embeddings if each is not None], problems[0] if problems else ''
