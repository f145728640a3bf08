"""A counter in a model file, and the migration from format version 1."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.base import restore_encoder
from mesa_vision.counting.model import DensityModel, Regressor
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.prepare.exposure import Balance, Exposure
from mesa_vision.counting.prepare.geometry import Geometry
from mesa_vision.counting.prepare.preparation import Preparation
from mesa_vision.counting.resolution import Texture
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.stream import GREY
from mesa_vision.counting.trust.blank import Ground
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.counting.trust.interval import Interval
from mesa_vision.data.model_file import open_model, write_model
from mesa_vision.errors import InputError

Manifest = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
OPTIONAL = {'interval': Interval, 'familiarity': Familiarity, 'texture': Texture, 'ground': Ground}


def save_model(model: DensityModel, path: str | os.PathLike[str]) -> None:
    """Write the model atomically."""
    preparation, geometry = model.preparation, vars(model.preparation.geometry).copy()
    maps = {name: geometry.pop(name) for name in ('mask', 'perspective')}
    arrays = {
        k: v for k, v in {**maps, 'background': preparation.background}.items() if v is not None
    }
    regressors = {'main': model.regressor, **model.variants}
    parts = {name: getattr(model, name) for name in OPTIONAL} | {
        'exposure': preparation.exposure,
        'balance': preparation.balance,
    }
    manifest = {
        'settings': asdict(model.settings),
        'training': model.training,
        'validation': model.validation,
        'geometry': geometry,
        'maps': list(arrays),
        'colours': asdict(preparation.colours),
        'sigma': model.sigma,
        'encoders': {role: each.encoder.name for role, each in regressors.items()},
        'regions': model.trained_regions,
        **{name: part and asdict(part) for name, part in parts.items()},
    }
    for role, regressor in regressors.items():
        own = {**regressor.encoder.arrays(), 'weights': regressor.weights}
        arrays |= {f'{role}.{name}': array for name, array in own.items()}
    write_model(Path(path), 'counter', manifest, arrays)


def load_model(path: str | os.PathLike[str]) -> DensityModel:
    """Open a model file. Any error while its parts are put together means that it is damaged."""
    with open_model(Path(path), 'counter') as (manifest, arrays):
        if manifest['format_version'] == 1:
            manifest, arrays = _from_version_1(manifest, arrays)
        try:
            return _restore(manifest, arrays)
        except InputError as error:
            raise ValueError(str(error)) from error


def _restore(manifest: Manifest, arrays: Arrays) -> DensityModel:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError('an array holds values that are not finite')
    settings = Settings(**manifest['settings'])
    preparation = _preparation(manifest, arrays, settings.video)
    regressors = {}
    for role, name in manifest['encoders'].items():
        own = {k[len(role) + 1 :]: v for k, v in arrays.items() if k.startswith(f'{role}.')}
        planes = preparation.plane_count(colour=role != GREY)
        encoder = restore_encoder(name, own, planes, preparation.geometry.stride)
        if own['weights'].shape != (encoder.features,):
            raise ValueError('the weights do not fit the encoder')
        regressors[role] = Regressor(encoder, np.array(own['weights'], np.float32))
    regions = {
        name: np.array(corners, float).reshape(-1, 2)
        for name, corners in manifest['regions'].items()
    }
    if not 0 <= manifest['sigma'] < np.inf or not all(
        np.isfinite(c).all() for c in regions.values()
    ):
        raise ValueError('sigma or a region is not a number')
    return DensityModel(
        settings,
        preparation,
        float(manifest['sigma']),
        regressors.pop('main'),
        regressors,
        training=dict(manifest['training']),
        validation=dict(manifest['validation']),
        trained_regions=regions,
        **{name: kind(**manifest[name]) for name, kind in OPTIONAL.items() if manifest.get(name)},
    )


def _preparation(manifest: Manifest, arrays: Arrays, video: bool) -> Preparation:
    saved, maps = manifest['geometry'], manifest['maps']
    focal, depth = (None if saved[k] is None else float(saved[k]) for k in ('focal', 'unit_depth'))
    geometry = Geometry(
        float(saved['scale']),
        int(saved['stride']),
        (int(saved['size'][0]), int(saved['size'][1])) if saved['size'] else None,
        focal,
        bool(saved['fixed']),
        arrays['mask'].astype(bool) if 'mask' in maps else None,
        arrays['perspective'].astype(np.float32) if 'perspective' in maps else None,
        depth,
        bool(saved['one_size']),
        bool(saved['any_resolution']),
    )
    background = arrays['background'].astype(np.float32) if video else None
    if background is not None and background.shape != geometry.padded_shape():
        raise ValueError('the background does not fit the image size')
    exposure = Exposure(**manifest['exposure']) if manifest.get('exposure') else None
    balance = Balance(**manifest['balance']) if manifest.get('balance') else None
    return Preparation(
        geometry, ColourMap.restore(manifest['colours']), exposure, balance, background
    )


def _from_version_1(manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """Rename its parts. It keeps counting at the pixel scale and the exposure that it is given."""
    view, colours = manifest['viewpoint'], ColourMap.restore(manifest['tone'])
    arrays = {('perspective' if name == 'weights' else name): a for name, a in arrays.items()}
    for role in manifest['features']:
        if f'{role}.leaves' in arrays:
            arrays[f'{role}.weights'] = arrays.pop(f'{role}.leaves').ravel()
    # It knows nothing of its ground but the mean intensity of its training images.
    darkest = colours.mean / 2 if colours.mean > 0.04 else 0.0
    return {
        **manifest,
        'geometry': {**view, 'one_size': True, 'any_resolution': False},
        'maps': ['mask'] * bool(view['masked']) + ['perspective'] * bool(view['weighted']),
        'colours': manifest['tone'],
        'encoders': manifest['features'],
        'ground': asdict(Ground(darkest, 1.1 * colours.mean, 2 / 255)),
    }, arrays
