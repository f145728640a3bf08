"""The filter bank: what a tree may ask about a point."""

from __future__ import annotations

import math
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.compiled import compiled
from mesa_vision.counting.encoders.forest.constants import EDGE, FINE, MARGIN, SCALES, SURROUND
from mesa_vision.counting.prepare.colour import Planes

# Saved forests depend on the order of the channels.
RESPONSES, TRACE = 6, 4
"""The channels at each scale, and which of them is the Laplacian."""
ABOVE_DARKEST = 4 + 2 * RESPONSES
"""The channel of the comparison with the darkest. That with the brightest follows it."""
FIRST_OF_SCALE = 4 + RESPONSES, ABOVE_DARKEST + 2, ABOVE_DARKEST + 2 + RESPONSES


def channel_count(planes: int) -> int:
    return RESPONSES * (1 + len(SCALES)) + 6 + (planes - 1) * len(SCALES)


def filter_bank(planes: Planes, perspective: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return (channels, rows, columns) responses at each point, mirrored into a margin.

    Intensity gives its value, slope, curvatures and contrast with the surroundings at each
    scale, and its absolute x and y derivatives. Colour and motion planes are only smoothed. The
    point's weight tells how far away it is. Its distance to the border lets half an object count
    1 or 0, by where its centre is.
    """
    rows, columns = perspective.shape
    shape = (channel_count(len(planes)), rows + 2 * MARGIN, columns + 2 * MARGIN)
    channels = np.empty(shape, np.float32)
    inner = channels[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    np.minimum.outer(_to_edge(rows), _to_edge(columns), out=inner[0])
    inner[1] = perspective
    _respond(_blur(planes[0], FINE), planes[0], channels[2 : 4 + RESPONSES])

    intensity, *others = (
        cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA) for plane in planes
    )
    smooth = [_blur(intensity, sigma) for sigma in SCALES]
    for first, blurred in zip(FIRST_OF_SCALE, smooth):
        _respond(blurred, intensity, channels[first : first + RESPONSES])
    for channel, extreme in enumerate([cv2.erode, cv2.dilate], ABOVE_DARKEST):
        around = cv2.blur(extreme(smooth[0], np.ones((SURROUND, SURROUND), np.uint8)), (9, 9))
        np.subtract(smooth[0], around, out=inner[channel])
    for channel, (plane, sigma) in enumerate(product(others, SCALES), channel_count(1)):
        inner[channel] = _blur(plane, sigma)
    _mirror_into_margin(channels)
    return channels


def contrast(channels: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the range of intensity around each point, without the margin."""
    inner = channels[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return np.asarray(inner[ABOVE_DARKEST] - inner[ABOVE_DARKEST + 1])


def coarseness(channels: NDArray[np.float32], counted: NDArray[np.float32]) -> dict[str, float]:
    """Measure how large things look, by the energy of the Laplacian at two scales.

    A forest's count grows faster than its objects' area, so even a small zoom must be noticed.
    """
    fine, coarse = (_energy(channels[first + TRACE], counted) for first in FIRST_OF_SCALE[:2])
    return {'coarseness': math.log(coarse / fine)} if min(fine, coarse) > 0 else {}


@compiled(fastmath=True)
def _energy(channel: Any, counted: Any) -> float:
    """Sum the squares of a channel over the counted points."""
    total = 0.0
    for y in range(len(counted)):
        row, inside, part = channel[MARGIN + y, MARGIN:], counted[y], np.float32(0)
        for x in range(len(inside)):
            part += row[x] * row[x] * np.float32(inside[x] > 0)
        total += float(part)
    return total


def _blur(plane: NDArray[Any], sigma: float) -> NDArray[Any]:
    width = 2 * int(3 * sigma) + 1
    return cv2.GaussianBlur(plane, (width, width), sigma, borderType=cv2.BORDER_REFLECT)


def _to_edge(length: int) -> NDArray[np.float32]:
    steps = np.arange(length, dtype=np.float32)
    return np.asarray(np.minimum(np.minimum(steps, steps[::-1]), EDGE))


@compiled(fastmath=True)
def _respond(smooth: Any, sharp: Any, channels: Any) -> None:
    """Fill the channels with the first responses of `_differentiate`, averaged over each point."""
    height, width = smooth.shape
    columns = channels.shape[2] - 2 * MARGIN
    stride = width // columns
    share, sums = np.float32(1 / stride**2), np.empty((RESPONSES + 2, width), np.float32)
    padded = np.empty((3, width + 2), np.float32)
    for y in range(-1, height + 1):
        source, below = smooth[min(max(y, 0), height - 1)], padded[y % 3]
        below[0], below[-1] = source[0], source[-1]
        for x in range(width):
            below[x + 1] = source[x]
        if y < 1:
            continue
        if (y - 1) % stride == 0:
            sums[:] = 0
        above, row = padded[(y - 2) % 3], padded[(y - 1) % 3]
        _differentiate(above, row, below, sharp[y - 1], 1 < y < height, sums)
        if y % stride == 0:
            for k in range(len(channels)):
                _pool(sums[k], stride, share, channels[k, MARGIN + y // stride - 1, MARGIN:-MARGIN])


@compiled(fastmath=True)
def _differentiate(up: Any, row: Any, down: Any, sharp: Any, inner: bool, sums: Any) -> None:
    """Add the responses of one row, from it and its neighbours, each padded by a pixel.

    The absolute derivatives are 0 where they would cross the image's border.
    """
    half, quarter = np.float32(0.5), np.float32(0.25)
    value, slope, low, high = sums[0], sums[1], sums[2], sums[3]
    trace, detail, across, along = sums[4], sums[5], sums[6], sums[7]
    for x in range(len(sharp)):
        value[x] += row[x + 1]
        detail[x] += sharp[x] - row[x + 1]
    for x in range(len(sharp)):
        dx, dy = row[x + 2] - row[x], down[x + 1] - up[x + 1]
        slope[x] += np.sqrt(dx * dx + dy * dy)
        across[x] += abs(dx)
        along[x] += abs(dy) * np.float32(inner)
    across[0] = across[-1] = 0
    for x in range(len(sharp)):  # The Hessian's eigenvalues, and their mean.
        xx = row[x] + row[x + 2] - (row[x + 1] + row[x + 1])
        yy = up[x + 1] + down[x + 1] - (row[x + 1] + row[x + 1])
        xy = quarter * (up[x] + down[x + 2] - up[x + 2] - down[x])
        mean, gap = half * (xx + yy), half * (xx - yy)
        gap = np.sqrt(gap * gap + xy * xy)
        low[x] += mean - gap
        high[x] += mean + gap
        trace[x] += mean


@compiled(fastmath=True)
def _pool(values: Any, stride: int, share: float, pooled: Any) -> None:
    """Sum runs of `stride` values. The usual strides are written out, so that they vectorise."""
    if stride == 1:
        for x in range(len(pooled)):
            pooled[x] = values[x]
    elif stride == 2:
        for x in range(len(pooled)):
            pooled[x] = share * (values[2 * x] + values[2 * x + 1])
    else:
        for x in range(len(pooled)):
            pooled[x] = share * values[stride * x : stride * (x + 1)].sum()


@compiled()
def _mirror_into_margin(channels: Any) -> None:
    """Work outwards, so that a margin wider than the image mirrors its own inner part."""
    _, height, width = channels.shape
    for channel in channels:
        for y in range(MARGIN, height - MARGIN):
            row = channel[y]
            for k in range(MARGIN):
                row[MARGIN - 1 - k] = row[MARGIN + k]
                row[width - MARGIN + k] = row[width - MARGIN - 1 - k]
        for k in range(MARGIN):
            above, top = channel[MARGIN - 1 - k], channel[MARGIN + k]
            below, bottom = channel[height - MARGIN + k], channel[height - MARGIN - 1 - k]
            for x in range(width):
                above[x], below[x] = top[x], bottom[x]
