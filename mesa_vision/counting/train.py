"""From dotted frames to a model: choose an encoder and its scale, train it, and calibrate it."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.count import OK, SIGMA
from mesa_vision.counting.encoders.base import Effort, training_module
from mesa_vision.counting.encoders.dinov2.constants import WHOLE
from mesa_vision.counting.folds import split
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.parts import Regions
from mesa_vision.counting.prepare.scale import Texture
from mesa_vision.counting.prepare.scene import (
    MEASURED_FRAMES,
    Maps,
    Prepared,
    Sequences,
    TrainingScene,
    dotted_classes,
)
from mesa_vision.counting.prepare.truth import resample
from mesa_vision.counting.progress import OnRound, Round, ignore, in_threads
from mesa_vision.counting.sample import Scale, Taught, TrainingSet
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.summary import advice
from mesa_vision.counting.trust.blank import Ground
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.counting.validation import Validation, without_bias
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.regions import check_regions
from mesa_vision.errors import DownloadError, InputError

logger = logging.getLogger(__name__)
GOOD_ENOUGH = 0.06
"""An error of this share of the mean count leaves too little to gain from a slower encoder."""
NEGLIGIBLE = 0.25
"""An error of this many objects is allowed on top of that share, unless objects are rare."""
CLEARLY_WORSE = 1.25
"""The small network is kept for its speed, unless it errs this many times as much as DINOv2."""
SPARSE = 40
"""With fewer objects than this in an image, a quarter of one may be empty by chance."""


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
    """Train on sequences of frames. In video, those without dots give motion and background.

    The small network also learns from `unlabelled` frames, which DINOv2 counts for it.
    """
    frames, maps = [f for each in sequences for f in each], Maps(roi, perspective, depth_map)
    scene = TrainingScene(frames, settings, maps, bool(regions), on_round or ignore)
    check_regions(regions or {}, scene.objects.image_size, 'the regions')
    model = _Training(scene, sequences, validation or [], unlabelled, Effort.FULL).model()
    return replace(model, trained_regions=dict(regions or {}))


class QuickLearner:
    """Learns again within seconds after each newly dotted frame, for a person who is dotting."""

    def __init__(
        self,
        on_round: OnRound = ignore,
        settings: Settings = Settings(),  # noqa: B008
    ) -> None:
        self.on_round, self.settings = on_round, settings
        self._training: _Training | None = None
        """It keeps its scale and exposure from one fit to the next, so that its memory serves."""

    @threadpool_limits.wrap(1, 'blas')
    def learn(self, frames: Sequence[Dotted]) -> DensityModel:
        """Learn briefly from all the frames that are dotted so far."""
        dotted = sum(each.dots is not None and len(each.dots) > 0 for each in frames)
        kept, classes = self._training, dotted_classes([frames])
        # A scale that came from one to three frames is chosen again once there are thrice as many.
        rough = kept and 3 * len(kept.scene.measured) <= min(dotted, MEASURED_FRAMES + 1)
        if kept and not rough and classes == dotted_classes(kept.sequences):
            kept.sequences = [list(frames)]
        else:
            scene = TrainingScene(frames, self.settings, Maps(), False, self.on_round)
            self._training = kept = _Training(scene, [list(frames)], [], (), Effort.BRIEF)
        return kept.model()


class _Training:
    """The frames to learn from, and what the encoders that are tried on them have in common."""

    def __init__(
        self,
        scene: TrainingScene,
        sequences: Sequences,
        validation: Sequences,
        unlabelled: Iterable[Frame],
        effort: Effort,
    ) -> None:
        self.scene, self.sequences, self.validation = scene, sequences, validation
        self.unlabelled, self.effort = unlabelled, effort
        self.scales: dict[str, Scale] = {}
        self.memory: dict[Any, Any] = {}
        self.models: dict[str, DensityModel] = {}
        self.validations: dict[str, Validation] = {}

    def model(self) -> DensityModel:
        """Train the encoder that the settings name, or the best one for `auto`."""
        try:
            if self.scene.settings.features != 'auto':
                return self._trained(self.scene.settings.features)
            model, why = self._best()
            model.training['why'] = why
            return model
        finally:
            # A validation refers back to this object, so it would keep every image in memory.
            self.validations.clear()
            self.models.clear()

    def _best(self) -> tuple[DensityModel, str]:
        """Take the fastest encoder that is good enough, and say why.

        A forest is fooled by any background or distance that it has not seen, which its validation
        cannot show. So it is tried only on plain ground, or for a fixed view.
        """
        forest = self._trained('forest') if self.scene.objects.plain or self.scene.fixed else None
        if forest:
            error, usual = forest.validation['mae'], forest.validation['mean_count']
            if error <= GOOD_ENOUGH * usual + min(NEGLIGIBLE, usual / 10):
                return forest, f'it errs by only {error:.2f}'
            logger.info('The forest errs by %.2f on a mean count of %.1f.', error, usual)
        try:
            best = self._trained('dinov2')
        except DownloadError as problem:
            logger.warning('Using the forest, which is much worse on photographs: %s', problem)
            return self._trained('forest'), 'dinov2 could not be downloaded'
        if forest and forest.validation['mae'] <= best.validation['mae']:
            best = forest
        elif self.effort is Effort.FULL:
            best = self._faster_than(best)
        errors = (f'{name} errs by {m.validation["mae"]:.2f}' for name, m in self.models.items())
        return best, ('' if forest else 'the background is not plain; ') + ', '.join(errors)

    def _faster_than(self, dinov2: DensityModel) -> DensityModel:
        """Return the small network if it can be trained here and is not clearly worse."""
        if not find_spec('torch'):
            logger.info(
                "For a much faster counter, pip install 'mesa_vision[cnn]' and train again."
            )
            return dinov2
        # Large objects of varied looks need what DINOv2 knows of the world. Without its teaching
        # the network fails on new ones, which a few held-out images of the same rooms cannot show.
        if dinov2.training['view'] == WHOLE and not self._undotted:
            logger.info('For a much faster counter, also give frames without dots.')
            return dinov2
        try:
            cnn = self._trained('cnn')
        except DownloadError as problem:
            logger.warning('Using dinov2, which counts more slowly: %s', problem)
            return dinov2
        # Both are judged on the images that the network held out, since it holds out fewer.
        theirs, ours = self.validations['dinov2'], self.validations['cnn']
        shared = theirs.groups & ours.groups
        if shared and ours.local_error(shared) <= CLEARLY_WORSE * theirs.local_error(shared):
            return cnn
        return dinov2

    def _trained(self, name: str) -> DensityModel:
        """Train one encoder, at the best of its scales, unless that has been done."""
        if name not in self.models:
            module = training_module(name)
            if name not in self.scales:
                self.scales[name] = self._best_scale(name, module.scales(self.scene.objects))
            prepared, data = self._data(name, self.scales[name])
            trained = without_bias(module.train(data, self.effort))
            teacher = self.validations.get('dinov2') if name == 'cnn' else None
            validation = Validation(trained, data, teacher)
            self.models[name] = _calibrated(validation, prepared, self.scene)
            self.validations[name] = validation
        return self.models[name]

    def _best_scale(self, name: str, scales: Sequence[Scale]) -> Scale:
        """Where the dots leave the scale open, train briefly at each and compare the errors."""

        def error(scale: Scale) -> float:
            prepared, data = self._data(name, scale)
            trained = without_bias(training_module(name).train(data, Effort.BRIEF))
            return float(Validation(trained, data).scores(prepared.classes)['mesa'])

        return scales[0] if len(scales) == 1 else min(scales, key=error)

    def _data(self, name: str, scale: Scale) -> tuple[Prepared, TrainingSet]:
        """Bring every frame to one scale and one exposure, and split the frames into folds."""
        scene, settings = self.scene, self.scene.settings
        preparation = scene.preparation(scale, colour=name != 'sift', balanced=name == 'forest')
        prepared = scene.prepare(self.sequences, preparation)
        others = scene.prepare(self.validation, preparation, prepared.classes)
        if self.validation and not others.samples:
            raise InputError('no validation image is labelled')
        prepared.measures += others.measures
        points = scale.zoom / scale.stride
        sigma = SIGMA * scene.objects.width if settings.sigma is None else settings.sigma
        return prepared, TrainingSet(
            split(prepared.samples, scene.objects.width * points),
            preparation.colours,
            scene.objects.width * points,
            scene.upright,
            sigma * points,
            settings,
            scene.on_round,
            scale.kind,
            [replace(sample, group=index) for index, sample in enumerate(others.samples)],
            cache(partial(self._taught, prepared)),
            self.memory,
        )

    @cached_property
    def _undotted(self) -> list[Frame]:
        """A varied choice of the frames without dots. In video, single frames are of no use."""
        from mesa_vision.counting.encoders.cnn.unlabelled import varied

        return [] if self.scene.settings.video else varied(self.unlabelled, self.scene.on_round)

    def _taught(self, prepared: Prepared) -> list[Taught]:
        """Have DINOv2 count the frames without dots, for the small network."""
        frames = self._undotted
        stream = self._trained('dinov2').stream() if frames else None

        def teach(index: int, on_round: OnRound) -> Taught | None:
            on_round(Round('teaching', index, total=len(frames)))
            assert stream
            try:
                count = stream.update(frames[index])
                sample = self.scene.undotted_sample(frames[index], prepared)
            except InputError as problem:
                logger.warning('Not learning from %s: %s', frames[index].name, problem)
                return None
            if count.status != OK:
                return None
            shape = sample.folds.shape[0], sample.folds.shape[1]
            return sample, np.array([resample(each.grid, shape) for each in count.classes.values()])

        taught = in_threads(teach, range(len(frames)), self.scene.on_round)
        return [each for each in taught if each]


def _calibrated(validation: Validation, prepared: Prepared, scene: TrainingScene) -> DensityModel:
    """Make a model of a trained encoder, with what its held-out images say can be trusted."""
    trained, data, preparation = validation.trained, validation.data, prepared.preparation
    scores, pictures = validation.scores(prepared.classes), scene.close_looks(preparation)
    by_encoder = [each.measures for each in trained.held_out]
    training = {
        'images': len(data.samples),
        'dots': data.dots,
        'mean_count': sum(prepared.mean_counts.values()),
        'mean_counts': prepared.mean_counts,
        'object_size': scene.objects.width,
        'features': trained.regressor.encoder.name,
        **({'view': data.kind} if data.kind else {}),
        'regularisation': trained.regularisation,
    }
    if cause := advice(scores, prepared.classes, trained, data):
        training['advice'] = cause
    sparse = scene.objects.plain and min(len(each.dots) for each in data.samples) < SPARSE
    geometry = replace(preparation.geometry, one_size=len(prepared.sizes) == 1)
    return DensityModel(
        scene.settings,
        prepared.classes,
        replace(preparation, geometry=geometry),
        data.sigma * geometry.stride / geometry.scale,
        trained.spread,
        trained.regressor,
        dict(trained.variants),
        validation.intervals(),
        Familiarity.learn([*prepared.measures, *by_encoder], sparse),
        None if 'zoom' in by_encoder[0] else Texture.learn(pictures),
        Ground.learn(scene.ground_levels, prepared.blanks, pictures),
        training,
        scores,
    )
