"""Train a small network: without one fold, to measure its error, and then on with all images."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mesa_vision.backbones import mobilenet
from mesa_vision.counting import augment
from mesa_vision.counting.encoders.base import (
    KNOT_WEIGHTS,
    Effort,
    Encoding,
    Regressor,
    Trained,
    Weights,
)
from mesa_vision.counting.encoders.cnn.crops import Crops
from mesa_vision.counting.encoders.cnn.designs import (
    DESIGNS,
    PLAIN,
    PRETRAINED,
    Design,
    plain_kernels,
    pretrained_kernels,
)
from mesa_vision.counting.encoders.cnn.encoder import Array, SmallNetwork
from mesa_vision.counting.encoders.cnn.network import Pupil
from mesa_vision.counting.encoders.cnn.unlabelled import outside_fold
from mesa_vision.counting.fitting import Trial, best_trial, mesa_weights
from mesa_vision.counting.folds import held_out_samples
from mesa_vision.counting.mesa.cells import pooled
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, Scale, Taught, TrainingSet, spread
from mesa_vision.errors import DownloadError

if TYPE_CHECKING:
    from mesa_vision.counting.prepare.object_size import Objects

logger = logging.getLogger(__name__)
PLAIN_OBJECT_PIXELS, OBJECT_PIXELS = 13.0, (8.0, 32.0)
"""How wide objects are made for the plain network, and the range for the pretrained one."""
IMAGE_PIXELS, PIXELS_PER_OBJECT = (256 * 192, 1024 * 768), 6000
"""The range of the pretrained network's image. One with very many objects may exceed it."""
PLAIN_SPREAD, SPREAD = 0.14, 0.3
"""The σ of each network's target, in object widths. The pretrained one's is 1 to 2 points."""
BRIEF_STEPS, FEWEST_STEPS, WARM_UP_STEPS = 250, 800, 30
STEPS_PER_ROOT_DOT = 45
LAST_PART = 0.3
"""Training on with all images takes this share of the steps again, at this share of the rates."""
COPIES = 16, 128
"""The fewest and the most augmented images that the MESA learner sees."""
TAUGHT_FRAMES = 48
"""The most taught frames that it sees too. On its dotted images the network is too sure."""
LEAST_VARIANCE = 0.05
"""Whitening adds this to the variance along each axis of the standardised tokens."""


def scales(objects: Objects) -> list[Scale]:
    """Offer the pretrained network and, for objects on plain ground, the plain one too."""
    area = math.prod(objects.image_size)
    fewest, most = IMAGE_PIXELS[0], max(IMAGE_PIXELS[1], PIXELS_PER_OBJECT * objects.per_image)
    wanted = max(min(OBJECT_PIXELS[0] / objects.width, 2), objects.shrunk_to(OBJECT_PIXELS[1]))
    zoom = min(max(wanted, min((fewest / area) ** 0.5, 1)), (most / area) ** 0.5)
    pretrained = Scale(zoom, PRETRAINED.stride, PRETRAINED.name)
    if not objects.plain:
        return [pretrained]
    plain = Scale(objects.shrunk_to(PLAIN_OBJECT_PIXELS), PLAIN.stride, PLAIN.name)
    try:
        mobilenet.fetch_kernels()
    except DownloadError as problem:
        logger.warning('Not trying the pretrained network: %s', problem)
        return [plain]
    return [plain, pretrained]


