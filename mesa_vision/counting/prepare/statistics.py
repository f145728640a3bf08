"""What a few thousand pixels tell of an image: its light, its noise and its texture."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.counting.compiled import compiled

QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.995])
EDGE_QUANTILES = np.array([0.97, 0.99])
LAGS = np.array([2, 4, 8, 16, 32])
"""In working pixels, or in those of the training images where these are larger."""
POINTS, MANY_POINTS = 1024, 16384
"""Of a quick look at every frame, and of a close one where something hangs on it."""


class Statistics(NamedTuple):
    """All are in the image's own pixel values."""

    levels: NDArray[np.float64]
    """The `QUANTILES` of the intensity, then the `EDGE_QUANTILES` of its change over short lags."""
    brightest: NDArray[np.float32]
    """The largest channel of some pixels."""
    colour: NDArray[np.float64]
    """The median of blue, green and red."""
    noise: float
    """Its standard deviation, from the usual difference between neighbours."""
    variogram: NDArray[np.float64]
    """Half the mean squared difference at each of `LAGS`: across, then down."""
    grain: float
    """The same at a lag of 2 of the image's own pixels."""

    def saturated(self, white: float) -> float:
        """Return the share of pixels with a channel at white."""
        return np.count_nonzero(self.brightest >= 0.98 * white) / len(self.brightest)


def measure(image: Image, intensity: NDArray[Any], step: float, points: int = POINTS) -> Statistics:
    """Sample an image. `intensity` mixes its colours, and a lag of 1 is `step` of its pixels."""
    wanted = LAGS * step
    lags = np.maximum(np.rint(wanted), 1)
    pixels = image.reshape(*image.shape[:2], -1)
    shares = np.asarray(intensity if image.ndim == 3 else [1], np.float32)
    values, edges, steps, brightest, colour, squares = _sample(
        pixels, shares, np.append([1, 2], lags).astype(np.int64), points
    )
    for samples in values, edges, steps, colour:
        samples.sort()
    levels = np.append(
        values[(QUANTILES * len(values)).astype(int)],
        edges[(EDGE_QUANTILES * len(edges)).astype(int)],
    )
    variogram = squares[:, 2:]
    if step % 0.5:
        variogram = np.array(
            [
                np.interp(wanted, np.append(1, lags), np.append(axis[0], axis[2:]))
                for axis in squares
            ]
        )
    noise = float(steps[points // 2]) / 0.954  # The median of |a - b|, for Gaussian noise of σ 1.
    return Statistics(
        levels.astype(float),
        brightest,
        colour[:, points // 2].astype(float),
        noise,
        variogram,
        squares[:, 1].mean(),
    )


@compiled(fastmath=True)
def _sample(pixels: Any, shares: Any, lags: Any, points: int) -> tuple[Any, ...]:
    height, width, channels = pixels.shape
    values, edges = np.empty(3 * points, np.float32), np.empty(4 * points, np.float32)
    steps, brightest = np.empty(points, np.float32), np.zeros(points, np.float32)
    colour, squares = np.empty((3, points), np.float32), np.zeros((2, len(lags)))
    for k in range(points):
        # Steps of the golden ratio cover the image evenly, without a grid's aliasing.
        y, x = k * height // points, int(k * 0.6180339887498949 % 1 * width)
        here = np.float32(0)
        for channel in range(channels):
            here += shares[channel] * pixels[y, x, channel]
            brightest[k] = max(brightest[k], pixels[y, x, channel])
        for channel in range(3):
            colour[channel, k] = pixels[y, x, min(channel, channels - 1)]
        values[3 * k] = here
        for axis in range(2):
            start, length = (y, height) if axis else (x, width)
            for j, lag in enumerate(lags):
                end = start + lag if start + lag < length else max(start - lag, 0)
                row, column = (end, x) if axis else (y, end)
                there = np.float32(0)
                for channel in range(channels):
                    there += shares[channel] * pixels[row, column, channel]
                squares[axis, j] += (there - here) ** 2
                if j == 0 and axis == k % 2:
                    steps[k] = abs(there - here)
                elif j in (2, 3):
                    edges[4 * k + 2 * axis + j - 2] = abs(there - here)
            values[3 * k + 1 + axis] = there
    return values, edges, steps, brightest, colour, squares / (2 * points)
