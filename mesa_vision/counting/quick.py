"""Learn again within seconds after each newly dotted frame, for a person who is still dotting."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.candidate import Candidate
from mesa_vision.counting.choice import choose_encoder
from mesa_vision.counting.count import Count
from mesa_vision.counting.encoders.base import Trainer, trainer_of
from mesa_vision.counting.encoders.dinov2.backbone import Backbone, Tokens
from mesa_vision.counting.encoders.dinov2.training import Dinov2Trainer, Effort
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.prepare.colour import Planes
from mesa_vision.counting.prepare.estimate import MEASURED_FRAMES, Maps, Scene
from mesa_vision.counting.progress import ignore
from mesa_vision.counting.sample import TrainingSet
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import final_fit, validated
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

KEPT_BYTES = 600_000_000
COPIES_PER_IMAGE, FEWEST_COPIES = 5, 32
STEPS, BATCH = 130, 3


class QuickTrainer:
    """Trains as `train_counter` does, but more briefly, and keeps DINOv2's tokens between fits."""

    def __init__(self, settings: Settings = Settings()) -> None:  # noqa: B008
        self.settings = settings
        self.model: DensityModel | None = None
        self._dinov2 = _BriefDinov2Trainer()
        self._kept: Candidate | None = None
        """The first use of DINOv2. Its scale and exposure stay, so that the kept tokens fit."""

    @threadpool_limits.wrap(1, 'blas')
    def fit(self, frames: Sequence[Dotted]) -> DensityModel:
        """Learn from all the frames that are dotted so far."""
        dotted = sum(each.dots is not None and len(each.dots) > 0 for each in frames)
        if not dotted:
            raise InputError('no training image has any dots, so there is nothing to learn from')
        if self._kept and 3 * len(self._kept.scene.measured) <= min(dotted, MEASURED_FRAMES + 1):
            self._kept = None  # Its scale came from a frame or three. Now there is more to go by.
            self._dinov2 = _BriefDinov2Trainer()
        kept, why = self._kept, ''
        scene = kept.scene if kept else Scene(frames, self.settings, Maps(), False, ignore)

        def attempt(name: str) -> Candidate:
            trainer: Trainer = self._dinov2 if name == 'dinov2' else trainer_of(name)
            preparation = kept.preparation if kept else trainer.preparation(scene)
            return validated(trainer, scene, preparation, [frames], None)

        if kept or self.settings.features != 'auto':
            candidate = attempt('dinov2' if kept else self.settings.features)
        else:
            candidate, why = choose_encoder(attempt)
        if candidate.trainer is self._dinov2:
            self._kept = kept or candidate
        else:
            self._dinov2 = _BriefDinov2Trainer()
        self.model = candidate.model(final_fit(candidate), why, variants=False)
        return self.model

    def count(self, frame: Frame) -> Count:
        """Count with the latest model. A frame that was counted before is not encoded again."""
        if self.model is None:
            raise InputError('there is no model yet: dot a frame first')
        return self.model.stream().update(frame)


@dataclass(frozen=True)
class _KeepingBackbone(Backbone):
    """Remembers the tokens of the images that it has met most recently."""

    kept: dict[bytes, Tokens] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)

    def tokens(self, planes: Planes, threads: int | None = None) -> Tokens:
        key = hashlib.sha1(np.ascontiguousarray(planes).data, usedforsecurity=False).digest()
        with self.lock:
            tokens = self.kept.pop(key, None)
        if tokens is None:
            tokens = super().tokens(planes, threads)
        with self.lock:
            self.kept[key] = tokens
            while sum(each.nbytes for each in self.kept.values()) > KEPT_BYTES:
                del self.kept[next(iter(self.kept))]
        return tokens


class _BriefDinov2Trainer(Dinov2Trainer):
    regularisations = Dinov2Trainer.regularisations[-1:]
    _keeping: _KeepingBackbone | None = None

    def new_backbone(self, data: TrainingSet) -> Backbone:
        if self._keeping is None:
            self._keeping = _KeepingBackbone(**vars(super().new_backbone(data)))
        return self._keeping

    def effort(self, data: TrainingSet) -> Effort:
        return Effort(
            max(COPIES_PER_IMAGE * len(data.samples), FEWEST_COPIES), STEPS, BATCH, hasty=True
        )
