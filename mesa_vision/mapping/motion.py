"""Follows the landmarks that move, so that someone who walks counts once.

A dot also wanders over a large object that stands still. What tells the two apart is depth: a
thing that moves leaves empty space behind it, or arrives where there was empty space.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.visibility import PosedView

FIELDS = [
    ('moving', bool),
    ('last', float, 3),  # Where it was last found.
    ('velocity', float, 3),
    ('colour', float, 3),
    ('mixed', bool),  # Whether its colour has changed, as when it was mistaken for another.
    ('waypoint', float, 3),  # Where its latest stride ended,
    ('waypoint_time', float),  # and when.
    ('stride', float, 3),
    ('score', float),  # The evidence of its latest strides that it moves.
    ('first', float, 3),  # Where it was first found,
    ('first_time', float),  # and when,
    ('from_side', bool),  # and whether it came in over the view's edge.
    ('away', float),  # If it was lost before that, when.
    ('missing', float),  # Seconds for which the robot has been near it and not found it.
]
"""A landmark's fields that this module keeps."""
POINTS = 'last', 'waypoint', 'first'

# Metres and seconds.
STRIDE = (0.4, 0.03)
"""A thing has taken a stride when it is this far, and this share of its depth, from the last."""
PLAIN_STRIDE, CLEAR_STRIDE, MOVES = 1, 3, 5
"""The scores of a stride, and of one that depth confirms, and the sum at which a thing moves."""
FASTEST = 2.0
FOLLOWED, COASTING = 1.2, 3.0
"""How long a thing's velocity is trusted: for any landmark, and for one that moves."""
SETTLED = 10.0
"""A thing that takes no stride for this long stands still again."""
GRACE, LEFT = 30.0, 60.0
"""One that has walked out of view is kept for GRACE even if its place is seen to be empty. It has
left when the robot has been in its room for LEFT without finding it."""
OTHER_COLOUR = 0.25

RecentViews = Callable[[float], list[PosedView]]


def start(rows: Array, time: float, view: PosedView, recent: RecentViews) -> None:
    """Set the fields of new landmarks."""
    for name in POINTS:
        rows[name] = rows['point']
    rows['time'] = rows['waypoint_time'] = rows['first_time'] = time
    rows['colour'], rows['away'] = np.nan, -np.inf
    margins = [each.margins(rows['point']) for each in (view, *recent(time - FOLLOWED))]
    rows['score'] = CLEAR_STRIDE * _arrived(rows['point'], time, recent)
    rows['from_side'] = np.min(margins, axis=0) < 0.6


def predict(rows: Array, time: float) -> tuple[Array, Array]:
    """Where each landmark would be by its velocity, and the doubt of that: NaN if it is stale."""
    ages = time - rows['time']
    doubt = np.where(rows['moving'], 0.7 * np.minimum(ages, 1.5), 0.0)
    doubt[ages > np.where(rows['moving'], COASTING, FOLLOWED)] = np.nan
    # One that was lost may have stopped where it was.
    doubt[rows['moving'] & np.isnan(doubt)] = 0
    coasted = np.where(ages <= COASTING, ages, 0)[:, None] * rows['velocity']
    return rows['last'] + coasted, doubt


def unlikeness(one: Array, other: Array) -> Array:
    """How two colours differ: 1 or more for different things, and 0 if either is not known."""
    # Exposure changes brightness more than it changes hue.
    sums = one.sum(axis=-1, keepdims=True) + 0.3, other.sum(axis=-1, keepdims=True) + 0.3
    hue = np.abs((one + 0.1) / sums[0] - (other + 0.1) / sums[1]).sum(axis=-1)
    brightness = np.abs(np.log(sums[0] / sums[1]))[..., 0]
    return np.asarray(np.nan_to_num(np.square(hue / OTHER_COLOUR) + np.square(brightness)) / 2)


def match_leaps(
    rows: Array,
    owners: Array,
    points: Array,
    detections: Array,
    heaped: Array,
    time: float,
    view: PosedView,
    recent: RecentViews,
) -> None:
    """Give detections without an owner to landmarks that have just vanished from nearby.

    At few frames a second, a walker's first step is longer than a match allows.
    """
    ages = time - rows['time']
    free = (ages > 0) & (ages <= FOLLOWED) & ~np.isin(np.arange(len(rows)), owners)
    asking = np.flatnonzero((owners < 0) & ~heaped & np.isfinite(points[:, 0]))
    if not (len(asking) and free.any()):
        return
    offered, last = np.flatnonzero(free), rows['last'][free]
    costs = np.linalg.norm(points[asking, None] - last, axis=2) / (0.3 + FASTEST * ages[free])
    costs[detections['label'][asking, None] != rows['label'][free]] = np.inf
    if not (costs < 1).any():
        return
    hidden = view.weights(last) == 0
    left = view.sees_through(last) | np.outer(_arrived(points[asking], time, recent), hidden)
    # Where others of its class walk, a landmark that was found only once needs no such proof.
    young = rows['time'][free] == rows['first_time'][free]
    left |= young & np.isin(rows['label'][free], rows['label'][rows['moving']])
    costs = np.where(left, np.minimum(costs, 1), 1)
    first, second = linear_sum_assignment(costs)
    good = costs[first, second] < 1
    owners[asking[first[good]]] = offered[second[good]]


