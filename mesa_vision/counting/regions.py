"""The part of a density that lies inside a polygon."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

LINES = 8
"""Scan lines in each row of cells."""


def polygon_sums(
    cells: NDArray[Any], polygons: list[NDArray[np.float64]], size: tuple[int, int]
) -> list[float]:
    """Integrate cells that cover an image of (width, height) over polygons in its pixels.

    By Green's theorem, each edge adds or takes away the mass to its left. Polygons that share an
    edge therefore share no mass.
    """
    rows, columns = cells.shape
    if not polygons:
        return []
    before = np.cumsum(cells, axis=1, dtype=np.float64)
    lines = (np.arange(rows * LINES) + 0.5) / LINES
    sums = []
    for polygon in polygons:
        corners = (polygon + 0.5) * np.divide((columns, rows), size)
        total = area = 0.0
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0)):
            area += x0 * y1 - x1 * y0
            y = lines[(lines >= min(y0, y1)) & (lines < max(y0, y1))]
            x = np.clip(x0 + (x1 - x0) * (y - y0) / (y1 - y0 or 1), 0, columns)
            row, column = y.astype(int), np.minimum(x.astype(int), columns - 1)
            left = before[row, column] - cells[row, column] * (column + 1 - x)
            total += np.sign(y1 - y0) * left.sum() / LINES
        sums.append(float(np.sign(area) * total))
    return sums
