"""Which images of each public set are for fitting, validating and testing."""

from functools import cache

import numpy as np

from benchmarks.measure import DATA
from mesa_vision.data.dotted import read_dotted

DRAWS = 5
VGG_SIZES = (1, 2, 4, 8, 16, 32)


@cache
def dotted(name):
    """Return a public set's frames with their dots."""
    return read_dotted(DATA / name)


def pick(name, indices):
    """Return (images, dots) for some of a set's images."""
    chosen = [dotted(name)[i] for i in indices]
    return [each.frame.left() for each in chosen], [each.dots for each in chosen]


def vgg_indices(n, draw):
    """Fit on n and validate on n others of images 1-100; test on 101-200."""
    order = np.random.default_rng([n, draw]).permutation(100)
    return order[:n], order[n : 2 * n], np.arange(100, 200)


def mbm_indices(draw):
    """Fit on 15, validate on 15 and test on 14."""
    return np.split(np.random.default_rng(draw).permutation(44), [15, 30])


def vgg_draw(n, draw):
    """Return (images, dots) for fitting, for validating and for testing."""
    return tuple(pick('vgg_cells', indices) for indices in vgg_indices(n, draw))
