"""Measure a counter on images that it has not learnt from, and choose its λ on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.augment import Light, relit, zoomed
from mesa_vision.counting.encoders.base import Encoder, Likeness, Trainer, Weights
from mesa_vision.counting.fitting import fit
from mesa_vision.counting.folds import FOLDS
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.model import Regressor
from mesa_vision.counting.prepare.truth import resample
from mesa_vision.counting.progress import OnRound, Round, in_threads
from mesa_vision.counting.sample import Sample, TrainingSet, spread
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.tiles import tiled_densities
from mesa_vision.errors import InputError

ENOUGH_IMAGES = 16
"""Folds are held out until they have scored this many images."""
MOST_IMAGES = 128
TIE = 0.01
"""Errors within this share of the least are a tie, which the smallest λ wins."""
CHANGED_IMAGES = 6
CHANGED_LIGHT = Light(contrast=0, brightness=0, gain=0.08, cast=0.05)
"""What may be left of a change of light, once the exposure has been undone."""
CHANGED_ZOOMS = 1 / 1.3, 1.3


class _Trial(NamedTuple):
    fold: int | None
    encoder: Encoder
    weights: list[Weights]
    """For each λ."""


@dataclass(frozen=True)
class Validation:
    """What came of counting images with weights that were fitted without them."""

    on: str
    regularisation: float
    regressors: dict[int | None, Regressor]
    """By the fold that each did not see; None for the one that saw all training images."""
    samples: Sequence[Sample]
    densities: Sequence[NDArray[np.float32]]
    likenesses: Sequence[Likeness]
    guesses: NDArray[np.float64]
    """For each image, the mean count of the training images other than itself."""

    @property
    def truths(self) -> list[float]:
        return [len(sample.counted_dots) for sample in self.samples]

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The errors, and that of a constant guess where there is one to make."""
        counts = [max(0.0, float(density.sum(dtype=np.float64))) for density in self.densities]
        distances = [mesa_distance(d, s.truth(1.0)) for d, s in zip(self.densities, self.samples)]
        guess = float(np.abs(self.guesses - self.truths).mean())
        return {
            'on': self.on,
            **count_errors(counts, self.truths, distances),
            'mean_count': float(np.mean(self.truths)),
            'constant_mae': guess if np.isfinite(guess) else None,
        }

    def quarters(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the (images, 4) predicted and true counts in the quarters of each image."""
        counts, truths = (
            np.array([resample(grid, (2, 2)).ravel() for grid in grids], float)
            for grids in (self.densities, (sample.truth(1.0) for sample in self.samples))
        )
        return counts, truths

    def error_when_changed(self, data: TrainingSet, zoom: bool) -> float:
        """Return the mean absolute error on some of the images, relit or else zoomed."""
        random, errors = data.random('changes'), []
        for index, sample in enumerate(spread(self.samples, CHANGED_IMAGES)):
            data.on_round(Round('changes', index))
            if zoom:
                rows, columns = np.ceil(np.multiply(sample.folds.shape, CHANGED_ZOOMS[index % 2]))
                sample = zoomed(sample, (int(rows), int(columns)))
            else:
                sample = relit(sample, CHANGED_LIGHT, data.colours, random)
            trials = [_Trial(k, r.encoder, [r.weights]) for k, r in self.regressors.items()]
            count = max(0.0, float(_held_out(trials, sample)[0].sum(dtype=np.float64)))
            errors.append(abs(count - len(sample.counted_dots)))
        return float(np.mean(errors))


def validate(
    trainer: Trainer,
    data: TrainingSet,
    others: Sequence[Sample],
    held_out: str,
    sigma: float,
    settings: Settings,
) -> Validation:
    """Fit for each λ and keep the best: on `others` if there are any, else by cross-validation."""
    folds: list[int | None] = [None]
    on, samples, whole = 'validation images', others, True
    if not others:
        folds, samples = _folds(data.samples, trainer.most_folds, held_out)
        whole = held_out == 'images' or len(folds) > 1
        on = f'{"cross-validated" if len(folds) > 1 else "held-out"} {held_out}'

    def trial(fold: int | None, on_round: OnRound) -> _Trial:
        rest = data.without_fold(fold, on_round)
        return _Trial(fold, *fit(trainer, rest, sigma, trainer.regularisations, settings.solver))

    def score(
        sample: Sample, on_round: OnRound
    ) -> tuple[NDArray[np.float32], list[Likeness], list[float]]:
        on_round(Round('validation', 0))
        densities, likenesses = _held_out(trials, sample)
        truth = sample.truth(sigma, data.leak)
        by_count = settings.validate_by == 'count'
        return (
            densities,
            likenesses,
            [abs((d - truth).sum()) if by_count else mesa_distance(d, truth) for d in densities],
        )

    trials, samples = in_threads(trial, folds, data.on_round), spread(samples, MOST_IMAGES)
    densities, likenesses, errors = zip(*in_threads(score, samples, data.on_round))
    means = np.mean(errors, axis=0)
    best = int(np.argmax(means <= (1 + TIE) * means.min()))

    guesses = _constant_guesses(data.samples, samples, bool(others)) * (1 if whole else np.nan)
    return Validation(
        on,
        trainer.regularisations[best],
        {each.fold: Regressor(each.encoder, each.weights[best]) for each in trials},
        samples,
        [each[best].copy() for each in densities],
        [likeness for each in likenesses for likeness in each],
        guesses,
    )


def _constant_guesses(
    training: Sequence[Sample], scored: Sequence[Sample], apart: bool
) -> NDArray[np.float64]:
    """Return each scored image's guess from the others. One training image leaves none: NaN."""
    total = sum(len(sample.counted_dots) for sample in training)
    own = np.array([0 if apart else len(sample.counted_dots) for sample in scored])
    return np.asarray((total - own) / ((len(training) - (not apart)) or np.nan))


def _folds(
    samples: Sequence[Sample], most: int, held_out: str
) -> tuple[list[int | None], list[Sample]]:
    """Return the folds to hold out, the last first, and the samples that they score."""
    needed = -(-ENOUGH_IMAGES * FOLDS // len(samples)) if held_out == 'images' else FOLDS
    folds = [
        fold
        for fold in reversed(range(FOLDS))
        if any((s.folds == fold).any() for s in samples)
        and any(s.without_fold(fold).perspective.any() for s in samples)
    ][: min(most, needed)]
    if not folds:
        raise InputError('an image is narrower than its objects: check the object size')
    masks = (np.isin(sample.folds, folds) for sample in samples)
    scored = [replace(s, perspective=s.perspective * m) for s, m in zip(samples, masks) if m.any()]
    return list(folds), scored


def _held_out(
    trials: Sequence[_Trial], sample: Sample
) -> tuple[NDArray[np.float32], list[Likeness]]:
    """Take each point's densities from the trial that did not learn from it."""
    densities, likenesses = np.zeros((len(trials[0].weights), *sample.folds.shape), np.float32), []
    for fold, encoder, weights in trials:
        unseen = np.ones(sample.folds.shape, bool) if fold is None else sample.folds == fold
        if unseen.any():
            found, likeness = tiled_densities(encoder, weights, sample)
            densities += found * unseen
            likenesses += [likeness] if likeness else []
    return densities, likenesses
