"""How far a counter's answers are from the dots."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.mesa.distance import Box, worst_boxes
from mesa_vision.counting.prepare.truth import at_dots, dot_density, resample, rescale_dots
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count
    from mesa_vision.counting.model import DensityModel

MOST_PIXELS = 4_000_000


@dataclass(frozen=True)
class ImageScore:
    """One image's true and predicted counts, and the box in which they differ most."""

    name: str
    truth: float
    count: float
    box: Box

    @property
    def error(self) -> float:
        """Positive where the model counts too many."""
        return self.count - self.truth

    @property
    def mesa(self) -> float:
        """The MESA distance between the predicted and the true density."""
        return abs(self.box.excess)


def score_image(
    model: DensityModel,
    name: str,
    dots: NDArray[np.floating],
    count: float,
    density: NDArray[np.floating],
) -> ImageScore:
    """Compare a count and its image-sized density with the dots inside the model's mask."""
    height, width = density.shape
    true_density, truth = model.truth(dots, (width, height))
    return ImageScore(name, truth, float(count), _worst_box(density - true_density))


def score_count(
    model: DensityModel, name: str, dots: NDArray[np.float64], count: Count
) -> ImageScore:
    """As `score_image`, but a huge image's boxes are searched on a coarser grid."""
    step = math.sqrt(math.prod(count.size) / MOST_PIXELS)
    if step <= 1:
        return score_image(model, name, dots, count.total, count.density())
    if count.mask is not None:
        dots = dots[at_dots(count.mask, dots)]
    width, height = (math.ceil(length / step) for length in count.size)
    coarse_dots = rescale_dots(dots, count.size, (width, height))
    truth = dot_density(coarse_dots, (height, width), model.sigma_at(count.size) / step)
    box = _worst_box(resample(count.grid, (height, width)) - truth)
    edges = np.multiply(box[:4], 2 * [count.size[1] / height, count.size[0] / width])
    return ImageScore(name, len(dots), count.total, Box._make([*map(round, edges), box.excess]))


def _worst_box(difference: NDArray[np.floating]) -> Box:
    return max(worst_boxes(difference), key=lambda box: abs(box.excess))


def summarise(scores: Sequence[ImageScore]) -> dict[str, float]:
    """The mean absolute, root-mean-square and mean errors, and the mean MESA distance."""
    if not scores:
        raise InputError('no image with dots was counted, so there is nothing to score')
    return count_errors(*zip(*((score.count, score.truth, score.mesa) for score in scores)))
