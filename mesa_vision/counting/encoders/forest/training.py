"""Grow a forest that regresses the ground-truth density."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.augment import blanks, copies, cropped
from mesa_vision.counting.encoders.base import Effort, Trained, Weights, at_faintest_dots
from mesa_vision.counting.encoders.forest import constants
from mesa_vision.counting.encoders.forest.boosting import bin_edges, binned, fit_leaves, grow_tree
from mesa_vision.counting.encoders.forest.constants import LEVELS, MARGIN, TRIES
from mesa_vision.counting.encoders.forest.encoder import Forest
from mesa_vision.counting.encoders.forest.filters import channel_count, contrast, filter_bank
from mesa_vision.counting.fitting import mesa_weights, train_small_encoder
from mesa_vision.counting.prepare.object_size import Objects
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, Scale, TrainingSet
from mesa_vision.errors import InputError


def scales(objects: Objects) -> list[Scale]:
    stride = 1 if objects.width < 3 * constants.STRIDE else constants.STRIDE
    return [Scale(objects.shrunk_to(constants.OBJECT_PIXELS), stride)]


def train(data: TrainingSet, effort: Effort) -> Trained:
    regularisations = constants.REGULARISATIONS[len(data.samples) > constants.FEW_IMAGES :]
    sigma = max(constants.SPREAD * data.object_points, 0.8)
    return train_small_encoder(partial(_fit, regularisations), regularisations, sigma, data, effort)


def _fit(
    regularisations: Sequence[float], data: TrainingSet, effort: Effort
) -> tuple[Forest, list[Weights]]:
    """Grow the trees, and correct their leaves by the MESA learner.

    The more dots there are, the larger the forest. A brief one stays small and sees fewer points.
    """
    size = float(np.clip((data.dots / 2000) ** 0.75, 1, 6 if effort is Effort.FULL else 2))
    share = 1.0 if effort is Effort.FULL else constants.BRIEF_SHARE
    forest, leaves = _grown(data, size, share)

    # The learner gets fresh copies, since the trees may have memorised those that they grew from.
    random = data.random('examples')
    count = int(share * np.clip(len(data.samples), *constants.LEARNER_COPIES))
    points = share * constants.LEAF_VISITS * size / len(forest.tests) / count
    shown = chain(blanks(data.samples, random), copies(data, count, random, constants.CROWD_DOTS))
    crops = (_at_most(copy, points, random) for copy in shown)
    encoded = ((forest.encode(crop.tile(), crop.perspective), crop) for crop in crops)
    # Half as many boxes pull as hard at twice the λ.
    scaled = [value / share for value in regularisations]
    return forest, mesa_weights(
        encoded, leaves, data, data.cell_side, scaled, constants.CELL_WINDOWS
    )


def _grown(data: TrainingSet, size: float, share: float) -> tuple[Forest, Weights]:
    """Boost trees on points drawn from copies. Return them with each class's leaf values."""
    samples, random = data.samples, data.random('trees')

    # A question is about a channel at an offset. The first ones look at the point itself.
    channels = channel_count(len(samples[0].planes))
    questions = np.zeros((channels + int(constants.OFFSETS * size**1.2), 3), np.int64)
    questions[:, 0] = np.arange(len(questions)) % channels
    offsets = random.normal(0, 0.7 * data.object_points, questions[channels:, 1:].shape)
    questions[channels:, 1:] = np.clip(np.rint(offsets), -MARGIN, MARGIN)

    # Draw points from copies of every image, and from scenes with nothing in them.
    count, points = (
        max(len(samples), int(share * constants.COPIES)),
        share * constants.POINTS * size,
    )
    faintest = at_faintest_dots(samples, lambda s: contrast(filter_bank(s.tile(), s.perspective)))
    flat = constants.FLAT * faintest
    draw = partial(_draw, data=data, questions=questions, flat=flat, random=random)
    drawn = [draw(blank, points / 400) for blank in blanks(samples, random)]
    for index, copy in enumerate(copies(data, count, random, constants.CROWD_DOTS)):
        data.on_round(Round('filtering', index, total=count))
        drawn.append(draw(_at_most(copy, constants.COPY_POINTS, random), points / count))
    values, residuals, importance = (np.concatenate(parts, axis=-1) for parts in zip(*drawn))
    if not importance.any():
        raise InputError('the images are plain where their dots are: there is nothing to see')
    importance /= importance.max(axis=0).mean()
    edges = bin_edges(values[:channels, :: 1 + values.shape[1] // 4000])[questions[:, 0]]
    bins = np.array([binned(*pair) for pair in zip(values, edges)])

    # The classes take turns to choose a tree's questions, and all of them use its leaves.
    trees, total = [], int(constants.TREES * size)
    for index in range(total):
        data.on_round(Round('growing trees', index, total=total))
        tries, turn = random.integers(len(questions), size=(LEVELS, TRIES)), index % len(residuals)
        tries[:, : TRIES // 3] %= channels
        asked, limits, reached = grow_tree(bins, importance[turn], residuals[turn], tries)
        fit = partial(fit_leaves, reached, 1 << LEVELS)
        leaves = [fit(*own, constants.RATE) for own in zip(importance, residuals)]
        trees.append((questions[asked], edges[asked, limits], leaves))
    tests, thresholds, tables = map(np.array, zip(*trees))
    return Forest(tests, thresholds, flat), tables.swapaxes(0, 1).reshape(len(residuals), -1)


def _at_most(copy: Sample, points: float, random: np.random.Generator) -> Sample:
    """Crop a copy around one of its dots, if it has more than this many points."""
    rows, columns = copy.perspective.shape
    share = (points / (rows * columns)) ** 0.5
    if share >= 1:
        return copy
    return cropped(copy, (int(rows * share) + 1, int(columns * share) + 1), True, random)


def _draw(
    sample: Sample,
    count: float,
    data: TrainingSet,
    questions: NDArray[np.int64],
    flat: float,
    random: np.random.Generator,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Draw points, most of them near dots. Return their values, and each class's targets
    and importances.
    """
    channels = filter_bank(sample.planes, sample.perspective)
    inside = (sample.perspective > 0) & (contrast(channels) > flat)
    truth = sample.truth(constants.SPREAD * data.object_points, data.settings.leak)
    target = (truth / np.where(inside, sample.perspective, 1)).astype(np.float32)
    nearness = np.sqrt(target).sum(axis=0)
    chance = inside * (1 + 4 * nearness / (nearness.mean() + 1e-9))
    chance = np.minimum(chance * (count / max(chance.sum(), 1)), 1)
    y, x = np.nonzero(random.random(chance.shape, np.float32) < chance)
    steps = np.array(channels.strides) // channels.itemsize
    values = channels.take((questions @ steps)[:, None] + (y + MARGIN) * steps[1] + x + MARGIN)
    importance = sample.known[:, None] * (sample.perspective[y, x] / chance[y, x])
    return values, np.ascontiguousarray(target[:, y, x]), importance.astype(np.float32)
