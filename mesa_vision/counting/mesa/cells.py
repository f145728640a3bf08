"""Features summed over a grid of cells: all that the learner needs to know of an image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mesa_vision.compiled import compiled

Doubles = NDArray[np.float64]


class Cells(Protocol):
    """A feature vector for each cell of a grid."""

    @property
    def features(self) -> int:
        """The length of the vectors."""

    def density(self, weights: Doubles) -> NDArray[Any]:
        """Return w'x for each cell."""

    def signed_sum(self, signs: NDArray[np.float32]) -> Doubles:
        """Return the sum of x times each cell's sign."""


@dataclass(frozen=True)
class DenseCells:
    """Real-valued features, as a (rows, columns, features) array."""

    values: NDArray[Any]

    @property
    def features(self) -> int:
        return int(self.values.shape[2])

    def density(self, weights: Doubles) -> NDArray[Any]:
        flat = self.values.reshape(-1, self.features) @ weights.astype(self.values.dtype)
        return np.reshape(flat, self.values.shape[:2])

    def signed_sum(self, signs: NDArray[np.float32]) -> Doubles:
        return np.asarray(signs.ravel() @ self.values.reshape(-1, self.features), np.float64)


@dataclass(frozen=True)
class SparseCells:
    """Pooled one-hot features, as compressed sparse rows: one row for each cell."""

    shape: tuple[int, int]
    features: int
    starts: NDArray[np.uint32]
    indices: NDArray[np.uint16]
    amounts: NDArray[np.float32]

    @classmethod
    def pool(cls, codes: NDArray[Any], size: int, weights: NDArray[Any], cell: int) -> SparseCells:
        """Pool (maps, height, width) codes below `size`, each point counting its weight."""
        maps, height, width = codes.shape
        rows = _pool(
            np.ascontiguousarray(codes.transpose(1, 2, 0)),
            size,
            np.ascontiguousarray(weights, np.float32),
            cell,
        )
        return cls((-(-height // cell), -(-width // cell)), maps * size, *rows)

    def density(self, weights: Doubles) -> NDArray[Any]:
        return np.reshape(_multiply(self.starts, self.indices, self.amounts, weights), self.shape)

    def signed_sum(self, signs: NDArray[np.float32]) -> Doubles:
        total = np.zeros(self.features)
        _accumulate(self.starts, self.indices, self.amounts, signs.ravel(), total)
        return total


def pooled(points: NDArray[Any], cell: int) -> NDArray[Any]:
    """Sum the first two axes over square cells. Those at the far edges may be smaller."""
    for axis in 0, 1:
        points = np.add.reduceat(points, np.arange(0, points.shape[axis], cell), axis)
    return points


@compiled()
def _pool(codes: Any, size: int, weights: Any, cell: int) -> tuple[Any, Any, Any]:
    height, width, maps = codes.shape
    starts = np.zeros(-(-height // cell) * -(-width // cell) + 1, np.uint32)
    indices, amounts = np.empty(codes.size + 1, np.uint16), np.empty(codes.size, np.float32)
    sums = np.zeros(maps * size, np.float32)
    used = row = 0
    for top in range(0, height, cell):
        for left in range(0, width, cell):
            first = used
            for y in range(top, min(top + cell, height)):
                for x in range(left, min(left + cell, width)):
                    for m in range(maps if weights[y, x] > 0 else 0):
                        feature = np.uint64(m * size + codes[y, x, m])
                        indices[used] = feature
                        used += sums[feature] == 0  # kept the first time only, without a branch
                        sums[feature] += weights[y, x]
            for k in range(first, used):
                amounts[k], sums[indices[k]] = sums[indices[k]], 0
            row += 1
            starts[row] = used
    return starts, indices[:used].copy(), amounts[:used].copy()


@compiled(fastmath=True)
def _multiply(starts: Any, indices: Any, amounts: Any, weights: Doubles) -> Doubles:
    density = np.empty(len(starts) - 1)
    for row in range(len(density)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += amounts[k] * weights[indices[k]]
        density[row] = total
    return density


@compiled()
def _accumulate(starts: Any, indices: Any, amounts: Any, signs: Any, total: Doubles) -> None:
    for row, sign in enumerate(signs):
        if sign:
            for k in range(starts[row], starts[row + 1]):
                total[indices[k]] += sign * amounts[k]
