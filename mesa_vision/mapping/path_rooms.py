"""Rooms without a floor map: stretches of the track of one category, and the floor seen there."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow
from scipy.spatial import cKDTree

from mesa_vision.mapping.grid import Array, Grid
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.track import Track

RESOLUTION = 0.1
MOST_CELLS = 4e6
NEIGHBOURS = 0.5
"""Metres. A robot's centre cannot be this close to itself on two sides of a wall."""
BORDER_COST = 1.2
"""Seconds of votes that it costs for two neighbouring spots to differ."""
PATH_WIDTH = 1.1
FARTHEST = 12.0
"""Metres of seen floor over which a room spreads from the track."""


def path_layout(track: Track, floor: Array, walls: Array) -> Layout:
    """`floor` and `walls` are the (n, 2) points where the camera saw these."""
    points, spots = track.points(), list(track.spots.values())
    pairs = cKDTree(points).query_pairs(NEIGHBOURS, output_type='ndarray').reshape(-1, 2)
    votes = [spot.weighed() for spot in spots]
    categories = sorted({category for each in votes for category in each}) or ['']
    gains = np.array([[each.get(category, 0.0) for category in categories] for each in votes])
    kinds = _smooth_labels(gains, pairs)

    alike = pairs[kinds[pairs[:, 0]] == kinds[pairs[:, 1]]]
    graph = coo_matrix((np.ones(len(alike)), tuple(alike.T)), (len(points),) * 2)
    rooms = connected_components(graph, directed=False)[1] + 1

    everything = np.vstack([points, floor])
    coarseness = np.ceil(np.sqrt(np.prod(np.ptp(everything, axis=0) + 4) / MOST_CELLS) / RESOLUTION)
    grid = Grid.around(everything, float(RESOLUTION * coarseness), margin=2.0)
    numbers = _spread(grid, points, rooms, floor, walls)
    goals = {}
    for number in np.unique(numbers[numbers > 0]).tolist():
        own = np.flatnonzero(rooms == number)
        spot = spots[own[np.square(points[own] - points[own].mean(axis=0)).sum(axis=1).argmin()]]
        goals[number] = spot.x, spot.y, spot.yaw
    return Layout(grid, numbers, goals)


def _smooth_labels(gains: Array, pairs: Array) -> Array:
    """The labels that earn most, less BORDER_COST for each pair that differs (α-expansion)."""
    count, (one, other) = len(gains), pairs.T
    source, sink, every = count, count + 1, np.arange(count)
    gains, cost = np.rint(100 * gains).astype(int), round(100 * BORDER_COST)
    labels = np.full(count, gains.sum(axis=0).argmax())
    for _ in range(3):
        before = labels.copy()
        for label in np.argsort(-gains.sum(axis=0)):
            # A minimum cut decides which spots switch: those left on the sink's side.
            neither = cost * (labels[one] != labels[other])
            only_other, only_one = cost * (labels[one] != label), cost * (labels[other] != label)
            switch = gains[every, labels] - gains[:, label]
            np.add.at(switch, one, only_one - neither)
            np.add.at(switch, other, -only_one)
            tails = np.concatenate([one, np.where(switch > 0, source, every)])
            heads = np.concatenate([other, np.where(switch > 0, every, sink)])
            room = np.concatenate([only_other + only_one - neither, np.abs(switch)])
            edges = room.astype(np.int32), (tails.astype(np.int32), heads.astype(np.int32))
            graph = coo_matrix(edges, (count + 2,) * 2).tocsr()
            left = (graph - maximum_flow(graph, source, sink).flow) > 0
            switching = breadth_first_order(left.T, sink, return_predecessors=False)
            labels[switching[switching < count]] = label
        if np.array_equal(labels, before):
            break
    return labels


def _spread(grid: Grid, points: Array, rooms: Array, floor: Array, walls: Array) -> Array:
    """Grow the rooms from the track at one pace, over the seen floor and not through walls."""
    numbers = np.zeros(grid.shape, np.float32)
    numbers[grid.cells(points)[0]] = rooms
    passable: Array = np.zeros(grid.shape, np.uint8)
    passable[grid.cells(floor)[0]] = 1
    passable = cv2.morphologyEx(passable, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    seen = passable > 0
    passable[grid.cells(walls)[0]] = 0
    beside = cv2.distanceTransform((numbers == 0).view(np.uint8), cv2.DIST_L2, 5)
    on_path = beside * grid.resolution <= PATH_WIDTH / 2
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for allowed in on_path | (passable > 0), seen:
        for _ in range(round(FARTHEST / grid.resolution)):
            grown = cv2.dilate(numbers, cross)
            fresh = allowed & (numbers == 0) & (grown > 0)
            if not fresh.any():
                break
            numbers[fresh] = grown[fresh]
    return numbers.astype(np.int32)
