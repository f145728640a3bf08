"""Encode augmented copies once, and train a head on them for each fold."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.dinov2 import fetch_weights
from mesa_vision.counting import augment
from mesa_vision.counting.encoders.base import DenseEncoding, Encoding, Trainer, Weights
from mesa_vision.counting.encoders.dinov2 import constants
from mesa_vision.counting.encoders.dinov2.backbone import PATCH, Backbone, Tokens
from mesa_vision.counting.encoders.dinov2.constants import STORED_PATCHES
from mesa_vision.counting.encoders.dinov2.encoder import (
    Dinov2,
    head_inputs,
    project,
    side_inputs,
    split_by_output,
    unit,
)
from mesa_vision.counting.encoders.dinov2.head import (
    Array,
    Example,
    Head,
    new_head,
    remove_bias,
    train_head,
    windows,
)
from mesa_vision.counting.folds import FOLDS
from mesa_vision.counting.prepare.truth import at_dots
from mesa_vision.counting.progress import OnRound, Round, in_threads
from mesa_vision.counting.sample import Sample, TrainingSet, spread

if TYPE_CHECKING:
    from mesa_vision.counting.prepare.object_size import Objects


class Effort(NamedTuple):
    copies: int
    steps: int
    batch: int
    width: int = constants.WIDTH
    hasty: bool = False


@dataclass(frozen=True)
class Copy:
    """An augmented crop, whose pixels have given way to its tokens."""

    sample: Sample
    tokens: Tokens
    sides: Array
    zoom: float
    """Its logarithm."""

    def inputs(self, projection: Array) -> NDArray[np.float16]:
        return head_inputs(project(self.tokens, projection), self.sides).astype(np.float16)

    def at_dots(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the rows of a (rows, columns, channels) array over the tokens that hold a dot."""
        return at_dots(values, self.sample.counted_dots / 2 - 0.25)


