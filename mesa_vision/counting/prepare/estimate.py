"""Estimate a model's scale, colours, exposure and geometry from a few of its training frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.prepare.exposure import Balance, Exposure
from mesa_vision.counting.prepare.geometry import Geometry, Size, focal_length, same_shape, size_of
from mesa_vision.counting.prepare.object_size import Objects, measure_objects
from mesa_vision.counting.prepare.preparation import Picture, Preparation, left_image, naming
from mesa_vision.counting.prepare.statistics import POINTS
from mesa_vision.counting.prepare.truth import at_dots, rescale_dots
from mesa_vision.counting.progress import OnRound, Round
from mesa_vision.counting.sample import spread
from mesa_vision.counting.settings import Settings
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

MEASURED_FRAMES = 8
BACKGROUND_FRAMES = 51


@dataclass(frozen=True)
class Maps:
    """What the user knows of a fixed view. Any resolution of it will do."""

    roi: NDArray[Any] | None = None
    perspective: NDArray[Any] | None = None
    depth_map: NDArray[Any] | None = None


class Scene:
    """What a few dotted frames show of the camera and the objects, whichever encoder is used."""

    def __init__(
        self,
        frames: Sequence[Dotted],
        settings: Settings,
        maps: Maps,
        fixed: bool,
        on_round: OnRound,
    ) -> None:
        """`fixed` ties the model to its view even without maps or video."""
        dotted = [(f.frame, f.dots) for f in frames if f.dots is not None and len(f.dots)]
        if not dotted:
            raise InputError('no training image has any dots, so there is nothing to learn from')
        in_depth = (maps.perspective is not None) + (maps.depth_map is not None) + settings.stereo
        if in_depth > 1:
            raise InputError('choose one of a perspective map, a depth map and stereo')
        self.frames, self.settings, self.maps, self.on_round = frames, settings, maps, on_round
        self.fixed = fixed or settings.video or any(m is not None for m in vars(maps).values())
        self.upright = settings.video or bool(in_depth)

        self.measured: list[tuple[Frame, Image, NDArray[np.float64]]] = []
        for index, (frame, dots) in enumerate(spread(dotted, MEASURED_FRAMES)):
            on_round(Round('reading', index))
            with naming(frame):
                self.measured.append((frame, left_image(frame), dots))
        self._images = {id(frame): image for frame, image, _ in self.measured}
        self.objects: Objects = measure_objects(
            [(image, dots) for _, image, dots in self.measured], settings.object_size, self.fixed
        )

    def preparation(self, scale: float, stride: int, colour: bool, balanced: bool) -> Preparation:
        """Settle how frames are prepared for an encoder, which may want their white balanced."""
        frames, images, dots = zip(*self.measured)
        size = self.objects.image_size
        usual = next(frame for frame, image in zip(frames, images) if size_of(image) == size)
        geometry = Geometry(scale, stride, size, focal_length(usual, size), self.fixed)
        at_usual_size = [rescale_dots(d, size_of(image), size) for image, d in zip(images, dots)]
        geometry = _with_maps(geometry, size, self.maps, np.vstack(at_usual_size))
        colours = ColourMap.learn(images, dots, colour)
        pictures = [self.picture(Preparation(geometry, colours, None), frame) for frame in frames]
        seen = [each.statistics for each in pictures], [each.white for each in pictures]
        exposure = Exposure.learn(*seen, [len(each) for each in dots])
        balance = Balance.learn(*seen) if colours.colour and balanced else None
        preparation = Preparation(geometry, colours, exposure, balance)
        if self.settings.stereo:
            geometry = replace(geometry, unit_depth=self._usual_depth(preparation))
        background = self._background(preparation) if self.settings.video else None
        return replace(preparation, geometry=geometry, background=background)

    def picture(self, preparation: Preparation, frame: Frame, points: int = POINTS) -> Picture:
        """Measure a training frame. If their sizes differ, the dots have shown in what way."""
        image = self._images[id(frame)] if id(frame) in self._images else left_image(frame)
        zooms = preparation.geometry.zooms(frame, size_of(image))
        return preparation.picture(image, zooms[0 if self.objects.grow_with_image else -1], points)

    def _usual_depth(self, preparation: Preparation) -> float:
        probe = replace(preparation, geometry=replace(preparation.geometry, unit_depth=1.0))
        depths = []
        for frame, image, dots in self.measured:
            with naming(frame):
                depth = probe.working(frame, self.picture(probe, frame), None).depth
            assert depth is not None
            depths.append(_at(depth, dots, size_of(image)))
        return float(np.median(np.concatenate(depths)))

    def _background(self, preparation: Preparation) -> NDArray[np.float32]:
        planes = []
        for index, each in enumerate(spread(self.frames, BACKGROUND_FRAMES)):
            self.on_round(Round('background', index))
            with naming(each.frame):
                picture = self.picture(preparation, each.frame)
                planes.append(preparation.working(each.frame, picture, None).tile()[0].copy())
        return np.asarray(np.median(planes, axis=0), np.float32)


def _with_maps(geometry: Geometry, size: Size, maps: Maps, dots: NDArray[Any]) -> Geometry:
    shape = geometry.padded_shape()
    if shape is None or all(given is None for given in vars(maps).values()):
        return geometry
    grid = shape[1] // geometry.stride, shape[0] // geometry.stride
    mask, weights = None, np.ones(grid[::-1], np.float32)
    if maps.roi is not None:
        inside = (_checked(maps.roi, 'the mask', size) != 0).astype(np.float32)
        mask, weights = resized(inside, size) >= 0.5, weights * (resized(inside, grid) >= 0.5)
    if maps.perspective is not None:
        weights = weights * resized(_checked(maps.perspective, 'the perspective map', size), grid)
    if maps.depth_map is not None:
        weights = weights * resized(_checked(maps.depth_map, 'the depth map', size), grid) ** 2
    dotted = _at(weights, dots, size)
    if not dotted.any():
        raise InputError('no dot lies where the mask and the map are above 0')
    weights = (weights / np.median(dotted[dotted > 0])).astype(np.float32)
    return replace(geometry, mask=mask, perspective=weights)


def _checked(given: NDArray[Any], what: str, size: Size) -> NDArray[np.float32]:
    values = np.asarray(given, np.float32)
    if values.ndim != 2 or not values.size or not same_shape(size_of(values), size):
        shape = '×'.join(map(str, values.shape[::-1]))
        raise InputError(f'{what} is {shape}, but the images are {size[0]}×{size[1]}')
    if not np.isfinite(values).all() or values.min() < 0:
        raise InputError(f'{what} has values that are negative, NaN or infinite')
    return values


def _at(grid: NDArray[Any], dots: NDArray[Any], size: Size) -> NDArray[Any]:
    """Look up a grid that covers an image at its dots."""
    return at_dots(grid, rescale_dots(dots, size, size_of(grid)))
