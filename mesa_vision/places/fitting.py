"""Fit the classifier to encoded views, and calibrate it on views that a fit has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.data.names import natural_key
from mesa_vision.places.calibration import Calibrator
from mesa_vision.places.held_out import held_out_results
from mesa_vision.places.scorer import MEASURES, Scorer, mean_distance
from mesa_vision.places.views import LabelledViews, spaced

Rows = NDArray[np.bool_]
Trials = list[tuple[Scorer, Rows]]
"""Each is a fit, and the views to try it on."""

FOLDS, NEVER_HELD_OUT = 3, -1
FEWEST = 2 * FOLDS
"""A class with fewer distinct views than this is cross-validated with its repeats."""
REPEAT = 0.17
"""A view repeats another that is nearer than this share of the mean distance in training."""
MOST_LEFT_OUT = 6
"""Each category that is left out costs one more fit."""
LOWEST_MEAN = 0.25
"""A category's scores are divided by the root of their held-out mean, or at least of this."""
MOST_CHECKED = 40
"""The most views of a category with which to check how well its taught rooms are recognised."""
DINOV2_LEAST = np.array([[0.09, 0.17, -np.inf, -np.inf], [0.035, 0.03, 0.12, 0.05]])
"""The lowest mean and deviation of each measure of novelty to expect in another room: a little
below those between floors that were built alike. Held-out views may give less where a drive keeps
to a few spots, and other floors would then pass for unknown."""


def fit_views(
    views: LabelledViews, categories: Sequence[str]
) -> tuple[Scorer, Calibrator, dict[str, Any]]:
    """Return the classifier, its calibration, and how it did on views that it had not seen."""
    count, classes, taught = len(categories), views.classes(categories), views.taught
    bandwidth = mean_distance(views[taught].rows())

    def fit(rows: Rows) -> Scorer:
        return Scorer.fit(views[rows], classes[rows], count, bandwidth)

    # Try the classifier on other rooms: on each fold of the training areas, and on validation's.
    scorer, distinct = fit(taught), _distinct(views, classes, bandwidth)
    used = taught & (distinct | (np.bincount(classes, distinct)[classes] < FEWEST))
    folds = np.full(len(views), NEVER_HELD_OUT)
    folds[used] = assign_folds(classes[used], views.areas[used])
    trials = [(fit(used & (folds != fold)), folds == fold) for fold in range(FOLDS)]
    trials.append((scorer, _new_validation_views(views, classes < count, scorer)))
    if not any((classes[rows] < count).any() for _, rows in trials):
        trials.append((scorer, taught))  # One view of each category: nothing to hold out.
    gains = _gains(views, classes, trials)

    def amplified(each: Scorer) -> Scorer:
        return replace(each, coefficients=each.coefficients * gains)

    def measure(trials: Trials) -> tuple[NDArray[Any], Floats, Floats]:
        """The indices of the views that are tried, their scores and their novelty."""
        measured = [
            (
                np.flatnonzero(rows),
                *amplified(each).measure(views[rows].whole(), views.patches[rows]),
            )
            for each, rows in trials
        ]
        tried, scores, novelty = map(np.concatenate, zip(*measured))
        return tried, scores, novelty

    tried, scores, novelty = measure(trials)
    if views.patches.size:
        calibrator = Calibrator.fit(scores, novelty, classes[tried], DINOV2_LEAST, [])
    else:  # Nothing is known of this backbone's distances, so learn how new rooms stand out.
        least = np.array([[-np.inf] * MEASURES, [0.05 * bandwidth, 0.05, 0.05, 0.05]])
        chosen = np.linspace(0, count - 1, min(count, MOST_LEFT_OUT)).astype(int)
        left_out = [measure([(fit(taught & (classes != n)), classes == n)])[1:] for n in chosen]
        calibrator = Calibrator.fit(scores, novelty, classes[tried], least, left_out)

    # For the user's table, also try it on stretches of the rooms that it was taught.
    stays = np.unique([*map('{}/{}'.format, classes, views.areas)], return_inverse=True)[1]
    folds[used] = assign_folds(stays[used], views.areas[used])
    held = folds != NEVER_HELD_OUT
    # Drives through rooms are often alike, so each fold takes another stretch of each room.
    folds[held] = (folds + stays)[held] % FOLDS
    checked = np.isin(np.arange(len(views)), _spread(classes, held))
    stretches = [(fit(used & (folds != k)), checked & (folds == k)) for k in range(FOLDS)]
    same, *measured = measure(stretches)
    outcomes = (same, calibrator(*measured)), (tried, calibrator(scores, novelty))
    return amplified(scorer), calibrator, held_out_results(views, categories, distinct, *outcomes)


