"""How far a counter's answers are from the dots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.mesa import Box, worst_boxes
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel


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
    box = max(worst_boxes(density - true_density), key=lambda box: abs(box.excess))
    return ImageScore(name, float(truth), float(count), box)


def summarise(scores: Sequence[ImageScore]) -> dict[str, float]:
    """The mean absolute, root-mean-square and mean errors, and the mean MESA distance."""
    if not scores:
        raise InputError('no image with dots was counted, so there is nothing to score')
    return count_errors(*zip(*((score.count, score.truth, score.mesa) for score in scores)))
