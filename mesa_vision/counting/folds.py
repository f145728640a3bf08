"""Split dotted images for cross-validation, so that no fold learns what it is tested on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from mesa_vision.counting.sample import Sample, spread

FOLDS = 4
SAME_PLACE = 0.25
"""In object widths: a dot this near to one in another image marks the same object."""


def split(samples: Sequence[Sample], object_points: float) -> tuple[list[Sample], str]:
    """Give each point its fold. Return the samples, and what is held out: images or strips.

    A fold is a run of images, since neighbours in a recording are much alike. Where the images are
    too few or all show one moment, each fold is the same upright strip of every image instead.
    """
    count = len(samples)
    runs = np.arange(count) * FOLDS // count
    dotted_folds = {fold for fold, sample in zip(runs, samples) if len(sample.counted_dots)}
    if count >= FOLDS and len(dotted_folds) > 1 and not _one_moment(samples, object_points):
        whole = (np.full(s.folds.shape, fold, np.uint8) for s, fold in zip(samples, runs))
        return [replace(s, folds=folds) for s, folds in zip(samples, whole)], 'images'

    # Strips hold equal shares of the dots or, if those are very few, of the counted area.
    places = np.concatenate([s.counted_dots[:, 0] / s.folds.shape[1] for s in samples])
    if len(np.unique(places)) < 2 * FOLDS:
        places = np.concatenate([np.nonzero(s.perspective)[1] / s.folds.shape[1] for s in samples])
    edges = np.quantile(places, np.arange(1, FOLDS) / FOLDS)
    striped = []
    for sample in samples:
        rows, columns = sample.folds.shape
        strips = np.searchsorted(edges, np.arange(columns) / columns).astype(np.uint8)
        striped.append(replace(sample, folds=np.tile(strips, (rows, 1))))
    return striped, 'strips'


def _one_moment(samples: Sequence[Sample], object_points: float) -> bool:
    """Whether most objects stay in place from one fold's images to the next."""
    stayed = []
    for index in spread(range(len(samples) - len(samples) // FOLDS), 16):
        first, later = samples[index].dots, samples[index + len(samples) // FOLDS].dots
        if len(first) and len(later):
            stayed.append(np.mean(cKDTree(later).query(first)[0] < SAME_PLACE * object_points))
    return bool(stayed) and bool(np.median(stayed) > 2 / 3)
