"""Which training views to hold out together, so that they stand for rooms not yet seen."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.data.names import natural_key

FOLDS = 3
NEVER_HELD_OUT = -1
REPEAT = 0.17
"""A view repeats another that is nearer than this share of the mean distance in training."""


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


def distinct_views(embeddings: Floats, areas: NDArray[Any], bandwidth: float) -> NDArray[np.bool_]:
    """Which views of one class show something for the first time.

    A second lap held out from the first would make other rooms seem far more alike than they are.
    An area that mostly repeats earlier ones is such a lap, and none of its views counts.
    """
    alike = 1 - embeddings @ embeddings.T < REPEAT * bandwidth
    distinct, earlier = np.zeros(len(areas), bool), np.zeros(len(areas), bool)
    for area in dict.fromkeys(areas):
        rows = np.flatnonzero(areas == area)
        if alike[np.ix_(rows, earlier)].any(axis=1).mean() <= 0.5:
            for row in rows:
                distinct[row] = not (alike[row] & distinct).any()
        earlier[rows] = True
    return distinct


def second_laps(nearest: Floats, areas: NDArray[Any], bandwidth: float) -> NDArray[np.bool_]:
    """Which validation views lie in an area that mostly repeats training, from their distances."""
    rows = np.unique(areas, return_inverse=True)[1]
    repeats = np.bincount(rows, nearest < REPEAT * bandwidth) / np.bincount(rows)
    return np.asarray(repeats[rows] > 0.5)
