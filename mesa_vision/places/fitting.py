"""Fit the classifier to encoded views, and calibrate it on what each fit has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.calibration import Calibrator
from mesa_vision.places.examples import Examples
from mesa_vision.places.folds import (
    FOLDS,
    NEVER_HELD_OUT,
    assign_folds,
    distinct_views,
    second_laps,
)
from mesa_vision.places.held_out import held_out_results
from mesa_vision.places.scorer import Scorer, mean_distance

Rows = NDArray[np.bool_]

FEWEST = 2 * FOLDS
"""A class with fewer distinct views than this is cross-validated with its repeats."""
MOST_LEFT_OUT = 6
"""Each category that is left out costs one more fit."""
MOST_GAIN, GAIN_POWER = 4, 0.5
"""A category's gain is min(1 / its mean held-out score, MOST_GAIN) ** GAIN_POWER."""
DINOV2_LEAST = np.array([[0.09, 0.17, -np.inf, -np.inf], [0.035, 0.03, 0.12, 0.05]])
"""The lowest mean and deviation of each measure of novelty to expect in another room: a little
below those between floors that were built alike. Held-out views may give less where a drive keeps
to a few spots, and other floors would then pass for unknown."""


def fit_examples(
    examples: Examples, categories: Sequence[str]
) -> tuple[Scorer, Calibrator, dict[str, Any]]:
    """Return the classifier, its calibration, and how it did on views that it had not seen."""
    count, classes, taught = len(categories), examples.classes(categories), examples.taught
    bandwidth = mean_distance(examples[taught].rows())

    def fit(rows: Rows) -> Scorer:
        return Scorer.fit(examples[rows], classes[rows], count, bandwidth)

    # A trial is a fit, and views of other rooms: a fold of the training areas, or validation's.
    scorer, distinct = fit(taught), _distinct(examples, classes, bandwidth)
    few = np.bincount(classes, distinct)[classes] < FEWEST
    used, folds = taught & (distinct | few), np.full(len(examples), NEVER_HELD_OUT)
    folds[used] = assign_folds(classes[used], examples.areas[used])
    trials = [(fit(used & (folds != fold)), folds == fold) for fold in range(FOLDS)]
    trials.append((scorer, _new_validation_views(examples, classes < count, scorer)))
    if not any((classes[rows] < count).any() for _, rows in trials):
        trials.append((scorer, taught))  # One view of each category: nothing to hold out.
    held_out = np.concatenate([np.flatnonzero(rows) for _, rows in trials])
    truths = classes[held_out]

    scores = np.concatenate([each.scores(examples[rows].whole())[0] for each, rows in trials])
    gains = _gains(scores, truths)

    def amplified(each: Scorer) -> Scorer:
        return replace(each, coefficients=each.coefficients * gains)

    measured = [
        amplified(each).measure(examples[rows].whole(), examples.patches[rows])
        for each, rows in trials
    ]
    scores, novelty = map(np.concatenate, zip(*measured))

    def leave_out(category: int) -> tuple[Floats, Floats]:
        own = examples[classes == category]
        return amplified(fit(taught & (classes != category))).measure(own.whole(), own.patches)

    if examples.patches.size:
        calibrator = Calibrator.fit(scores, novelty, truths, DINOV2_LEAST, [])
    else:  # Nothing is known of this backbone's distances, so learn how new rooms stand out.
        least = np.array([[-np.inf] * 4, [0.05 * bandwidth, 0.05, 0.05, 0.05]])
        chosen = np.linspace(0, count - 1, min(count, MOST_LEFT_OUT)).astype(int)
        calibrator = Calibrator.fit(scores, novelty, truths, least, list(map(leave_out, chosen)))
    log_odds = calibrator(scores, novelty)
    results = held_out_results(examples, categories, distinct, held_out, log_odds)
    return amplified(scorer), calibrator, results


def _distinct(examples: Examples, classes: NDArray[Any], bandwidth: float) -> Rows:
    """The training views that do not repeat an earlier one of their class."""
    distinct = np.zeros(len(examples), bool)
    for number in np.unique(classes[examples.taught]):
        rows = examples.taught & (classes == number)
        distinct[rows] = distinct_views(examples[rows].whole(), examples.areas[rows], bandwidth)
    return distinct


def _new_validation_views(examples: Examples, known: Rows, scorer: Scorer) -> Rows:
    """The validation views, without those of known rooms that training has already shown."""
    new = ~examples.taught
    rows = new & known
    nearest = scorer.scores(examples[rows].whole())[1]
    new[rows] = ~second_laps(nearest, examples.areas[rows], scorer.bandwidth)
    return new


def _gains(scores: Floats, truths: NDArray[Any]) -> Floats:
    """A factor for each class: one with few or varied views scores low even in its own rooms."""
    gains = np.ones(scores.shape[1], np.float32)
    for category in np.unique(truths[truths < len(gains) - 1]):
        mean = scores[truths == category, category].mean()
        gains[category] = np.clip(mean, 1 / MOST_GAIN, 1) ** -GAIN_POWER
    return gains
