"""A trained counter, as the rest of the package uses it."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.encoders.base import GREY
from mesa_vision.counting.parts import CounterParts
from mesa_vision.counting.points import find_objects
from mesa_vision.counting.prepare.geometry import Size
from mesa_vision.counting.prepare.scale import possible_zooms
from mesa_vision.counting.prepare.truth import dot_density, resample
from mesa_vision.counting.storage import load_parts, save_parts
from mesa_vision.counting.stream import CountStream
from mesa_vision.counting.summary import in_words


class DensityModel(CounterParts):
    """All that counting needs. It imports neither scikit-learn nor PyTorch."""

    @property
    def image_size(self) -> Size | None:
        """The size of the training images, if they all had one."""
        geometry = self.preparation.geometry
        return geometry.size if geometry.one_size else None

    @property
    def needs_order(self) -> bool:
        """Whether a count depends on the frames before. If not, threads may share a stream."""
        return self.settings.video

    def stream(self) -> CountStream:
        """Start counting one sequence of frames."""
        return CountStream(self)

    def summary(self) -> str:
        """Say in a few lines what training learnt, and how good the model is."""
        return in_words(self.training, self.validation)

    def mask_at(self, size: Size) -> NDArray[np.bool_] | None:
        """Return where an image of this size is counted, or None if all of it is."""
        return self.preparation.geometry.mask_at(size)

    def truth(self, dots: NDArray[Any], size: Size) -> tuple[NDArray[np.float64], float]:
        """Return the true density and count of an image, inside the mask."""
        density = dot_density(dots, size[::-1], self.sigma_at(size), mask=self.mask_at(size))
        return density, float(round(density.sum()))

    def sigma_at(self, size: Size) -> float:
        """Return the ground truth's σ in pixels of an image of this size."""
        geometry = self.preparation.geometry
        return self.sigma * geometry.scale / possible_zooms(geometry, Frame(None), size)[-1]

    def warm_up(self) -> None:
        """Compile, or load from the cache, all that the first frame would wait for."""
        side = 8 * self.preparation.geometry.stride
        image = resized(np.zeros((300, 300, 3), np.uint8), (200, 200))
        self.preparation.colours.planes(self.preparation.picture(image, 1.0).image, 255)
        for role, (encoder, weights) in {'main': self.regressor, **self.variants}.items():
            planes = np.zeros((self.preparation.plane_count(role != GREY), side, side), np.float32)
            density = encoder.encode(planes, np.ones((8, 8), np.float32)).density(weights)[0]
            find_objects(resample(density, (side, side)), self.spread)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically."""
        save_parts(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> DensityModel:
        """Open a model file, and refuse one whose parts do not fit together."""
        return DensityModel(**vars(load_parts(path)))
