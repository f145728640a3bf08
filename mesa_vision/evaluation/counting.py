"""How far a counter's answers are from the dots."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.count import NO_VIEW, OK, UNFAMILIAR, Count
from mesa_vision.counting.mesa.distance import Box, worst_boxes
from mesa_vision.counting.prepare.truth import at_dots, dot_density, resample, rescale_dots
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel

Part = tuple[float, float, float, float]

FAILED = 'failed'  # The status of a frame that could not be read, and so has no Count.
MOST_PIXELS = 4_000_000


@dataclass(frozen=True)
class ImageScore:
    """One image's true and predicted counts, and the box in which they differ most."""

    name: str
    truth: float
    count: float
    box: Box
    low: float = math.nan
    high: float = math.nan
    """The count's interval. A part of an image has none, nor has a model of format version 1."""
    status: str = OK
    reason: str = ''
    unlikeness: float = 0.0
    part: Part | None = None
    """The rectangle that was scored, where only that has its dots."""
    share: float = 1.0
    """The share of the counted area that lies in `part`."""
    model_labelled: bool = False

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
    dots: NDArray[np.float64],
    count: float,
    density: NDArray[np.float32],
    part: Part | None = None,
) -> ImageScore:
    """As `score_count`, for the total and the image-sized density that a node published."""
    size = density.shape[1], density.shape[0]
    counted = Count(count, {}, density, None, size, model.preparation.geometry.mask_at(size))
    return score_count(model, Dotted(Frame(None, name=name), dots, part), counted)


def score_count(model: DensityModel, image: Dotted, count: Count) -> ImageScore:
    """Compare a count with the dots inside the model's mask and the image's finished part.

    A huge image's boxes are searched on a coarser grid.
    """
    assert image.dots is not None
    dots = image.dots if count.mask is None else image.dots[at_dots(count.mask, image.dots)]
    step = max(1, math.sqrt(math.prod(count.size) / MOST_PIXELS))
    width, height = (math.ceil(length / step) for length in count.size)
    density = count.density() if step == 1 else resample(count.grid, (height, width))
    inside = np.ones((height, width), bool)
    if count.mask is not None:
        inside = count.mask if step == 1 else resample(count.mask, (height, width)) > 0

    total, interval, share = count.total, (count.low, count.high), 1.0
    if image.part:
        cover = _cover(image.part, count.size, (width, height)) * inside
        density, share = density * cover, float(cover.sum() / max(1, inside.sum()))
        total, interval, inside = max(0.0, float(density.sum())), (math.nan, math.nan), cover > 0

    grid_dots = rescale_dots(dots, count.size, (width, height))
    truth = dot_density(grid_dots, (height, width), model.sigma_at(count.size) / step, mask=inside)
    box = max(worst_boxes(density - truth), key=lambda box: abs(box.excess))
    edges = np.multiply(box[:4], 2 * [count.size[1] / height, count.size[0] / width])
    return ImageScore(
        image.frame.name,
        truth=len(dots),
        count=total,
        box=Box._make([*map(round, edges), box.excess]),
        low=interval[0],
        high=interval[1],
        status=count.status,
        reason=count.reason,
        unlikeness=count.unlikeness,
        part=image.part,
        share=share,
        model_labelled=bool(image.suggested_by),
    )


def _cover(part: Part, size: tuple[int, int], grid: tuple[int, int]) -> NDArray[Any]:
    """How much of each cell lies in the rectangle, for a grid over an image of `size`."""
    starts, ends = rescale_dots(np.reshape(part, (2, 2)), size, grid)
    across, down = (
        np.diff(np.clip(np.arange(cells + 1) - 0.5, start, end))
        for cells, start, end in zip(grid, starts, ends)
    )
    return np.outer(down, across)


def summarise(scores: Sequence[ImageScore]) -> dict[str, float]:
    """The mean absolute, root-mean-square and mean errors, and the mean MESA distance."""
    if not scores:
        raise InputError('no image with dots was counted, so there is nothing to score')
    return count_errors(*zip(*((score.count, score.truth, score.mesa) for score in scores)))


def summarise_trust(scores: Sequence[ImageScore], guess: float | None) -> dict[str, Any]:
    """The error of a constant guess, how often the intervals hold, and what the dots were like.

    Intervals are judged on the `ok` frames, since they promise nothing for others. A figure that
    cannot be had is None.
    """
    promised = [s for s in scores if s.status == OK and not math.isnan(s.low)]
    guessed = [] if guess is None else [abs(guess * s.share - s.truth) for s in scores]
    return {
        'mean_count': _mean([s.truth for s in scores]),
        'constant_mae': _mean(guessed),
        'coverage': _mean([s.low <= s.truth <= s.high for s in promised]),
        'interval_width': _mean([s.high - s.low for s in promised]),
        'partly_dotted': sum(s.part is not None for s in scores),
        'model_labelled': sum(s.model_labelled for s in scores),
    }


def constant_guess(model: DensityModel) -> float | None:
    """The mean count of the training images. A version-1 model gives only their totals."""
    training = model.training
    try:
        return float(training.get('mean_count') or training['dots'] / training['images'])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None


def status_shares(statuses: Counter[str]) -> dict[str, float]:
    """The share of the frames that has each status."""
    return {name: statuses[name] / statuses.total() for name in (OK, UNFAMILIAR, NO_VIEW, FAILED)}


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None
