"""A convex quadratic over non-negative variables, by Lawson and Hanson's active-set method."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mesa_vision.compiled import compiled
from mesa_vision.counting.mesa.cells import Doubles

Indices = NDArray[np.int64]
RIDGE = 1e-12
"""Relative to the diagonal. It keeps the factor regular when a cut depends on others."""


@compiled(fastmath=True)
def minimise_nonnegative(hessian: Doubles, linear: Doubles, x: Doubles, tolerance: float) -> None:
    """Move x >= 0, in place, to the minimum of x'Hx / 2 + linear'x."""
    n = len(x)
    factor = np.empty((n, n))  # Cholesky, of the rows and columns free[:size] of the Hessian
    free, size = np.empty(n, np.int64), 0
    for j in range(n):
        if x[j] > 0:
            size = _append(hessian, factor, free, size, j)
    goal, gradient = np.empty(n), np.empty(n)
    for _ in range(20 * n + 100):
        # Walk towards the minimum over the free variables, until one of them reaches 0.
        for k in range(size):
            goal[k] = -linear[free[k]]
        _solve_lower(factor, goal, size)
        for k in range(size - 1, -1, -1):
            goal[k] /= factor[k, k]
            _add_scaled(goal, factor[k], -goal[k], k)
        step, blocking = 1.0, -1
        for k in range(size):
            if goal[k] < 0 and x[free[k]] < step * (x[free[k]] - goal[k]):
                step, blocking = x[free[k]] / (x[free[k]] - goal[k]), k
        for k in range(size):
            x[free[k]] = max(0.0, x[free[k]] + step * (goal[k] - x[free[k]]))
        if blocking >= 0:
            x[free[blocking]] = 0.0
            if step == 0 and blocking == size - 1:
                return  # what was just freed cannot rise: the rest is rounding error
            size = _remove(factor, free, size, blocking)
            continue

        # Free the variable that lowers the objective fastest.
        for j in range(n):
            gradient[j] = linear[j]
        for k in range(size):
            _add_scaled(gradient, hessian[free[k]], x[free[k]], n)
        for k in range(size):
            gradient[free[k]] = 0.0
        steepest = np.argmin(gradient)
        if gradient[steepest] >= -tolerance:
            return
        size = _append(hessian, factor, free, size, steepest)


@compiled(fastmath=True)
def _add_scaled(total: Doubles, values: Doubles, scale: float, size: int) -> None:
    for k in range(size):
        total[k] += scale * values[k]


@compiled(fastmath=True)
def _solve_lower(factor: Doubles, values: Doubles, size: int) -> None:
    for k in range(size):
        row, known = factor[k], 0.0
        for i in range(k):
            known += row[i] * values[i]
        values[k] = (values[k] - known) / row[k]


@compiled(fastmath=True)
def _append(hessian: Doubles, factor: Doubles, free: Indices, size: int, j: int) -> int:
    row, rest = factor[size], hessian[j, j]
    for k in range(size):
        row[k] = hessian[j, free[k]]
    _solve_lower(factor, row, size)
    for k in range(size):
        rest -= row[k] ** 2
    row[size] = np.sqrt(max(rest, 0.0) + RIDGE * hessian[j, j])
    free[size] = j
    return size + 1


@compiled(fastmath=True)
def _remove(factor: Doubles, free: Indices, size: int, position: int) -> int:
    """Take a row out of the factor, and rotate those below it back into a triangle."""
    size -= 1
    for k in range(position, size):
        free[k] = free[k + 1]
        for i in range(k + 2):
            factor[k, i] = factor[k + 1, i]
    for k in range(position, size):
        length = np.sqrt(factor[k, k] ** 2 + factor[k, k + 1] ** 2)
        cos, sin = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, size):
            a, b = factor[i, k], factor[i, k + 1]
            factor[i, k], factor[i, k + 1] = cos * a + sin * b, cos * b - sin * a
    return size
