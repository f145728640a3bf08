"""What a few thousand pixels tell of an image: its light, its noise and its texture."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.compiled import compiled

QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.995
EDGE_QUANTILE = 0.99
COLOUR_QUANTILES = 0.2, 0.5, 0.8
LAGS = 2, 4, 8, 16, 32
"""In working pixels, or in those of the training images where these are larger."""
BANDS = 4
POINTS, MANY_POINTS = 1024, 16384
"""The pixels sampled in a quick look at every frame, and in a close one where much hangs on it."""


class Statistics(NamedTuple):
    """All are in the image's own pixel values."""

    levels: NDArray[np.float64]
    """The `QUANTILES` of the intensity, then two measures of its change over short lags.

    They are its `EDGE_QUANTILE`, and √(Σe⁴ / Σe²), which does not grow with the number of edges.
    """
    brightest: NDArray[np.float32]
    """The largest channel of some pixels, in rising order."""
    colours: NDArray[np.float64]
    """Blue, green and red, in a row for each of `COLOUR_QUANTILES`."""
    noise: float
    """Its standard deviation, from the usual difference between neighbours."""
    variogram: NDArray[np.float64]
    """Half the mean squared difference at each of `LAGS`: across, then down."""
    grain: float
    """The same at a lag of 2 of the image's own pixels."""
    bands: NDArray[np.float64]
    """The variogram of each of `BANDS` bands from top to bottom, and then from left to right."""

    @property
    def colour(self) -> NDArray[np.float64]:
        """The median of blue, green and red."""
        return np.asarray(self.colours[1])

    def saturated(self, white: float) -> float:
        """Return the share of pixels with a channel at white."""
        return 1 - int(self.brightest.searchsorted(np.float32(0.98 * white))) / len(self.brightest)


def measure(image: Image, intensity: NDArray[Any], step: float, points: int = POINTS) -> Statistics:
    """Sample an image. `intensity` mixes its colours, and a lag of 1 is `step` of its pixels."""
    lags = np.array([1, 2, *(max(round(lag * step), 1) for lag in LAGS)])
    pixels = image.reshape(*image.shape[:2], -1)
    values, edges, others, bands = _sample(pixels, intensity, lags, points)
    squares = bands[:BANDS].sum(axis=0) / BANDS
    for samples in values, edges, others:
        samples.sort()
    levels = [values[int(q * len(values))] for q in QUANTILES]
    energies = np.square(edges, dtype=float)
    strength = math.sqrt(energies @ energies / (energies.sum() + 1e-300))
    levels += [edges[int(EDGE_QUANTILE * len(edges))], strength]
    variogram = squares[:, 2:]
    if step % 0.5:  # The lags were rounded to whole pixels.
        known = [0, *range(2, len(lags))]
        variogram = np.array(
            [np.interp(np.multiply(LAGS, step), lags[known], axis[known]) for axis in squares]
        )
    colours = others[:3, [int(q * points) for q in COLOUR_QUANTILES]].T.astype(float)
    noise = float(others[3, points // 2]) / 0.954  # The median of |a - b|, for a noise of σ 1.
    grain = float(squares[0, 1] + squares[1, 1]) / 2
    return Statistics(np.array(levels), others[4], colours, noise, variogram, grain, bands[..., 2:])


@compiled(fastmath=True)
def _sample(pixels: Any, shares: Any, lags: Any, points: int) -> tuple[Any, ...]:
    """Return intensities, their changes over short lags, other values, and each band's variogram.

    The others are each point's blue, green, red, step to its neighbour, and largest channel.
    """
    height, width, channels = pixels.shape
    line, green, red = pixels.ravel(), np.uint64(channels // 2), np.uint64(channels - 1)
    values, edges = np.empty(3 * points, np.float32), np.empty(4 * points, np.float32)
    others, squares = np.empty((5, points), np.float32), np.zeros((BANDS, BANDS, 2, len(lags)))
    b, g, r = shares[0], shares[1], shares[2]
    for k in range(points):
        # Steps of the golden ratio cover the image evenly, without a grid's aliasing.
        turn = k * 0.6180339887498949
        y, x = int(k * (height / points)), int((turn - int(turn)) * width)
        first = (y * width + x) * channels
        at, cell = np.uint64(first), squares[y * BANDS // height, x * BANDS // width]
        others[0, k], others[1, k], others[2, k] = line[at], line[at + green], line[at + red]
        others[4, k] = max(line[at], line[at + green], line[at + red])
        values[3 * k] = here = b * line[at] + g * line[at + green] + r * line[at + red]
        for axis in range(2):
            start, length, stride = (y, height, width * channels) if axis else (x, width, channels)
            for j in range(len(lags)):
                move = lags[j] if start + lags[j] < length else -min(lags[j], start)
                at = np.uint64(first + move * stride)
                there = b * line[at] + g * line[at + green] + r * line[at + red]
                cell[axis, j] += (there - here) ** 2
                if j == 0 and axis == k % 2:
                    others[3, k] = abs(there - here)
                elif j in (2, 3):
                    edges[4 * k + 2 * axis + j - 2] = abs(there - here)
            values[3 * k + 1 + axis] = there
    bands = np.concatenate((squares.sum(axis=1), squares.sum(axis=0)))
    return values, edges, others, bands * (BANDS / (2 * points))
