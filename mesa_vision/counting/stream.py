"""From each frame of a sequence to its count, its interval and its status."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.counting.count import NO_VIEW, OK, UNFAMILIAR, ClassCount, Count
from mesa_vision.counting.encoders.base import Likeness
from mesa_vision.counting.prepare.geometry import size_of
from mesa_vision.counting.prepare.preparation import Picture, left_image
from mesa_vision.counting.prepare.statistics import MANY_POINTS
from mesa_vision.counting.regions import polygon_sums
from mesa_vision.counting.resolution import second_look, shows_more_or_less
from mesa_vision.counting.tiles import tiled_densities
from mesa_vision.counting.trust.blank import is_blank, why_no_view
from mesa_vision.counting.trust.familiarity import NO_COLOUR, measures_of
from mesa_vision.data.regions import check_regions
from mesa_vision.errors import InputError, NoView

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel

GREY, BURNT_OUT = 'grey', 'burnt_out'
"""The variants of a model's encoder and weights."""
NEWLY_SATURATED = 0.012
"""A frame is burnt out if this much more of it is white than of the training frames."""


class _Density(NamedTuple):
    grid: NDArray[np.float32]
    depth: NDArray[np.float32] | None = None
    likeness: Likeness | None = None


class CountStream:
    """Counts the frames of one sequence, in order."""

    def __init__(self, model: DensityModel) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._history = self.model.preparation.history()

    def update(self, frame: Frame) -> Count:
        """Count the next frame. One that cannot be read, or does not fit, raises InputError."""
        model, preparation, image = self.model, self.model.preparation, left_image(frame)
        zooms = preparation.geometry.zooms(frame, size_of(image))
        if len(zooms) > 1 and model.texture:
            zooms = [model.texture.likelier(preparation, image, zooms)]
        picture = preparation.picture(image, zooms[0])

        blank = is_blank(picture, preparation.colours)
        if cause := why_no_view(picture, blank, model.ground):
            return self._no_view(image, cause)
        if blank:
            return self._count(image, _Density(np.zeros((1, 1), np.float32)))

        try:
            density = self._density(frame, picture)
        except NoView as error:
            return self._no_view(image, str(error))
        if density.likeness and not preparation.geometry.fixed:
            picture, density = self._at_best_zoom(frame, picture, density, zooms)
        return self._count(image, density, *self._unlikeness(picture, density.likeness))

    def _at_best_zoom(
        self, frame: Frame, picture: Picture, density: _Density, zooms: Sequence[float]
    ) -> tuple[Picture, _Density]:
        """Count again where the encoder says that the objects are not of the usual size."""
        preparation, familiarity = self.model.preparation, self.model.familiarity

        def judge(part: Image) -> Likeness | None:
            usual_depth = np.full((1, 1), preparation.geometry.unit_depth or 1, np.float32)
            probe = picture._replace(image=part, zoom=zooms[1])
            return self._density(frame, probe, usual_depth).likeness

        assert density.likeness
        zoom = picture.zoom * second_look(
            density.likeness, familiarity.means.get('zoom', 0) if familiarity else 0
        )
        if len(zooms) > 1 and shows_more_or_less(
            picture, zooms[1], density.grid, density.likeness, judge
        ):
            zoom = zooms[1]
        if zoom == picture.zoom:
            return picture, density
        picture = preparation.picture(picture.image, zoom)
        return picture, self._density(frame, picture, density.depth)

    def _density(
        self, frame: Frame, picture: Picture, depth: NDArray[np.float32] | None = None
    ) -> _Density:
        model, regressor = self.model, self.model.regressor
        working = model.preparation.working(frame, picture, self._history, depth)
        if working.colours.colour and picture.grey:
            if GREY in model.variants:
                regressor = model.variants[GREY]
                working = replace(working, colours=working.colours.without_colour())
            elif picture.image.ndim == 2 and not regressor.encoder.versatile:
                raise InputError(
                    'this image is grey, but the model tells its objects by their colour'
                )
        elif BURNT_OUT in model.variants and model.familiarity:
            saturated = picture.statistics.saturated(picture.white)
            if saturated > model.familiarity.highest('saturated') + NEWLY_SATURATED:
                regressor = model.variants[BURNT_OUT]
        (grid,), likeness = tiled_densities(regressor.encoder, [regressor.weights], working)
        return _Density(grid, working.depth, likeness)

    def _unlikeness(self, picture: Picture, likeness: Likeness | None) -> tuple[float, str]:
        familiarity, preparation = self.model.familiarity, self.model.preparation
        unlikeness, reason = 0.0, ''
        if familiarity:
            unlikeness, reason = familiarity.judge(measures_of(picture, likeness))
            if reason:  # In a sparse scene, a quick look may have hit or missed its few things.
                closer = preparation.picture(picture.image, picture.zoom, MANY_POINTS)
                unlikeness, reason = familiarity.judge(measures_of(closer, likeness))
        if picture.grey and preparation.colours.colour:
            return max(unlikeness, 1.01), NO_COLOUR
        return unlikeness, reason

    def _count(
        self, image: Image, density: _Density, unlikeness: float = 0.0, reason: str = ''
    ) -> Count:
        model, size, grid = self.model, size_of(image), density.grid
        # Clipping each point at 0 would bias an empty scene upward, so only sums are floored.
        total = float(grid.sum(dtype=np.float64))
        if not math.isfinite(total):
            raise InputError('the density is not finite: the pixels are far outside their range')
        if total <= 0:
            total, grid = 0.0, np.zeros_like(grid)
        geometry = model.preparation.geometry
        drawn_on = (geometry.size if model.given_regions is None else None) or size
        check_regions(model.regions, drawn_on, model.regions_source)
        sums = polygon_sums(grid, list(model.regions.values()), drawn_on)
        regions = {name: max(0.0, value) for name, value in zip(model.regions, sums)}
        around = model.interval.around if model.interval else lambda _: (math.nan, math.nan)
        return Count(
            total,
            regions,
            grid,
            density.depth,
            size,
            geometry.mask_at(size),
            *around(total),
            region_intervals={name: around(value) for name, value in regions.items()},
            status=UNFAMILIAR if reason else OK,
            reason=reason,
            unlikeness=unlikeness,
            classes={model.classes[0]: ClassCount(total, *around(total), grid)},
            spread=max(1.0, model.sigma * geometry.scale / geometry.stride),
        )

    def _no_view(self, image: Image, cause: str) -> Count:
        regions, nothing = dict.fromkeys(self.model.regions, math.nan), np.zeros((1, 1), np.float32)
        count = Count(math.nan, regions, nothing, None, size_of(image), None)
        classes = dict.fromkeys(self.model.classes, ClassCount(math.nan))
        return replace(count, status=NO_VIEW, reason=cause, classes=classes)
