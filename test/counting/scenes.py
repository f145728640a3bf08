"""Generated pictures of discs, with their dots."""

import cv2
import numpy as np


def discs(seed, count, size=(128, 96), width=9, ink=220, ground=40):
    """Return an image and its dots. `ink` and `ground` are grey levels or BGR colours."""
    random = np.random.default_rng(seed)
    dots = random.random((count, 2)) * np.subtract(size, 1)
    return drawn(dots, size, width, ink, ground, random), dots


def drawn(dots, size, width, ink, ground, random):
    cover = np.zeros(size[::-1], np.uint8)
    for x, y in np.rint(np.multiply(dots, 16)).astype(int).tolist():
        cv2.circle(cover, (x, y), round(8 * width), 255, -1, cv2.LINE_AA, shift=4)
    share = cover / 255 if np.isscalar(ink) else cover[..., None] / 255
    image = share * ink + (1 - share) * ground
    return np.clip(image + random.normal(0, 3, image.shape), 0, 255).astype(np.uint8)


def scenes(seeds, **options):
    """Return (images, dots), with 8 to 23 discs in each image."""
    images, dots = zip(*(discs(seed, 8 + 5 * (seed % 4), **options) for seed in seeds))
    return list(images), list(dots)


def two_kinds(seed, step=18, width=9):
    """Return an image of red and blue discs that do not touch, with their dots and labels."""
    random = np.random.default_rng(seed)
    places = random.permutation(np.mgrid[0.6:7:1, 0.6:5:1].reshape(2, -1).T) * step
    labels = ['red'] * (2 + seed % 5) + ['blue'] * (1 + 2 * (seed % 4))
    dots = places[: len(labels)] + random.uniform(-2, 2, (len(labels), 2))
    size, red = (7 * step + 2, 5 * step + 6), np.array(labels) == 'red'
    reds = drawn(dots[red], size, width, (40, 60, 230), (40, 40, 40), random)
    return drawn(dots[~red], size, width, (230, 120, 40), reds, random), dots, labels


def error(counter, images, dots):
    """Return the mean absolute error as a share of the mean count."""
    truths = np.array([len(each) for each in dots])
    return np.abs(counter.predict(images) - truths).mean() / truths.mean()
