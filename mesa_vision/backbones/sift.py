"""Dense SIFT at a fixed size and orientation, and a codebook of visual words."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
ORIENTATIONS = 8
BINS = 4
WEAK_GRADIENT = 0.01
"""Descriptors weaker than this stay short, so that noise does not look like structure."""


def dense_sift(grey: Floats, bin_size: int, stride: int) -> Floats:
    """Describe an image of values from 0 to 1 as (height // stride, width // stride, 128)."""
    smooth = cv2.GaussianBlur(np.asarray(grey, np.float32), (0, 0), bin_size / 6)
    dx, dy = (cv2.Sobel(smooth, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    magnitude, angle = cv2.cartToPolar(dx, dy)

    # Share each gradient between its two nearest orientations, then between the nearest bins.
    turn = angle[..., None] * np.float32(ORIENTATIONS / (2 * np.pi))
    away = np.abs(turn - np.arange(ORIENTATIONS, dtype=np.float32))
    planes = np.maximum(1 - np.minimum(away, ORIENTATIONS - away), 0) * magnitude[..., None]
    triangle = np.bartlett(2 * bin_size + 1) / bin_size
    planes = cv2.sepFilter2D(planes, -1, triangle, triangle)

    margin = BINS * bin_size // 2
    planes = np.pad(planes, ((margin, margin), (margin, margin), (0, 0)), mode='edge')
    rows, columns = grey.shape[0] // stride, grey.shape[1] // stride
    starts = stride // 2 + bin_size // 2 + bin_size * np.arange(BINS)
    bins = [planes[y::stride, x::stride][:rows, :columns] for y in starts for x in starts]
    descriptors = np.concatenate(bins, axis=2)

    length = lengths(descriptors)[..., None]
    np.minimum(descriptors, 0.2 * length, out=descriptors)
    descriptors *= np.minimum(length / WEAK_GRADIENT, 1) / (lengths(descriptors)[..., None] + 1e-12)
    return descriptors


def learn_codebook(descriptors: Floats, size: int, seed: int) -> Floats:
    """Return `size` k-means centres, or fewer if there are fewer descriptors."""
    from sklearn.cluster import MiniBatchKMeans

    means = MiniBatchKMeans(
        min(size, len(descriptors)), n_init=1, batch_size=2048, max_iter=10, random_state=seed
    )
    return np.asarray(means.fit(descriptors).cluster_centers_, np.float32)


def nearest_words(descriptors: Floats, codebook: Floats) -> NDArray[np.intp]:
    """Return the index of the centre nearest to each descriptor."""
    flat = descriptors.reshape(-1, codebook.shape[1])
    offsets = (codebook**2).sum(axis=1) / 2
    words = np.empty(len(flat), np.intp)
    for start in range(0, len(flat), 2048):
        words[start : start + 2048] = (flat[start : start + 2048] @ codebook.T - offsets).argmax(1)
    return words.reshape(descriptors.shape[:-1])


def lengths(descriptors: Floats) -> NDArray[Any]:
    """Return each descriptor's length: 1, or less where the gradients are weak."""
    return np.asarray(np.sqrt(np.einsum('...k,...k->...', descriptors, descriptors)))
