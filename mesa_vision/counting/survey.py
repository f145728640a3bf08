"""A first look at the training images, to settle the scale, the tones and the geometry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.pixels import resized
from mesa_vision.counting.encoders.kinds import KINDS
from mesa_vision.counting.prepare.object_size import object_size
from mesa_vision.counting.prepare.truth import at_dots, rescale_dots
from mesa_vision.counting.progress import OnRound, Round
from mesa_vision.counting.scene import Scene, left_image
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.tone import Tone
from mesa_vision.counting.viewpoint import (
    Size,
    Viewpoint,
    focal_length,
    same_shape,
    size_of,
)
from mesa_vision.data.dotted import Dotted
from mesa_vision.errors import InputError

T = TypeVar('T')
GLANCES = 8
BACKGROUND_FRAMES = 51


@dataclass(frozen=True)
class Maps:
    """What the user knows of a fixed view. Any resolution of it will do."""

    roi: NDArray[Any] | None = None
    perspective: NDArray[Any] | None = None
    depth_map: NDArray[Any] | None = None


@dataclass(frozen=True)
class Survey:
    viewpoint: Viewpoint
    tone: Tone
    object_size: float
    background: NDArray[np.float32] | None


def survey(
    frames: Sequence[Dotted], settings: Settings, maps: Maps, tied: bool, on_round: OnRound
) -> Survey:
    """Look at a few frames. `tied` fixes the view even without maps or video."""
    seen = spread(
        [(f.frame, f.dots) for f in frames if f.dots is not None and len(f.dots)], GLANCES
    )
    if not seen:
        raise InputError('no training image has any dots, so there is nothing to learn from')
    if (maps.perspective is not None) + (maps.depth_map is not None) + settings.stereo > 1:
        raise InputError('choose one of a perspective map, a depth map and stereo')
    images, dots = [], [dots for _, dots in seen]
    for index, (frame, _) in enumerate(seen):
        on_round(Round('reading', index))
        with naming(frame):
            images.append(left_image(frame))

    kind, size = KINDS[settings.features], size_of(images[0])
    width = settings.object_size or object_size(zip(images, dots))
    # Resampling by a little would only blur.
    scale = 1.0 if width < 1.3 * kind.object_pixels else kind.object_pixels / width
    stride = 1 if kind.stride == 2 and width < 6 else kind.stride
    fixed = tied or settings.video or any(given is not None for given in vars(maps).values())
    viewpoint = Viewpoint(scale, stride, size, focal_length(seen[0][0], size), fixed)
    viewpoint = _with_maps(viewpoint, size, maps, np.vstack(dots))
    tone = Tone.learn(images, dots, colour=settings.features != 'sift')

    if settings.stereo:
        probe, depths = replace(viewpoint, unit_depth=1.0), []
        for frame, own in seen:
            with naming(frame):
                scene = Scene.of(frame, probe, tone, None)
            assert scene.depth is not None
            depths.append(_at(scene.depth, own, scene.size))
        viewpoint = replace(viewpoint, unit_depth=float(np.median(np.concatenate(depths))))

    background = None
    if settings.video:
        grey, planes = tone.without_colour(), []
        for index, each in enumerate(spread(frames, BACKGROUND_FRAMES)):
            on_round(Round('background', index))
            with naming(each.frame):
                planes.append(Scene.of(each.frame, viewpoint, grey, None).planes(grey)[0])
        background = np.median(planes, axis=0).astype(np.float32)
    return Survey(viewpoint, tone, width, background)


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` items, evenly spaced."""
    count = min(most, len(items))
    return [items[k * len(items) // count] for k in range(count)]


@contextmanager
def naming(frame: Frame) -> Iterator[None]:
    """Put the frame's name on an error that lacks it."""
    try:
        yield
    except InputError as error:
        if frame.name in str(error):
            raise
        raise InputError(f'{frame.name}: {error}') from error


def _with_maps(viewpoint: Viewpoint, size: Size, maps: Maps, dots: NDArray[Any]) -> Viewpoint:
    shape = viewpoint.padded_shape()
    if shape is None or all(given is None for given in vars(maps).values()):
        return viewpoint
    grid = shape[1] // viewpoint.stride, shape[0] // viewpoint.stride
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
    return replace(viewpoint, mask=mask, weights=weights)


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
