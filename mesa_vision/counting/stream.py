"""From each frame of a sequence to its count, its interval and its status."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.count import NO_VIEW, OK, UNFAMILIAR, ClassCount, Count, polygon_sums
from mesa_vision.counting.encoders.base import BURNT_OUT, GREY, Density, Measures
from mesa_vision.counting.parts import CounterParts
from mesa_vision.counting.prepare.geometry import Size, size_of
from mesa_vision.counting.prepare.preparation import Picture, left_image
from mesa_vision.counting.prepare.scale import first_zoom, second_zoom
from mesa_vision.counting.prepare.statistics import MANY_POINTS
from mesa_vision.counting.tiles import tiled_densities
from mesa_vision.counting.trust.blank import is_blank, why_no_view
from mesa_vision.counting.trust.familiarity import LIGHT, NO_COLOUR, measures_of
from mesa_vision.counting.trust.interval import doubt_in
from mesa_vision.data.regions import check_regions
from mesa_vision.errors import InputError, NoView

NEWLY_SATURATED = 0.012
"""A frame is burnt out if this much more of it is white than of the training frames."""


class _Look(NamedTuple):
    """What the regressor made of a picture at one zoom."""

    density: Density
    depth: NDArray[np.float32] | None
    measures: Measures


class CountStream:
    """Counts the frames of one sequence, in order."""

    def __init__(self, model: CounterParts) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._history = self.model.preparation.history()

    def update(self, frame: Frame) -> Count:
        """Count the next frame. One that cannot be read, or does not fit, raises InputError."""
        # Work out the frame's scale and light.
        model, preparation, image = self.model, self.model.preparation, left_image(frame)
        zoom, other_zoom = first_zoom(preparation, model.texture, frame, image)
        picture, size = preparation.picture(image, zoom), size_of(image)

        # A picture that shows nothing is either plain ground or a blind camera.
        blank = is_blank(picture, preparation.colours)
        if cause := why_no_view(picture, blank, model.ground):
            return self._no_view(size, cause)
        if blank:
            return self._count(size, np.zeros((len(model.classes), 1, 1), np.float32))

        # Find the density. If its objects are not of the usual size, look again.
        try:
            look = self._look(frame, picture)
        except NoView as error:
            return self._no_view(size, str(error))
        if 'zoom' in look.measures and model.familiarity and not preparation.geometry.fixed:
            larger = look.measures['zoom'] - model.familiarity.means.get('zoom', 0)
            if (better := second_zoom(zoom, other_zoom, larger)) != zoom:
                picture = preparation.picture(image, better)
                look = self._look(frame, picture, look.depth)

        # Sum it, and say how far to trust the sums.
        return self._count(
            size, look.density, look.depth, *self._unlikeness(picture, look.measures)
        )

    def _look(
        self, frame: Frame, picture: Picture, depth: NDArray[np.float32] | None = None
    ) -> _Look:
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
        elif self._burnt_out(picture):
            regressor = model.variants[BURNT_OUT]
        (density,), measures = tiled_densities(regressor.encoder, [regressor.weights], working)
        return _Look(density, working.depth, measures)

    def _burnt_out(self, picture: Picture) -> bool:
        """Whether a picture is for the model's variant for overexposed frames, if it has one."""
        if BURNT_OUT not in self.model.variants or not self.model.familiarity:
            return False
        usual = self.model.familiarity.highest('saturated')
        return picture.statistics.saturated(picture.white) > usual + NEWLY_SATURATED

    def _unlikeness(self, picture: Picture, measures: Measures) -> tuple[float, str]:
        familiarity, preparation = self.model.familiarity, self.model.preparation
        unlikeness, reason = 0.0, ''
        if familiarity:
            unlikeness, reason = familiarity.judge(measures_of(picture) | measures)
            if reason:  # In a sparse scene, the few pixels sampled may have hit or missed things.
                closer = preparation.picture(picture.image, picture.zoom, MANY_POINTS)
                unlikeness, reason = familiarity.judge(measures_of(closer) | measures)
        # The variants can count these frames, but the interval was measured on ordinary ones.
        if picture.grey and preparation.colours.colour:
            return max(unlikeness, 1.01), NO_COLOUR
        if self._burnt_out(picture):
            return max(unlikeness, 1.01), LIGHT
        return unlikeness, reason

    def _count(
        self,
        size: Size,
        density: Density,
        depth: NDArray[np.float32] | None = None,
        unlikeness: float = 0.0,
        reason: str = '',
    ) -> Count:
        # Clipping each point at 0 would bias an empty scene upward, so only sums are floored.
        model, sums = self.model, density.sum(axis=(1, 2), dtype=np.float64).tolist()
        if not math.isfinite(sum(sums)):
            raise InputError('the density is not finite: the pixels are far outside their range')
        sums = [max(0.0, each) for each in sums]
        totals, doubts = sums.copy(), [0.0] * len(sums)
        for k, interval in enumerate(model.intervals[: len(sums)]):
            if interval.per_doubt:
                doubts[k] = doubt_in(density[k], model.spread)
                totals[k] = interval.settled(totals[k], doubts[k])
        density[np.less_equal(sums, 0)] = 0
        factors = [kept / found if found > 0 else 0 for kept, found in zip(totals, sums)]
        total, grid = sum(totals), np.einsum('k,kyx->yx', np.array(factors, np.float32), density)

        def around(k: int, found: float, doubt: float, reported: float) -> tuple[float, float]:
            if not model.intervals:
                return math.nan, math.nan
            return model.intervals[k].around(found, doubt, reported)

        regions = self._regions(grid, size)
        return Count(
            total,
            regions,
            grid,
            depth,
            size,
            model.preparation.geometry.mask_at(size),
            *around(-1, sum(sums), sum(doubts), total),
            region_intervals={
                name: around(-1, count, sum(doubts) * min(1, count / (total or 1)), count)
                for name, count in regions.items()
            },
            status=UNFAMILIAR if reason else OK,
            reason=reason,
            unlikeness=unlikeness,
            classes={
                name: ClassCount(totals[k], *around(k, sums[k], doubts[k], totals[k]), density[k])
                for k, name in enumerate(model.classes)
            },
            spread=model.spread,
        )

    def _regions(self, grid: NDArray[np.float32], size: Size) -> dict[str, float]:
        model = self.model
        trained_size = model.preparation.geometry.size if model.given_regions is None else None
        check_regions(model.regions, trained_size or size, model.regions_source)
        sums = polygon_sums(grid, list(model.regions.values()), trained_size or size)
        return {name: max(0.0, value) for name, value in zip(model.regions, sums)}

    def _no_view(self, size: Size, cause: str) -> Count:
        regions, nothing = dict.fromkeys(self.model.regions, math.nan), np.zeros((1, 1), np.float32)
        count = Count(math.nan, regions, nothing, None, size, None, status=NO_VIEW, reason=cause)
        return replace(count, classes=dict.fromkeys(self.model.classes, ClassCount(math.nan)))