def assign_folds(classes: NDArray[Any], areas: NDArray[Any]) -> NDArray[Any]:
    """Split each class by area or, if it has one, by stretch of time."""
    folds = np.full(len(classes), NEVER_HELD_OUT)
    for number in np.unique(classes):
        rows = np.flatnonzero(classes == number)
        # In the order of their names, the rooms of one floor tend to be held out together.
        order = {area: n for n, area in enumerate(sorted(set(areas[rows]), key=natural_key))}
        groups = np.array([order[area] for area in areas[rows]])
        if len(order) == 1:
            groups = np.arange(len(rows))
        if len(rows) > 1:
            folds[rows] = groups * FOLDS // (groups.max() + 1)
    return folds


def _distinct(views: LabelledViews, classes: NDArray[Any], bandwidth: float) -> Rows:
    """The training views that show something of their class for the first time.

    A second lap held out from the first would make other rooms seem far more alike than they are.
    An area that mostly repeats earlier ones is such a lap, and none of its views counts.
    """
    distinct = np.zeros(len(views), bool)
    for number in np.unique(classes[views.taught]):
        own = views.taught & (classes == number)
        embeddings, areas = views[own].whole(), views.areas[own]
        alike = 1 - embeddings @ embeddings.T < REPEAT * bandwidth
        new, earlier = np.zeros((2, len(areas)), bool)
        for area in dict.fromkeys(areas):
            rows = np.flatnonzero(areas == area)
            if alike[np.ix_(rows, earlier)].any(axis=1).mean() <= 0.5:
                for row in rows:
                    new[row] = not (alike[row] & new).any()
            earlier[rows] = True
        distinct[own] = new
    return distinct


def _new_validation_views(views: LabelledViews, known: Rows, scorer: Scorer) -> Rows:
    """The validation views, without those of areas that mostly repeat what was taught."""
    new = ~views.taught
    rows = new & known
    repeats = scorer.nearest(scorer.distances(views[rows].whole())) < REPEAT * scorer.bandwidth
    areas = np.unique(views.areas[rows], return_inverse=True)[1]
    new[rows] = (np.bincount(areas, repeats) <= np.bincount(areas) / 2)[areas]
    return new


def _gains(views: LabelledViews, classes: NDArray[Any], trials: Trials) -> Floats:
    """A factor for each class: one with few or varied views scores low even in its own rooms."""
    scores = np.vstack([each.scores(each.distances(views[rows].whole())) for each, rows in trials])
    truths = np.concatenate([classes[rows] for _, rows in trials])
    gains = np.ones(scores.shape[1], np.float32)
    for category in np.unique(truths[truths < len(gains) - 1]):
        mean = scores[truths == category, category].mean()
        gains[category] = np.clip(mean, LOWEST_MEAN, 1) ** -0.5
    return gains


def _spread(classes: NDArray[Any], rows: Rows) -> list[int]:
    """The indices of up to MOST_CHECKED of these rows for each class, evenly spread."""
    members = (np.flatnonzero(rows & (classes == number)) for number in np.unique(classes[rows]))
    return [index for each in members for index in spaced(each, MOST_CHECKED)]