class Dinov2Trainer(Trainer):
    """The final encoder averages the folds' heads, so cross-validation costs no extra training."""

    regularisations: Sequence[float] = constants.REGULARISATIONS
    fold_excess = constants.FOLD_EXCESS

    @staticmethod
    def working_scale(objects: Objects) -> tuple[float, int]:
        """Spend tokens by the dots, whatever the resolution: more where they lie close."""
        fewest, most = constants.TOKENS
        most = max(most, constants.TOKENS_PER_DOT * int(objects.per_image))
        least, largest = (
            PATCH * math.sqrt(n / math.prod(objects.image_size)) for n in (fewest, most)
        )
        wanted = max(constants.GAP_PIXELS / objects.gap, constants.OBJECT_PIXELS / objects.width)
        return min(max(wanted, least), largest, constants.LARGEST_SCALE), constants.STRIDE

    def start(self, data: TrainingSet) -> None:
        self.backbone = self.new_backbone(data)
        copies = self._encoded_copies(data, self.effort(data).copies)
        self.projection = _principal_components(copies, data.random('components'))
        inputs = [copy.inputs(self.projection) for copy in copies]
        self.zoom = _zoom_regression(copies, inputs)
        shown = [(copy.sample, each) for copy, each in zip(copies, inputs)]
        self.heads = in_threads(partial(self._head, data, shown), range(FOLDS), data.on_round)

        # The least changed copies stand for the frames to come.
        order = np.argsort([abs(copy.zoom) for copy in copies], kind='stable')
        usual = (shown[index] for index in order[: len(order) // 2])
        self.usual = [(copy, each, self._unseen(copy, each)) for copy, each in usual]
        some = spread(data.samples, constants.WHOLE_IMAGES)
        self.whole = in_threads(partial(self._whole, data), some, data.on_round)

    def new_backbone(self, data: TrainingSet) -> Backbone:
        return Backbone.build(fetch_weights(), data.colours)

    def effort(self, data: TrainingSet) -> Effort:
        """Work harder with more images and dots, but far less than in proportion."""
        share = min((len(data.samples) / 16) ** 0.5, constants.MOST_EFFORT)
        copies = int(constants.COPIES * max(share, 0.3))
        steps = int(np.clip(45 * data.dots**0.5, *constants.STEPS))
        width = constants.WIDTH * (2 if data.dots > constants.MANY_DOTS else 1)
        return Effort(copies, steps, constants.BATCH, width)

    def _encoded_copies(self, data: TrainingSet, count: int) -> list[Copy]:
        """Spread copies evenly over the samples. Those of one do not depend on the others."""
        owners = [index * len(data.samples) // count for index in range(count)]
        names = {k: zlib.crc32(data.samples[k].planes[0, ::8, ::8].tobytes()) for k in set(owners)}

        def work(index: int, on_round: OnRound) -> Copy:
            on_round(Round('encoding', index))
            owner = owners[index]
            random = data.random(f'copy {index - owners.index(owner)} of {names[owner]}')
            sides = 2 * constants.WINDOW, 2 * int(random.choice(constants.COPY_SIDES))
            copy, zoom = augment.from_a_moving_camera(data.samples[owner], data, sides, random)
            return self._encoded(data, copy, zoom)

        return in_threads(work, range(count), data.on_round)

    def _encoded(self, data: TrainingSet, sample: Sample, zoom: float) -> Copy:
        tokens = self.backbone.tokens(sample.planes, threads=1)
        beside = side_inputs(sample.planes[len(data.colours.mixing) :], sample.perspective)
        return Copy(replace(sample, planes=np.empty((0, 0, 0))), tokens, beside, zoom)

    def _whole(self, data: TrainingSet, sample: Sample, on_round: OnRound) -> tuple[Sample, Array]:
        """Encode an image as it is. Only boxes that large show the learner a steady bias."""
        on_round(Round('encoding', 0))
        rows, columns = np.clip(sample.folds.shape, 2, 2 * constants.WHOLE_SIDE) // 2 * 2
        part = augment.cropped(sample, (int(rows), int(columns)), True, data.random('whole'))
        copy = self._encoded(data, part, 0.0)
        return copy.sample, self._unseen(copy.sample, copy.inputs(self.projection))

    def cell_side(self, data: TrainingSet) -> int:
        return 4

    def learn(self, data: TrainingSet) -> tuple[Dinov2, Weights]:
        heads = self.heads if data.fold is None else [self.heads[data.fold]]
        random, patches = data.random('patches'), []
        for copy, inputs, _ in self.usual:
            seen = inputs[1:-1, 1:-1, : constants.COMPONENTS][copy.folds[::2, ::2] != data.fold]
            patches.append(random.permutation(seen)[: 2 * STORED_PATCHES // len(self.usual)])
        stored = random.permutation(np.concatenate(patches))[:STORED_PATCHES].astype(np.float32)
        encoder = Dinov2(self.backbone, self.projection, heads, unit(stored), self.zoom)
        return encoder, np.array(constants.START, np.float32)

    def examples(self, encoder: Dinov2, data: TrainingSet) -> Iterator[tuple[Encoding, Sample]]:
        """A head is too sure of what it has seen, so the weights are fitted on what it has not."""
        crops = [(copy, unseen) for copy, _, unseen in self.usual]
        for copy, unseen in crops + self.whole * constants.WHOLE_WEIGHT:
            yield DenseEncoding(unseen * (copy.folds != data.fold)), copy.without_fold(data.fold)

    def _unseen(self, copy: Sample, inputs: NDArray[Any]) -> Array:
        """Return each point's features by the head that did not learn from it."""
        outputs = np.zeros(copy.folds.shape, np.float32)
        for fold in np.unique(copy.folds):
            np.copyto(outputs, self.heads[fold](inputs), where=copy.folds == fold)
        return split_by_output(outputs[None]) * (copy.perspective > 0)

    def _head(
        self,
        data: TrainingSet,
        copies: Sequence[tuple[Sample, NDArray[Any]]],
        fold: int,
        on_round: OnRound,
    ) -> Head:
        random, effort, examples = data.random(f'head {fold}'), self.effort(data), []
        for copy, inputs in copies:
            counted = (copy.without_fold(fold).perspective > 0).astype(np.float32)
            if counted.any():
                truth = replace(copy, perspective=counted).truth(constants.SPREAD, data.leak)
                examples.append(Example(inputs, truth.astype(np.float32), counted))
        mean = sum(each.truth.mean() for each in examples) / max(1, len(examples))
        head = new_head(copies[0][1].shape[2], effort.width, mean, random)
        if examples:
            batches = windows(examples, effort.batch, random)
            train_head(head, batches, effort.steps, effort.hasty, on_round)
            remove_bias(head, spread(examples, 200))
        return head


def _principal_components(copies: Sequence[Copy], random: np.random.Generator) -> Array:
    """Return the projection, from tokens of which nearly half hold a dot, however rare dots are."""
    each = 1 + constants.COMPONENT_TOKENS // len(copies)
    anywhere = np.concatenate(
        [random.choice(c.tokens.reshape(-1, c.tokens.shape[2]), each) for c in copies]
    )
    dotted = random.permutation(np.concatenate([copy.at_dots(copy.tokens) for copy in copies]))
    tokens = np.concatenate([anywhere, dotted[: len(anywhere) * 3 // 4]]).astype(np.float32)
    mean, deviation = tokens.mean(axis=0), tokens.std(axis=0) + 1
    tokens = (tokens - mean) / deviation
    variances, axes = np.linalg.eigh(tokens.T @ tokens / len(tokens))
    size = math.sqrt(max(variances[-constants.COMPONENTS :].mean(), 1e-3))
    axes = axes[:, -constants.COMPONENTS :] / size
    matrix = axes / deviation[:, None]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float32)


def _zoom_regression(copies: Sequence[Copy], inputs: Sequence[NDArray[Any]]) -> Array:
    """Regress each copy's zoom on its tokens at the dots, scaled so that it does not fall short."""
    rows, zooms = [], []
    for copy, each in zip(copies, inputs):
        for row in spread(list(copy.at_dots(each[1:-1, 1:-1, : constants.COMPONENTS])), 30):
            rows.append(np.append(row, 1))
            zooms.append(copy.zoom)
    x, y = (
        np.array(rows, np.float32).reshape(-1, constants.COMPONENTS + 1),
        np.array(zooms, np.float32),
    )
    weights = np.linalg.solve(x.T @ x + (50 + len(x) / 100) * np.eye(x.shape[1]), x.T @ y)
    slope = (x @ weights) @ y / (y @ y + 1e-9)
    return np.asarray(weights / max(slope, 0.3), np.float32)


TRAINER = Dinov2Trainer
