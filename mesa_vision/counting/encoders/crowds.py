"""Crowds made by laying objects over one another, for a learner that was shown few."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.sample import Sample, views

SHARE = 0.5
"""Of the views or crops that get a second layer of objects."""
FOREST_DOTS, NETWORK_DOTS = 250, 1000
"""With more dots than these to learn from, made crowds no longer help."""
MOST_IMAGES = 32
REACH, RIM = 1.05, 0.35
"""In object widths: how far from its dot an object is lifted, and over how much it fades."""
PLAIN = 0.15
"""The most contrast that a background may have, as a share of the objects'."""


def layers(lesson: Lesson, most_dots: int) -> list[Sample]:
    """Return each sample's objects without their background, or nothing if crowds would mislead.

    Objects cannot be lifted off a busy background, nor moved about a scene that has an up.
    """
    samples = lesson.samples
    dots = sum(len(sample.dots) for sample in samples)
    if lesson.turns < 8 or not 0 < dots <= most_dots or len(samples) > MOST_IMAGES:
        return []
    lifted, sums = zip(*(_lift(sample, lesson.object_points) for sample in samples))
    (objects, near), (background, far) = np.sum(sums, axis=0)
    return list(lifted) if far > near / 4 and background / far < PLAIN**2 * objects / near else []


def crowded_views(lesson: Lesson, count: int) -> Iterator[Sample]:
    """Give a forest varied copies of the samples, some with their own objects mirrored on top."""
    samples, random = list(lesson.samples), lesson.random
    if lifted := layers(lesson, FOREST_DOTS):
        chosen = np.arange(count) * len(samples) // count
        samples = [
            overlaid(samples[k], lifted[k].turned(int(random.integers(1, 4))))
            if random.random() < SHARE
            else samples[k]
            for k in chosen
        ]
    return views(samples, count, lesson.turns, random)


def overlaid(sample: Sample, layer: Sample) -> Sample:
    """Add a layer of the same size to a sample."""
    return Sample(
        sample.planes + layer.planes, sample.weights, np.vstack([sample.dots, layer.dots])
    )


def _lift(sample: Sample, object_points: float) -> tuple[Sample, list[list[float]]]:
    """Return the layer, and the contrast's energy and the area, at the objects and elsewhere."""
    planes, stride = sample.planes.astype(np.float32, order='C'), sample.stride
    width, shape = object_points * stride, planes.shape[1:]
    free = np.ones(shape, np.uint8)
    x, y = np.clip((sample.dots + 0.5) * stride, 0, np.subtract(shape[::-1], 1)).astype(int).T
    free[y, x] = 0
    distance = cv2.distanceTransform(free, cv2.DIST_L2, 3) / np.float32(width)
    near = np.clip((REACH - distance) / RIM, 0, 1)
    far = (near == 0) & (sample.weights > 0).repeat(stride, 0).repeat(stride, 1)

    def smooth(plane: NDArray[Any]) -> NDArray[Any]:
        points = cv2.resize(plane, sample.weights.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.resize(cv2.GaussianBlur(points, (0, 0), 1.2 * object_points), shape[::-1])

    evidence = far + np.float32(1e-4)
    contrast = planes - [smooth(plane * evidence) for plane in planes] / smooth(evidence)
    energy = np.square(contrast).sum(axis=0)
    sums = [[energy[where].sum(), where.sum()] for where in (distance < 0.5, far)]
    return replace(sample, planes=(contrast * near).astype(np.float16)), sums
