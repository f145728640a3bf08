"""A trained place model: the classifier, what it was taught, and its file."""

from __future__ import annotations

from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.devices import DeviceError
from mesa_vision.camera.frame import Frame, View
from mesa_vision.data.model_file import (
    Arrays,
    arrays_under,
    decode_manifest,
    open_model,
    with_prefix,
    write_model,
)
from mesa_vision.data.sequences.categories import is_name
from mesa_vision.errors import InputError
from mesa_vision.migration import migrate
from mesa_vision.places.backbones import (
    Dinov2,
    EncodedView,
    encode,
    encode_views,
    restore_backbone,
    trial_encoding,
)
from mesa_vision.places.calibration import Calibrator
from mesa_vision.places.chain import Transitions
from mesa_vision.places.classifier import Evidence, FrameClassifier
from mesa_vision.places.decision import Rewards
from mesa_vision.places.explanation import Explanation, nearest_views, patch_novelty
from mesa_vision.places.filter import FilterSettings
from mesa_vision.places.held_out import held_out_table
from mesa_vision.places.scorer import MEASURES, PATCH_DISTANCE, Scorer
from mesa_vision.places.stream import PlaceStream
from mesa_vision.places.views import LabelledViews, Origin


@dataclass
class PlaceModel(FrameClassifier):
    """All that is needed to answer, to explain an answer, and to learn more."""

    views: LabelledViews | None = None
    """None in a model that was trained in format version 1."""
    features: str = ''
    training: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)

    def stream(self) -> PlaceStream:
        """A fresh stream, for one sequence."""
        return PlaceStream(self)

    def explain(self, frame: Frame) -> Explanation:
        """The frame's answer, and why. Of two views, this looks at the first that is not blank."""
        images = []

        def look(view: View) -> EncodedView | None:
            image = view()
            if encoded := encode(self.backbone, image):
                images.append(image)
            return encoded

        evidence = self.weigh(*encode_views(look, frame))
        answer = self.answer(evidence)
        if evidence.embedding is None or self.views is None:
            return Explanation(answer, [], None)
        novelty = None
        if isinstance(self.backbone, Dinov2):
            usual = self.calibrator.typical[answer.probabilities[:-1].argmax(), PATCH_DISTANCE]
            novelty = patch_novelty(self.backbone.all_patches(images[0]), self.scorer.banks, usual)
        return Explanation(answer, nearest_views(self.views, evidence.embedding), novelty)

    def summary(self) -> str:
        """What was learned and how well, as text to print after training."""
        return '\n'.join(
            [f'learned {", ".join(self.categories)}', *held_out_table(self.validation)]
        )

    def describe(self) -> dict[str, Any]:
        """The categories, training data, settings and held-out results, as plain values."""
        return {
            'categories': self.categories,
            'training': self.training,
            'settings': {
                'features': self.features,
                'unknown_prior': self.unknown_prior,
                'rewards': asdict(self.rewards),
            },
            'validation': self.validation,
        }

    def save(self, path: str | Path) -> None:
        """Write one file. The scorer's embeddings and patches are those of the views."""
        manifest = {
            **self.describe(),
            'backbone': {'kind': self.backbone.kind, 'size': self.backbone.size},
            'bandwidth': self.scorer.bandwidth,
            'patch_weight': self.scorer.patch_weight,
            'inverse_temperature': self.calibrator.inverse_temperature,
            'filter': asdict(self.filter_settings),
        }
        arrays: Arrays = {
            **with_prefix('backbone', self.backbone.arrays()),
            'coefficients': self.scorer.coefficients,
            'typical': self.calibrator.typical,
            'ratios': self.calibrator.ratios,
            'seconds': self.transitions.seconds,
            'changes': self.transitions.changes,
        }
        if (views := self.views) is None:
            arrays['embeddings'] = self.scorer.embeddings.astype(np.float16)
            arrays['classes'] = self.scorer.classes
        else:
            arrays |= {name: getattr(views, name) for name in ('embeddings', 'patches', 'taught')}
            for name in 'labels', 'areas':
                manifest[name], arrays[name] = np.unique(getattr(views, name), return_inverse=True)
            manifest['origins'] = [astuple(origin) for origin in views.origins]
        write_model(path, 'places', manifest, arrays)

    @classmethod
    def load(cls, path: str | Path, threads: int | None = 1) -> PlaceModel:
        """Open a model file. The network uses `threads` for each view; None takes every core.

        The model is tried at once, so that damage shows now and not on the robot's first frame.
        """
        with open_model(path, 'places') as stored:
            manifest, arrays = migrate(*stored)
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError('it holds numbers that are not finite')
            try:
                model = _restore(decode_manifest(manifest, _Manifest), arrays, threads)
                _try_out(model)
            except DeviceError:
                raise
            except InputError as error:  # To be told as damage, with the file's name.
                raise ValueError(error) from error
        return model


