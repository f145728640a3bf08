"""Give an encoder its weights by the MESA learner, and choose λ on images that it has not seen."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from mesa_vision.counting.augment import without_colour
from mesa_vision.counting.encoders.base import (
    BURNT_OUT,
    GREY,
    Density,
    Effort,
    Encoder,
    Encoding,
    HeldOut,
    Measures,
    Regressor,
    Trained,
    Weights,
)
from mesa_vision.counting.folds import held_out_samples
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.mesa.learner import WHOLE_IMAGE, Example, Learner
from mesa_vision.counting.progress import OnRound, Round, in_threads
from mesa_vision.counting.sample import Sample, TrainingSet, spread
from mesa_vision.counting.tiles import tiled_densities

logger = logging.getLogger(__name__)
EPSILON = 0.02
"""How near to the least objective the learner comes. Any nearer does not lower the test error."""
TIE = 0.01
"""Errors within this share of the least are a tie, which the smallest λ wins."""
VARIANT_IMAGES = 150
"""The most images that the variants for grey and for overexposed frames learn from."""

Fit = Callable[[TrainingSet, Effort], tuple[Encoder, list[Weights]]]
"""Learns an encoder, and its weights for each λ."""


class Trial(NamedTuple):
    """An encoder that did not learn from one fold, or from the validation images if it is None."""

    fold: int | None
    encoder: Encoder
    weights: list[Weights]
    """For each λ."""


def mesa_weights(
    encoded: Iterable[tuple[Encoding, Sample]],
    start: Weights,
    data: TrainingSet,
    side: int,
    regularisations: Sequence[float],
    windows: Sequence[int] = (),
    taught: Iterable[tuple[Encoding, Density]] = (),
) -> list[Weights]:
    """Return the weights for each λ, with boxes on the edges of cells of `side` points.

    An encoder that was trained to give a density brings weights of its own, `start`. λ pulls
    towards those instead of towards 0, so the learner is given what they leave of the truth. One
    box for a whole image says little about thousands of weights, so each window of so many cells
    may count as an image too. For `taught` images, a teacher's density stands in for the truth.
    """
    examples: list[list[Example]] = [[] for _ in start]
    for encoding, truth, known in chain(
        ((x, sample.truth(data.sigma, data.settings.leak), sample.known) for x, sample in encoded),
        ((x, density.astype(float), np.ones(len(start), bool)) for x, density in taught),
    ):
        cells = encoding.cells(side)
        for index in np.flatnonzero(known).tolist():
            own = cells[index % len(cells)]
            left = pooled(truth[index], side) - own.density(start[index].astype(float))
            examples[index].append(Example(own, left))

    weights = np.array([start] * len(regularisations), np.float32)
    for index, whole in enumerate(examples):
        if whole:
            cut = [each._replace(window=w) for w in (WHOLE_IMAGE, *windows) for each in whole]
            learner = Learner(cut, data.settings.solver, data.on_round)
            weights[:, index] += [learner.fit(value, EPSILON) for value in regularisations]
    return list(weights)


def best_trial(
    trials: Sequence[Trial], samples: Sequence[Sample], data: TrainingSet
) -> tuple[int, list[HeldOut]]:
    """Count each point with the trial that did not learn from it, and choose λ by the errors."""

    def count(index: int, on_round: OnRound) -> tuple[Density, Measures]:
        on_round(Round('validating', index, total=len(samples)))
        sample, measures = samples[index], Measures()
        shape = len(trials[0].weights), len(sample.known), *sample.folds.shape
        densities = np.zeros(shape, np.float32)
        for fold, encoder, weights in trials:
            unseen = np.ones(sample.folds.shape, bool) if fold is None else sample.folds == fold
            if unseen.any():
                found, measures = tiled_densities(encoder, weights, sample)
                densities += found * unseen
        return densities, measures

    return best_weights(samples, in_threads(count, range(len(samples)), data.on_round), data)


def best_weights(
    samples: Sequence[Sample], counted: Sequence[tuple[Density, Measures]], data: TrainingSet
) -> tuple[int, list[HeldOut]]:
    """Take each sample's densities for each λ. Return the best λ's index, and its densities."""
    errors, by_count = np.zeros(len(counted[0][0])), data.settings.validate_by == 'count'
    for sample, (densities, _) in zip(samples, counted):
        truth = sample.truth(data.sigma, data.settings.leak)[sample.known]
        for index, density in enumerate(densities[:, sample.known]):
            for own, true in zip(density, truth):
                errors[index] += abs((own - true).sum()) if by_count else mesa_distance(own, true)
    best = int(np.argmax(errors <= (1 + TIE) * errors.min()))
    return best, [HeldOut(s, d[best].copy(), m) for s, (d, m) in zip(samples, counted)]


def train_small_encoder(
    fit: Fit, regularisations: Sequence[float], sigma: float, data: TrainingSet, effort: Effort
) -> Trained:
    """Train an encoder that is quick enough to be fitted anew for each fold.

    It has no room to learn grey and overexposed frames beside the others, so each kind gets a
    variant of its own. `sigma` is that of the density that it gives.
    """
    folds, scored, on = held_out_samples(data)
    jobs: dict[int | str | None, tuple[TrainingSet, Effort]] = {None: (data, effort)}
    if effort is Effort.FULL:
        some = replace(data, samples=spread(data.samples, VARIANT_IMAGES))
        jobs[BURNT_OUT] = replace(some, burnt_out=True), effort
        if data.colours.colour:
            greys = [without_colour(sample) for sample in some.samples]
            jobs[GREY] = replace(some, samples=greys, colours=data.colours.without_colour()), effort
    jobs |= {fold: (data, Effort.BRIEF) for fold in folds if fold is not None}

    def work(job: int | str | None, on_round: OnRound) -> Trial:
        (given, own_effort), fold = jobs[job], job if isinstance(job, int) else None
        return Trial(fold, *fit(given.without_fold(fold, on_round), own_effort))

    trials = dict(zip(jobs, in_threads(work, list(jobs), data.on_round)))
    best, held_out = best_trial([trials[fold] for fold in folds], scored, data)
    chosen = {job: Regressor(each.encoder, each.weights[best]) for job, each in trials.items()}
    variants = {name: chosen[name] for name in (GREY, BURNT_OUT) if name in chosen}
    if GREY in variants and _needs_colour(variants[GREY], jobs[GREY][0].samples, held_out):
        logger.info('The objects are told by their colour: the model will refuse grey images.')
        del variants[GREY]
    return Trained(chosen[None], held_out, on, regularisations[best], sigma, variants=variants)


def _needs_colour(grey: Regressor, greys: Sequence[Sample], held_out: Sequence[HeldOut]) -> bool:
    """Whether the variant for grey frames fails even on the images that it learnt from."""

    def error(density: Density, sample: Sample) -> float:
        return sum(map(mesa_distance, density[sample.known], sample.truth(1.0)[sample.known]))

    some = spread(greys, 8)
    in_grey = [error(tiled_densities(grey.encoder, [grey.weights], s)[0][0], s) for s in some]
    in_colour = np.mean([error(each.density, each.sample) for each in held_out])
    usual_count = np.mean([len(sample.counted_dots) for sample in greys])
    return bool(np.mean(in_grey) > max(2 * in_colour, 0.25 * usual_count, 1))
