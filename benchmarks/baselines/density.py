"""Density learning as Lempitsky and Zisserman describe it for cells.

Each pixel is the word of its dense SIFT descriptor, and the truth is the dots themselves (σ = 0).
Images are not augmented, resized or corrected for exposure, and plain ground has words as all else.

What the paper leaves open follows the authors' published example: 256 words, descriptors of full
length however faint the gradients, and weights that may not be negative. Their bins are 3 pixels
wide. The paper says only "about the size of the cell", so validation may also choose 2.
"""

from itertools import chain

import numpy as np

from benchmarks.baselines.selection import CODEBOOK_IMAGES, error_of_best, errors, grey, untested
from mesa_vision.backbones.sift import dense_sift, learn_codebook, nearest_words
from mesa_vision.counting.mesa.cells import SparseCells
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.mesa.learner import Example, Learner
from mesa_vision.counting.mesa.qp import DenseProgram
from mesa_vision.counting.prepare.truth import dot_density

ROWS = tuple(f'density learning as written, validated by {by}' for by in ('count', 'MESA'))
WORDS = 256
BIN_SIZES = 2, 3
REGULARISATIONS = 0.01, 0.03, 0.1, 1.0
"""λ times the number of images."""


class NonNegativeProgram(DenseProgram):
    """Keeps w >= 0 by cuts too: the last slack bounds how far any weight lies below 0."""

    PENALTY, TOLERANCE, MOST_ROUNDS = 1e5, 1e-6, 50

    def solve(self, regularisation):
        for _ in range(self.MOST_ROUNDS):
            weights, slacks = super().solve(regularisation)
            negative = np.flatnonzero(weights < -self.TOLERANCE)
            if not len(negative):
                break
            rows = -self.PENALTY * np.eye(len(weights))[negative]
            self.add(rows, np.zeros(len(rows)), np.full(len(rows), len(slacks) - 1))
        return weights, slacks


def evaluate(images, dots, splits, bin_sizes=BIN_SIZES, program=NonNegativeProgram):
    """Return the test error of each split, with the bins and λ chosen in both ways."""
    known = untested(images, splits)[:CODEBOOK_IMAGES]
    encodings = [encode(images, known, bin_size) for bin_size in bin_sizes]
    by_count, by_mesa = [], []
    for fit, validation, test in splits:
        tried = (trials(words, dots, fit, validation, program) for words in encodings)
        counts, distances = zip(*chain(*tried))
        by_count.append(error_of_best(counts, dots, validation, test))
        by_mesa.append(float(errors(counts, dots, test)[np.argmin(distances)]))
    return dict(zip(ROWS, (by_count, by_mesa)))


def encode(images, known, bin_size):
    """Return each image's map of words, from a codebook that is learnt on the `known` images."""

    def describe(image, stride):
        # On a scale of 0 to 255, no gradient is weak enough for its descriptor to stay short.
        return dense_sift(grey(image).astype(np.float32), bin_size, stride)

    sample = np.concatenate([describe(images[i], 4).reshape(-1, 128) for i in known])
    codebook = learn_codebook(sample, WORDS, seed=0)
    return [nearest_words(describe(image, 1), codebook).astype(np.uint8) for image in images]


def trials(words, dots, fit, validation, program):
    """For each λ, yield every image's count, and the MESA distance on the validation images."""
    truths = {i: dot_density(dots[i], words[i].shape, 0) for i in (*fit, *validation)}
    pixels = [SparseCells.pool(words[i][None], WORDS, np.ones(words[i].shape), 1) for i in fit]
    learner = Learner([Example(cells, truths[i]) for cells, i in zip(pixels, fit)])
    learner.program = program(WORDS, len(learner.groups) + 1)
    histograms = np.array([np.bincount(each.ravel(), minlength=WORDS) for each in words])
    for regularisation in REGULARISATIONS:
        weights = learner.fit(regularisation / len(fit))
        distance = sum(mesa_distance(weights[words[i]], truths[i]) for i in validation)
        yield histograms @ weights, distance
