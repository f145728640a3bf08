"""The MESA distance: the largest absolute sum of a difference over all boxes.

In the integral image, the boxes between rows a and b are the rises and falls of the vector
row[b] - row[a], and the largest absolute one is its spread, max minus min. The spread obeys the
triangle inequality, so a block of rows is ruled out from its middle row and its radius alone.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_vision.compiled import compiled
from mesa_vision.counting.mesa.cells import Doubles
from mesa_vision.errors import InputError

EITHER_SIGN = 0


class Box(NamedTuple):
    """Rows top:bottom and columns left:right, with the sum over them."""

    top: int
    left: int
    bottom: int
    right: int
    excess: float


def mesa_distance(f: ArrayLike, g: ArrayLike) -> float:
    """Return the exact MESA distance between two 2D arrays of one shape."""
    table, radii, block, _ = _prepare(f, g)
    return float(_search(table, radii, block, EITHER_SIGN, 0.0)[0])


def worst_boxes(difference: ArrayLike, floor: float = 0.0) -> tuple[Box, Box]:
    """Return the boxes with the largest positive and the largest negative sum.

    A sign with no sum beyond `floor` gets an empty box. A high floor speeds up the search.
    """
    table, radii, block, turned = _prepare(difference, np.zeros(np.shape(difference)))
    boxes = []
    for sign in 1, -1:
        _, a, b = _search(table, radii, block, sign, float(floor))
        excess, first, last = _rise(table[a], table[b], sign)
        corners = (first, a, last, b) if turned else (a, first, b, last)
        boxes.append(Box(*corners, sign * excess))
    return boxes[0], boxes[1]


def worst_signs(difference: Doubles, window: int) -> NDArray[np.float32]:
    """Cut an array into windows, and mark each one's worst box with the sign of its sum.

    The marks times the array then add up to the sum of the windows' MESA distances. The answer
    has a second layer, which marks each window's worst box of the other sign.
    """
    signs = np.zeros((2, *difference.shape), np.float32)
    _mark_windows(np.ascontiguousarray(difference, np.float64), window, signs)
    return signs


def _prepare(first: ArrayLike, second: ArrayLike) -> tuple[Doubles, Doubles, int, bool]:
    """Integrate first - second, turned if it is tall: the search is quadratic in the rows."""
    f, g = np.asarray(first), np.asarray(second)
    if f.ndim != 2 or f.shape != g.shape:
        raise InputError(f'MESA needs two 2D arrays of one shape, not {f.shape} and {g.shape}')
    turned = f.shape[0] > 2 * f.shape[1]
    if turned:
        f, g = f.T, g.T
    kind = np.float32 if f.dtype == g.dtype == np.float32 else np.float64
    block = max(2, int(0.55 * f.shape[0] ** 0.5))
    table, radii = np.empty((f.shape[0] + 1, f.shape[1] + 1)), np.empty(f.shape[0] + 1)
    _integrate(np.ascontiguousarray(f, kind), np.ascontiguousarray(g, kind), block, table, radii)
    if not np.isfinite(table[-1, -1]):
        raise InputError('MESA needs finite values, but an array holds NaN or infinity')
    return table, radii, block, turned


@compiled()
def _mark_windows(difference: Doubles, window: int, signs: NDArray[np.float32]) -> None:
    height, width = difference.shape
    down, across = -(-height // window), -(-width // window)
    for k in range(down * across):
        top, bottom = k // across * height // down, (k // across + 1) * height // down
        left, right = k % across * width // across, (k % across + 1) * width // across
        part = difference[top:bottom, left:right].copy()
        block = max(2, int(0.55 * len(part) ** 0.5))
        table, radii = np.empty((len(part) + 1, right - left + 1)), np.empty(len(part) + 1)
        _integrate(part, np.zeros_like(part), block, table, radii)
        above, below = _search(table, radii, block, 1, 0.0), _search(table, radii, block, -1, 0.0)
        for sign, (_, a, b) in (1, above), (-1, below):
            _, first, last = _rise(table[a], table[b], sign)
            layer = int((above[0] >= below[0]) != (sign == 1))
            signs[layer, top + a : top + b, left + first : left + last] = sign


@compiled()
def _integrate(
    f: NDArray[Any], g: NDArray[Any], block: int, table: Doubles, radii: Doubles
) -> None:
    """Fill the integral image, and each row's spread from the middle row of its block."""
    rows = len(table)
    table[0] = 0.0
    for start in range(0, rows, block):
        stop = min(start + block, rows)
        for y in range(max(start, 1), stop):
            above, row, f_row, g_row = table[y - 1, 1:], table[y, 1:], f[y - 1], g[y - 1]
            table[y, 0] = total = 0.0
            for x in range(len(row)):
                total += np.float64(f_row[x]) - np.float64(g_row[x])
                row[x] = above[x] + total
        for y in range(start, stop):  # while the block is still in the cache
            radii[y] = _spread(table[(start + stop) // 2], table[y])


@compiled()
def _spread(upper: Doubles, lower: Doubles) -> float:
    """Return max - min of lower - upper, a vector that starts at 0."""
    # The compiler vectorises the maximum of integers, not of floats. Read as a signed integer,
    # the largest positive float is the largest; read as an unsigned one, the most negative is.
    high, low = np.int64(0), np.uint64(1 << 63)
    for x in range(len(upper)):
        value = np.float64(lower[x] - upper[x])
        high = max(high, value.view(np.int64))
        low = max(low, value.view(np.uint64))
    return np.int64(high).view(np.float64) - np.uint64(low).view(np.float64)


@compiled()
def _rise(upper: Doubles, lower: Doubles, sign: int) -> tuple[float, int, int]:
    """Return the largest rise of sign * (lower - upper), and its two columns."""
    best, first, last, low, lowest = 0.0, 0, 0, 0.0, 0
    for x in range(len(upper)):
        value = sign * (lower[x] - upper[x])
        if value < low:
            low, lowest = value, x
        if value - low > best:
            best, first, last = value - low, lowest, x
    return best, first, last


@compiled()
def _excess(table: Doubles, a: int, b: int, sign: int, needed: float) -> float:
    """Return the largest box sum between two rows, or a bound on it that is at most `needed`."""
    spread = _spread(table[a], table[b])
    if sign == EITHER_SIGN or spread <= needed:
        return spread
    return _rise(table[a], table[b], sign)[0]


@compiled()
def _search(
    table: Doubles, radii: Doubles, block: int, sign: int, floor: float
) -> tuple[float, int, int]:
    """Return the largest box sum above `floor`, with its two rows (0 and 0 if there is none)."""
    starts = np.arange(0, len(table), block)
    stops = np.minimum(starts + block, len(table))
    middles = (starts + stops) // 2
    blocks = len(starts)
    reach = np.array([radii[starts[i] : stops[i]].max() for i in range(blocks)])
    best, top, bottom = floor, 0, 0

    # Middle rows against middle rows give a good box, and a bound for each pair of blocks.
    between = np.zeros((blocks, blocks))
    for gap in range(blocks - 1, 0, -1):
        for i in range(blocks - gap):
            j = i + gap
            between[i, j] = _excess(table, middles[i], middles[j], sign, best - reach[i] - reach[j])
            if between[i, j] > best:
                best, top, bottom = between[i, j], middles[i], middles[j]

    # What is left: each row against the other block's middle row, then against its rows.
    for i in range(blocks):
        for j in range(i, blocks):
            if between[i, j] + reach[i] + reach[j] <= best:
                continue
            for a in range(starts[i], stops[i]):
                if between[i, j] + radii[a] + reach[j] <= best:
                    continue
                to_middle = _excess(table, a, middles[j], sign, best - reach[j])
                for b in range(max(starts[j], a + 1), stops[j]):
                    if to_middle + radii[b] > best:
                        excess = _excess(table, a, b, sign, best)
                        if excess > best:
                            best, top, bottom = excess, a, b
    return best, top, bottom
