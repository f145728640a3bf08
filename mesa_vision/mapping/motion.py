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
    ('odd_colours', int),  # How many detections in a row had another colour.
    ('waypoint', float, 3),  # Where its latest stride ended,
    ('waypoint_time', float),  # and when.
    ('stride', float, 3),
    ('score', float),  # The evidence of its latest strides that it moves.
    ('first', float, 3),  # Where it was first found,
    ('first_time', float),  # and when,
    ('from_side', bool),  # and whether it came in over the view's edge.
    ('company', int),  # The most walkers of its class that a frame has shown with it.
    ('passed', bool),  # Whether it was lost far from where a newcomer then appeared.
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
FAR = 5.0
"""A newcomer who appears this far from one that was lost, and out of its reach, is another."""
OTHER_COLOUR = 0.25
"""The difference in the shares of blue, green and red that tells two things apart."""

RecentViews = Callable[[float], list[PosedView]]


def start(rows: Array, time: float, view: PosedView, recent: RecentViews) -> None:
    """Set the fields of new landmarks."""
    for name in POINTS:
        rows[name] = rows['point']
    rows['time'] = rows['waypoint_time'] = rows['first_time'] = time
    rows['colour'] = np.nan
    margins = [each.margins(rows['point']) for each in (view, *recent(time - FOLLOWED))]
    rows['score'] = CLEAR_STRIDE * _arrived(rows['point'], time, recent)
    rows['from_side'] = np.min(margins, axis=0) < 0.6


def predict(rows: Array, time: float) -> tuple[Array, Array]:
    """Where each landmark would be by its velocity, and by how many metres it may differ.

    The latter is NaN for a landmark whose velocity says nothing any more.
    """
    ages = time - rows['time']
    slack = np.where(rows['moving'], 0.7 * np.minimum(ages, 1.5), 0.0)
    slack[ages > np.where(rows['moving'], COASTING, FOLLOWED)] = np.nan
    # One that was lost may have stopped where it was.
    slack[rows['moving'] & np.isnan(slack)] = 0
    coasted = np.where(ages <= COASTING, ages, 0)[:, None] * rows['velocity']
    return rows['last'] + coasted, slack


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
    labels: Array,
    single: Array,
    time: float,
    view: PosedView,
    recent: RecentViews,
) -> None:
    """Give `single` detections without an owner to landmarks that have just vanished from nearby.

    At few frames a second, a walker's first step is longer than a match allows.
    """
    ages = time - rows['time']
    free = (ages > 0) & (ages <= FOLLOWED) & ~np.isin(np.arange(len(rows)), owners)
    asking = np.flatnonzero((owners < 0) & single)
    if not (len(asking) and free.any()):
        return
    offered, last = np.flatnonzero(free), rows['last'][free]
    costs = np.linalg.norm(points[asking, None] - last, axis=2) / (0.3 + FASTEST * ages[free])
    costs[labels[asking, None] != rows['label'][free]] = np.inf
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
    # One odd colour is mostly that of someone who passes in front. Several in a row replace it.
    odd = unlikeness(colours, detections['colour']) > 0.5
    found['odd_colours'] = (found['odd_colours'] + 1) * odd
    gain = np.select([found['odd_colours'] >= 3, odd], [1, 0], 0.3)[:, None]
    found['colour'] = colours + gain * np.nan_to_num(detections['colour'] - colours)

    strides = (points - found['waypoint']) * (1, 1, 0)
    lengths = np.linalg.norm(strides, axis=1)
    strode = lengths > STRIDE[0] + STRIDE[1] * detections['depth']
    found['score'][time - found['waypoint_time'] > SETTLED / 2] = 0
    found['score'][lost] = 0
    if strode.any():
        clear = view.sees_through(found['waypoint'][strode])
        clear |= _arrived(points[strode], time, recent)
        headings = strides[strode] / lengths[strode, None]
        onward = (headings * found['stride'][strode]).sum(axis=1) > 0
        scores = found['score'][strode] * onward + np.where(clear, CLEAR_STRIDE, PLAIN_STRIDE)
        found['score'][strode], found['stride'][strode] = scores, headings
        found['waypoint'][strode], found['waypoint_time'][strode] = points[strode], time

    found['moving'] |= found['score'] >= MOVES
    found['moving'] &= time - found['waypoint_time'] < SETTLED
    found['last'], found['missing'], found['passed'] = points, 0, False
    # What earlier frames saw at its place says nothing about a thing that has only just come.
    moving = found['moving']
    found['point'][moving], found['views'][moving], found['found'][moving] = points[moving], 1, 1
    found['hits'][moving] = np.maximum(found['hits'][moving], 2)
    rows[owners] = found


