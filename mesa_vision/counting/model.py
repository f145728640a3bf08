"""A trained counter: how it prepares frames, its encoder and weights, and what it trusts."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.encoders.base import Encoder, Weights
from mesa_vision.counting.prepare.geometry import Size
from mesa_vision.counting.prepare.preparation import Preparation
from mesa_vision.counting.prepare.truth import dot_density, resample
from mesa_vision.counting.resolution import Texture
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.stream import GREY, CountStream
from mesa_vision.counting.summary import in_words
from mesa_vision.counting.trust.blank import Ground
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.counting.trust.interval import Interval

Regions = dict[str, NDArray[np.float64]]


class Regressor(NamedTuple):
    """The density at a point is the weights times the encoder's x(p)."""

    encoder: Encoder
    weights: Weights


@dataclass
class DensityModel:
    """All that counting needs. It imports neither scikit-learn nor PyTorch."""

    settings: Settings
    preparation: Preparation
    sigma: float
    """Of the ground truth, in pixels of the training images."""
    regressor: Regressor
    variants: dict[str, Regressor] = field(default_factory=dict)
    """For `GREY` and `BURNT_OUT` frames, which a small encoder cannot learn beside the others."""
    interval: Interval | None = None
    familiarity: Familiarity | None = None
    texture: Texture | None = None
    ground: Ground | None = None
    training: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)
    trained_regions: Regions = field(default_factory=dict)
    """In pixels of the training images."""
    given_regions: Regions | None = None
    """In pixels of the images being counted. They replace the trained ones and are not saved."""
    regions_source: str = 'the regions'
    """What messages call them."""
    classes: tuple[str, ...] = ('object',)

    @property
    def image_size(self) -> Size | None:
        """Of the training images, if they all had one."""
        geometry = self.preparation.geometry
        return geometry.size if geometry.one_size else None

    @property
    def regions(self) -> Regions:
        return self.trained_regions if self.given_regions is None else self.given_regions

    @regions.setter
    def regions(self, regions: Regions) -> None:
        self.given_regions = regions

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

    def truth(self, dots: NDArray[Any], size: Size) -> tuple[NDArray[np.float64], float]:
        """Return the true density and count of an image, inside the mask."""
        mask = self.preparation.geometry.mask_at(size)
        density = dot_density(dots, size[::-1], self.sigma_at(size), mask=mask)
        return density, float(round(density.sum()))

    def sigma_at(self, size: Size) -> float:
        """Return the ground truth's σ in pixels of an image of this size."""
        geometry = self.preparation.geometry
        return self.sigma * geometry.scale / geometry.zooms(Frame(None), size)[-1]

    def warm_up(self) -> None:
        """Compile, or load from the cache, all that the first frame would wait for."""
        side = 8 * self.preparation.geometry.stride
        image = resized(np.zeros((300, 300, 3), np.uint8), (200, 200))
        self.preparation.colours.planes(self.preparation.picture(image, 1.0).image, 255)
        for role, (encoder, weights) in {'main': self.regressor, **self.variants}.items():
            planes = np.zeros((self.preparation.plane_count(role != GREY), side, side), np.float32)
            resample(
                encoder.encode(planes, np.ones((8, 8), np.float32)).density(weights), (side, side)
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically."""
        from mesa_vision.counting.storage import save_model

        save_model(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> DensityModel:
        """Open a model file, and refuse one whose parts do not fit together."""
        from mesa_vision.counting.storage import load_model

        return load_model(path)
