"""Landmarks: the things on the map, each with the evidence for and against it.

Each frame's detections are matched to the landmarks that it could have seen. A landmark sums the
weights of those frames, and of the ones that found it. Their ratio says whether it is there, so
an object counts once however often it is seen, and goes when frames stop finding it. Evidence
fades with time, but never below one good view: what is not seen again stays as it was.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import cKDTree

from mesa_vision.mapping import motion
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.visibility import EDGE, PosedView

LANDMARK = np.dtype(
    [
        ('id', np.int64),
        ('label', np.int32),
        ('point', float, 3),
        # Sums over the frames that could have seen it, by their weights.
        ('views', float),
        ('found', float),  # Of how sure each frame was that it is there.
        ('mass', float),  # Of the density that each frame put on it.
        ('crowded', float),  # The part of `mass` that lay in a dense heap.
        ('best', float),  # The greatest weight of a frame.
        ('scatter', float),  # How far from it its detections have lately been.
        ('hits', float),  # How many frames have ever found it.
        ('reach', float),  # The greatest distance from which one did.
        ('updated', float),  # When a frame last could have seen it, on the site's clock.
        ('time', float),  # When it was last found, on the same clock.
        ('stamp', float),  # The stamp of that frame in seconds, or NaN.
        ('seen_from', float, 3),  # The robot's x, y and yaw in the best view that found it.
        ('picture_weight', float),  # How good that view was.
        *motion.FIELDS,
    ]
)

ACROSS, ALONG = (0.45, 0.04), (0.9, 0.1)
"""A detection may lie this far from its landmark, across the ray and along it: metres, and metres
for each metre of depth. A dot wanders this much over a chair, and its depth more."""
USUAL_SCATTER, TIGHTEST = 0.15, 0.3
"""Landmarks whose detections scatter less than these metres allow less, down to this share."""
EMPTY = 4.0
"""A miss weighs this much more if the depth shows empty space where the thing was."""
HEAP = 0.25
"""Metres. Detections with three neighbours this near are counted by their mass, and not singly."""
SURE = 0.6
"""A detection with this confidence or more counts as found in full."""
PRESENT = 0.33
"""A landmark is an object if it is found in this share of the views that could have seen it."""
PRIOR = 0.03
"""The weight of an imagined view that found nothing, so that a poor glimpse proves little."""
FLUKE = 0.55
"""The share of its presence that a landmark loses if only one frame has found it."""
TOO_FAR = 0.3
"""A miss has this share of its weight if the thing was never found from so far: it may be small."""
MEMORY = 20.0
"""Seconds in which evidence fades to 1/e."""
FULL_STEP = 0.5
"""Frames that follow each other faster than this many seconds share the weight of one."""


class Look(NamedTuple):
    """One frame of one counter or detector."""

    view: PosedView
    labels: tuple[int, ...]
    """The classes that it looked for."""
    time: float
    stamp: float
    share: float
    """The part of a full frame's weight that it has."""


def presence(landmarks: Array) -> Array:
    """The share of each landmark's views that found it, less if only one or two did."""
    repeated = 1 - FLUKE / np.maximum(landmarks['hits'], 1) ** 2
    return np.asarray(repeated * landmarks['found'] / (landmarks['views'] + PRIOR))


def confidence(landmarks: Array) -> Array:
    """The probability that each landmark is an object. It is 0.5 at the share PRESENT."""
    independent_views = np.clip(landmarks['views'] / landmarks['best'], 1, 4)
    odds = 7 * (presence(landmarks) - PRESENT) * np.sqrt(independent_views)
    return np.asarray(1 / (1 + np.exp(-odds)))


def in_heap(landmarks: Array) -> Array:
    """Whether each landmark stands for a part of a dense heap, and not for one object."""
    return np.asarray(landmarks['crowded'] > landmarks['mass'] / 2)


def heap_counts(landmarks: Array) -> Array:
    """The mean mass that frames put on each landmark."""
    return np.asarray(landmarks['mass'] / landmarks['views'])


