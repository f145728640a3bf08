"""From the store to each room's count. `tallies` is the only place where one is worked out."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from mesa_vision.data.dotted import UNNAMED
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.landmarks import confidence, heap_counts, in_heap
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.results import Estimate, RoomVisit, Tally
from mesa_vision.mapping.seen_floor import counter_bit
from mesa_vision.mapping.store import Margins, Store
from mesa_vision.mapping.visibility import CELL

MOSTLY = 0.5
"""A room that was not entered gets a count if this share of it was seen from outside."""
ENOUGH = 0.7
"""A count without positions yields to the map once that covers this share of what it covered."""
UNNOTICED = 0.02
"""For each object, the chance of an error that left no trace in the evidence, such as a neighbour
that was never found or a look-alike that always was."""
LOST_WALKER = 0.2
"""For each walker out of view, the chance that it has left, and that it stands for two."""
HEAP_ERROR = 0.1
"""The share of a heap's count that depth, poses and a counter's bias may add or lose."""
GLANCE, SAME_PATROL = 10.0, 600.0
"""Seconds. A visit shorter than the first does not replace the lower bounds of earlier patrols."""
Z_90 = 1.645


def tallies(
    store: Store, layout: Layout, numbers: Collection[int] | None = None
) -> dict[int, Tally]:
    """The count of each room, or of those with these numbers."""
    rows, cells, points = store.landmarks.rows, store.floor.cells, store.floor.points
    counted = cells['counters'] > 0
    cells, points = cells[counted], points[counted]
    landmarks_in = _by_room(layout.rooms_at(rows['point'][:, :2]))
    cells_in = _by_room(layout.rooms_at(points))
    shares = layout.shares(points, CELL) if layout.floor and len(points) else None
    unmapped = _counts_without_positions(store, layout)

    found, nothing = {}, np.zeros(0, int)
    for number in layout.goals if numbers is None else numbers:
        floor = cells[cells_in.get(number, nothing)]
        seen = None if shares is None else float(shares[number])
        tally = Tally(seen=seen)
        if len(floor) and (floor['driven'].any() or (seen or 0) >= MOSTLY):
            landmarks = rows[landmarks_in.get(number, nothing)]
            classes = {
                store.labels[label]: _estimate(
                    landmarks[landmarks['label'] == label],
                    store.margins.get(store.labels[label], Margins()),
                )
                for label in _looked_for(store, floor)
            }
            stamp = float(floor['stamp'][np.argsort(floor['time'])[len(floor) // 2]])
            tally = total(classes, seen=seen, last_seen=None if math.isnan(stamp) else stamp)
        if other := unmapped.get(number):
            if seen is None:
                area = np.count_nonzero(layout.numbers == number) * layout.grid.resolution**2
                seen = len(floor) * CELL**2 / area
            little_mapped = seen < ENOUGH * (other.seen or 1)
            newer = (other.last_seen or 0) > (tally.last_seen or math.inf)
            outdoes = little_mapped and (other.count or 0) > (tally.count or 0)
            refutes = newer and (other.low or 0) > (tally.high or 0)
            if tally.count is None or outdoes or refutes:
                tally = other
        found[number] = tally
    return found


def total(
    classes: Mapping[str, Estimate],
    *,
    seen: float | None = None,
    lower_bound: bool = False,
    last_seen: float | None = None,
) -> Tally:
    """All classes together. Their errors are independent, so the margins add in quadrature."""
    each = classes.values()
    count = float(sum(one.count or 0 for one in each))
    below = math.hypot(*((one.count or 0) - (one.low or 0) for one in each))
    above = math.hypot(*((one.high or 0) - (one.count or 0) for one in each))
    low, high = max(count - below, 0.0), count + above
    if lower_bound:
        return Tally(
            count, sum(one.low or 0.0 for one in each), None, dict(classes), seen, True, last_seen
        )
    return Tally(count, low, high, dict(classes), seen, False, last_seen)


def _estimate(landmarks: Array, margins: Margins) -> Estimate:
    """The objects that are likelier there than not, and the mass of the heaps."""
    heaped = in_heap(landmarks)
    chances, heap = confidence(landmarks[~heaped]), float(heap_counts(landmarks[heaped]).sum())
    listed = chances >= 0.5
    count = int(listed.sum()) + heap
    # The numbers of false and of missed objects are sums of rare events, so about Poisson.
    unsure = LOST_WALKER * np.sum(landmarks['moving'] & (landmarks['missing'] > 2))
    false = unsure + float((1 - chances[listed]).sum()) + UNNOTICED * listed.sum()
    false += _doubles(landmarks[~heaped][listed])
    missed = unsure + float(chances[~listed].sum()) + UNNOTICED * listed.sum()
    # Many frames repeat a counter's error, so it keeps the margin that it has in a single frame.
    of_counter = count * margins.squares / max(margins.counts, 1e-9) + (HEAP_ERROR * heap) ** 2
    below, above = (mean + math.sqrt(Z_90**2 * mean + of_counter) for mean in (false, missed))
    return Estimate(float(count), float(max(count - below, 0)), float(count + above))


def _doubles(objects: Array) -> float:
    """The expected number of objects that only repeat their nearest neighbour.

    Where detections scatter as far as the neighbour, the two may be one thing that was placed
    differently from frame to frame. Then one of the two is false, so each has half that chance.
    """
    still = objects[~objects['moving']]
    distances = cKDTree(still['point']).query(still['point'], [2])[0][:, 0]
    return float(np.exp(-0.5 * np.square(distances / (still['scatter'] + 1e-3))).sum() / 2)


def _looked_for(store: Store, floor: Array) -> list[int]:
    """The classes whose counters saw a fair part of these cells. Others are not known to be 0."""
    shares = [np.mean(floor['counters'] & counter_bit(n) > 0) for n in range(len(store.counters))]
    pairs = zip(store.counters.values(), shares)
    # One without class names has been replaced if a later patrol took many of its cells.
    unnamed = [store.labels.index(UNNAMED)] if UNNAMED in store.labels else None
    fair = (
        n
        for labels, share in pairs
        if share >= max(shares) * (0.75 if labels == unnamed else 1 / 3)
        for n in labels
    )
    return sorted(set(fair))


def _counts_without_positions(store: Store, layout: Layout) -> dict[int, Tally]:
    """For each room, the count that it inherited or else its best recent lower bound."""
    bounds: dict[int, list[RoomVisit]] = {}
    for visit, number in in_rooms((v for v in store.visits if v.tally.lower_bound), layout):
        bounds.setdefault(number, []).append(visit)
    found = {}
    for number, visits in bounds.items():
        latest = max((v.end for v in visits if v.end - v.start >= GLANCE), default=-math.inf)
        recent = (visit.tally for visit in reversed(visits) if visit.end >= latest - SAME_PATROL)
        found[number] = max(recent, key=lambda tally: tally.count or 0)
    inherited: dict[int, list[Tally]] = {}
    for visit, number in in_rooms(store.inherited, layout):
        if number not in found or not visit.tally.lower_bound:
            inherited.setdefault(number, []).append(visit.tally)
    return found | {number: _together(parts) for number, parts in inherited.items()}


def _together(parts: Sequence[Tally]) -> Tally:
    """The inherited counts of rooms that have since been joined. They have only one class."""
    if len(parts) == 1:
        return parts[0]
    bound = any(part.lower_bound for part in parts)
    whole = total({str(number): part for number, part in enumerate(parts)}, lower_bound=bound)
    classes = dict.fromkeys(parts[0].classes, Estimate(whole.count, whole.low, whole.high))
    return replace(whole, classes=classes, seen=parts[0].seen)


def in_rooms(visits: Iterable[RoomVisit], layout: Layout) -> list[tuple[RoomVisit, int]]:
    """Each visit with the number of its room, or 0."""
    visits = list(visits)
    positions = np.array([visit.position or (0, 0) for visit in visits], float).reshape(-1, 2)
    numbers = layout.rooms_at(positions) * np.array([bool(v.position) for v in visits], int)
    return list(zip(visits, numbers.tolist()))


def _by_room(numbers: Array) -> dict[int, Array]:
    """The indices at which each room's number stands."""
    order = np.argsort(numbers, kind='stable')
    rooms, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(rooms.tolist(), np.split(order, starts[1:])))