def accounted_for(
    rows: Array, time: float, seconds: float, view: PosedView, rooms_at: Callable[[Array], Array]
) -> Array:
    """Which of the lost landmarks that move have left, or have been found again as another."""
    gone = np.zeros(len(rows), bool)
    stirred = rows['moving'] | (rows['score'] >= CLEAR_STRIDE)
    if not stirred.any():
        return gone
    rooms, own_room = rooms_at(rows['last'][:, :2]), rooms_at(view.position[None, :2])
    near = np.linalg.norm(rows['last'] - view.position, axis=1) < view.farthest
    found, lost = stirred & (rows['time'] == time), stirred & (rows['time'] < time)
    rows['missing'] += seconds * (lost & near & (rooms == own_room))
    gone |= rows['moving'] & (rows['missing'] > LEFT)

    for index in np.flatnonzero(found).tolist():
        new, alike = rows[index], rows['label'] == rows['label'][index]
        new['company'] = max(new['company'], np.sum(found & alike))
        gaps = new['first_time'] - rows['time']
        earlier = (
            lost & alike & ~gone & (gaps >= -0.5) & ((gaps < SETTLED) | (rooms == rooms[index]))
        )
        if not earlier.any():
            continue
        costs = _as_same(new, rows[earlier], view)
        far = np.linalg.norm(rows['last'][earlier] - new['first'], axis=1) > FAR
        rows['passed'][earlier] |= far & ~_in_reach(new, rows[earlier], view)
        costs[rows['passed'][earlier] & ~new['from_side']] = np.inf
        if np.isfinite(costs.min()):
            same = np.flatnonzero(earlier)[costs.argmin()]
            gone[same], new['moving'] = True, True
            new['company'] = max(new['company'], rows['company'][same])
            for name in 'first', 'first_time', 'from_side':
                new[name] = rows[name][same]

    # Where paths cross, one walker may get two landmarks. So a room keeps no more of them than a
    # frame has shown at once, besides those that are known to be others.
    for room, label in set(zip(rooms[lost].tolist(), rows['label'][lost].tolist())):
        group = (
            rows['moving'] & ~gone & ~rows['passed'] & (rooms == room) & (rows['label'] == label)
        )
        newest_first = np.flatnonzero(group)[np.argsort(-rows['time'][group])]
        for place, index in enumerate(newest_first.tolist()):
            row, newer = rows[index], newest_first[:place]
            newer = newer[~gone[newer]]
            spare = len(newer) >= rows['company'][group].max() and time - row['time'] > FOLLOWED
            if spare and len(newer):
                gone[index] = unlikeness(row['colour'], rows['colour'][newer]).min() < 1
    return gone


def _as_same(new: Array, lost: Array, view: PosedView) -> Array:
    """The cost of taking a new landmark for each lost one. It is infinite if they are two."""
    differences = unlikeness(new['colour'], lost['colour'])
    possible = _in_reach(new, lost, view) & (differences < 1)
    gaps, distances = (
        new['first_time'] - lost['time'],
        np.linalg.norm(new['first'] - lost['last'], axis=1),
    )
    return np.where(possible, differences + distances / 20 + gaps / GRACE, np.inf)


def _in_reach(new: Array, lost: Array, view: PosedView) -> Array:
    """Whether each lost landmark could have walked to where a new one appeared."""
    gaps, ways = new['first_time'] - lost['time'], new['first'] - lost['last']
    distances = np.linalg.norm(ways, axis=1)
    speeds = np.linalg.norm(lost['velocity'], axis=1).clip(np.linalg.norm(new['velocity']))
    # One that appears in the middle of the view cannot have come a long way through it unseen.
    steps = lost['last'][:, None] + np.linspace(0, 1, 8)[:, None] * ways[:, None]
    in_view = distances * (view.weights(steps.reshape(-1, 3)) > 0).reshape(-1, 8).mean(axis=1)
    unseen = new['from_side'] | (in_view < 2.5) | (gaps < COASTING)
    return np.asarray(unseen & (distances < 1 + gaps.clip(0) * np.clip(1.5 * speeds, 1, FASTEST)))


def _arrived(points: Array, time: float, recent: RecentViews) -> Array:
    """Whether a frame of the last seconds showed empty space at each point."""
    arrived = np.zeros(len(points), bool)
    for view in recent(time - COASTING):
        arrived |= view.sees_through(points)
    return arrived