class Landmarks:
    """`rows` has a LANDMARK for each. Its size follows the things seen, and not the time."""

    def __init__(self, rows: Array | None = None, pictures: dict[int, bytes] | None = None) -> None:
        self.rows = np.zeros(0, LANDMARK) if rows is None else rows
        self.pictures = pictures or {}
        """A small JPEG for most of the landmarks, by their ids."""
        self._recent: deque[Look] = deque(maxlen=64)

    def add(
        self,
        look: Look,
        detections: Array,
        pictures: Sequence[bytes],
        rooms_at: Callable[[Array], Array],
    ) -> None:
        """Take a frame's detections, whose labels are those of the landmarks."""
        view = look.view
        offsets = self.rows['point'] - view.position
        reach = 2 * view.farthest + 2
        nearby = np.einsum('ij,ij->i', offsets, offsets) < reach**2
        nearby &= np.isin(self.rows['label'], look.labels)
        rows = self.rows[nearby]

        rays = np.column_stack([detections['ray'], np.ones(len(detections))]) @ view.pose[:3, :3].T
        points = view.position + rays * detections['depth'][:, None]
        heaped = _heaped(points, detections['label'])
        owners = _match(rows, look, detections, rays, points, heaped)
        motion.match_leaps(rows, owners, points, detections, heaped, look.time, view, self._views)

        new = (owners < 0) & (detections['depth'] <= view.farthest)
        owners[new] = len(rows) + np.arange(new.sum())
        rows = np.concatenate([rows, self._born(look, detections[new], points[new], heaped[new])])

        followed = (owners >= 0) & ~heaped & np.isfinite(detections['depth'])
        motion.follow(
            rows,
            owners[followed],
            points[followed],
            detections[followed],
            look.time,
            view,
            self._views,
        )
        improved = _weigh(rows, look, owners, detections, points, heaped)
        for index in np.flatnonzero(improved[: len(pictures)] & ~heaped[: len(pictures)]).tolist():
            self.pictures[int(rows['id'][owners[index]])] = pictures[index]

        gone = motion.accounted_for(rows, look.time, look.share * FULL_STEP, view, rooms_at)
        gone |= (presence(rows) < 0.05) & (look.time - rows['time'] > MEMORY)
        for number in rows['id'][gone].tolist():
            self.pictures.pop(number, None)
        self.rows = np.concatenate([self.rows[~nearby], rows[~gone]])
        self._remember(look)

    def move(self, jump: Array, since: float) -> None:
        """Carry what was found from this time on along with a 4×4 jump of the localiser."""
        rows, moved = self.rows, self.rows['time'] >= since
        for name in 'point', *motion.POINTS:
            rows[name][moved] = rows[name][moved] @ jump[:3, :3].T + jump[:3, 3]
        places = rows['seen_from'][moved]
        places[:, :2] = places[:, :2] @ jump[:2, :2].T + jump[:2, 3]
        places[:, 2] += np.arctan2(jump[1, 0], jump[0, 0])
        rows['seen_from'][moved] = places
        for index, look in enumerate(list(self._recent)):
            view = replace(look.view, pose=jump @ look.view.pose)
            self._recent[index] = look._replace(view=view)

    def _views(self, since: float) -> list[PosedView]:
        return [look.view for look in self._recent if look.time >= since]

    def _remember(self, look: Look) -> None:
        """Keep about one look for each FULL_STEP of each camera, with the weight of them all."""
        for index in range(len(self._recent) - 1, max(len(self._recent) - 4, -1), -1):
            kept = self._recent[index]
            alike = kept.share + look.share <= 1 and kept.labels == look.labels
            if alike and np.allclose(kept.view.pose, look.view.pose, atol=0.3):
                self._recent[index] = kept._replace(share=kept.share + look.share)
                return
        self._recent.append(look)

    def _born(self, look: Look, detections: Array, points: Array, heaped: Array) -> Array:
        """New landmarks. The recent frames that could have seen them, and did not, count too."""
        rows = np.zeros(len(points), LANDMARK)
        if not len(rows):
            return rows
        rows['scatter'] = USUAL_SCATTER
        rows['id'] = self.rows['id'].max(initial=0) + 1 + np.arange(len(rows))
        rows['label'], rows['point'], rows['updated'] = detections['label'], points, look.time
        reach = np.where(heaped, np.inf, 1.1 * np.linalg.norm(points - look.view.position, axis=1))
        for earlier in self._recent:
            if (age := look.time - earlier.time) < 2 * MEMORY:
                weights = earlier.view.weights(points)
                weights[np.linalg.norm(points - earlier.view.position, axis=1) > reach] *= TOO_FAR
                if earlier.labels != look.labels:
                    weights *= np.isin(rows['label'], earlier.labels)
                rows['views'] += weights * (earlier.share * np.exp(-age / MEMORY))
        motion.start(rows, look.time, look.view, self._views)
        return rows


