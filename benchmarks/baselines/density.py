"""Density learning as Lempitsky and Zisserman describe it for cells.

Each pixel is the word of its dense SIFT descriptor, and the truth is the dots themselves (σ = 0).
Images are not augmented, resized or corrected for exposure, and plain ground has words as all else.
"""

import numpy as np

from benchmarks.baselines.selection import codebook_sample, describe, error_of_best, errors
from mesa_vision.backbones.sift import learn_codebook, nearest_words
from mesa_vision.counting.mesa.cells import SparseCells
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.mesa.learner import Example, Learner
from mesa_vision.counting.prepare.truth import dot_density

ROWS = tuple(f'density learning as written, validated by {by}' for by in ('count', 'MESA'))
CODEBOOK_SIZES = 128, 512
REGULARISATIONS = 1e-3, 3e-3, 1e-2, 3e-2, 1e-1
"""λ times the number of images."""


def evaluate(images, dots, splits):
    """Return the test error of each split, with the codebook and λ chosen in both ways."""
    sample = codebook_sample(images, splits)
    codebooks = [learn_codebook(sample, size, seed=0) for size in CODEBOOK_SIZES]
    words = [[] for _ in codebooks]
    for image in images:
        descriptors = describe(image, 1)
        for codebook, found in zip(codebooks, words):
            found.append(nearest_words(descriptors, codebook).astype(np.uint16))

    by_count, by_mesa = [], []
    for fit, validation, test in splits:
        counts, distances = zip(
            *(
                tried
                for codebook, found in zip(codebooks, words)
                for tried in trials(found, len(codebook), dots, fit, validation)
            )
        )
        by_count.append(error_of_best(counts, dots, validation, test))
        by_mesa.append(float(errors(counts, dots, test)[np.argmin(distances)]))
    return dict(zip(ROWS, (by_count, by_mesa)))


def trials(words, size, dots, fit, validation):
    """For each λ, yield every image's count, and the MESA distance on the validation images."""
    truths = {i: dot_density(dots[i], words[i].shape, 0) for i in (*fit, *validation)}
    pixels = [SparseCells.pool(words[i][None], size, np.ones(words[i].shape), 1) for i in fit]
    learner = Learner([Example(cells, truths[i]) for cells, i in zip(pixels, fit)])
    histograms = np.array([np.bincount(each.ravel(), minlength=size) for each in words])
    for regularisation in REGULARISATIONS:
        weights = learner.fit(regularisation / len(fit))
        distance = sum(mesa_distance(weights[words[i]], truths[i]) for i in validation)
        yield histograms @ weights, distance
