"""Counting by regression: from an image's histogram of visual words to its count."""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.baselines.selection import codebook_sample, describe, error_of_best, untested
from mesa_vision.backbones.sift import learn_codebook, nearest_words

ROWS = ('linear ridge regression', 'kernel ridge regression')
CODEBOOK_SIZES = (32, 128, 512)
RIDGES = np.logspace(-6, 1, 8)  # relative to the kernel's diagonal
WIDTHS = np.logspace(-1, 3, 9)  # squared, relative to the mean squared distance between images


def evaluate(images, dots, splits):
    """Return the test error of each split for both kernels."""
    known, linear, gaussian = untested(images, splits), [], []
    for histograms in word_histograms(images, codebook_sample(images, splits)):
        linear.append(histograms @ histograms.T / (histograms[known] ** 2).sum(axis=1).mean())
        distances = cdist(histograms, histograms, 'sqeuclidean')
        typical = distances[np.ix_(known, known)].mean()
        gaussian += [np.exp(-distances / (typical * width)) for width in WIDTHS]
    return {
        row: [
            error_of_best(ridge_counts(kernels, dots, fit), dots, validation, test)
            for fit, validation, test in splits
        ]
        for row, kernels in zip(ROWS, (linear, gaussian))
    }


def word_histograms(images, sample):
    """Return (images, words) for each size of codebook."""
    codebooks = [learn_codebook(sample, size, seed=0) for size in CODEBOOK_SIZES]
    histograms = [np.zeros((len(images), len(codebook))) for codebook in codebooks]
    for index, image in enumerate(images):
        descriptors = describe(image, 2)
        for codebook, table in zip(codebooks, histograms):
            words = nearest_words(descriptors, codebook).ravel()
            table[index] = np.bincount(words, minlength=len(codebook))
    return histograms


def ridge_counts(kernels, dots, fit):
    """Return every image's count for each kernel and ridge."""
    truth = np.array([len(dots[i]) for i in fit], float)
    return [
        kernel[:, fit] @ np.linalg.solve(kernel[np.ix_(fit, fit)] + ridge * np.eye(len(fit)), truth)
        for kernel in kernels
        for ridge in RIDGES
    ]