def _heaped(points: Array, labels: Array) -> Array:
    """Which detections lie in a dense heap of their class."""
    heaped, placed = np.zeros(len(points), bool), np.isfinite(points[:, 0])
    if placed.sum() > 3:
        apart = np.column_stack([points, 10.0 * labels])[placed]
        heaped[placed] = cKDTree(apart).query(apart, [4])[0][:, 0] < HEAP
    return heaped


def _match(
    rows: Array, look: Look, detections: Array, rays: Array, points: Array, heaped: Array
) -> Array:
    """The index of each detection's landmark, or -1."""
    view, owners = look.view, np.full(len(detections), -1)
    if not (len(rows) and len(detections)):
        return owners
    predicted, doubt = motion.predict(rows, look.time)
    followed = np.isfinite(doubt)
    visible = view.weights(rows['point']) > 0

    # In a heap nothing can be told apart, so mass simply goes to the nearest landmark.
    if heaped.any() and visible.any():
        known = np.column_stack([rows['point'], 10.0 * rows['label']])[visible]
        asked = np.column_stack([points, 10.0 * detections['label']])[heaped]
        distances, nearest = cKDTree(known).query(asked)
        owners[heaped] = np.where(distances < HEAP / 2, np.flatnonzero(visible)[nearest], -1)

    # Elsewhere one landmark takes one detection, so things that a frame shows together stay apart.
    asking = np.flatnonzero(~heaped)
    margins = view.margins(rows['point'])
    offered = np.flatnonzero(followed | (margins > -2 * EDGE))
    if not (len(asking) and len(offered)):
        return owners
    depths, rays, rows = detections['depth'][asking], rays[asking], rows[offered]
    costs = _costs(rows['point'], 0.0, view, rays, depths) / _tightness(rows, look.time) ** 2
    # One that is out of sight may still show a part of itself, but not far from where it is.
    cut = np.outer(~(view.margins(points[asking]) > EDGE), margins[offered] <= 0)
    costs[~(visible[offered] | cut)] *= 2
    costs[:, rows['moving']] = np.inf
    following = _costs(predicted[offered], doubt[offered], view, rays, depths)
    tight = np.where(rows['moving'], 1, _tightness(rows, look.time))
    costs = np.fmin(costs, following / tight**2 + 0.05)
    costs[detections['label'][asking, None] != rows['label']] = np.inf
    # Among those near enough, prefer a landmark that is sure, and one of the same colour.
    unlike = motion.unlikeness(detections['colour'][asking, None], rows['colour']) * rows['moving']
    costs[(unlike > 1) & (look.time - rows['time'] > motion.FOLLOWED)] = np.inf
    doubts = 0.2 * (1 - np.minimum(presence(rows) / PRESENT, 1)) + 0.8 * np.minimum(unlike, 1)
    first, second = linear_sum_assignment(
        np.where(costs < 1, costs + doubts, 1.3 + 0.7 * rows['moving'].any())
    )
    good = costs[first, second] < 1
    owners[asking[first[good]]] = offered[second[good]]
    return owners


def _tightness(rows: Array, time: float) -> Array:
    """The share of the usual distance that each landmark allows. Small things scatter little.

    After a while it allows all of it, because the localiser may since have drifted.
    """
    sums, numbers = np.bincount(rows['label'], rows['scatter']), np.bincount(rows['label'])
    scatter = np.maximum(rows['scatter'], sums[rows['label']] / numbers[rows['label']])
    return np.where(time - rows['time'] < MEMORY, np.clip(scatter / USUAL_SCATTER, TIGHTEST, 1), 1)