def follow(
    rows: Array,
    owners: Array,
    points: Array,
    detections: Array,
    time: float,
    view: PosedView,
    recent: RecentViews,
) -> None:
    """Update the landmarks that were found at these points, and decide which of them move."""
    found = rows[owners]
    ages = time - found['time']
    lost = ages > np.where(found['moving'], COASTING, FOLLOWED)
    speeds = (points - found['last']) / np.maximum(ages, 1e-3)[:, None] * (1, 1, 0)
    young = found['time'] == found['first_time']
    gain = np.minimum(ages / np.where(young, 0.4, 0.7), 1)[:, None]
    found['velocity'] = np.where(lost[:, None], 0, (1 - gain) * found['velocity'] + gain * speeds)
    found['waypoint'][lost], found['waypoint_time'][lost] = points[lost], time
    colours = np.where(np.isnan(found['colour']), detections['colour'], found['colour'])
    found['mixed'] |= unlikeness(colours, detections['colour']) > 0.5
    found['colour'] = colours + 0.3 * np.nan_to_num(detections['colour'] - colours)

    strides = (points - found['waypoint']) * (1, 1, 0)
    lengths = np.linalg.norm(strides, axis=1)
    strode = lengths > STRIDE[0] + STRIDE[1] * detections['depth']
    found['score'][time - found['waypoint_time'] > SETTLED / 2] = 0
    found['score'][lost] = 0
    back = lost & found['moving']
    found['first'][back], found['first_time'][back] = points[back], time
    found['away'][back], found['from_side'][back] = found['time'][back], True
    if strode.any():
        clear = view.sees_through(found['waypoint'][strode])
        clear |= _arrived(points[strode], time, recent)
        headings = strides[strode] / lengths[strode, None]
        onward = (headings * found['stride'][strode]).sum(axis=1) > 0
        scores = found['score'][strode] * onward + np.where(clear, CLEAR_STRIDE, PLAIN_STRIDE)
        found['score'][strode], found['stride'][strode] = scores, headings
        found['waypoint'][strode], found['waypoint_time'][strode] = points[strode], time

    began = found['score'] >= MOVES
    found['moving'] = (found['moving'] | began) & (time - found['waypoint_time'] < SETTLED)
    found['last'], found['missing'] = points, 0
    # What earlier frames saw at its place says nothing about a thing that has only just come.
    moving = found['moving']
    found['point'][moving], found['views'][moving], found['found'][moving] = points[moving], 1, 1
    found['hits'][moving] = np.maximum(found['hits'][moving], 2)
    rows[owners] = found


def accounted_for(
    rows: Array, time: float, seconds: float, view: PosedView, rooms_at: Callable[[Array], Array]
) -> Array:
    """Which lost landmarks have left, or are the same as one that has just begun to move."""
    gone = np.zeros(len(rows), bool)
    stirred = rows['moving'] | (rows['score'] >= CLEAR_STRIDE)
    lost = np.flatnonzero(stirred & (rows['time'] < time))
    began = np.flatnonzero(stirred & (rows['time'] == time))
    if not len(lost):
        return gone
    last, rooms = rows['last'][lost], rooms_at(rows['last'][lost, :2])
    near = np.linalg.norm(last - view.position, axis=1) < view.farthest
    rows['missing'][lost] += seconds * (near & (rooms == rooms_at(view.position[None, :2])))
    gone[lost] = (rows['missing'][lost] > LEFT) & rows['moving'][lost]

    # One that vanished in the middle of the view was a second landmark for someone else.
    old = rows[lost]
    just_lost = (time - old['time'] > COASTING - 1) & (time - old['time'] <= COASTING)
    ahead = predict(old, time)[0]
    plain = (view.margins(ahead) > 1) & (view.margins(last) > 1) & (view.weights(ahead) > 0)
    gone[lost] |= just_lost & plain & view.sees_through(ahead) & view.sees_through(last)

    began = began[rows['first_time'][began] >= old['time'].min() - 0.5]
    for index, new in zip(began, rows[began]):
        gaps = new['first_time'] - old['time']
        distances = np.linalg.norm(new['first'] - last, axis=1)
        # The way between the two places must have been out of view, or it would have been seen.
        way = last[:, None] + np.linspace(0, 1, 8)[:, None] * (new['first'] - last)[:, None]
        in_view = distances * (view.weights(way.reshape(-1, 3)) > 0).reshape(-1, 8).mean(axis=1)
        possible = new['from_side'] | (in_view < 2.5) | (gaps < COASTING)
        speeds = np.linalg.norm(old['velocity'], axis=1).clip(np.linalg.norm(new['velocity']))
        possible &= (gaps >= -0.5) & (distances < 1 + gaps * np.clip(1.5 * speeds, 1, FASTEST))
        possible &= old['first_time'] >= new['away']
        possible &= (gaps < SETTLED) | (rooms == rooms_at(new['first'][None, :2]))
        differences = unlikeness(new['colour'], old['colour'])
        possible &= (old['label'] == new['label']) & ~gone[lost]
        possible &= (differences < 1) | old['mixed'] | new['mixed']
        if possible.any():
            same = lost[np.where(possible, differences + distances / 20 + gaps / GRACE, np.inf).argmin()]
            gone[same] = True
            rows['moving'][index] = True
            rows['away'][index] = max(new['away'], rows['away'][same])
            for name in 'first', 'first_time', 'from_side':
                rows[name][index] = rows[name][same]
    return gone


def _arrived(points: Array, time: float, recent: RecentViews) -> Array:
    """Whether a frame of the last seconds showed empty space at each point."""
    arrived = np.zeros(len(points), bool)
    for view in recent(time - COASTING):
        arrived |= view.sees_through(points)
    return arrived
