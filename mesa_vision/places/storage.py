"""A place model's file."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.data.model_file import arrays_under, open_model, with_prefix, write_model
from mesa_vision.data.sequences.categories import is_name
from mesa_vision.errors import InputError
from mesa_vision.migration import migrate
from mesa_vision.places.backbones import restore_backbone, trial_encoding
from mesa_vision.places.calibration import Calibrator
from mesa_vision.places.chain import Transitions
from mesa_vision.places.decision import Rewards
from mesa_vision.places.examples import Examples
from mesa_vision.places.filter import FilterSettings
from mesa_vision.places.model import Evidence, PlaceModel
from mesa_vision.places.scorer import Scorer

Arrays = dict[str, NDArray[Any]]


def save_model(model: PlaceModel, path: str | Path) -> None:
    """Write the file. The scorer's embeddings and patches are those of the examples."""
    manifest = {
        **model.describe(),
        'backbone': {'kind': model.backbone.kind, 'size': model.backbone.size},
        'bandwidth': model.scorer.bandwidth,
        'inverse_temperature': model.calibrator.inverse_temperature,
        'filter': asdict(model.filter_settings),
    }
    arrays: Arrays = {
        **with_prefix('backbone', model.backbone.arrays()),
        'coefficients': model.scorer.coefficients,
        'typical': model.calibrator.typical,
        'ratios': model.calibrator.ratios,
        'seconds': model.transitions.seconds,
        'changes': model.transitions.changes,
    }
    if (examples := model.examples) is None:
        arrays['embeddings'] = model.scorer.embeddings.astype(np.float16)
        arrays['classes'] = model.scorer.classes
    else:
        arrays |= {name: getattr(examples, name) for name in ('embeddings', 'patches', 'taught')}
        for name in 'labels', 'areas':
            manifest[name], arrays[name] = np.unique(getattr(examples, name), return_inverse=True)
    write_model(path, 'places', manifest, arrays)


def load_model(path: str | Path, threads: int | None) -> PlaceModel:
    """Read the file, and try the model: damage shows now, not on the robot's first frame."""
    with open_model(path, 'places') as (manifest, arrays):
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError('it holds numbers that are not finite')
        manifest, arrays = migrate(manifest, arrays)
        try:
            model = _model(manifest, arrays, threads)
            _try_out(model)
        except InputError as error:  # To be told as damage, with the file's name.
            raise ValueError(error) from error
    return model


def _model(manifest: dict[str, Any], arrays: Arrays, threads: int | None) -> PlaceModel:
    categories, settings = list(manifest['categories']), manifest['settings']
    if not all(isinstance(name, str) and is_name(name) for name in categories):
        raise ValueError('its categories are not names')
    fitted = arrays['coefficients'], float(manifest['bandwidth'])
    if 'taught' in arrays:
        labels, areas = (np.array(manifest[key], str)[arrays[key]] for key in ('labels', 'areas'))
        taught = arrays['taught'].astype(bool)
        examples = Examples(arrays['embeddings'], arrays['patches'], labels, areas, taught)
        scorer = Scorer.of(examples[taught], examples.classes(categories)[taught], *fitted)
    else:
        examples = None
        scorer = Scorer(arrays['embeddings'].astype(np.float32), arrays['classes'], *fitted, [])
    kind, (width, height) = manifest['backbone']['kind'], manifest['backbone']['size']
    return PlaceModel(
        categories,
        restore_backbone(kind, arrays_under(arrays, 'backbone'), (width, height), threads),
        scorer,
        Calibrator(float(manifest['inverse_temperature']), arrays['typical'], arrays['ratios']),
        Transitions(arrays['seconds'], arrays['changes']),
        FilterSettings(**{key: float(value) for key, value in manifest['filter'].items()}),
        examples,
        str(settings['features']),
        Rewards(**settings['rewards']),
        settings['unknown_prior'],
        dict(manifest['training']),
        dict(manifest['validation']),
    )


def _try_out(model: PlaceModel) -> None:
    count, rows = len(model.categories), len(model.scorer.embeddings)
    view = trial_encoding(model.backbone)
    shapes: list[tuple[NDArray[Any], tuple[int, ...]]] = [
        (model.scorer.classes, (rows,)),
        (model.scorer.coefficients, (rows, count + 1)),
        (model.transitions.seconds, (count,)),
        (model.transitions.changes, (count, count)),
        (model.calibrator.typical, (count, 4)),
        (model.calibrator.ratios, (len(model.calibrator.ratios), 5)),
    ]
    if (examples := model.examples) is not None:
        views = len(examples.embeddings)
        shapes += [(examples.patches, (views, *view.patches.shape))]
        shapes += [(each, (views,)) for each in (examples.labels, examples.areas, examples.taught)]
    if any(array.shape != shape for array, shape in shapes):
        raise ValueError('its arrays do not fit one another')
    if examples is not None and examples.embeddings.ndim != 3:
        raise ValueError('its embeddings are not a table for each view')
    with np.errstate(divide='raise', over='raise', invalid='raise'):
        stream = model.stream()
        stream.advance(model.weigh([view]), 0)
        stream.advance(Evidence(), 10**9)