def _costs(
    places: Array, doubt: Array | float, view: PosedView, rays: Array, depths: Array
) -> Array:
    """The squared distance of each detection (row) from each place, as a share of the allowed."""
    lengths = np.linalg.norm(rays, axis=1, keepdims=True)
    offsets = places - view.position
    along = rays / lengths @ offsets.T
    across = np.square(offsets).sum(axis=1) - np.square(along)
    costs = across / np.square(ACROSS[0] + ACROSS[1] * along + doubt)
    deeper = np.square((along - depths[:, None] * lengths) / (ALONG[0] + ALONG[1] * along + doubt))
    # Without depth, a detection can only confirm a landmark that lies close to its ray.
    costs = np.where(np.isnan(depths[:, None]), 0.3 + 4 * costs, costs + deeper)
    return np.where(along > 0, costs, np.inf)


def _weigh(
    rows: Array, look: Look, owners: Array, detections: Array, points: Array, heaped: Array
) -> Array:
    """Add the frame to the landmarks' sums. Return which detections are their best views yet."""
    view, matched = look.view, owners >= 0
    owner, detections, points = owners[matched], detections[matched], points[matched]
    is_found = np.bincount(owner, minlength=len(rows)) > 0
    placed = np.isfinite(points[:, 0]) & (detections['depth'] <= view.farthest)
    weights = view.weights(rows['point'])
    unseen = placed & (weights[owner] == 0)
    weights[owner[unseen]] = view.weights(points[unseen])
    weights[is_found] = np.maximum(weights[is_found], 1e-4)
    distances = np.linalg.norm(rows['point'] - view.position, axis=1)
    rows['reach'] = np.maximum(rows['reach'], distances * is_found)
    weights[(distances > 1.1 * rows['reach']) & ~in_heap(rows)] *= TOO_FAR
    # Someone who has walked on is probably still about, and is not missed at once.
    weights[~is_found & rows['moving'] & (look.time - rows['time'] < motion.GRACE)] = 0

    in_view = weights > 0
    faded = np.exp((rows['updated'] - look.time) / MEMORY)
    least = np.minimum(rows['best'] / np.maximum(rows['views'], 1e-9), 1)
    kept = np.where(in_view, np.maximum(faded, least), 1)
    for name in 'views', 'found', 'mass', 'crowded':
        rows[name] *= kept
    rows['best'], rows['updated'][in_view] = np.maximum(rows['best'], weights), look.time

    def summed(values: Array) -> Array:
        return np.bincount(owner, values, len(rows))

    missed = np.flatnonzero(in_view & ~is_found & ~in_heap(rows))
    added = weights * look.share
    added[missed[view.sees_through(rows['point'][missed])]] *= EMPTY
    sure = added * np.minimum(summed(detections['confidence']) / SURE, 1)
    rows['views'] += added
    rows['hits'] += look.share * is_found
    rows['found'] += sure
    rows['mass'] += added * summed(detections['mass'])
    rows['crowded'] += added * summed(detections['mass'] * heaped[matched])
    rows['time'][is_found], rows['stamp'][is_found] = look.time, look.stamp
    pulled = owner[placed]
    steps = points[placed] - rows['point'][pulled]
    rows['scatter'][pulled] += 0.3 * (np.linalg.norm(steps, axis=1) - rows['scatter'][pulled])
    rows['point'][pulled] += steps * (sure[pulled] / rows['found'][pulled])[:, None]

    quality = weights[owner] * detections['confidence']
    better = placed & (
        quality > rows['picture_weight'][owner] * np.where(rows['moving'][owner], 0, 1)
    )
    rows['picture_weight'] *= np.where(in_view, faded, 1)
    rows['picture_weight'][owner[better]] = quality[better]
    rows['seen_from'][owner[better]] = view.goals_facing(rows['point'][owner[better]])
    improved = np.zeros(len(owners), bool)
    improved[matched] = better
    return improved
