"""Counting by detection: the peaks of a linear SVM's confidence, with and without a correction."""

from itertools import product

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist
from sklearn.svm import LinearSVC

from benchmarks.baselines.selection import describe, error_of_best, errors

ROWS = ('detection, validated by count', 'detection, validated by matching', 'detection+correction')
PENALTIES = (0.1, 1, 10)
RADII = (1, 2, 4)
THRESHOLDS = np.linspace(-1, 1.5, 26)
MATCH_RADIUS = 4  # half a cell


def evaluate(images, dots, splits):
    """Return the test error of each split for the three rows."""
    fitted = {i for fit, _, _ in splits for i in fit}
    examples = {i: training_examples(images[i], dots[i]) for i in fitted}
    detectors = [train([examples[i] for i in fit]) for fit, _, _ in splits]

    settings = len(PENALTIES) * len(RADII) * len(THRESHOLDS)
    counts = np.zeros((len(splits), settings, len(images)))
    mistakes = np.zeros((len(splits), settings))
    for i, image in enumerate(images):
        users = [s for s, split in enumerate(splits) if any(i in part for part in split)]
        descriptors = describe(image, 1)
        weights = np.array([detectors[s] for s in users], np.float32).reshape(-1, 129)
        scores = weights[:, :128] @ descriptors.reshape(-1, 128).T + weights[:, 128:]
        for s, maps in zip(users, scores.reshape(-1, len(PENALTIES), *image.shape[:2])):
            found = [peaks(confidence, radius) for confidence, radius in product(maps, RADII)]
            counts[s, :, i] = np.concatenate([above for _, above in found])
            if i in splits[s][1]:
                mistakes[s] += np.concatenate([unmatched(*each, dots[i]) for each in found])

    results = {row: [] for row in ROWS}
    for (fit, validation, test), count, wrong in zip(splits, counts, mistakes):
        corrected = correct(count, dots, np.concatenate([fit, validation]))
        results[ROWS[0]].append(error_of_best(count, dots, validation, test))
        results[ROWS[1]].append(float(errors(count, dots, test)[wrong.argmin()]))
        # A line fits two images exactly, whatever the detector, so the paper leaves N = 1 out.
        enough = len(fit) > 1
        results[ROWS[2]].append(
            error_of_best(corrected, dots, validation, test) if enough else None
        )
    return results


def training_examples(image, dots):
    """Return the descriptors at the dots, and at the middles of their Delaunay edges."""
    triangles = Delaunay(dots).simplices
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    x, y = np.round(np.concatenate([dots, dots[edges].mean(axis=1)])).astype(int).T
    return describe(image, 1)[y, x], np.arange(len(x)) < len(dots)


def train(examples):
    """Return 128 weights and an offset for each penalty."""
    descriptors, is_cell = map(np.concatenate, zip(*examples))
    svms = [LinearSVC(C=penalty, dual=False).fit(descriptors, is_cell) for penalty in PENALTIES]
    return [np.append(svm.coef_, svm.intercept_) for svm in svms]


def peaks(confidence, radius):
    """Return the local maxima as (x, y), best first, and how many pass each threshold."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    is_peak = (confidence == cv2.dilate(confidence, disc)) & (confidence > THRESHOLDS[0])
    where = np.flatnonzero(is_peak)
    negated = -confidence.ravel()[where]
    order = np.argsort(negated)
    y, x = np.divmod(where[order], confidence.shape[1])
    return np.column_stack([x, y]), np.searchsorted(negated[order], -THRESHOLDS)


def unmatched(points, above, dots):
    """Return the misses plus false detections that Hungarian matching leaves at each threshold."""
    near = cdist(points, dots) <= MATCH_RADIUS
    # Favouring the better peaks makes one matching the largest for every threshold at once.
    gain = near * np.arange(len(points), 0, -1)[:, None]
    rows, columns = linear_sum_assignment(gain, maximize=True)
    matches = np.searchsorted(rows[near[rows, columns]], above)
    return above + len(dots) - 2 * matches


def correct(counts, dots, known):
    """Map each setting's counts through a Theil-Sen line fitted on the known images."""
    truth = np.array([len(dots[i]) for i in known])
    first, second = np.triu_indices(len(known), 1)
    corrected = []
    for count in counts:
        found = count[known]
        run, rise = found[first] - found[second], truth[first] - truth[second]
        slope = np.median(rise[run != 0] / run[run != 0]) if run.any() else 0
        corrected.append(slope * count + np.median(truth - slope * found))
    return corrected
