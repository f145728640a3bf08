"""The random crops that the small network learns from, of dotted images and of taught ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mesa_vision.counting import augment
from mesa_vision.counting.encoders.base import Density
from mesa_vision.counting.encoders.cnn.designs import PLAIN, Design
from mesa_vision.counting.encoders.cnn.encoder import network_input
from mesa_vision.counting.sample import Sample, Taught, TrainingSet

TAUGHT_SHARE, FEW_TAUGHT = 0.75, 16
"""The first share of the crops comes from taught frames, or half of it if they are this few."""
BLANK_SHARE, BLURRED_SHARE = 0.02, 0.15
UNZOOMED_SHARE = 0.35
"""Resampling softens a crop. A network that saw only such crops would miscount sharp frames."""
STRETCH = 0.05
"""A zoomed crop's width and height each change by up to this share more."""
LIGHT = augment.Light(contrast=0.6, brightness=0.8, cast=0.15, clipped=0.15, grey=0.1)
CONTRAST_IN_GREY = 0.2
"""Where intensity is the plain network's only evidence, its contrast is changed less."""
CROWD_DOTS = 1000
"""With more dots than these to learn from, overlaid crowds no longer help."""


class Crops:
    """An endless supply of batches. Half of the crops hold an object, and a few are blank."""

    def __init__(
        self,
        design: Design,
        data: TrainingSet,
        taught: Sequence[Taught],
        spread: float,
        planes: int,
    ) -> None:
        """`spread` is the σ of the target's Gaussians. The network takes this many `planes`."""
        self.design, self.data, self.spread = design, data, spread
        self.random, samples = data.random('crops'), data.samples
        self.with_perspective = planes > len(samples[0].planes)
        self.dotted = _Pool([(sample, None) for sample in samples])
        self.taught = _Pool(taught) if taught else None
        self.taught_share = TAUGHT_SHARE * len(taught) / (len(taught) + FEW_TAUGHT)
        self.blanks = augment.blanks(samples, self.random)
        if design is PLAIN:
            grey = len(samples[0].planes) == 1
            light = replace(LIGHT, contrast=CONTRAST_IN_GREY) if grey else LIGHT
            self.light, self.turns = light.given(len(samples)), augment.symmetries(data)
            self.layers = augment.object_layers(data, CROWD_DOTS)
        else:  # Even with no map to say so, most cameras see an upright world.
            self.light, self.turns, self.layers = LIGHT.given(16), 2, []

    def __iter__(self) -> Iterator[list[NDArray[np.float32]]]:
        """Give the network's inputs, the true densities, and masks of where those are known."""
        while True:
            crops = [self._crop(at_object=k % 2 == 1) for k in range(self.design.crops)]
            yield [np.array(part, np.float32) for part in zip(*crops)]

    def _crop(self, at_object: bool) -> tuple[NDArray[Any], ...]:
        random, design = self.random, self.design
        pool = self.taught if self.taught and random.random() < self.taught_share else self.dotted
        sample, density, place = pool.draw(at_object, random)
        if not at_object and random.random() < 2 * BLANK_SHARE:
            sample, density = self.blanks[random.integers(len(self.blanks))], None

        zoom = np.ones(2)
        if design.zoom > 1 and random.random() >= UNZOOMED_SHARE:
            zoom += random.uniform(-STRETCH, STRETCH, 2)
            zoom *= design.zoom ** random.triangular(-1, 0, 1)
        crop, density = window(sample, density, place, zoom, design.crop_side, random)
        if self.with_perspective:
            crop = replace(crop, perspective=crop.perspective / np.float32(zoom.prod()))
        if self.layers and random.random() < augment.CROWD_SHARE:
            layer = self.layers[random.integers(len(self.layers))]
            layer = augment.cropped(layer, (design.crop_side,) * 2, False, random)
            crop = augment.overlaid(crop, augment.turned(layer, int(random.integers(self.turns))))
        if design is not PLAIN and random.random() < BLURRED_SHARE:
            crop = augment.blurred(crop, random)
        turn = int(random.integers(self.turns))
        crop = augment.relit(augment.turned(crop, turn), self.light, self.data.colours, random)

        counted = (crop.perspective > 0) & (crop.known | (density is not None))[:, None, None]
        if density is None:
            truth: NDArray[Any] = crop.truth(self.spread, self.data.settings.leak)
        else:
            truth = augment.turned_array(density, turn)
        given = network_input(crop.planes, crop.perspective, self.with_perspective)
        return given, truth * counted, counted


class _Pool:
    """Images to draw places from: evenly over their counted area, or at their objects."""

    def __init__(self, images: Sequence[tuple[Sample, Density | None]]) -> None:
        self.images = images
        masses = [sample.truth(0) if density is None else density for sample, density in images]
        # Each class is drawn as often as the others, unless it has hardly any objects.
        totals = sum(mass.sum(axis=(1, 2)) for mass in masses) + 5
        objects = [np.einsum('cyx,c->yx', np.maximum(mass, 0), 1 / totals) for mass in masses]
        areas = [sample.perspective > 0 for sample, _ in images]
        self.cumulated = [[np.cumsum(each + 1e-12) for each in maps] for maps in (areas, objects)]
        self.chances = [np.cumsum([each[-1] for each in maps]) for maps in self.cumulated]

    def draw(
        self, at_object: bool, random: Generator
    ) -> tuple[Sample, Density | None, NDArray[Any]]:
        """Return an image, its taught density if it has one, and an (x, y) in it, in points."""

        def index_by(cumulated: NDArray[Any]) -> int:
            return int(cumulated.searchsorted(random.random() * cumulated[-1]))

        image = index_by(self.chances[at_object])
        sample, density = self.images[image]
        y, x = divmod(index_by(self.cumulated[at_object][image]), sample.folds.shape[1])
        return sample, density, np.array([x, y])


def window(
    sample: Sample,
    density: Density | None,
    place: NDArray[Any],
    zoom: NDArray[np.float64],
    side: int,
    random: Generator,
) -> tuple[Sample, Density | None]:
    """Cut out a square of `side` points that holds a place, magnified by an (x, y) zoom.

    It starts at any pixel. What lies beyond an image that is too small is masked out.
    """
    stride, grid, extent = sample.stride, np.array(sample.folds.shape[::-1]), side / zoom
    corner = np.clip(place + 0.5 - random.random(2) * extent, 0, np.maximum(grid - extent, 0))
    first = (corner * stride).astype(int)
    corner, last = first / stride, first + np.ceil(extent * stride).astype(int) + 1

    def warped(values: NDArray[Any], start: NDArray[Any], length: int, **how: Any) -> NDArray[Any]:
        matrix = np.column_stack([np.diag(zoom), (0.5 - start) * zoom - 0.5])
        return cv2.warpAffine(np.asarray(values, np.float32), matrix, (length, length), **how)

    pixels, edge = sample.planes[:, first[1] : last[1], first[0] : last[0]], cv2.BORDER_REPLICATE
    crop = sample.with_dots(
        (sample.dots + 0.5 - corner) * zoom - 0.5,
        planes=np.array([warped(p, np.zeros(2), side * stride, borderMode=edge) for p in pixels]),
        perspective=warped(sample.perspective, corner, side, flags=cv2.INTER_NEAREST),
        folds=np.zeros((side, side), np.uint8),
    )
    if density is not None:
        each = [warped(own, corner, side, borderMode=edge) for own in density]
        density = np.asarray(np.maximum(each, 0) / zoom.prod(), np.float32)
    return crop, density
