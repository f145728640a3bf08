"""The cells of floor that the cameras have seen, and what stands on them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.visibility import CELL, PosedView

FLOOR_CELL = np.dtype(
    [
        ('key', np.int64),  # Its two indices as one number.
        ('time', float),  # When it was last seen, on the site's clock.
        ('stamp', float),  # The stamp of that frame in seconds, or NaN.
        ('counters', np.uint64),  # A bit for each counter or detector that has seen it.
        ('driven', bool),  # Whether the robot counted from there.
        # These two are 1 when such a surface was just seen there, and fade with views without it.
        ('wall', np.float32),
        ('furniture', np.float32),
    ]
)
FADING = 0.9


class SeenFloor:
    """`cells` is sorted by key. Its size follows the area, and not the time."""

    def __init__(self, cells: Array | None = None) -> None:
        self.cells = np.zeros(0, FLOOR_CELL) if cells is None else cells

    @property
    def points(self) -> Array:
        """The (n, 2) centres of the cells."""
        indices = np.ascontiguousarray(self.cells['key']).view(np.int32).reshape(-1, 2)
        return np.asarray((indices + 0.5) * CELL)

    def add(
        self,
        view: PosedView,
        counter: int,
        time: float,
        stamp: float,
        outdated: Sequence[int],
        since: float,
    ) -> None:
        """Note what a frame saw for the counter of this number.

        The `outdated` counters lose the cells that were last seen before the time `since`.
        """
        seen = view.floor()
        at = self.rows_of(np.vstack([seen[:, :2], np.floor(view.position[:2] / CELL)]))
        cells = self.cells
        for number in outdated:
            cells['counters'][at[cells['time'][at] < since]] &= ~counter_bit(number)
        cells['time'][at], cells['stamp'][at], cells['driven'][at[-1]] = time, stamp, True
        cells['counters'][at] |= counter_bit(counter)
        for name, there in ('wall', seen[:, 2]), ('furniture', seen[:, 3]):
            cells[name][at[:-1]] = np.maximum(FADING * cells[name][at[:-1]], there)

    def moved(self, motion: Array) -> SeenFloor:
        """The floor after a 4×4 motion. Each cell is taken at four points, to leave no gaps."""
        corners = CELL / 4 * np.array([[[1, 1]], [[1, -1]], [[-1, 1]], [[-1, -1]]])
        points = (self.points + corners).reshape(-1, 2) @ motion[:2, :2].T + motion[:2, 3]
        cells = np.tile(self.cells, 4)
        cells['key'] = _keys(np.floor(points / CELL))
        return SeenFloor(cells[np.unique(cells['key'], return_index=True)[1]])

    def rows_of(self, indices: Array) -> Array:
        """The row of each of (n, 2) cells. New ones are added."""
        keys = _keys(indices)
        known = np.append(self.cells['key'], np.iinfo(np.int64).max)
        at = np.searchsorted(known, keys)
        if len(missing := np.unique(keys[known[at] != keys])):
            new = np.zeros(len(missing), FLOOR_CELL)
            new['key'], new['stamp'] = missing, np.nan
            # As plain bytes, numpy copies the rows many times faster than field by field.
            plain = f'V{FLOOR_CELL.itemsize}'
            grown = np.insert(self.cells.view(plain), known.searchsorted(missing), new.view(plain))
            self.cells, at = grown.view(FLOOR_CELL), at + np.searchsorted(missing, keys)
        return at


def counter_bit(counter: int) -> np.uint64:
    """The bit of a cell's `counters` for the counter of this number."""
    return np.uint64(1 << counter % 64)


def _keys(indices: Array) -> Array:
    return np.ascontiguousarray(indices, np.int32).view(np.int64).ravel()
