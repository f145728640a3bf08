"""Room categories and object counts from a robot's camera."""

from __future__ import annotations

import importlib
import os
import pkgutil
from typing import TYPE_CHECKING, Any

from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.camera.frame import Frame
    from mesa_vision.counting.estimator import DensityCounter
    from mesa_vision.counting.mesa.distance import mesa_distance
    from mesa_vision.places.estimator import PlaceClassifier

# Lets a source tree find the generated message packages of an installed one.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = '0.2.0'
__all__ = ['DensityCounter', 'Frame', 'InputError', 'PlaceClassifier', 'load', 'mesa_distance']

# Imported on first use, so that `mesa-vision --help` does not wait for numba or scikit-learn.
_HOMES = {
    'Frame': 'camera.frame',
    'DensityCounter': 'counting.estimator',
    'mesa_distance': 'counting.mesa.distance',
    'PlaceClassifier': 'places.estimator',
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(importlib.import_module(f'{__name__}.{_HOMES[name]}'), name)


def __dir__() -> list[str]:
    return sorted([*__all__, '__version__'])


def load(path: str | os.PathLike[str]) -> DensityCounter | PlaceClassifier:
    """Open a model file of either kind as a fitted estimator."""
    from mesa_vision.data.model_file import read_manifest

    kind = read_manifest(os.fspath(path))['kind']
    estimator = __getattr__('DensityCounter' if kind == 'counter' else 'PlaceClassifier')
    return estimator.load(path)
