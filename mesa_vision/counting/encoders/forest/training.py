"""Grow a forest that regresses the ground-truth density."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.augment import blanks, copies, cropped
from mesa_vision.counting.encoders.base import Encoding, Trainer, Weights, at_faintest_dots
from mesa_vision.counting.encoders.forest import constants
from mesa_vision.counting.encoders.forest.boosting import bin_edges, binned, grow_tree
from mesa_vision.counting.encoders.forest.constants import LEVELS, MARGIN, TRIES
from mesa_vision.counting.encoders.forest.encoder import Forest
from mesa_vision.counting.encoders.forest.filters import channel_count, contrast, filter_bank
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, TrainingSet
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.prepare.object_size import Objects


class ForestTrainer(Trainer):
    windows = constants.CELL_WINDOWS
    balanced = True

    @staticmethod
    def working_scale(objects: Objects) -> tuple[float, int]:
        stride = 1 if objects.width < 3 * constants.STRIDE else constants.STRIDE
        return objects.shrunk_to(constants.OBJECT_PIXELS), stride

    def start(self, data: TrainingSet) -> None:
        many = len(data.samples) > constants.FEW_IMAGES
        self.regularisations = constants.REGULARISATIONS[1 if many else 0 :]

    def learn(self, data: TrainingSet) -> tuple[Forest, Weights]:
        """Grow more trees, from more points, the more dots there are to learn from."""
        samples, random = data.samples, data.random('trees')
        effort = _effort(data)

        # A question is about a channel at an offset. The first ones look at the point itself.
        channels = channel_count(len(samples[0].planes))
        questions = np.zeros((channels + int(constants.OFFSETS * effort**1.2), 3), np.int64)
        questions[:, 0] = np.arange(len(questions)) % channels
        offsets = random.normal(0, 0.7 * data.object_points, questions[channels:, 1:].shape)
        questions[channels:, 1:] = np.clip(np.rint(offsets), -MARGIN, MARGIN)

        count, points = int(np.clip(len(samples), *constants.COPIES)), constants.POINTS * effort
        faintest = at_faintest_dots(
            samples, lambda s: contrast(filter_bank(s.tile(), s.perspective))
        )
        flat = constants.FLAT * faintest
        draw = partial(_draw, data=data, questions=questions, flat=flat, random=random)
        drawn = [draw(blank, points / 400) for blank in blanks(samples, random)]
        for index, copy in enumerate(copies(data, count, random, constants.CROWD_DOTS)):
            data.on_round(Round('filters', index))
            drawn.append(draw(_at_most(copy, constants.COPY_POINTS, random), points / count))
        values, residuals, importance = (np.concatenate(parts, axis=-1) for parts in zip(*drawn))
        if not len(importance):
            raise InputError('the images are plain where their dots are: there is nothing to see')
        importance /= importance.mean()
        edges = bin_edges(values[:channels, :: 1 + len(importance) // 4000])[questions[:, 0]]
        bins = np.array([binned(*pair) for pair in zip(values, edges)])

        trees = []
        for index in range(int(constants.TREES * effort)):
            data.on_round(Round('trees', index))
            tries = random.integers(len(questions), size=(LEVELS, TRIES))
            tries[:, : TRIES // 3] %= channels
            asked, limits, leaves = grow_tree(bins, importance, residuals, tries, constants.RATE)
            trees.append((questions[asked], edges[asked, limits], leaves))
        tests, thresholds, leaves = map(np.array, zip(*trees))
        return Forest(tests, thresholds, flat), leaves.ravel()

    def examples(self, encoder: Forest, data: TrainingSet) -> Iterator[tuple[Encoding, Sample]]:
        """Give fresh copies, since the trees may have memorised those that they grew from."""
        random, count = (
            data.random('examples'),
            int(np.clip(len(data.samples), *constants.LEARNER_COPIES)),
        )
        points = constants.LEAF_VISITS * _effort(data) / len(encoder.tests) / count
        for copy in chain(
            blanks(data.samples, random), copies(data, count, random, constants.CROWD_DOTS)
        ):
            copy = _at_most(copy, points, random)
            yield encoder.encode(copy.tile(), copy.perspective), copy


def _effort(data: TrainingSet) -> float:
    return float(np.clip((data.dots / 2000) ** 0.75, 1, 6))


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
    """Draw points, most of them near dots. Return their values, targets and importances."""
    channels = filter_bank(sample.planes, sample.perspective)
    inside = (sample.perspective > 0) & (contrast(channels) > flat)
    truth = sample.truth(constants.SPREAD * data.object_points, data.leak)
    target = (truth / np.where(inside, sample.perspective, 1)).astype(np.float32)
    nearness = np.sqrt(target)
    chance = inside * (1 + 4 * nearness / (nearness.mean() + 1e-9))
    chance = np.minimum(chance * (count / max(chance.sum(), 1)), 1)
    y, x = np.nonzero(random.random(chance.shape, np.float32) < chance)
    steps = np.array(channels.strides) // channels.itemsize
    values = channels.take((questions @ steps)[:, None] + (y + MARGIN) * steps[1] + x + MARGIN)
    return values, target[y, x], (sample.perspective[y, x] / chance[y, x]).astype(np.float32)


TRAINER = ForestTrainer
