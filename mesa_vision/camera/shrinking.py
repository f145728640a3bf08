"""OpenCV's INTER_AREA for 8-bit colour, several times faster at ratios that are not whole.

OpenCV averages along each row first, one value at a time. Averaging down the columns first takes
whole rows at once, and leaves fewer rows for the slow direction.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.compiled import compiled


def shrunk(image: Image, size: tuple[int, int]) -> Image:
    """Average a bgr8 image down to (width, height)."""
    height, width, _ = image.shape
    rows = np.ascontiguousarray(image).reshape(height, 3 * width)
    rows.flags.writeable = False  # As a message's pixels are, or numba would compile twice.
    result = np.empty((size[1], size[0], 3), np.uint8)
    _average(rows, *_overlaps(height, size[1]), *_overlaps(width, size[0]), result)
    return result


@lru_cache(maxsize=32)
def _overlaps(old: int, new: int) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """For each new pixel, the first of a run of old ones, and the share that each has in it."""
    edges, run = np.arange(new + 1) * old / new, min(math.ceil(old / new) + 1, old)
    firsts = np.minimum(edges[:-1].astype(int), old - run)
    borders = np.clip(firsts[:, None] + np.arange(run + 1), edges[:-1, None], edges[1:, None])
    return firsts.astype(np.uint32), (np.diff(borders) * new / old).astype(np.float32)


@compiled(fastmath=True)
def _average(rows: Any, tops: Any, down: Any, lefts: Any, across: Any, result: Any) -> None:
    sums = np.empty(rows.shape[1], np.float32)
    for y in range(len(tops)):
        sums[:] = 0
        for k in range(down.shape[1]):
            row, share = rows[tops[y] + k], down[y, k]
            for at in range(len(sums) if share else 0):
                sums[at] += share * np.float32(row[at])
        for x in range(len(lefts)):
            blue = green = red = np.float32(0)
            for k in range(across.shape[1]):
                first = 3 * (lefts[x] + k)
                # An unsigned index spares the check for a negative one.
                blue += across[x, k] * sums[np.uint64(first)]
                green += across[x, k] * sums[np.uint64(first + 1)]
                red += across[x, k] * sums[np.uint64(first + 2)]
            result[y, x, 0] = np.rint(blue)
            result[y, x, 1] = np.rint(green)
            result[y, x, 2] = np.rint(red)
