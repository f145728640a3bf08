"""How far a counter's answers are from the dots."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.count import OK, Count, Point
from mesa_vision.counting.mesa.distance import Box, worst_boxes
from mesa_vision.counting.prepare.truth import at_dots, dot_density, resample, rescale_dots
from mesa_vision.data.dotted import UNNAMED, Dotted
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel

Part = tuple[float, float, float, float]

MOST_PIXELS = 4_000_000
"""A larger image's worst box is searched on a coarser grid."""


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
    guess: float = math.nan
    """The mean count of training, for the classes and the area that were scored."""
    points: int = 0
    matched: int = 0
    """How many of the points have a dot of their own."""
    model_labelled: bool = False
    source: str = ''
    classes: Mapping[str, ImageScore] = field(default_factory=dict)

    @property
    def error(self) -> float:
        """Positive where the model counts too many."""
        return self.count - self.truth

    @property
    def mesa(self) -> float:
        """The MESA distance between the predicted and the true density."""
        return abs(self.box.excess)


def score_count(
    model: DensityModel, image: Dotted, count: Count, points: Sequence[Point]
) -> ImageScore:
    """Score the image's finished classes together, and each by itself if its dots have labels."""
    names = [name for name in model.classes if image.finished is None or name in image.finished]
    whole = _score(model, image, count, points, names)
    if len(model.classes) == 1:
        return whole if names == [UNNAMED] else replace(whole, classes={names[0]: whole})
    if image.labels is None:
        return whole
    classes = {name: _score(model, image, count, points, [name]) for name in names}
    matched = sum(score.matched for score in classes.values())
    return replace(whole, matched=matched, classes=classes)


def _score(
    model: DensityModel, image: Dotted, count: Count, points: Sequence[Point], names: list[str]
) -> ImageScore:
    """Compare some classes with their dots, inside the model's mask and the finished part."""
    assert image.dots is not None
    kept = np.ones(len(image.dots), bool) if count.mask is None else at_dots(count.mask, image.dots)
    if len(names) < len(model.classes):
        kept &= np.array([label in names for label in image.labels or ()], bool)
        count = _of_classes(count, names)
    dots, points = image.dots[kept], [point for point in points if point.label in names]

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
        total, interval, inside = float(density.sum().clip(0)), (math.nan, math.nan), cover > 0
        left, top, right, bottom = image.part
        points = [point for point in points if left <= point.x < right and top <= point.y < bottom]

    box = Box(0, 0, 0, 0, math.nan)
    if np.isfinite(count.grid).all():  # Replay lacks the density of each class by itself.
        grid_dots, sigma = (
            rescale_dots(dots, count.size, (width, height)),
            model.sigma_at(count.size),
        )
        truth = dot_density(grid_dots, (height, width), sigma / step, mask=inside)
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
        guess=share * _mean_count(model, names),
        points=len(points),
        matched=match_points(points, dots, None if image.sizes is None else image.sizes[kept]),
        model_labelled=bool(image.suggested_by),
        source=image.frame.source,
    )


def _of_classes(count: Count, names: list[str]) -> Count:
    """The count of these classes alone. Only a single class has an interval."""
    parts = [count.classes[name] for name in names]
    low, high = (parts[0].low, parts[0].high) if len(parts) == 1 else (math.nan, math.nan)
    grid = np.sum([part.grid for part in parts], axis=0)
    return replace(count, total=float(sum(parts)), grid=grid, low=low, high=high)


def _mean_count(model: DensityModel, names: list[str]) -> float:
    """Of the training images, or NaN. A model of format version 1 gives only their totals."""
    training = model.training
    try:
        if len(names) < len(model.classes):
            return float(sum(training['mean_counts'][name] for name in names))
        return float(training.get('mean_count') or training['dots'] / training['images'])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _cover(part: Part, size: tuple[int, int], grid: tuple[int, int]) -> NDArray[Any]:
    """How much of each cell lies in the rectangle, for a grid over an image of `size`."""
    starts, ends = rescale_dots(np.reshape(part, (2, 2)), size, grid)
    across, down = (
        np.diff(np.clip(np.arange(cells + 1) - 0.5, start, end))
        for cells, start, end in zip(grid, starts, ends)
    )
    return np.outer(down, across)


def match_points(points: Sequence[Point], dots: NDArray[Any], sizes: NDArray[Any] | None) -> int:
    """The largest number of pairs of one point and one dot that lie within the object's size.

    That size is the mean side of the dot's box, or else the usual size of the points' objects.
    """
    from scipy.sparse import csgraph, csr_matrix
    from scipy.spatial import KDTree

    if not points or not len(dots):
        return 0
    usual = float(np.median([point.size for point in points]))
    reach = usual if sizes is None else np.nan_to_num(sizes.mean(axis=1), nan=usual)
    near = KDTree([(point.x, point.y) for point in points]).query_ball_point(dots, reach)
    columns, starts = np.fromiter(chain(*near), np.int32), np.cumsum([0, *map(len, near)])
    pairs = csr_matrix((np.ones(len(columns)), columns, starts), (len(dots), len(points)))
    return int(np.count_nonzero(csgraph.maximum_bipartite_matching(pairs) >= 0))


def summarise(scores: Sequence[ImageScore]) -> dict[str, Any]:
    """The errors, how often the intervals hold, and how well the points match the dots.

    Intervals are judged on the `ok` frames, since they promise nothing for others. A figure that
    cannot be had is None.
    """
    if not scores:
        raise InputError('no image with dots was counted, so there is nothing to score')
    promised = [s for s in scores if s.status == OK and not math.isnan(s.low)]
    matched = sum(s.matched for s in scores)
    figures = {
        **count_errors(*zip(*((s.count, s.truth, s.mesa) for s in scores))),
        'mean_count': _mean([s.truth for s in scores]),
        'constant_mae': _mean([abs(s.guess - s.truth) for s in scores]),
        'coverage': _mean([s.low <= s.truth <= s.high for s in promised]),
        'interval_width': _mean([s.high - s.low for s in promised]),
        'precision': matched / (sum(s.points for s in scores) or math.nan),
        'recall': matched / (sum(s.truth for s in scores) or math.nan),
        'partly_dotted': sum(s.part is not None for s in scores),
        'model_labelled': sum(s.model_labelled for s in scores),
    }
    return {key: None if math.isnan(value) else value for key, value in figures.items()}


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else math.nan
