"""Encode augmented copies once, and train a head on them for each fold.

The final encoder averages the folds' heads, so cross-validation costs no extra training.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.dinov2 import PATCH, fetch_weights
from mesa_vision.counting import augment
from mesa_vision.counting.encoders.base import (
    KNOT_WEIGHTS,
    DenseEncoding,
    Effort,
    Regressor,
    Trained,
    Weights,
    by_confidence,
)
from mesa_vision.counting.encoders.dinov2 import constants
from mesa_vision.counting.encoders.dinov2.backbone import RememberingTokeniser, Tokens, rgb_map
from mesa_vision.counting.encoders.dinov2.constants import COMPONENTS, STORED_PATCHES, TILES, WHOLE
from mesa_vision.counting.encoders.dinov2.encoder import TokenHeads, head_inputs, project, unit
from mesa_vision.counting.encoders.dinov2.head import Array, Head, Lesson, new_head, train_head
from mesa_vision.counting.fitting import Trial, best_trial, mesa_weights
from mesa_vision.counting.folds import FOLDS, held_out_samples
from mesa_vision.counting.prepare.object_size import Objects
from mesa_vision.counting.prepare.truth import at_dots
from mesa_vision.counting.progress import OnRound, Round, in_threads
from mesa_vision.counting.sample import Sample, Scale, TrainingSet, spread


class Copy(NamedTuple):
    """An augmented crop or a whole image, whose pixels have given way to a head's inputs."""

    sample: Sample
    inputs: NDArray[np.float16]
    zoom: float
    """The logarithm of how much it was enlarged."""

    @property
    def components(self) -> NDArray[np.float16]:
        return self.inputs[1:-1, 1:-1, :COMPONENTS]


def scales(objects: Objects) -> list[Scale]:
    """Spend tokens by the dots, whatever the resolution: more where they lie close.

    The whole view is offered if its few tokens can keep the objects apart. It is the only offer if
    the objects are also clearly large.
    """

    def zoom_for(tokens: int) -> float:
        return PATCH * math.sqrt(tokens / math.prod(objects.image_size))

    most = max(constants.TOKENS[1], constants.TOKENS_PER_DOT * int(objects.per_image))
    wanted = max(constants.GAP_PIXELS / objects.gap, constants.OBJECT_PIXELS / objects.width)
    zoom = min(max(wanted, zoom_for(constants.TOKENS[0])), zoom_for(most), constants.LARGEST_SCALE)
    tiles = Scale(zoom, constants.STRIDE, TILES)

    least, largest = (min(zoom_for(n), constants.LARGEST_SCALE) for n in constants.WHOLE_TOKENS)
    whole_zoom = constants.WHOLE_GAP_PIXELS / objects.gap
    whole = Scale(min(max(whole_zoom, least), largest), constants.STRIDE, WHOLE)
    if constants.GAP_PIXELS / objects.gap > largest or objects.plain:
        return [tiles]
    return [whole] if whole_zoom < least and wanted < least / 2 else [whole, tiles]


