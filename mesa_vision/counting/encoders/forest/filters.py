"""The filter bank: what a tree may ask about a point."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.compiled import compiled
from mesa_vision.counting.encoders.forest.constants import EDGE, FINE, MARGIN, SCALES, SURROUND
from mesa_vision.counting.prepare.colour import Planes

# Saved forests depend on the order of the channels.
RESPONSES = 6
ABOVE_DARKEST = 4 + 2 * RESPONSES
"""The channel of the comparison with the darkest. That with the brightest follows it."""


def channel_count(planes: int) -> int:
    return RESPONSES * (1 + len(SCALES)) + 6 + (planes - 1) * len(SCALES)


def filter_bank(planes: Planes, perspective: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return (channels, rows, columns) responses at each point, mirrored into a margin.

    Intensity gives its value, slope, curvatures and contrast with the surroundings at each
    scale, and its absolute x and y derivatives. Colour and motion planes are only smoothed. The
    point's weight tells how far away it is. Its distance to the border lets half an object count
    1 or 0, by where its centre is.
    """
    size = perspective.shape[::-1]
    shape = (channel_count(len(planes)), size[1] + 2 * MARGIN, size[0] + 2 * MARGIN)
    channels = np.empty(shape, np.float32)
    slots, surround = iter(channels), np.ones((SURROUND, SURROUND), np.uint8)

    def pooled(plane: NDArray[Any]) -> NDArray[Any]:
        return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)

    def keep(response: NDArray[Any]) -> None:
        cv2.copyMakeBorder(
            response, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REFLECT, next(slots)
        )

    rows, columns = (np.arange(n, dtype=np.float32) for n in size[::-1])
    to_edge = [np.minimum(np.minimum(n, n[::-1]), EDGE) for n in (rows, columns)]
    keep(np.minimum.outer(*to_edge))
    keep(np.ascontiguousarray(perspective))
    fine = _blur(planes[0], FINE)
    for response in _responses(fine, planes[0]):
        keep(pooled(response))
    for order in (1, 0), (0, 1):
        keep(pooled(np.abs(cv2.Sobel(fine, -1, *order, ksize=1))))
    for index, plane in enumerate(planes):
        points = pooled(plane)
        for sigma in SCALES:
            smooth = _blur(points, sigma)
            for response in _responses(smooth, points) if index == 0 else [smooth]:
                keep(response)
            if index == 0 and sigma == SCALES[0]:
                for extreme in cv2.erode, cv2.dilate:
                    keep(smooth - cv2.blur(extreme(smooth, surround), (9, 9)))
    return channels


def contrast(channels: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the range of intensity around each point, without the margin."""
    inner = channels[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return np.asarray(inner[ABOVE_DARKEST] - inner[ABOVE_DARKEST + 1])


def _blur(plane: NDArray[Any], sigma: float) -> NDArray[Any]:
    width = 2 * int(3 * sigma) + 1
    return cv2.GaussianBlur(plane, (width, width), sigma, borderType=cv2.BORDER_REFLECT)


def _responses(smooth: NDArray[Any], sharp: NDArray[Any]) -> NDArray[np.float32]:
    responses = np.empty((RESPONSES, *smooth.shape), np.float32)
    _differentiate(cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REFLECT), responses)
    np.subtract(sharp, smooth, out=responses[5])
    return responses


@compiled(fastmath=True)
def _differentiate(padded: Any, out: Any) -> None:
    """Fill in the value, the slope, and the Hessian's two eigenvalues and trace."""
    half, quarter = np.float32(0.5), np.float32(0.25)
    for y in range(out.shape[1]):
        up, row, down = padded[y], padded[y + 1], padded[y + 2]
        value, slope, low, high, trace = out[0, y], out[1, y], out[2, y], out[3, y], out[4, y]
        for x in range(len(value)):
            value[x] = row[x + 1]
            dx, dy = row[x + 2] - row[x], down[x + 1] - up[x + 1]
            slope[x] = np.sqrt(dx * dx + dy * dy)
        for x in range(len(value)):
            xx = row[x] + row[x + 2] - (row[x + 1] + row[x + 1])
            yy = up[x + 1] + down[x + 1] - (row[x + 1] + row[x + 1])
            xy = quarter * (up[x] + down[x + 2] - up[x + 2] - down[x])
            mean, gap = half * (xx + yy), half * (xx - yy)
            gap = np.sqrt(gap * gap + xy * xy)
            low[x], high[x], trace[x] = mean - gap, mean + gap, mean
