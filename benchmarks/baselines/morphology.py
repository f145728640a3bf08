"""A counter made for fluorescent cells: threshold locally, open, and divide the large blobs.

It stands in for the program that the paper tried, and its settings are chosen on the fitting and
validation images, where the paper tuned that program on the test set.
"""

from itertools import product

import cv2
import numpy as np

from benchmarks.baselines.selection import error_of_best, grey

ROWS = ('threshold and morphology',)
WINDOWS = (15, 31, 63)
CONTRASTS = (4, 8, 16, 32)
CELL_AREAS = np.geomspace(20, 200, 25)


def evaluate(images, dots, splits):
    """Return the test error of each split."""
    counts = np.transpose([count(image) for image in images])
    return {
        ROWS[0]: [
            error_of_best(counts, dots, np.concatenate([fit, validation]), test)
            for fit, validation, test in splits
        ]
    }


def count(image):
    """Return an image's count under each setting."""
    smooth = cv2.GaussianBlur(grey(image), (0, 0), 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
    counts = []
    for window, contrast in product(WINDOWS, CONTRASTS):
        bright = cv2.adaptiveThreshold(
            smooth, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, window, -contrast
        )
        blobs = cv2.morphologyEx(bright, cv2.MORPH_OPEN, disc)
        areas = cv2.connectedComponentsWithStats(blobs)[2][1:, cv2.CC_STAT_AREA]
        counts.append(np.maximum(1, np.round(areas / CELL_AREAS[:, None])).sum(axis=1))
    return np.concatenate(counts)