def train(data: TrainingSet, effort: Effort) -> Trained:
    # Encode varied copies of the images, and reduce their tokens to the principal components.
    backbone = _backbone(data)
    projection, copies = _encoded_copies(backbone, data, effort)

    # Train a head for each fold, on the copies of all the other folds.
    heads = in_threads(partial(_head, data, effort, copies), range(FOLDS), data.on_round)

    # A head is too sure of what it has seen, so the MESA weights are fitted on what it has not:
    # the least changed copies, and whole images, since only a large box shows a steady bias.
    usual = sorted(copies, key=lambda copy: abs(copy.zoom))[: min(len(copies) // 2, 280)]
    whole = _whole_images(backbone, projection, data)
    shown = whole * constants.WHOLE_WEIGHT + (usual if effort is Effort.FULL else [])
    unseen = {id(copy): _unseen(heads, copy, backbone.view.spread) for copy in shown}
    regularisations = constants.REGULARISATIONS[0 if effort is Effort.FULL else -1 :]
    zoom = _zoom_regression(copies) if data.kind == TILES else np.zeros(COMPONENTS + 1, np.float32)

    def trial(fold: int | None, on_round: OnRound) -> Trial:
        encoded = (
            (DenseEncoding(unseen[id(c)] * (c.sample.folds != fold)), c.sample.without_fold(fold))
            for c in shown
        )
        start: Weights = np.tile(np.array(KNOT_WEIGHTS, np.float32), (data.class_count, 1))
        rest = replace(data, on_round=on_round, fold=fold)
        weights = mesa_weights(encoded, start, rest, constants.CELL, regularisations)
        own = heads if fold is None else [heads[fold]]
        return Trial(
            fold, TokenHeads(backbone, projection, own, _patches(usual, rest), zoom), weights
        )

    # Count the held-out images, and choose λ by them.
    folds, scored, on = held_out_samples(data, enough=constants.WHOLE_IMAGES)
    jobs = list(dict.fromkeys([None, *folds]))
    trials = dict(zip(jobs, in_threads(trial, jobs, data.on_round)))
    scored = spread(scored, len(data.validation) or constants.WHOLE_IMAGES)
    best, held_out = best_trial([trials[fold] for fold in folds], scored, data)

    _, encoder, weights = trials[None]
    assert isinstance(encoder, TokenHeads)
    if effort is Effort.FULL:  # A brief model counts the same frames again and again.
        encoder = replace(encoder, backbone=backbone.forgetful())
    regressor = Regressor(encoder, weights[best])
    trained = Trained(regressor, held_out, on, regularisations[best], backbone.view.spread)
    if data.validation:
        return trained
    # The weights were fitted on these held-out counts, so a gain would undo their bias twice.
    return replace(trained, excess=constants.FOLD_EXCESS, shares_bias=False)


def _backbone(data: TrainingSet) -> RememberingTokeniser:
    key = 'dinov2', data.kind
    if key not in data.memory:
        data.on_round(Round('loading DINOv2', 0))
        weights = fetch_weights(max(constants.VIEWS[data.kind].depths))
        data.memory[key] = RememberingTokeniser.build(data.kind, weights, rgb_map(data.colours))
    backbone: RememberingTokeniser = data.memory[key]
    return backbone


def _encoded_copies(
    backbone: RememberingTokeniser, data: TrainingSet, effort: Effort
) -> tuple[Array, list[Copy]]:
    """Make at least one copy of every image. Return the projection of their tokens, and them.

    An image's copies do not depend on the other images, so a later training finds them encoded.
    """
    samples, view = data.samples, backbone.view
    if effort is Effort.BRIEF:
        count = max(constants.BRIEF_COPIES * len(samples), constants.FEWEST_COPIES)
    else:
        share = min(max((len(samples) / 16) ** 0.5, 0.3), constants.MOST_EFFORT)
        count = max(int(constants.COPIES * share), len(samples))
    names = [zlib.crc32(sample.planes[0, ::8, ::8].tobytes()) for sample in samples]

    def encode(index: int, on_round: OnRound) -> tuple[Sample, Tokens, float]:
        """Of a copy's planes, keep only those of motion, which the heads take beside the tokens."""
        on_round(Round('encoding', index, total=count))
        number, owner = divmod(index, len(samples))
        random, sample = data.random(f'copy {number} of {names[owner]}'), samples[owner]
        most = np.full(2, 2 * random.choice(constants.COPY_SIDES))
        if data.kind == WHOLE:
            most = np.clip(np.add(sample.folds.shape, 1) // 2, constants.WINDOW, view.tile) * 2
        upright = replace(data, upright=data.upright or data.kind == WHOLE)
        copy, zoom = augment.from_a_moving_camera(
            sample, upright, 2 * constants.WINDOW, most, random
        )
        motion = copy.planes[len(data.colours.mixing) :].astype(np.float16)
        return replace(copy, planes=motion), backbone.tokens(copy.planes, threads=1), zoom

    # Only so many copies' tokens are held at once. The others are projected as they are encoded.
    first = spread(range(count), constants.COPIES)
    held = dict(zip(first, in_threads(encode, first, data.on_round)))
    projection = _principal_components(list(held.values()), data.random('components'))

    def projected(index: int, on_round: OnRound) -> Copy:
        copy, tokens, zoom = held.pop(index) if index in held else encode(index, on_round)
        inputs = head_inputs(project(tokens, projection), copy.planes, copy.perspective)
        return Copy(replace(copy, planes=np.empty((0, 0, 0))), inputs.astype(np.float16), zoom)

    return projection, in_threads(projected, range(count), data.on_round)


def _whole_images(
    backbone: RememberingTokeniser, projection: Array, data: TrainingSet
) -> list[Copy]:
    samples = spread(data.samples, constants.WHOLE_IMAGES)

    def encode(index: int, on_round: OnRound) -> Copy:
        on_round(Round('encoding whole images', index, total=len(samples)))
        sample, planes = samples[index], samples[index].tile()
        components = project(backbone.tokens(planes, threads=1), projection)
        inputs = head_inputs(components, planes[len(data.colours.mixing) :], sample.perspective)
        return Copy(sample, inputs.astype(np.float16), 0.0)

    return in_threads(encode, range(len(samples)), data.on_round)


def _head(
    data: TrainingSet, effort: Effort, copies: Sequence[Copy], fold: int, on_round: OnRound
) -> Head:
    """Work harder with more dots, but far less than in proportion."""
    random, view, lessons = data.random(f'head {fold}'), constants.VIEWS[data.kind], []
    for sample, inputs, _ in copies:
        inside = (sample.without_fold(fold).perspective > 0).astype(np.float32)
        if inside.any():
            truth = replace(sample, perspective=inside).truth(view.spread, data.settings.leak)
            lessons.append(
                Lesson(inputs, truth.astype(np.float32), sample.known[:, None, None] * inside)
            )
    means = sum((each.truth.mean(axis=(1, 2)) for each in lessons), np.zeros(data.class_count))
    full = effort is Effort.FULL
    width = constants.WIDTH * (2 if full and data.dots > constants.MANY_DOTS else 1)
    head = new_head(copies[0].inputs.shape[2], width, means / max(1, len(lessons)), random)
    steps = int(np.clip(45 * data.dots**0.5, view.fewest_steps, constants.MOST_STEPS))
    steps = steps if full else constants.BRIEF_STEPS

    def report(step: int) -> None:
        on_round(Round('training the heads', fold * steps + step, total=FOLDS * steps))

    if lessons:
        train_head(head, lessons, view, steps, not full, random, report)
    return head


def _unseen(heads: Sequence[Head], copy: Copy, sigma: float) -> Array:
    """Return each point's features by the head that did not learn from it."""
    folds = copy.sample.folds
    outputs = np.zeros((len(copy.sample.known), *folds.shape), np.float32)
    for fold in np.unique(folds):
        found = heads[fold](copy.inputs)[:, : len(folds), : folds.shape[1]]
        np.copyto(outputs, found, where=folds == fold)
    return by_confidence(outputs[None], sigma) * (copy.sample.perspective > 0)


def _patches(copies: Sequence[Copy], data: TrainingSet) -> Array:
    """Draw the patches, outside the fold, by which a frame's distance from training is judged."""
    random, patches = data.random('patches'), []
    for copy in copies:
        seen = copy.components[copy.sample.folds[::2, ::2] != data.fold]
        patches.append(seen[random.permutation(len(seen))[: 2 * STORED_PATCHES // len(copies)]])
    return unit(random.permutation(np.concatenate(patches))[:STORED_PATCHES].astype(np.float32))


def _at_dots(values: NDArray[Any], sample: Sample) -> NDArray[Any]:
    """Return the rows of a (rows, columns, channels) array over the tokens that hold a dot."""
    return at_dots(values, sample.counted_dots / 2 - 0.25)


def _principal_components(
    encoded: Sequence[tuple[Sample, Tokens, float]], random: np.random.Generator
) -> Array:
    """Return the projection, from tokens of which up to half hold a dot, however rare dots are."""
    each = 1 + constants.COMPONENT_TOKENS // len(encoded)
    anywhere = np.concatenate(
        [random.choice(t.reshape(-1, t.shape[2]), each) for _, t, _ in encoded]
    )
    dotted = random.permutation(np.concatenate([_at_dots(t, sample) for sample, t, _ in encoded]))
    tokens = np.concatenate([anywhere, dotted[: len(anywhere) * 3 // 4]]).astype(np.float32)
    mean, deviation = tokens.mean(axis=0), tokens.std(axis=0) + 1
    tokens = (tokens - mean) / deviation
    variances, axes = np.linalg.eigh(tokens.T @ tokens / len(tokens))
    size = math.sqrt(max(variances[-COMPONENTS:].mean(), 1e-3))
    matrix = axes[:, -COMPONENTS:] / size / deviation[:, None]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float32)


def _zoom_regression(copies: Sequence[Copy]) -> Array:
    """Regress each copy's zoom on its tokens at the dots, scaled so that it does not fall short."""
    rows, zooms = [], []
    for copy in copies:
        for row in spread(list(_at_dots(copy.components, copy.sample)), 30):
            rows.append(np.append(row, 1))
            zooms.append(copy.zoom)
    x, y = np.array(rows, np.float32).reshape(-1, COMPONENTS + 1), np.array(zooms, np.float32)
    weights = np.linalg.solve(x.T @ x + (50 + len(x) / 100) * np.eye(x.shape[1]), x.T @ y)
    slope = (x @ weights) @ y / (y @ y + 1e-9)
    return np.asarray(weights / max(slope, 0.3), np.float32)
