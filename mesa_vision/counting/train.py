"""From dotted frames to a model: prepare, split, augment, encode, fit and validate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.candidate import Candidate
from mesa_vision.counting.choice import choose_encoder
from mesa_vision.counting.encoders.base import Trainer, trainer_of
from mesa_vision.counting.folds import split
from mesa_vision.counting.model import DensityModel, Regions, Regressor
from mesa_vision.counting.prepare.estimate import Maps, Scene
from mesa_vision.counting.prepare.preparation import Preparation
from mesa_vision.counting.progress import OnRound, ignore
from mesa_vision.counting.reading import Sequences, prepare_samples
from mesa_vision.counting.sample import TrainingSet
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.validation import validate
from mesa_vision.data.regions import check_regions
from mesa_vision.errors import InputError

SIGMA = 0.2
"""Of the ground truth, in object widths."""


@threadpool_limits.wrap(1, 'blas')  # The folds take a core each, and the matrices are small.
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
    unlabelled: Iterable[Frame] = (),
) -> DensityModel:
    """Train on sequences of frames. In video, those without dots give motion and background."""
    frames, maps = [f for each in sequences for f in each], Maps(roi, perspective, depth_map)
    scene = Scene(frames, settings, maps, bool(regions), on_round or ignore)
    check_regions(regions or {}, scene.objects.image_size, 'the regions')

    def attempt(name: str) -> Candidate:
        trainer = trainer_of(name)
        return validated(trainer, scene, trainer.preparation(scene), sequences, validation)

    if settings.features == 'auto':
        candidate, why = choose_encoder(attempt)
    else:
        candidate, why = attempt(settings.features), ''
    return replace(candidate.model(final_fit(candidate), why), trained_regions=dict(regions or {}))


def validated(
    trainer: Trainer,
    scene: Scene,
    preparation: Preparation,
    sequences: Sequences,
    others: Sequences | None,
) -> Candidate:
    """Try one kind of encoder, by cross-validation or on the `others`."""
    # Prepare: bring every frame to one scale and one exposure.
    settings, geometry = scene.settings, preparation.geometry
    prepared = prepare_samples(sequences, scene, preparation)
    checks = prepare_samples(others or [], scene, preparation)
    if others and not checks.samples:
        raise InputError('no validation image is labelled')
    points = geometry.scale / geometry.stride
    sigma = SIGMA * scene.objects.width if settings.sigma is None else settings.sigma

    # Split into folds.
    object_points = scene.objects.width * points
    samples, held_out = split(prepared.samples, object_points)
    data = TrainingSet(
        samples,
        preparation.colours,
        object_points,
        scene.upright,
        settings.leak,
        settings.seed,
        scene.on_round,
    )

    # For each fold: augment, learn an encoder, and fit its weights by MESA. Then count the rest.
    trainer.start(data)
    validation = validate(trainer, data, checks.samples, held_out, sigma * points, settings)
    return Candidate(trainer, scene, preparation, prepared, checks, data, sigma, validation)


def final_fit(candidate: Candidate) -> Regressor:
    """Learn from all the training images, with the λ that validation chose."""
    if None in candidate.validation.regressors:  # It was validated on other images.
        return candidate.validation.regressors[None]
    return candidate.fitted(candidate.data, candidate.data.on_round)
