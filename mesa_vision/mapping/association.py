"""Decides which landmark each of a frame's detections belongs to."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import cKDTree

from mesa_vision.mapping import motion
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.visibility import EDGE, PosedView

ACROSS, ALONG = (0.45, 0.04), (0.9, 0.1)
"""A detection may lie this far from its landmark, across the ray and along it: metres, and metres
for each metre of depth. A dot wanders this much over a chair, and its depth more."""
USUAL_SCATTER = 0.18
"""Those distances suit detections that scatter by this many metres. They shrink for small things,
which scatter less, and grow for a counter that is vague about places."""
SCALES = (0.3, 2.0)
"""The least and the greatest factor on them."""
STALE = 20.0
"""After this many seconds they no longer shrink, because the localiser may have drifted."""
HEAP = 0.25
"""Metres. Detections with three neighbours this near are counted by their mass, and not singly."""


def in_heaps(points: Array, labels: Array) -> Array:
    """Which of a frame's detections lie in a dense heap of their class."""
    heaped, placed = np.zeros(len(points), bool), np.isfinite(points[:, 0])
    if placed.sum() > 3:
        apart = _by_class(points, labels)[placed]
        heaped[placed] = cKDTree(apart).query(apart, [4])[0][:, 0] < HEAP
    return heaped


def nearest_in_heap(rows: Array, view: PosedView, points: Array, labels: Array) -> Array:
    """Each detection's nearest landmark, or -1. In a heap nothing can be told apart."""
    visible = np.flatnonzero(view.weights(rows['point']) > 0)
    if not len(visible):
        return np.full(len(points), -1)
    known = _by_class(rows['point'][visible], rows['label'][visible])
    distances, nearest = cKDTree(known).query(_by_class(points, labels))
    return np.where(distances < HEAP / 2, visible[nearest], -1)


def one_to_one(
    rows: Array, doubts: Array, view: PosedView, time: float, detections: Array, rays: Array
) -> Array:
    """Each detection's landmark, or -1. Things that one frame shows together thus stay apart.

    `doubts` run from 0 to 1, and of two landmarks that fit, the less doubtful is preferred.
    """
    owners = np.full(len(detections), -1)
    predicted, slack = motion.predict(rows, time)
    margins = view.margins(rows['point'])
    offered = np.flatnonzero(np.isfinite(slack) | (margins > -2 * EDGE))
    if not len(offered):
        return owners
    scales = _scales(rows, time)[offered]
    rows, depths = rows[offered], detections['depth']
    # One outside the picture has no detection of its own, and would swallow a neighbour's.
    visible = view.weights(rows['point']) > 0
    scales = np.where(margins[offered] > 0, scales, np.minimum(scales, 1))

    # A cost below 1 is a possible match: at the landmark's usual place, or where it was heading.
    costs = _costs(rows['point'], 0.0, scales, view, rays, depths)
    at_edge = ~(view.margins(view.position + rays * depths[:, None]) > EDGE)
    # At its second sight, a thing may turn out to be walking.
    young = visible & (rows['time'] == rows['first_time'])
    scales = np.where(young, np.maximum(scales, 1), scales)
    heading = _costs(predicted[offered], slack[offered], scales, view, rays, depths)
    costs[:, rows['moving']] = np.inf
    costs = np.fmin(costs, heading + 0.05)
    in_sight = visible | rows['moving'] | np.outer(at_edge, margins[offered] <= 0)
    costs[~in_sight] *= 2  # A hidden one may still show a part of itself, but only close by.
    unlike = motion.unlikeness(detections['colour'][:, None], rows['colour']) * rows['moving']
    costs[(unlike > 1) & (time - rows['time'] > motion.FOLLOWED)] = np.inf
    costs[detections['label'][:, None] != rows['label']] = np.inf

    preferences = 0.2 * doubts[offered] + 0.8 * np.minimum(unlike, 1)
    unmatched = 1.3 + 0.7 * rows['moving'].any()
    first, second = linear_sum_assignment(np.where(costs < 1, costs + preferences, unmatched))
    good = costs[first, second] < 1
    owners[first[good]] = offered[second[good]]
    return owners


def _scales(rows: Array, time: float) -> Array:
    """The factor on each landmark's distances, by its own scatter or that of its class.

    It is 1 in a class that has walkers, whose scatter is mostly their motion.
    """
    # A landmark that was found only once has not shown its scatter yet.
    known = rows['time'] > rows['first_time']
    sums, numbers = (
        np.bincount(rows['label'], w)[rows['label']] for w in (rows['scatter'] * known, known)
    )
    scatter = np.maximum(rows['scatter'] * known, (sums + USUAL_SCATTER) / (numbers + 1))
    least = np.where(time - rows['time'] < STALE, SCALES[0], 1)
    walking = np.isin(rows['label'], rows['label'][rows['moving']])
    return np.where(walking, 1, np.clip(scatter / USUAL_SCATTER, least, SCALES[1]))


def _costs(
    places: Array, slack: Array | float, scales: Array, view: PosedView, rays: Array, depths: Array
) -> Array:
    """The squared distance of each detection (row) from each place, as a share of the allowed."""
    lengths = np.linalg.norm(rays, axis=1, keepdims=True)
    offsets = places - view.position
    along = rays / lengths @ offsets.T
    across = np.square(offsets).sum(axis=1) - np.square(along)
    across /= np.square(scales * (ACROSS[0] + ACROSS[1] * along) + slack)
    deeper = np.square(along - depths[:, None] * lengths)
    deeper /= np.square(scales * (ALONG[0] + ALONG[1] * along) + slack)
    # A vague dot may even get the depth of a table in front, or of the floor behind.
    deeper = np.where(scales > 1, np.minimum(deeper, 0.3 + deeper / 8 + across), deeper)
    costs = np.where(np.isnan(depths[:, None]), 0.3 + 4 * across, across + deeper)
    return np.where(along > 0, costs, np.inf)


def _by_class(points: Array, labels: Array) -> Array:
    """Points with a fourth axis on which the classes lie far apart."""
    return np.column_stack([points, 10.0 * labels])