def train(data: TrainingSet, effort: Effort) -> Trained:
    """Train for longer the more dots there are, and twice as long with taught frames."""
    design, full = DESIGNS[data.samples[0].stride], effort is Effort.FULL
    planes = len(data.samples[0].planes) + _takes_perspective(design, data)
    pupil = _new_pupil(design, data, planes)
    taught = _taught(data) if full and design is PRETRAINED else []
    steps = int(np.clip(STEPS_PER_ROOT_DOT * data.dots**0.5, FEWEST_STEPS, design.most_steps))
    steps = steps * (2 if taught else 1) if full else BRIEF_STEPS
    sigma = PLAIN_SPREAD * data.object_points
    if design is PRETRAINED:
        sigma = float(np.clip(SPREAD * data.object_points, 1, 2))
    (fold,), scored, on = held_out_samples(data, most_folds=1)
    more = int(LAST_PART * steps) if full and fold is not None else 0

    def learn(without: int | None, rounds: range, peak: float) -> Trial:
        """The learning rates rise to their peak, and fall to 0 over the last two thirds."""
        rest = data.without_fold(without, data.on_round)
        others = outside_fold(taught, data.samples, without)
        for k, batch in zip(range(len(rounds)), Crops(design, rest, others, sigma, planes)):
            data.on_round(Round('network', rounds[k], total=steps + more))
            pace = min((k + 1) / WARM_UP_STEPS, 1, 1.5 * (1 - k / len(rounds)))
            pupil.step(batch, peak * pace)
        return Trial(without, *_fitted(pupil, rest, others, sigma))

    trial = learn(fold, range(steps), 1.0)
    best, held_out = best_trial([trial], scored, data)
    if more:
        trial = learn(None, range(steps, steps + more), LAST_PART)
    regressor = Regressor(trial.encoder, trial.weights[best])
    regularisation = design.regularisations[best]
    return Trained(regressor, held_out, on, regularisation, max(sigma, 0.5), shares_bias=not more)


def _takes_perspective(design: Design, data: TrainingSet) -> bool:
    """Whether the network is given the perspective as a plane. A mere mask is not worth one."""
    whole_points = (sample.perspective[:-1, :-1] for sample in data.samples)
    return design is PLAIN or any(not np.isin(each, (0, 1)).all() for each in whole_points)


def _new_pupil(design: Design, data: TrainingSet, planes: int) -> Pupil:
    random, classes = data.random('kernels'), data.class_count
    if design is PLAIN:
        kernels = plain_kernels(planes, random)
    else:
        kernels = pretrained_kernels(data.colours, planes, classes, random)
    return Pupil(design, kernels, classes, tune_stem=planes > len(data.colours.mixing))


def _taught(data: TrainingSet) -> Sequence[Taught]:
    try:
        return data.taught()
    except DownloadError as problem:
        logger.warning('Not learning from the frames without dots: %s', problem)
        return []


def _fitted(
    pupil: Pupil, data: TrainingSet, taught: Sequence[Taught], sigma: float
) -> tuple[SmallNetwork, list[Weights]]:
    """Make an encoder of the network as it is now, and give it MESA weights for each λ."""
    design = pupil.design
    encoder = SmallNetwork(design, pupil.kernels(), spread=sigma)
    if design is PLAIN:
        encoder = replace(encoder, turns=min(augment.symmetries(data), 4))
        start, copies = pupil.plain_weights(), int(np.clip(len(data.samples), *COPIES))
        images = augment.copies(data, copies, data.random('examples'))
    else:
        start = np.array([KNOT_WEIGHTS] * data.class_count, np.float32)
        images = iter(spread(data.samples, COPIES[1]))

    def encoded() -> Iterator[tuple[Encoding, Sample]]:
        for index, image in enumerate(images):
            data.on_round(Round('features', index))
            yield encoder.encode(image.tile(), image.perspective), image

    by_teacher = (
        (encoder.encode(frame.tile(), frame.perspective), density)
        for frame, density in spread(taught, TAUGHT_FRAMES)
    )
    weights = mesa_weights(
        encoded(), start, data, data.cell_side, design.regularisations, taught=by_teacher
    )
    if design is PRETRAINED:
        seen = [*spread(data.samples, 32), *(sample for sample, _ in spread(taught, 16))]
        encoder = replace(encoder, whitening=_whitening(encoder, seen))
    return encoder, weights


def _whitening(encoder: SmallNetwork, images: Sequence[Sample]) -> Array:
    """Return the map under which a token's length is its Mahalanobis distance from the images'."""
    patches = []
    for piece in (next(image.pieces()) for image in images):
        own = encoder.outputs(piece.tile(), piece.perspective)[-mobilenet.COARSE_CHANNELS :]
        patches.append(pooled(own.transpose(1, 2, 0).copy(), 4).reshape(-1, len(own)) / 4**2)
    tokens = np.concatenate(patches)
    mean, deviation = tokens.mean(axis=0), tokens.std(axis=0) + 1e-3
    variances, axes = np.linalg.eigh(np.cov((tokens - mean) / deviation, rowvar=False, bias=True))
    matrix = axes / np.sqrt(variances + LEAST_VARIANCE) / deviation[:, None]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float32)
