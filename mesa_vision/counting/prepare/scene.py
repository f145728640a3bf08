"""Measure the camera and the objects in the training frames, and turn the frames into samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.encoders.base import Measures
from mesa_vision.counting.prepare.colour import ColourMap
from mesa_vision.counting.prepare.exposure import Balance, Exposure
from mesa_vision.counting.prepare.geometry import Geometry, Size, focal_length, same_shape, size_of
from mesa_vision.counting.prepare.ground import lift_objects, on_plain_ground
from mesa_vision.counting.prepare.object_size import Objects, measure_objects
from mesa_vision.counting.prepare.preparation import (
    Picture,
    Preparation,
    WorkingFrame,
    left_image,
    naming,
)
from mesa_vision.counting.prepare.scale import possible_zooms
from mesa_vision.counting.prepare.statistics import MANY_POINTS, POINTS
from mesa_vision.counting.prepare.truth import at_dots, rescale_dots
from mesa_vision.counting.progress import OnRound, Round
from mesa_vision.counting.sample import Sample, Scale, spread
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.trust.blank import is_blank
from mesa_vision.counting.trust.familiarity import measures_of
from mesa_vision.data.dotted import UNNAMED, Dotted
from mesa_vision.errors import InputError

MEASURED_FRAMES = 8
BACKGROUND_FRAMES = 51
GROUND_PIXELS = 9.0
"""The ground is judged at the scale at which the objects are this wide."""
Sequences = Sequence[Sequence[Dotted]]


@dataclass(frozen=True)
class Maps:
    """What the user knows of a fixed view. Any resolution of it will do."""

    roi: NDArray[Any] | None = None
    perspective: NDArray[Any] | None = None
    depth_map: NDArray[Any] | None = None


@dataclass
class Prepared:
    """The labelled frames as samples, and what was seen of each on the way."""

    preparation: Preparation
    classes: tuple[str, ...]
    samples: list[Sample] = field(default_factory=list)
    measures: list[Measures] = field(default_factory=list)
    sizes: set[Size] = field(default_factory=set)
    blanks: list[Picture] = field(default_factory=list)
    """The pictures that show nothing, without their pixels."""
    shares: list[float] = field(default_factory=list)
    """How much of its frame each sample is."""

    @property
    def mean_counts(self) -> dict[str, float]:
        """Each class's mean count in a whole frame, inside the mask."""
        counts = sum(sample.counts * sample.known for sample in self.samples)
        frames = sum(share * sample.known for share, sample in zip(self.shares, self.samples))
        return dict(zip(self.classes, np.divide(counts, frames).tolist()))


class TrainingScene:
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
            on_round(Round('measuring', index))
            with naming(frame):
                self.measured.append((frame, left_image(frame), dots))
        self._parts = {id(each.frame): each.part for each in frames}
        self._images = {id(frame): image for frame, image, _ in self.measured}
        examples = [(image, dots) for _, image, dots in self.measured]
        width = settings.object_size or _box_width(frames)
        self.objects: Objects = measure_objects(examples, width, self.fixed)
        self.ground_levels = self._plain_ground()
        """The darkest and the brightest of the ground, as shares of white, if it is plain."""
        self.objects = self.objects._replace(plain=bool(self.ground_levels))
        self._preparations: dict[tuple[Any, ...], Preparation] = {}

    def preparation(self, scale: Scale, colour: bool, balanced: bool) -> Preparation:
        """Settle how frames are prepared for an encoder, which may want their white balanced."""
        key = scale.zoom, scale.stride, colour, balanced
        if key not in self._preparations:
            preparation = self._still_preparation(scale, colour, balanced)
            geometry = preparation.geometry
            if self.settings.stereo:
                geometry = replace(geometry, unit_depth=self._usual_depth(preparation))
            background = self._background(preparation) if self.settings.video else None
            self._preparations[key] = replace(preparation, geometry=geometry, background=background)
        return self._preparations[key]

    def prepare(
        self, sequences: Sequences, preparation: Preparation, classes: tuple[str, ...] = ()
    ) -> Prepared:
        """Read the labelled frames, for these classes or else for all that have a dot.

        In video, the frames without dots are read too, for the motion.
        """
        prepared = Prepared(preparation, classes or dotted_classes(sequences))
        for sequence in sequences:
            history = preparation.history()
            last = max((k for k, each in enumerate(sequence) if each.dots is not None), default=-1)
            for index, each in enumerate(sequence[: last + 1]):
                if each.dots is None and not history:
                    continue
                self.on_round(Round('reading', index, total=last + 1))
                with naming(each.frame):
                    picture = self.picture(preparation, each.frame)
                    working = preparation.working(each.frame, picture, history)
                    if each.dots is None:
                        continue
                    sample = _sample(each, size_of(picture.image), working, prepared.classes)
                if not sample.known.any():
                    continue
                prepared.samples.append(sample)
                prepared.shares.append(sample.folds.size / working.perspective.size)
                prepared.sizes.add(size_of(picture.image))
                if len(each.dots) or not is_blank(picture, preparation.colours):
                    prepared.measures.append(measures_of(picture))
                else:
                    prepared.blanks.append(picture._replace(image=np.empty((0, 0))))
        return prepared

    def undotted_sample(self, frame: Frame, prepared: Prepared) -> Sample:
        """Prepare a frame as the labelled ones were, with no dots."""
        with naming(frame):
            picture = self.picture(prepared.preparation, frame)
            working = prepared.preparation.working(frame, picture, None)
        blank = Dotted(frame, np.empty((0, 2)))
        return _sample(blank, size_of(picture.image), working, prepared.classes)

    def close_looks(self, preparation: Preparation) -> list[Picture]:
        """Measure some of the training frames at many points."""
        return [self.picture(preparation, frame, MANY_POINTS) for frame, *_ in self.measured]

    def _still_preparation(self, scale: Scale, colour: bool, balanced: bool) -> Preparation:
        """Settle all but what needs depth or video."""
        frames, images, dots = zip(*self.measured)
        size = self.objects.image_size
        usual = next(frame for frame, image in zip(frames, images) if size_of(image) == size)
        geometry = Geometry(scale.zoom, scale.stride, size, focal_length(usual, size), self.fixed)
        at_usual_size = [rescale_dots(d, size_of(image), size) for image, d in zip(images, dots)]
        geometry = _with_maps(geometry, size, self.maps, np.vstack(at_usual_size))
        colours = ColourMap.learn(images, dots, colour)
        pictures = [self.picture(Preparation(geometry, colours, None), frame) for frame in frames]
        seen = [each.statistics for each in pictures], [each.white for each in pictures]
        exposure = Exposure.learn(*seen, [len(each) for each in dots])
        balance = Balance.learn(*seen) if colours.colour and balanced else None
        return Preparation(geometry, colours, exposure, balance)

    def _plain_ground(self) -> list[float]:
        scale = Scale(self.objects.shrunk_to(GROUND_PIXELS), 2)
        preparation, pieces = self._still_preparation(scale, True, False), []
        for frame, image, dots in self.measured:
            with naming(frame):
                working = preparation.working(frame, self.picture(preparation, frame), None)
                whole = Dotted(frame, dots, self._parts[id(frame)])
                pieces += list(_sample(whole, size_of(image), working, (UNNAMED,)).pieces())
        width = self.objects.width * scale.zoom / scale.stride
        lifted = [lift_objects(piece, width) for piece in spread(pieces, MEASURED_FRAMES)]
        if not on_plain_ground(lifted):
            return []
        ends = np.quantile(np.concatenate([each.ground[::16] for each in lifted]), [0.02, 0.98])
        return list(ends * preparation.colours.deviation + preparation.colours.mean)

    def picture(self, preparation: Preparation, frame: Frame, points: int = POINTS) -> Picture:
        """Measure a training frame. If their sizes differ, the dots have shown in what way."""
        image = self._images[id(frame)] if id(frame) in self._images else left_image(frame)
        zooms = possible_zooms(preparation.geometry, frame, size_of(image))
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


