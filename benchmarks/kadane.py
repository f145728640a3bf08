"""The paper's search for the worst boxes: every pair of rows, and Kadane's scan between them."""

import numpy as np
from numba import njit


@njit(cache=True)
def largest_box(values):
    """Return the largest box sum, with its top, left, bottom and right."""
    height, width = values.shape
    best, box = 0.0, (0, 0, 0, 0)
    columns = np.empty(width)
    for top in range(height):
        columns[:] = 0.0
        for bottom in range(top, height):
            running, left = 0.0, 0
            for x in range(width):
                columns[x] += values[bottom, x]
                running += columns[x]
                if running <= 0.0:
                    running, left = 0.0, x + 1
                elif running > best:
                    best, box = running, (top, left, bottom + 1, x + 1)
    return best, box


def kadane_distance(f, g):
    return max(largest_box(f - g)[0], largest_box(g - f)[0])
