"""A small network from tokens to a density, and its training, in numpy.

A 1×1 and a 3×3 convolution, each with a ReLU, lead to 2×2 outputs z for each token and class.
The density is softplus(z), which the Poisson likelihood drives to almost exactly 0 on the
background.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter
from scipy.special import expit

from mesa_vision.counting.encoders.base import softplus
from mesa_vision.counting.encoders.dinov2.constants import (
    BATCH,
    BOX_WEIGHT,
    BRIEF_BATCH,
    DECAY,
    MUON_RATE,
    RATE,
    WINDOW,
    Viewing,
)

Array = NDArray[np.float32]
NEIGHBOURS = list(product(range(3), range(3)))


class Lesson(NamedTuple):
    """An image to learn from, or a batch of them."""

    inputs: NDArray[Any]
    truth: Array
    """(classes, rows, columns)"""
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

    def __call__(self, inputs: NDArray[Any]) -> Array:
        """From (rows + 2, columns + 2, channels) inputs to (classes, 2 rows, 2 columns) outputs."""
        return self.forward(inputs[None].astype(np.float32, copy=False))[0][0]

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
        z = (hidden @ self.output + self.output_bias).reshape(batch, rows, columns, -1, 2, 2)
        z = z.transpose(0, 3, 1, 4, 2, 5).reshape(batch, -1, 2 * rows, 2 * columns)
        return z, (mixed, around, hidden)

    def gradients(self, inputs: Array, truth: Array, counted: Array, view: Viewing) -> Head:
        """Differentiate the Poisson loss, Σ density - truth · log density, and the box loss.

        The latter is the absolute error of the count in a box around each point. Like the MESA
        distance, it forgives an object's density for lying a little off its dot.
        """
        z, (mixed, around, hidden) = self.forward(inputs)
        batch, rows, columns = len(z), z.shape[2] // 2, z.shape[3] // 2
        z = np.maximum(z, -30)
        density = softplus(z)
        by_boxes = box_means(np.sign(box_means(counted * (density - truth), view.box)), view.box)
        by_z = counted * (1 - truth / density + BOX_WEIGHT * by_boxes) * expit(z)
        by_z = by_z.reshape(batch, -1, rows, 2, columns, 2).transpose(0, 2, 4, 1, 3, 5)
        by_z = by_z.reshape(len(hidden), -1)
        by_hidden = (by_z @ self.output.T) * (hidden > 0)
        by_mixed = np.zeros_like(mixed)
        for (y, x), kernel in zip(NEIGHBOURS, np.split(self.spatial, len(NEIGHBOURS))):
            by_mixed[:, y : y + rows, x : x + columns] += (by_hidden @ kernel.T).reshape(
                batch, rows, columns, -1
            )
        by_mixed = (by_mixed * (mixed > 0)).reshape(-1, mixed.shape[-1])
        layers = (inputs.reshape(len(by_mixed), -1), by_mixed), (around, by_hidden), (hidden, by_z)
        return Head(*(each for given, by in layers for each in (given.T @ by, by.sum(axis=0))))


def box_means(batch: Array, side: int) -> Array:
    return np.asarray(uniform_filter(batch, (1, 1, side, side), mode='constant'))


def new_head(channels: int, width: int, mean_densities: NDArray[Any], random: Generator) -> Head:
    """Make a head that gives about each class's mean density everywhere."""
    first, second = width, width // 2
    values = (
        random.normal(0, channels**-0.5, (channels, first)),
        np.zeros(first),
        random.normal(0, (9 * first) ** -0.5, (9 * first, second)),
        np.zeros(second),
        random.normal(0, 0.05, (second, 4 * len(mean_densities))),
        np.log(mean_densities + 1e-6).repeat(4),
    )
    return Head(*(each.astype(np.float32) for each in values))


def train_head(
    head: Head,
    lessons: Sequence[Lesson],
    view: Viewing,
    steps: int,
    brief: bool,
    random: Generator,
    on_step: Callable[[int], None],
) -> None:
    """Improve a head in place by AdamW.

    If `brief`, the two large matrices take orthogonalised steps instead (Muon). That learns several
    times sooner, but ends worse where there are many objects to learn from.
    """
    means, squares = ([np.zeros_like(values) for values in head] for _ in range(2))
    batches = _batches(lessons, BRIEF_BATCH if brief else BATCH, view.dropout, random)
    for step, batch in zip(range(1, steps + 1), batches):
        on_step(step)
        rate = RATE * min(step / 20, 1 - (step - 1) / steps)
        unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = head.gradients(*batch, view)
        for values, gradient, mean, square in zip(head, gradients, means, squares):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            values *= 1 - rate * DECAY * (values.ndim > 1)
            if brief and (values is head.mix or values is head.spatial):
                values -= MUON_RATE * rate * _orthogonalised(0.9 * mean + 0.1 * gradient)
            else:
                values -= rate * unbiased * mean / (np.sqrt(square) + 1e-8)

    # Training leaves each class's total a little off, even on the images that it saw.
    some = lessons[:: 1 + len(lessons) // 200]
    found = sum((softplus(head(each.inputs)) * each.counted).sum(axis=(1, 2)) for each in some)
    truths = sum((each.truth * each.counted).sum(axis=(1, 2)) for each in some)
    head.output_bias[:] += np.log((truths + 1) / (found + 1)).repeat(4)


def _batches(
    lessons: Sequence[Lesson], windows: int, dropout: float, random: Generator
) -> Iterator[Lesson]:
    """Give batches of windows without end. They reach the borders about as often as the middle."""
    side = WINDOW
    size = windows * (side + 2) ** 2 * lessons[0].inputs.shape[2]
    kept = (random.random(2 * size, np.float32) >= dropout) / np.float32(1 - dropout)
    while True:
        cut = []
        for index in random.integers(len(lessons), size=windows):
            inputs, truth, counted = lessons[index]
            room = np.array(truth.shape[1:]) // 2 - side
            y, x = np.clip(random.integers(-side // 3, room + side // 3), 0, room)
            tokens = np.s_[y : y + side + 2, x : x + side + 2]
            points = np.s_[:, 2 * y : 2 * (y + side), 2 * x : 2 * (x + side)]
            cut.append((inputs[tokens], truth[points], counted[points]))
        batch = Lesson(*(np.array(part, np.float32) for part in zip(*cut)))
        if dropout:  # One long mask at a random offset is as good as a new one, and quicker.
            batch.inputs[:] *= kept[random.integers(size) :][:size].reshape(batch.inputs.shape)
        yield batch


def _orthogonalised(matrix: Array) -> Array:
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    sizes = np.sqrt(np.maximum(squares, 0) + 1e-4 * squares[-1] + 1e-30)
    return np.asarray(matrix @ (axes / sizes @ axes.T))
