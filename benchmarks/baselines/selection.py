"""What the baselines share: their descriptors, and the choice of settings on validation images.

A baseline takes all the images, their dots and a list of splits, each the indices to fit, validate
and test on. It returns, for each of its rows, the mean absolute test error of each split. Taking
the splits together lets it describe each image once.
"""

import numpy as np

from mesa_vision.backbones.sift import dense_sift

BIN_SIZE = 4  # For regression and detection: four bins span a little more than a cell.
CODEBOOK_IMAGES = 20


def grey(image):
    """Return the brightest channel: a fluorescence image has its signal in one."""
    return np.atleast_3d(image).max(axis=2)


def describe(image, stride):
    """Return dense SIFT as (rows, columns, 128)."""
    return dense_sift(grey(image) / np.float32(255), BIN_SIZE, stride)


def untested(images, splits):
    """Return the indices of the images that no split tests on."""
    tested = {i for _, _, test in splits for i in test}
    return [i for i in range(len(images)) if i not in tested]


def codebook_sample(images, splits):
    """Return the (n, 128) descriptors from which to learn words."""
    chosen = untested(images, splits)[:CODEBOOK_IMAGES]
    return np.concatenate([describe(images[i], 4).reshape(-1, 128) for i in chosen])


def errors(counts, dots, images):
    """Return each setting's mean absolute error on some images. `counts` is (settings, images)."""
    truth = [len(dots[i]) for i in images]
    return np.abs(np.asarray(counts, float)[:, images] - truth).mean(axis=1)


def error_of_best(counts, dots, validation, test):
    """Return the test error of the setting that counts the validation images best."""
    return float(errors(counts, dots, test)[errors(counts, dots, validation).argmin()])
