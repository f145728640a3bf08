"""How wide the dotted objects are, by the scale at which their dots stand out most."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.counting.prepare.truth import at_dots

STEPS = 3
"""Scales tried in each doubling."""
SCALES = 1.2 * 2 ** (np.arange(7 * STEPS) / STEPS)
WINDOW = 2048
"""Larger images are judged by a window this wide."""


def object_size(examples: Iterable[tuple[Image, NDArray[np.float64]]]) -> float:
    """Estimate the width in pixels from images that each have at least one dot.

    A disc of width d has its strongest scale-normalised Laplacian at σ = d / √8. The squared
    response at the dots, less its mean over the image, finds that peak for either polarity.
    """
    contrast, gaps = np.zeros(len(SCALES)), []
    for image, dots in examples:
        left, top = np.maximum(dots[len(dots) // 2] - WINDOW // 2, 0).astype(int)
        window = image[top : top + WINDOW, left : left + WINDOW].astype(np.float32)
        dots = dots - (left, top)
        dots = dots[((dots >= -0.5) & (dots < WINDOW)).all(axis=1)]
        contrast += len(dots) * _contrast(window / (window.std() + 1e-9), dots)
        apart = np.linalg.norm(dots[:200, None] - dots, axis=2)
        gaps += list(np.where(apart > 0, apart, min(image.shape[:2])).min(axis=1))

    # Objects are seldom much wider than the gaps between them: a peak there is a crowd's.
    widths = np.sqrt(8) * SCALES
    best = int(contrast[: max(1, np.sum(widths <= 2 * np.median(gaps)))].argmax())
    between = 0.0
    if 0 < best < len(SCALES) - 1:
        before, peak, after = contrast[best - 1 : best + 2]
        if peak > after:
            between = (after - before) / (2 * (2 * peak - before - after))
    return float(widths[best] * 2 ** (between / STEPS))


def _contrast(image: NDArray[Any], dots: NDArray[np.float64]) -> NDArray[np.float64]:
    contrast, zoom, blur = np.zeros(len(SCALES)), 1, 0.5
    for k, sigma in enumerate(SCALES):
        if min(image.shape[:2]) * zoom < 4 * sigma:
            break
        image, blur = cv2.GaussianBlur(image, (0, 0), np.sqrt(sigma**2 - blur**2) / zoom), sigma
        response = cv2.Laplacian(image, -1, scale=(sigma / zoom) ** 2)
        contrast[k] = np.mean(at_dots(response, dots / zoom) ** 2) - np.mean(response**2)
        if sigma > 3 * zoom:
            image, zoom = np.ascontiguousarray(image[::2, ::2]), 2 * zoom
    return contrast
