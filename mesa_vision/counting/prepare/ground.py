"""Tell the dotted objects from the ground between them, and whether that ground is plain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.prepare.truth import at_dots
from mesa_vision.counting.sample import Sample

REACH, RIM = 1.05, 0.35
"""In object widths: how far from its dot an object is lifted, and over how much it fades."""
PLAIN = 0.15
"""The most contrast that plain ground may have, as a share of the objects'."""


class Lifted(NamedTuple):
    objects: Sample
    """The objects' difference from the ground around them, and 0 elsewhere."""
    ground: NDArray[np.float32]
    """The smooth intensity of the ground, at each pixel that shows it."""
    energies: tuple[float, float]
    """The sum of the squared difference: at the objects, and on the ground."""
    areas: tuple[int, int]


def lift_objects(sample: Sample, object_points: float) -> Lifted:
    """Take the ground, filled in under the objects, from a sample."""
    counted = at_dots(sample.perspective, sample.dots) > 0
    planes, stride, dots = sample.tile(), sample.stride, sample.dots[counted]
    shape = planes.shape[1:]
    free = np.ones(shape, np.uint8)
    x, y = np.clip((dots + 0.5) * stride, 0, np.subtract(shape[::-1], 1)).astype(int).T
    free[y, x] = 0
    distance = cv2.distanceTransform(free, cv2.DIST_L2, 3) / np.float32(object_points * stride)
    near = np.clip((REACH - distance) / RIM, 0, 1)
    far = (near == 0) & (sample.perspective > 0).repeat(stride, 0).repeat(stride, 1)

    def smooth(plane: NDArray[Any]) -> NDArray[Any]:
        points = cv2.resize(plane, sample.folds.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.resize(cv2.GaussianBlur(points, (0, 0), 1.2 * object_points), shape[::-1])

    evidence = far + np.float32(1e-4)
    ground = [smooth(plane * evidence) for plane in planes] / smooth(evidence)
    energy, inner = np.square(planes - ground).sum(axis=0), distance < 0.5
    objects = ((planes - ground) * near).astype(np.float16)
    return Lifted(
        replace(sample, planes=objects, dots=dots, classes=sample.classes[counted]),
        ground[0][far],
        (float(energy[inner].sum()), float(energy[far].sum())),
        (int(inner.sum()), int(far.sum())),
    )


def on_plain_ground(lifted: Sequence[Lifted]) -> bool:
    """Whether there is ground to be seen, and it has far less contrast than the objects."""
    objects, ground = np.sum([each.energies for each in lifted], axis=0)
    near, far = np.sum([each.areas for each in lifted], axis=0)
    return bool(far > near / 4 and ground * near < PLAIN**2 * objects * far)
