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

from mesa_vision.mapping import association, motion
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.visibility import PosedView

LANDMARK = np.dtype(
    [
        ('id', np.int64),
        ('label', np.int32),
        ('point', float, 3),
        ('views', float),  # The sum of the weights of the frames that could have seen it.
        ('found', float),  # The same, times how sure each frame was that it is there.
        ('mass', float),  # The same, times the density that each frame put on it.
        ('crowded', float),  # The part of `mass` that lay in a dense heap.
        ('best', float),  # The greatest weight of a frame.
        ('information', np.float32, (3, 3)),  # The inverse of the point's covariance.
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
POOR = 0.2
"""A view with less than this share of the best one's weight cannot refute an older landmark."""
EMPTY = 4.0
"""A miss weighs this much more if the depth shows empty space where the thing was."""
DEPTH_TRUST = 0.1
"""The weight of a detection's place along its ray, as a share of that across it."""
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
        self._next_id = int(self.rows['id'].max(initial=0)) + 1
        self._recent: deque[Look] = deque(maxlen=64)

    def add(
        self,
        look: Look,
        detections: Array,
        pictures: Sequence[bytes],
        rooms_at: Callable[[Array], Array],
    ) -> None:
        """Take a frame's detections, whose labels are those of the landmarks."""
        view, time = look.view, look.time
        offsets = self.rows['point'] - view.position
        nearby = np.einsum('ij,ij->i', offsets, offsets) < (2 * view.farthest + 2) ** 2
        nearby &= np.isin(self.rows['label'], look.labels)
        rows = _plain(self.rows)[nearby].view(LANDMARK)

        # Find each detection's landmark, or make a new one.
        rays = np.column_stack([detections['ray'], np.ones(len(detections))]) @ view.pose[:3, :3].T
        points, labels = view.position + rays * detections['depth'][:, None], detections['label']
        heaped, owners = association.in_heaps(points, labels), np.full(len(detections), -1)
        if heaped.any():
            owners[heaped] = association.nearest_in_heap(rows, view, points[heaped], labels[heaped])
        if (single := ~heaped).any():
            doubts = 1 - np.minimum(presence(rows) / PRESENT, 1)
            owners[single] = association.one_to_one(
                rows, doubts, view, time, detections[single], rays[single]
            )
        single &= np.isfinite(detections['depth'])
        motion.match_leaps(rows, owners, points, labels, single, time, view, self._views)
        new = (owners < 0) & (detections['depth'] <= view.farthest)
        owners[new] = len(rows) + np.arange(new.sum())
        rows = _joined(rows, self._born(look, labels[new], points[new], heaped[new]))

        # Add the frame to the evidence on each landmark's motion, presence, place and picture.
        single &= owners >= 0
        motion.follow(
            rows, owners[single], points[single], detections[single], time, view, self._views
        )
        matched = owners >= 0
        weights = _weigh(
            rows, look, owners[matched], detections[matched], points[matched], heaped[matched]
        )
        placed = np.flatnonzero(matched & (detections['depth'] <= view.farthest))
        quality = weights[owners[placed]] * detections['confidence'][placed]
        _locate(rows, view, owners[placed], points[placed], quality * look.share)
        better = (quality > rows['picture_weight'][owners[placed]]) | rows['moving'][owners[placed]]
        seen_best = owners[placed[better]]
        rows['picture_weight'][seen_best] = quality[better]
        rows['seen_from'][seen_best] = view.goals_facing(rows['point'][seen_best])
        for index in placed[better & single[placed] & (placed < len(pictures))].tolist():
            self.pictures[int(rows['id'][owners[index]])] = pictures[index]

        # Drop those that have left, and those that are surely not there.
        gone = motion.accounted_for(rows, time, look.share * FULL_STEP, view, rooms_at)
        gone |= (presence(rows) < 0.05) & (time - rows['time'] > MEMORY)
        for number in rows['id'][gone].tolist():
            self.pictures.pop(number, None)
        self.rows = _joined(_plain(self.rows)[~nearby], _plain(rows)[~gone])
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

    def _born(self, look: Look, labels: Array, points: Array, heaped: Array) -> Array:
        """New landmarks. The recent frames that could have seen them, and did not, count too."""
        rows = np.zeros(len(points), LANDMARK)
        if not len(rows):
            return rows
        rows['scatter'] = association.USUAL_SCATTER
        rows['id'] = self._next_id + np.arange(len(rows))
        self._next_id += len(rows)
        rows['label'], rows['point'], rows['updated'] = labels, points, look.time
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


def _weigh(
    rows: Array, look: Look, owners: Array, detections: Array, points: Array, heaped: Array
) -> Array:
    """Add the frame to the sums of the landmarks that it could have seen. Return its weights."""
    view, time, places = look.view, look.time, rows['point']
    found = np.bincount(owners, minlength=len(rows)) > 0
    weights = view.weights(places)
    hidden = (weights[owners] == 0) & np.isfinite(points[:, 0])
    weights[owners[hidden]] = view.weights(points[hidden]) / 2
    weights[found] = np.maximum(weights[found], 1e-4)

    # Not every miss speaks against a landmark, and some speak more than others.
    distances = np.linalg.norm(places - view.position, axis=1)
    rows['reach'] = np.maximum(rows['reach'], distances * found)
    missed, ages = (weights > 0) & ~found & ~in_heap(rows), time - rows['time']
    empty = np.zeros(len(rows), bool)
    empty[missed] = view.sees_through(places[missed])
    weights[missed & (distances > 1.1 * rows['reach'])] *= TOO_FAR
    weights[missed & ~empty & (ages > MEMORY) & (weights < POOR * rows['best'])] = 0
    weights[missed & rows['moving'] & (ages < motion.GRACE)] = 0

    in_view = weights > 0
    faded = np.where(in_view, np.exp((rows['updated'] - time) / MEMORY), 1)
    kept = np.maximum(faded, np.minimum(rows['best'] / np.maximum(rows['views'], 1e-9), 1))
    for name in 'views', 'found', 'mass', 'crowded':
        rows[name] *= kept
    rows['information'] *= (kept * ~rows['moving'])[:, None, None]
    rows['picture_weight'] *= faded

    def summed(values: Array) -> Array:
        return np.bincount(owners, values, len(rows))

    # On a later visit, a miss says more the more reliably the thing used to be found.
    surprise = 1 + missed * (ages > MEMORY) * presence(rows) ** 2
    added = weights * look.share * np.where(empty, EMPTY, surprise)
    rows['views'] += added
    rows['found'] += added * np.minimum(summed(detections['confidence']) / SURE, 1)
    rows['mass'] += added * summed(detections['mass'])
    rows['crowded'] += added * summed(detections['mass'] * heaped)
    rows['hits'] += look.share * found
    rows['best'], rows['updated'][in_view] = np.maximum(rows['best'], weights), time
    rows['time'][found], rows['stamp'][found] = time, look.stamp
    return weights


def _locate(rows: Array, view: PosedView, owners: Array, points: Array, weights: Array) -> None:
    """Move landmarks towards their detections, by least squares over all the frames.

    A ray's direction is surer than the depth along it, so views from two sides triangulate.
    """
    steps, rays = points - rows['point'][owners], points - view.position
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    trust = np.eye(3) - (1 - DEPTH_TRUST) * rays[:, :, None] * rays[:, None]
    trust *= np.maximum(weights, 1e-9)[:, None, None]
    rows['information'][owners] += trust
    rows['point'][owners] += np.linalg.solve(rows['information'][owners], trust @ steps[..., None])[
        ..., 0
    ]
    gains = np.maximum(0.3, 1 / (1 + rows['hits'][owners])) * steps.any(axis=1)
    rows['scatter'][owners] += gains * (np.linalg.norm(steps, axis=1) - rows['scatter'][owners])


def _plain(rows: Array) -> Array:
    """The rows as plain bytes, which numpy copies many times faster than field by field."""
    return rows.view(f'V{LANDMARK.itemsize}')


def _joined(first: Array, second: Array) -> Array:
    return np.concatenate([_plain(first), _plain(second)]).view(LANDMARK)
