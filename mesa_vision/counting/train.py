"""From dotted frames to a model."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.encoders.kinds import KINDS, Features, Lesson
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.model import DensityModel, Regions
from mesa_vision.counting.prepare.motion import History
from mesa_vision.counting.prepare.truth import at_dots, rescale_dots
from mesa_vision.counting.progress import OnRound, Round, ignore
from mesa_vision.counting.sample import Sample
from mesa_vision.counting.scene import Scene
from mesa_vision.counting.selection import Selection
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.survey import Maps, Survey, naming, spread, survey
from mesa_vision.counting.tiles import tiled_density
from mesa_vision.counting.viewpoint import Size
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

logger = logging.getLogger(__name__)
Sequences = Sequence[Sequence[Dotted]]
SIGMA = 0.2
"""Of the ground truth, in object widths."""
GREY_IMAGES = 150
"""The most images that the forest for grey cameras learns from."""


@threadpool_limits.wrap(1, 'blas')  # The matrices are small: more threads only wait.
def train_counter(
    sequences: Sequences,
    validation: Sequences | None = None,
    settings: Settings = Settings(),  # noqa: B008
    *,
    roi: NDArray[Any] | None = None,
    perspective: NDArray[Any] | None = None,
    depth_map: NDArray[Any] | None = None,
    regions: Regions | None = None,
    on_round: OnRound | None = None,
) -> DensityModel:
    """Train on sequences of frames. In video, those without dots give motion and background."""
    on_round, maps = on_round or ignore, Maps(roi, perspective, depth_map)
    found = survey([f for each in sequences for f in each], settings, maps, bool(regions), on_round)
    samples, sizes = _read(sequences, found, on_round)
    checks = _read(validation, found, on_round)[0] if validation else []
    if validation and not checks:
        raise InputError('no validation image is labelled')

    # People and furniture stand upright. Under a microscope or a drone, any way is up.
    upright = settings.video or settings.stereo or perspective is not None or depth_map is not None
    viewpoint = found.viewpoint
    points = viewpoint.scale / viewpoint.stride
    sigma = SIGMA * found.object_size if settings.sigma is None else settings.sigma
    random = np.random.default_rng(settings.seed)
    lesson = Lesson(samples, 2 if upright else 8, found.object_size * points, random, on_round)
    selection = Selection(lesson, settings, sigma * points)
    features, result = _learn(selection, checks)

    grey = None
    if found.tone.colour:
        grey, result['grey_mae'] = _learn_in_grey(selection, checks, result)
    training = {
        'images': len(samples),
        'dots': sum(len(sample.dots) for sample in samples),
        'object_size': found.object_size,
        'regularisation': result.pop('regularisation'),
    }
    if len(sizes) > 1 and not viewpoint.fixed:
        viewpoint = replace(viewpoint, size=None)
    parts = (features, grey, found.background, training, result, dict(regions or {}))
    return DensityModel(settings, viewpoint, found.tone, sigma, *parts)


def _read(sequences: Sequences, found: Survey, on_round: OnRound) -> tuple[list[Sample], set[Size]]:
    """Bring the labelled frames to the working scale. Return them, and the sizes that they had."""
    samples, sizes = [], set()
    for sequence in sequences:
        history = None if found.background is None else History(found.background)
        last = max((k for k, each in enumerate(sequence) if each.dots is not None), default=-1)
        for index, each in enumerate(sequence[: last + 1]):
            if each.dots is None and not history:
                continue
            on_round(Round('reading', index))
            with naming(each.frame):
                scene = Scene.of(each.frame, found.viewpoint, found.tone, history)
            if each.dots is not None:
                grid = np.divide(scene.working, found.viewpoint.stride)
                dots = rescale_dots(each.dots, scene.size, tuple(grid))
                planes = np.clip(scene.planes(found.tone), -1e4, 1e4).astype(np.float16)
                samples.append(Sample(planes, scene.weights, dots))
                sizes.add(scene.size)
    return samples, sizes


def _learn(selection: Selection, checks: Sequence[Sample]) -> tuple[Features, dict[str, Any]]:
    """Learn features, then their weights. Return them with their validation result."""
    kind, everything = KINDS[selection.settings.features], selection.lesson.samples

    def on(samples: Sequence[Sample], draft: Features | None = None) -> Selection:
        pieces = [piece for sample in samples for piece in sample.pieces() if piece.weights.any()]
        return replace(selection, lesson=replace(selection.lesson, samples=pieces, draft=draft))

    fit, source = everything, 'validation images'
    if not checks:
        fit, checks, source = _hold_out(everything, in_order=selection.lesson.turns == 2)
    first = on(fit)
    draft = kind.learn(first.lesson)
    features, choice = first.choose(draft, checks)
    result = {'on': source, **_errors(features, checks), 'regularisation': choice.regularisation}
    if fit is not everything:  # What was held out is worth learning from too.
        final = on(everything, draft)
        features = final.repeat(kind.learn(final.lesson), choice)
    return features, result


def _learn_in_grey(
    selection: Selection, checks: Sequence[Sample], colour: dict[str, Any]
) -> tuple[Features | None, float]:
    """Learn a forest for grey cameras, and keep it unless the objects are told by their colour."""
    samples = [sample.without_colour() for sample in spread(selection.lesson.samples, GREY_IMAGES)]
    settings = replace(selection.settings, features='forest')
    grey = Selection(replace(selection.lesson, samples=samples), settings, selection.sigma)
    features, result = _learn(grey, [check.without_colour() for check in checks])
    if result['mesa'] > max(2 * colour['mesa'], 0.25 * colour['mean_count'], 1):
        logger.info('The objects are told by their colour: the model will refuse grey images.')
        return None, result['mae']
    return features, result['mae']


def _hold_out(samples: Sequence[Sample], in_order: bool) -> tuple[list[Sample], list[Sample], str]:
    """Set a fifth of the images aside or, if they are few, a strip of each."""
    count = len(samples)
    if count >= 5:
        # Neighbouring frames are near copies, so a sequence gives up its end.
        held = range(count - count // 5, count) if in_order else range(2, count, 5)
        rest = [sample for k, sample in enumerate(samples) if k not in held]
        if any(len(sample.dots) for sample in rest):
            return rest, [samples[k] for k in held], 'held-out images'
    rest, strips = [], []
    for sample in samples:
        rows, columns = sample.weights.shape
        if columns < 2:
            raise InputError('an image is narrower than its objects: check the object size')
        # The strip holds about a quarter of the dots.
        x = sample.dots[at_dots(sample.weights, sample.dots) > 0, 0]
        inside = np.flatnonzero(sample.weights.any(axis=0))
        cut = int(np.clip(np.quantile(x if len(x) > 3 else inside, 0.75) + 1, 1, columns - 1))
        rest.append(sample.part(0, 0, rows, cut))
        strips.append(sample.part(0, cut, rows, columns))
    return rest, strips, 'held-out strips'


def _errors(features: Features, checks: Sequence[Sample]) -> dict[str, Any]:
    counts, truths, distances = [], [], []
    for check in checks:
        density = tiled_density(features, check.tile, check.weights, check.stride)
        truth = check.truth(1.0)
        counts.append(max(0.0, float(density.sum(dtype=np.float64))))
        truths.append(round(truth.sum()))
        distances.append(mesa_distance(density, truth))
    return {**count_errors(counts, truths, distances), 'mean_count': float(np.mean(truths))}
