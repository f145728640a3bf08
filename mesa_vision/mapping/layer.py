"""What was seen in the world: counts at points, and cells of floor, each with its time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mesa_vision.mapping.grid import Array

CELL = 0.1
"""The side of a voxel and of a cell of floor, in metres."""
FAINTEST = 5e-4
"""A voxel's count below this is not kept."""
GOOD_ENOUGH = 0.3
"""A view replaces a recent one in full if it has this share of its quality, and else in part."""
OBJECTS = np.dtype([('point', float, 3), ('count', np.float32), ('time', float)])
FLOOR = np.dtype([('cell', np.int32, 2), ('wall', bool), ('quality', np.float32), ('time', float)])


@dataclass(frozen=True)
class Layer:
    """Times are seconds on the patrol's own clock."""

    objects: Array = field(default_factory=lambda: np.zeros(0, OBJECTS))
    floor: Array = field(default_factory=lambda: np.zeros(0, FLOOR))

    @classmethod
    def of(cls, objects: Array, floor: Array) -> Layer:
        """Keep one record of each cell of floor: the latest, and of those the best seen."""
        walls = floor[floor['wall']]
        floor = floor[np.lexsort((-floor['quality'], -floor['time']))]
        floor = floor[np.unique(_keys(floor['cell']), return_index=True)[1]]
        at = np.searchsorted(_keys(floor['cell']), _keys(walls['cell']))
        floor['wall'][at[floor['time'][at] == walls['time']]] = True
        return cls(objects, floor)

    @classmethod
    def joined(cls, layers: Sequence[Layer]) -> Layer:
        """Several as one."""
        objects = np.concatenate([layer.objects for layer in (cls(), *layers)])
        return cls.of(objects, np.concatenate([layer.floor for layer in (cls(), *layers)]))

    def __add__(self, other: Layer) -> Layer:
        return Layer.joined([self, other])

    @property
    def object_points(self) -> Array:
        """(n, 2), seen from above."""
        return self.objects['point'][:, :2]

    @property
    def floor_points(self) -> Array:
        """The (n, 2) centres of the cells."""
        return np.asarray((self.floor['cell'] + 0.5) * CELL)

    def updated(self, new: Layer, quality: Callable[[Array], Array], since: float) -> Layer:
        """Replace what was seen again. But a poor view yields to a good one from `since` on.

        `quality` tells how well the new layer's frames saw each of (n, 3) points.
        """
        recent = self.floor[self.floor['time'] >= since]
        keys, enough = _keys(recent['cell']), np.append(GOOD_ENOUGH * recent['quality'], 0)

        def share(cells: Array, new_quality: Array) -> Array:
            at = np.where(np.isin(_keys(cells), keys), np.searchsorted(keys, _keys(cells)), -1)
            return np.asarray(np.minimum(new_quality / np.maximum(enough[at], 1e-20), 1))

        old_objects, new_objects = self.objects.copy(), new.objects.copy()
        old, fresh = (
            share(np.floor(each.object_points / CELL), quality(each.objects['point']))
            for each in (self, new)
        )
        old_objects['count'] *= 1 - old
        new_objects['count'] *= fresh
        objects = _one_for_each_voxel(np.append(old_objects, new_objects))
        floor = new.floor[share(new.floor['cell'], np.maximum(new.floor['quality'], 1e-19)) == 1]
        return Layer.of(objects[np.abs(objects['count']) >= FAINTEST], np.append(self.floor, floor))

    def moved(self, motion: Array, since: float) -> Layer:
        """The objects seen from this time on follow a 4×4 motion."""
        objects = self.objects.copy()
        recent = objects['time'] >= since
        objects['point'][recent] = objects['point'][recent] @ motion[:3, :3].T + motion[:3, 3]
        return Layer(objects, self.floor)

    def covers(self, points: Array) -> Array:
        """Whether the floor was seen under each point."""
        return np.isin(_keys(np.floor(points[:, :2] / CELL)), _keys(self.floor['cell']))

    def where(self, keep: Callable[[Array, Array], Array]) -> Layer:
        """The objects and floor for which `keep(points, times)` is true."""
        return Layer(
            self.objects[keep(self.object_points, self.objects['time'])],
            self.floor[keep(self.floor_points, self.floor['time'])],
        )

    def split(self, rooms_at: Callable[[Array], Array]) -> dict[int, Layer]:
        """Its part in each room."""
        objects, floor = rooms_at(self.object_points), rooms_at(self.floor_points)
        return {
            room: Layer(self.objects[objects == room], self.floor[floor == room])
            for room in np.union1d(objects, floor).tolist()
        }


def _one_for_each_voxel(objects: Array) -> Array:
    """Each voxel's largest record takes the others' counts, or repeated visits would pile up."""
    objects = objects[np.argsort(-np.abs(objects['count']), kind='stable')]
    voxels = np.floor(objects['point'] / CELL).astype(np.int64)
    columns = np.unique(_keys(voxels[:, :2]), return_inverse=True)[1]
    keys = columns * 2**32 + voxels[:, 2]
    _, first, voxel = np.unique(keys, return_index=True, return_inverse=True)
    merged: Array = objects[first]
    merged['count'] = np.bincount(voxel, objects['count'], len(first))
    return merged


def _keys(cells: Array) -> Array:
    """One number for each of (n, 2) cells."""
    return np.ascontiguousarray(cells, np.int32).view(np.int64).ravel()
