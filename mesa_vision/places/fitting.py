"""Fit the classifier to embedded views, and calibrate it on what each fit has not seen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.calibration import Odds
from mesa_vision.places.exemplars import Exemplars, mean_distance

FOLDS = 3
MOST_GAIN = 4
MOST_EXEMPLARS = 2500
"""Beyond this, large categories are thinned: neighbouring frames are near copies."""


@dataclass(frozen=True)
class Views:
    """Embedded views in the order of recording.

    Classes from the number of categories up are kinds of unknown room. Areas are numbered so that
    neighbours are close.
    """

    embeddings: Floats
    classes: NDArray[Any]
    areas: NDArray[Any]

    def __getitem__(self, rows: NDArray[Any]) -> Views:
        return Views(self.embeddings[rows], self.classes[rows], self.areas[rows])


def fit_views(
    training: Views, validation: Views, categories: int
) -> tuple[Exemplars, Odds, dict[str, Any]]:
    """Return the classifier, its calibration, and how it did on views that it had not seen."""
    training, validation = _thinned(training), _thinned(validation)
    bandwidth = mean_distance(training.embeddings)

    def fit(views: Views) -> Exemplars:
        return Exemplars.fit(views.embeddings, views.classes, categories, bandwidth)

    # Other rooms of the same kinds: the validation views, and each third of the training areas.
    exemplars = fit(training)
    trials = [(exemplars, validation)]
    folds = assign_folds(training)
    for fold in range(FOLDS):
        trials.append((fit(training[folds != fold]), training[folds == fold]))
    if not any((views.classes < categories).any() for _, views in trials):
        trials.append((exemplars, training))  # One view of each category: nothing to hold out.
    classes = np.concatenate([views.classes for _, views in trials])

    def measure_trials(gains: Floats) -> Iterator[Floats]:
        measured = [fitted.amplified(gains).measure(views.embeddings) for fitted, views in trials]
        return map(np.concatenate, zip(*measured))

    # A category with few or varied views scores low even in its own rooms: make up for that.
    gains = np.ones(categories + 1, np.float32)
    scores, _ = measure_trials(gains)
    for category in np.unique(classes[classes < categories]):
        gains[category] /= np.clip(scores[classes == category, category].mean(), 1 / MOST_GAIN, 1)
    scores, signs = measure_trials(gains)
    known = classes < categories

    # Other kinds of room: those that the labels give, and each category left out in turn.
    unknowns = [signs[classes == kind] for kind in np.unique(classes[~known])]
    for category in range(categories):
        without = fit(training[training.classes != category]).amplified(gains)
        own = [views.embeddings[views.classes == category] for views in (training, validation)]
        unknowns.append(without.measure(np.concatenate(own))[1])

    odds = Odds.fit(scores[known], classes[known], signs[known], unknowns)
    right = scores[known].argmax(axis=1) == classes[known]
    result = {'held_out_views': len(right), 'accuracy': float(right.mean())}
    return exemplars.amplified(gains), odds, result


def assign_folds(views: Views) -> NDArray[Any]:
    """Split each category by area or, if it has one, by stretch of time. A lone view gets -1."""
    folds = np.full(len(views.classes), -1)
    for category in np.unique(views.classes):
        rows = np.flatnonzero(views.classes == category)
        groups = np.unique(views.areas[rows], return_inverse=True)[1]
        if groups.max() == 0:
            groups = np.arange(len(rows))
        if len(rows) > 1:
            folds[rows] = groups * FOLDS // (groups.max() + 1)
    return folds


def _thinned(views: Views) -> Views:
    """Keep evenly spaced views of each category, up to the largest quota that fits."""
    if len(views.classes) <= MOST_EXEMPLARS:
        return views
    sizes = np.bincount(views.classes)
    quotas = np.arange(1, MOST_EXEMPLARS + 1)
    quota = int(quotas[np.minimum(sizes, quotas[:, None]).sum(1) <= MOST_EXEMPLARS].max(initial=2))
    kept = []
    for category, size in enumerate(sizes.tolist()):
        spaced = np.linspace(0, size - 1, min(size, quota)).astype(int)
        kept.append(np.flatnonzero(views.classes == category)[spaced])
    return views[np.sort(np.concatenate(kept))]