def _labels(dotted: Dotted) -> tuple[str, ...]:
    count = 0 if dotted.dots is None else len(dotted.dots)
    return tuple(label or UNNAMED for label in dotted.labels or [UNNAMED] * count)[:count]


def dotted_classes(sequences: Sequences) -> tuple[str, ...]:
    """Return the names of the classes that have a dot in a frame where they are finished."""
    names = {
        name
        for sequence in sequences
        for each in sequence
        for name in _labels(each)
        if each.finished is None or name in each.finished
    }
    if not names:
        raise InputError('no training image has any dots of a class that is finished in it')
    return tuple(sorted(names))


def _box_width(frames: Sequence[Dotted]) -> float | None:
    """Return the usual size of the boxes, if most of the dots came from boxes."""
    sizes = [np.sqrt(each.sizes.prod(axis=1)) for each in frames if each.sizes is not None]
    widths = np.concatenate([[], *sizes])
    widths = widths[widths >= 2]
    dots = sum(len(each.dots) for each in frames if each.dots is not None)
    return float(np.median(widths)) if 2 * len(widths) > dots else None


def _sample(dotted: Dotted, size: Size, working: WorkingFrame, classes: Sequence[str]) -> Sample:
    assert dotted.dots is not None
    grid = working.size[0] / working.stride, working.size[1] / working.stride
    planes = np.clip(working.tile(), -1e4, 1e4).astype(np.float16)
    known = [dotted.finished is None or name in dotted.finished for name in classes]
    numbers = {name: index for index, name in enumerate(classes) if known[index]}
    if len(classes) == 1 and known[0]:  # Dots without a name can only be of that one class.
        numbers[UNNAMED] = 0
    elif UNNAMED in _labels(dotted) and UNNAMED not in classes and len(classes) > 1:
        raise InputError(f'its dots need labels, since the classes are {", ".join(classes)}')
    indices = np.array([numbers.get(name, -1) for name in _labels(dotted)], np.intp)
    dots = rescale_dots(dotted.dots, size, grid)[indices >= 0]
    sample = Sample.of(planes, working.perspective, dots, indices[indices >= 0], known)
    if dotted.part is None:
        return sample
    # Only whole points inside the finished rectangle are known to have all their dots.
    first, last = rescale_dots(np.reshape(dotted.part, (2, 2)), size, grid) + 0.5
    left, top = np.maximum(np.ceil(first - 0.01), 0).astype(int)
    right, bottom = np.floor(last + 0.01).astype(int)
    part = sample.part(top, left, max(top, bottom), max(left, right))
    if min(part.folds.shape) < 2:
        raise InputError('its finished rectangle is too small to learn from')
    return replace(part, planes=part.planes.copy())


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
