"""The parts of a trained counter: what counting reads, and what a model file holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.base import Regressor
from mesa_vision.counting.prepare.preparation import Preparation
from mesa_vision.counting.prepare.scale import Texture
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.trust.blank import Ground
from mesa_vision.counting.trust.familiarity import Familiarity
from mesa_vision.counting.trust.interval import Interval

Regions = dict[str, NDArray[np.float64]]


@dataclass
class CounterParts:
    settings: Settings
    classes: tuple[str, ...]
    preparation: Preparation
    sigma: float
    """The σ of the ground truth, in pixels of the training images."""
    spread: float
    """The σ of the density that the regressor gives one object, in points."""
    regressor: Regressor
    variants: dict[str, Regressor] = field(default_factory=dict)
    """For `GREY` and `BURNT_OUT` frames, which a small encoder cannot learn beside the others."""
    intervals: list[Interval] = field(default_factory=list)
    """One for each class and, if there are several, a last one for their total."""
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

    @property
    def regions(self) -> Regions:
        return self.trained_regions if self.given_regions is None else self.given_regions

    @regions.setter
    def regions(self, regions: Regions) -> None:
        self.given_regions = regions
