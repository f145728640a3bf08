"""A counter in a model file."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from mesa_vision.backbones.devices import DeviceError
from mesa_vision.counting.encoders.base import GREY, Regressor, restore_encoder
from mesa_vision.counting.parts import CounterParts
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.prepare.exposure import Balance, Exposure
from mesa_vision.counting.prepare.geometry import Geometry
from mesa_vision.counting.prepare.preparation import Preparation
from mesa_vision.counting.prepare.scale import Texture
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.trust.blank import Ground
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.counting.trust.interval import Interval
from mesa_vision.data.model_file import (
    Arrays,
    arrays_under,
    decode_manifest,
    open_model,
    with_prefix,
    write_model,
)
from mesa_vision.errors import InputError
from mesa_vision.migration import migrate

Coordinate = Annotated[float, Meta(gt=-1e9, lt=1e9)]


@dataclass
class _Geometry:
    """A `Geometry` without its maps, which are arrays."""

    scale: float
    stride: int
    size: tuple[int, int] | None
    focal: float | None
    fixed: bool
    unit_depth: float | None
    one_size: bool
    any_resolution: bool


@dataclass
class _Manifest:
    """The schema of a counter's manifest. `CounterParts` says what the parts mean."""

    settings: Settings
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    training: dict[str, Any]
    validation: dict[str, Any]
    geometry: _Geometry
    colours: ColourMap
    sigma: Annotated[float, Meta(ge=0, lt=1e9)]
    spread: Annotated[float, Meta(ge=0.5, le=64)]
    encoders: dict[str, str]
    """The name of the encoder of `main` and of each variant. Their arrays have those prefixes."""
    regions: dict[str, list[tuple[Coordinate, Coordinate]]]
    intervals: list[Interval]
    exposure: Exposure | None = None
    balance: Balance | None = None
    familiarity: Familiarity | None = None
    texture: Texture | None = None
    ground: Ground | None = None


def save_parts(parts: CounterParts, path: str | os.PathLike[str]) -> None:
    """Write a counter atomically."""
    preparation, geometry = parts.preparation, vars(parts.preparation.geometry).copy()
    maps = {name: geometry.pop(name) for name in ('mask', 'perspective')}
    maps['background'] = preparation.background
    arrays = {name: array for name, array in maps.items() if array is not None}
    regressors = {'main': parts.regressor, **parts.variants}
    for role, (encoder, weights) in regressors.items():
        arrays |= with_prefix(role, {**encoder.arrays(), 'weights': weights})
    manifest = _Manifest(
        parts.settings,
        parts.classes,
        parts.training,
        parts.validation,
        _Geometry(**geometry),
        preparation.colours,
        parts.sigma,
        parts.spread,
        {role: each.encoder.name for role, each in regressors.items()},
        {name: corners.tolist() for name, corners in parts.trained_regions.items()},
        parts.intervals,
        preparation.exposure,
        preparation.balance,
        parts.familiarity,
        parts.texture,
        parts.ground,
    )
    write_model(os.fspath(path), 'counter', asdict(manifest), arrays)


def load_parts(path: str | os.PathLike[str]) -> CounterParts:
    """Open a model file. Any error while its parts are put together means that it is damaged."""
    with open_model(os.fspath(path), 'counter') as stored:
        try:
            manifest, arrays = migrate(*stored)
            return _restore(decode_manifest(manifest, _Manifest), arrays)
        except DeviceError:
            raise
        except InputError as error:
            raise ValueError(str(error)) from error


def _restore(manifest: _Manifest, arrays: Arrays) -> CounterParts:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError('an array holds values that are not finite')
    classes = len(manifest.classes)
    if len(set(manifest.classes)) < classes:
        raise ValueError('two classes have one name')
    if len(manifest.intervals) not in (0, classes + (classes > 1)):
        raise ValueError('the intervals do not fit the classes')
    preparation, regressors = _preparation(manifest, arrays), {}
    for role, name in manifest.encoders.items():
        own, planes = arrays_under(arrays, role), preparation.plane_count(colour=role != GREY)
        encoder = restore_encoder(name, own, planes, preparation.geometry.stride)
        if own['weights'].shape != (classes, encoder.features):
            raise ValueError('the weights do not fit the encoder')
        regressors[role] = Regressor(encoder, np.array(own['weights'], np.float32))
    return CounterParts(
        manifest.settings,
        manifest.classes,
        preparation,
        manifest.sigma,
        manifest.spread,
        regressors.pop('main'),
        regressors,
        manifest.intervals,
        manifest.familiarity,
        manifest.texture,
        manifest.ground,
        manifest.training,
        manifest.validation,
        {name: np.reshape(corners, (-1, 2)) for name, corners in manifest.regions.items()},
    )


def _preparation(manifest: _Manifest, arrays: Arrays) -> Preparation:
    geometry = Geometry(
        mask=arrays['mask'].astype(bool) if 'mask' in arrays else None,
        perspective=arrays['perspective'].astype(np.float32) if 'perspective' in arrays else None,
        **vars(manifest.geometry),
    )
    background = arrays['background'].astype(np.float32) if manifest.settings.video else None
    if background is not None and background.shape != geometry.padded_shape():
        raise ValueError('the background does not fit the image size')
    return Preparation(geometry, manifest.colours, manifest.exposure, manifest.balance, background)