class _Settings(msgspec.Struct):
    features: str
    unknown_prior: float
    rewards: Rewards


class _StoredBackbone(msgspec.Struct):
    kind: str
    size: tuple[int, int]


class _Manifest(msgspec.Struct):
    categories: list[str]
    training: dict[str, Any]
    settings: _Settings
    validation: dict[str, Any]
    backbone: _StoredBackbone
    bandwidth: Annotated[float, msgspec.Meta(gt=0)]
    patch_weight: float
    inverse_temperature: float
    filter: FilterSettings
    labels: tuple[str, ...] = ()
    areas: tuple[str, ...] = ()
    origins: tuple[tuple[str, str, int | None], ...] = ()


def _restore(manifest: _Manifest, arrays: Arrays, threads: int | None) -> PlaceModel:
    categories, settings, backbone = manifest.categories, manifest.settings, manifest.backbone
    if not all(map(is_name, categories)):
        raise ValueError('its categories are not names')
    fitted = arrays['coefficients'], manifest.bandwidth, manifest.patch_weight
    if 'taught' in arrays:
        taught = arrays['taught'].astype(bool)
        views = LabelledViews(
            arrays['embeddings'],
            arrays['patches'],
            np.array(manifest.labels, str)[arrays['labels']],
            np.array(manifest.areas, str)[arrays['areas']],
            taught,
            np.array([Origin(*origin) for origin in manifest.origins], object),
        )
        scorer = Scorer.of(views[taught], views.classes(categories)[taught], *fitted)
    else:
        views = None
        scorer = Scorer(arrays['embeddings'].astype(np.float32), arrays['classes'], *fitted, [])
    return PlaceModel(
        categories,
        restore_backbone(backbone.kind, arrays_under(arrays, 'backbone'), backbone.size, threads),
        scorer,
        Calibrator(manifest.inverse_temperature, arrays['typical'], arrays['ratios']),
        Transitions(arrays['seconds'], arrays['changes']),
        manifest.filter,
        settings.rewards,
        settings.unknown_prior,
        views,
        settings.features,
        manifest.training,
        manifest.validation,
    )


def _try_out(model: PlaceModel) -> None:
    count, rows = len(model.categories), len(model.scorer.embeddings)
    view = trial_encoding(model.backbone)
    shapes: list[tuple[NDArray[Any], tuple[int, ...]]] = [
        (model.scorer.classes, (rows,)),
        (model.scorer.coefficients, (rows, count + 1)),
        (model.transitions.seconds, (count,)),
        (model.transitions.changes, (count, count)),
        (model.calibrator.typical, (count, MEASURES)),
        (model.calibrator.ratios, (len(model.calibrator.ratios), MEASURES + 1)),
    ]
    if (views := model.views) is not None:
        length = len(views.embeddings)
        shapes += [(views.patches, (length, *view.patches.shape))]
        shapes += [(each, (length,)) for each in (views.labels, views.areas, views.taught)]
    if any(array.shape != shape for array, shape in shapes):
        raise ValueError('its arrays do not fit one another')
    if views is not None and views.embeddings.ndim != 3:
        raise ValueError('its embeddings are not a table for each view')
    with np.errstate(divide='raise', over='raise', invalid='raise'):
        stream = model.stream()
        stream.advance(model.weigh([view]), 0)
        stream.advance(Evidence(), 10**9)
