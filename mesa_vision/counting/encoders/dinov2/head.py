"""A small network from tokens to a density, and its training, in numpy.

A 1×1 and a 3×3 convolution, each with a ReLU, lead to 2×2 outputs z for each token. The density
is softplus(z), which the Poisson likelihood drives to almost exactly 0 on the background.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter
from scipy.special import expit

from mesa_vision.counting.encoders.dinov2.constants import (
    BOX,
    BOX_WEIGHT,
    DECAY,
    HASTE,
    RATE,
    WINDOW,
)
from mesa_vision.counting.progress import OnRound, Round

Array = NDArray[np.float32]
NEIGHBOURS = list(product(range(3), range(3)))


class Example(NamedTuple):
    """An image to learn from, or a batch of them."""

    inputs: Array
    truth: Array
    counted: Array
    """1 at the points whose truth is known, and 0 elsewhere."""


class Head(NamedTuple):
    """Each layer's matrix and bias."""

    mix: Array
    mix_bias: Array
    spatial: Array
    spatial_bias: Array
    output: Array
    output_bias: Array

    def __call__(self, inputs: Array) -> Array:
        """From (rows + 2, columns + 2, channels) inputs to (2 rows, 2 columns) outputs."""
        return self.forward(inputs[None])[0][0]

    def forward(self, inputs: Array) -> tuple[Array, tuple[Array, Array, Array]]:
        """Return a batch's outputs, and the values on the way that the gradients need."""
        batch, rows, columns = len(inputs), inputs.shape[1] - 2, inputs.shape[2] - 2
        mixed = np.maximum(inputs.reshape(-1, len(self.mix)) @ self.mix + self.mix_bias, 0)
        mixed = mixed.reshape(*inputs.shape[:3], -1)
        around = np.concatenate(
            [mixed[:, y : y + rows, x : x + columns] for y, x in NEIGHBOURS], -1
        )
        around = around.reshape(-1, len(self.spatial))
        hidden = np.maximum(around @ self.spatial + self.spatial_bias, 0)
        z = (hidden @ self.output + self.output_bias).reshape(batch, rows, columns, 2, 2)
        return z.swapaxes(2, 3).reshape(batch, 2 * rows, 2 * columns), (mixed, around, hidden)

    def gradients(self, inputs: Array, truth: Array, counted: Array) -> Head:
        """Differentiate the Poisson loss, Σ density - truth · log density, and the box loss.

        The latter is the absolute error of the count in a box around each point. Like the MESA
        distance, it forgives an object's density for lying a little off its dot.
        """
        z, (mixed, around, hidden) = self.forward(inputs)
        batch, rows, columns = len(z), z.shape[1] // 2, z.shape[2] // 2
        z = np.maximum(z, -30)
        density = softplus(z)
        by_boxes = box_means(np.sign(box_means(counted * (density - truth))))
        by_z = counted * (1 - truth / density + BOX_WEIGHT * by_boxes) * expit(z)
        by_z = by_z.reshape(batch, rows, 2, columns, 2).swapaxes(2, 3).reshape(-1, 4)
        by_hidden = (by_z @ self.output.T) * (hidden > 0)
        by_mixed = np.zeros_like(mixed)
        for (y, x), kernel in zip(NEIGHBOURS, np.split(self.spatial, len(NEIGHBOURS))):
            by_mixed[:, y : y + rows, x : x + columns] += (by_hidden @ kernel.T).reshape(
                batch, rows, columns, -1
            )
        by_mixed = (by_mixed * (mixed > 0)).reshape(-1, mixed.shape[-1])
        layers = (inputs.reshape(len(by_mixed), -1), by_mixed), (around, by_hidden), (hidden, by_z)
        return Head(*(each for given, by in layers for each in (given.T @ by, by.sum(axis=0))))


def softplus(z: Array) -> Array:
    return np.asarray(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))))


def box_means(batch: Array) -> Array:
    return np.asarray(uniform_filter(batch, (1, BOX, BOX), mode='constant'))


def new_head(channels: int, width: int, mean_density: float, random: Generator) -> Head:
    """Make a head that gives about the mean density everywhere."""
    first, second = width, width // 2
    values = (
        random.normal(0, channels**-0.5, (channels, first)),
        np.zeros(first),
        random.normal(0, (9 * first) ** -0.5, (9 * first, second)),
        np.zeros(second),
        random.normal(0, 0.05, (second, 4)),
        np.full(4, np.log(mean_density + 1e-6)),
    )
    return Head(*(each.astype(np.float32) for each in values))


def windows(examples: Sequence[Example], batch: int, random: Generator) -> Iterator[Example]:
    """Give batches of windows without end. They reach the borders about as often as the middle."""
    while True:
        cut = []
        for index in random.integers(len(examples), size=batch):
            inputs, truth, counted = examples[index]
            room = np.array(truth.shape) // 2 - WINDOW
            y, x = np.clip(random.integers(-WINDOW // 3, room + WINDOW // 3), 0, room)
            tokens = np.s_[y : y + WINDOW + 2, x : x + WINDOW + 2]
            points = np.s_[2 * y : 2 * (y + WINDOW), 2 * x : 2 * (x + WINDOW)]
            cut.append((inputs[tokens], truth[points], counted[points]))
        yield Example(*(np.array(part, np.float32) for part in zip(*cut)))


def train_head(
    head: Head, batches: Iterator[Example], steps: int, hasty: bool, on_round: OnRound
) -> None:
    """Improve a head in place by AdamW.

    If `hasty`, the two large matrices take steps whose singular values are evened out (Muon). That
    learns several times sooner, but ends worse where there are many objects to learn from.
    """
    means, squares = ([np.zeros_like(values) for values in head] for _ in range(2))
    for step, batch in zip(range(1, steps + 1), batches):
        on_round(Round('head', step))
        rate = RATE * min(step / 20, 1 - (step - 1) / steps)
        unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for values, gradient, mean, square in zip(head, head.gradients(*batch), means, squares):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            values *= 1 - rate * DECAY * (values.ndim > 1)
            if hasty and (values is head.mix or values is head.spatial):
                values -= HASTE * rate * _evened(0.9 * mean + 0.1 * gradient)
            else:
                values -= rate * unbiased * mean / (np.sqrt(square) + 1e-8)


def remove_bias(head: Head, examples: Sequence[Example]) -> None:
    """Make the head's total right on these examples, which training leaves a little off."""
    found = sum(np.vdot(softplus(head(each.inputs)), each.counted) for each in examples)
    head.output_bias[:] += np.log((sum(each.truth.sum() for each in examples) + 1) / (found + 1))


def _evened(matrix: Array) -> Array:
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    sizes = np.sqrt(np.maximum(squares, 0) + 1e-4 * squares[-1] + 1e-30)
    return np.asarray(matrix @ (axes / sizes @ axes.T))
