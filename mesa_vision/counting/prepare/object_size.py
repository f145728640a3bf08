"""How wide the dotted objects are, and how far apart."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.prepare.colour import CHROMA, LUMA
from mesa_vision.counting.prepare.geometry import LEAST_STEP, Size, size_of
from mesa_vision.counting.prepare.truth import at_dots, rescale_dots

STEPS = 3
"""Scales tried in each doubling."""
SCALES = 1.2 * 2 ** (np.arange(7 * STEPS) / STEPS)
WINDOW = 2048
"""Larger images are judged by a window this wide."""
DottedImage = tuple[Image, NDArray[np.float64]]


class Objects(NamedTuple):
    """Lengths are in pixels of an image of the usual size."""

    image_size: Size
    width: float
    gap: float
    """The median distance from a dot to the next."""
    per_image: float
    grow_with_image: bool
    """Whether a larger image shows larger objects, as at a higher resolution, rather than more."""
    plain: bool = False
    """Whether the ground between the objects is plain."""

    def shrunk_to(self, pixels: float) -> float:
        """Return the scale at which objects are this wide. Resampling a little would only blur."""
        return 1.0 if self.width < 1.3 * pixels else pixels / self.width


def measure_objects(
    examples: Sequence[DottedImage], width: float | None, one_view: bool
) -> Objects:
    """Measure images that each have a dot. `width` is the user's or the boxes', if known."""
    sides = [math.sqrt(image.shape[0] * image.shape[1]) for image, _ in examples]
    usual = int(np.argsort(sides)[(len(sides) - 1) // 2])
    size, grow = size_of(examples[usual][0]), one_view or _grow_with_image(examples, sides)
    alike = []
    for (image, dots), side in zip(examples, sides):
        ratio = sides[usual] / side if grow else 1.0
        new = max(1, round(image.shape[1] * ratio)), max(1, round(image.shape[0] * ratio))
        alike.append((resized(image, new), rescale_dots(dots, size_of(image), new)))
    gap = float(np.median(np.concatenate([_gaps(*example) for example in alike])))
    count = float(np.mean([len(dots) for _, dots in examples]))
    return Objects(size, width or object_size(alike), gap, count, grow)


def _grow_with_image(examples: Sequence[DottedImage], sides: Sequence[float]) -> bool:
    """Compare pairs of images of different sizes, by the width and the spacing of their objects."""
    steps = {(a, b): math.log(sides[a] / sides[b]) for a, b in combinations(range(len(sides)), 2)}
    steps = {pair: step for pair, step in steps.items() if abs(step) >= LEAST_STEP}
    if not steps:
        return False
    widths, gaps = np.log([(object_size([e]), np.median(_gaps(*e))) for e in examples]).T
    # Equal widths settle it: the same number of objects in a larger image also lie farther apart.
    if widths.std() < 0.5 * np.log(sides).std():
        return False
    slopes = [
        (widths[a] - widths[b] + gaps[a] - gaps[b]) / step / 2 for (a, b), step in steps.items()
    ]
    return bool(np.median(slopes) > 0.35)


def _gaps(image: Image, dots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the distance from some of the dots to their nearest neighbours."""
    apart = np.linalg.norm(dots[:: 1 + len(dots) // 200, None] - dots, axis=2)
    return np.asarray(np.where(apart > 0, apart, min(image.shape[:2])).min(axis=1))


def object_size(examples: Iterable[DottedImage]) -> float:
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
        contrast += len(dots) * _contrast(_standardised(window), dots)
        gaps += list(_gaps(image, dots))

    # Objects are seldom much wider than the gaps between them: a peak there is a crowd's.
    widths = np.sqrt(8) * SCALES
    best = int(contrast[: max(1, np.sum(widths <= 2 * np.median(gaps)))].argmax())
    between = 0.0
    if 0 < best < len(SCALES) - 1:
        before, peak, after = contrast[best - 1 : best + 2]
        if peak > after:
            between = (after - before) / (2 * (2 * peak - before - after))
    return float(widths[best] * 2 ** (between / STEPS))


def _standardised(image: NDArray[Any]) -> NDArray[np.float32]:
    """Weigh colour as much as intensity, so that objects of a rare colour stand out by it."""
    if image.ndim == 3:
        image = cv2.transform(image, np.vstack([LUMA, CHROMA]))
    deviations = image.std(axis=(0, 1))
    return np.asarray(image / np.maximum(deviations, deviations.max() / 50 + 1e-9), np.float32)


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
