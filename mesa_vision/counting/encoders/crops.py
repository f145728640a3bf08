"""Batches of varied crops for a network to learn from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.crowds import NETWORK_DOTS, SHARE, layers, overlaid
from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.encoders.network import network_input
from mesa_vision.counting.sample import Light, Sample, blanks

SIDE = 20
"""In points."""
BATCH = 12
SPREAD = 0.14
"""The σ of the target, in object widths."""
GREY_LIGHT, LIGHT = Light(gain=0.2, offset=0.8), Light(gain=0.6, offset=0.8)
"""Where intensity is the only plane, its contrast is evidence that is best left more alone."""


def batches(lesson: Lesson) -> Iterator[list[NDArray[Any]]]:
    """Give inputs, masks and targets. Half of the crops hold a dot, and a few are blank."""
    samples, random = lesson.samples, lesson.random
    empty, lifted = blanks(samples, random), layers(lesson, NETWORK_DOTS)
    light = (GREY_LIGHT if len(samples[0].planes) == 1 else LIGHT).given(len(samples))
    dots = np.array([len(sample.dots) + 1e-9 for sample in samples])
    areas = np.array([np.count_nonzero(sample.weights) for sample in samples], float)
    while True:
        batch = []
        for k in range(BATCH):
            chances = dots if k % 2 else areas
            sample = samples[random.choice(len(samples), p=chances / chances.sum())]
            if k == 0 and random.random() < 0.25:
                sample = empty[random.integers(len(empty))]
            crop = _crop(sample, k % 2 == 1 and len(sample.dots) > 0, random)
            if lifted and k and random.random() < SHARE:
                layer = _crop(lifted[random.integers(len(lifted))], False, random)
                crop = overlaid(crop, layer.turned(int(random.integers(lesson.turns))))
            crop = crop.turned(int(random.integers(lesson.turns))).relit(random, light)
            truth = crop.truth(SPREAD * lesson.object_points)
            batch.append((network_input(crop.planes, crop.weights), [crop.weights > 0], [truth]))
        yield [np.array(part, np.float32) for part in zip(*batch)]


def _crop(sample: Sample, at_dot: bool, random: np.random.Generator) -> Sample:
    """Cut out a square at any pixel. Its edges teach what an image's border does to objects."""
    stride, grid = sample.stride, np.array(sample.weights.shape[::-1])
    centre = sample.dots[random.integers(len(sample.dots))] if at_dot else random.random(2) * grid
    corner = np.clip(centre - random.random(2) * SIDE, 0, np.maximum(grid - SIDE, 0))
    x, y = np.rint(corner * stride).astype(int)
    planes = sample.planes[:, y : y + SIDE * stride, x : x + SIDE * stride]
    top, left = round(y / stride), round(x / stride)
    weights = sample.weights[top : top + SIDE, left : left + SIDE]
    if weights.shape != (SIDE, SIDE):
        short = [(0, SIDE - length) for length in weights.shape]
        planes = np.pad(planes, [(0, 0), *np.multiply(short, stride)], 'edge')
        weights = np.pad(weights, short)
    dots = sample.dots - np.divide((x, y), stride)
    return Sample(planes, weights, dots[((dots >= -0.5) & (dots < SIDE - 0.5)).all(axis=1)])
