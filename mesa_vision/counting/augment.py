"""Every augmentation: the varied copies of the training images that encoders learn from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mesa_vision.camera.pixels import resized
from mesa_vision.counting.prepare.colour import LUMA, ColourMap
from mesa_vision.counting.prepare.ground import lift_objects, on_plain_ground
from mesa_vision.counting.prepare.truth import rescale_dots
from mesa_vision.counting.sample import Sample, TrainingSet

CROWD_SHARE = 0.5
"""Of the copies that get a second layer of objects, where any do."""
MOST_CROWD_IMAGES = 32
BURNT_OUT = 0.65, 0.97
"""The shares of its range between which an overexposed copy is clipped."""
LEFT_BRIGHTER = 0.4
"""The share of an overexposure that is not undone, since the clipping hides it."""
ZOOM = 1.9
"""How many times nearer or farther a moving camera's copies may be."""
UNCHANGED, BLURRED, TURNED, AT_DOT, CLOSE_UP = 0.25, 0.4, 0.25, 0.4, 0.1
"""Shares of those copies. A close-up shows the background alone, several times enlarged."""


@dataclass(frozen=True)
class Light:
    """How far copies are relit. Each change is drawn evenly from minus to plus its size."""

    contrast: float = 0.05
    """The logarithm of a factor, about the mean."""
    brightness: float = 0.3
    """In standard deviations of the intensity."""
    gain: float = 0.02
    """The logarithm of a factor, about black: the error that correcting the exposure leaves."""
    cast: float = 0.02
    """The logarithm of a factor for each colour: the same for the white balance."""
    clipped: float = 0.0
    """The share of copies whose highlights burn out."""
    grey: float = 0.0
    """The share of copies that lose their colour."""

    def given(self, images: int) -> Light:
        """Suit the changes to the number of images: many already show the range to come."""
        share = images**-0.25
        return replace(self, contrast=self.contrast * share, brightness=self.brightness * share)


BURNT_OUT_LIGHT = Light(gain=0.18, clipped=1.0)
MOVING_LIGHT = Light(contrast=0.3, brightness=0.3, gain=0.25, cast=0.15, clipped=0.25, grey=0.1)


def copies(
    data: TrainingSet, count: int, random: Generator, crowd_dots: int = 0
) -> Iterator[Sample]:
    """Give turned and relit copies, spread evenly over the samples.

    With at most `crowd_dots` dots to learn from, some get their own objects mirrored on top.
    """
    light = (BURNT_OUT_LIGHT if data.burnt_out else Light()).given(len(data.samples))
    turns, layers = symmetries(data), object_layers(data, crowd_dots)
    for k in range(count):
        index = k * len(data.samples) // count
        copy = data.samples[index]
        if layers and random.random() < CROWD_SHARE:
            copy = overlaid(copy, turned(layers[index], int(random.integers(1, 4))))
        yield relit(turned(copy, (k + k // turns) % turns), light, data.colours, random)


def from_a_moving_camera(
    sample: Sample, data: TrainingSet, least: int, most: NDArray[Any], random: Generator
) -> tuple[Sample, float]:
    """Return a crop from another distance, in another light and focus, and the log of its zoom.

    Its rows and columns are even numbers of points, from `least` to `most`.
    """
    # Resampling softens a picture, so some copies keep the very pixels that will be counted.
    changed = random.random() >= UNCHANGED
    stretch = np.exp(changed * random.uniform(-0.1, 0.1) * np.array([1, -1]))

    def crop_at(zoom: float, at_dot: bool) -> tuple[Sample, tuple[int, int]]:
        fitting = np.multiply(sample.folds.shape, zoom * stretch).astype(int) // 2 * 2
        rows, columns = np.clip(fitting, least, most)
        source = np.maximum(np.rint((rows, columns) / (zoom * stretch)), 1).astype(int)
        return cropped(sample, (source[0], source[1]), at_dot, random), (int(rows), int(columns))

    zoom = float(ZOOM ** (changed * (2 * random.beta(1.4, 1.4) - 1)))
    crop, shape = crop_at(zoom, random.random() < AT_DOT)
    if not changed:
        crop = turned(crop, int(random.integers(2)))
        return relit(crop, Light(), data.colours, random), 0.0
    if random.random() < CLOSE_UP:
        near = random.uniform(2, 5)
        tried = (crop_at(near, False) for _ in range(10))
        if empty := next((each for each in tried if not len(each[0].dots)), None):
            (crop, shape), zoom = empty, near
    crop = zoomed(crop, shape)
    # Even with no map to say so, most cameras see an upright world.
    crop = turned(crop, int(random.integers(symmetries(data) if random.random() < TURNED else 2)))
    if random.random() < BLURRED:
        crop = blurred(crop, random)
    return relit(crop, MOVING_LIGHT, data.colours, random), float(np.log(zoom))


def symmetries(data: TrainingSet) -> int:
    """Return how many of the turns of `turned` the scene allows."""
    return 2 if data.upright else 8


def turned(sample: Sample, turn: int) -> Sample:
    """Apply one of 8 symmetries: bit 0 mirrors, bit 1 turns upside down, bit 2 transposes."""
    dots = sample.dots.copy()
    for axis in 0, 1:
        if turn >> axis & 1:
            dots[:, axis] = sample.folds.shape[1 - axis] - 1 - dots[:, axis]
    planes, perspective, folds = (
        turned_array(array, turn) for array in (sample.planes, sample.perspective, sample.folds)
    )
    dots = dots[:, ::-1] if turn & 4 else dots
    return replace(sample, planes=planes, perspective=perspective, dots=dots, folds=folds)


def turned_array(array: NDArray[Any], turn: int) -> NDArray[Any]:
    """Apply a symmetry to the last two axes."""
    array = array[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return array.swapaxes(-1, -2) if turn & 4 else array


def relit(sample: Sample, light: Light, colours: ColourMap, random: Generator) -> Sample:
    """Change the exposure, the white balance, the contrast and the brightness at random."""
    planes, back = sample.planes.astype(np.float32, order='C'), colours.to_pixels()
    count = len(back)
    inverse, black = back[:, :-1].astype(np.float32), back[:, -1:].astype(np.float32)
    pixels = inverse @ planes[:count].reshape(count, -1) + black
    if random.random() < light.clipped:
        kept = random.uniform(*BURNT_OUT)
        np.minimum(pixels, pixels.min() + np.ptp(pixels) * kept, out=pixels)
        pixels *= np.float32(kept**-LEFT_BRIGHTER)
    change = np.eye(count)
    if count == 3:
        cast = np.exp(random.uniform(-1, 1, 3) * light.cast)
        grey = random.random() < light.grey
        change = np.tile(LUMA, (3, 1)) if grey else np.diag(cast / (cast @ LUMA))
    change *= np.exp(random.uniform(-1, 1) * light.gain)
    pixels = change.astype(np.float32) @ pixels - black
    planes[:count] = (np.linalg.inv(inverse) @ pixels).reshape(planes[:count].shape)
    planes *= np.float32(np.exp(random.uniform(-1, 1) * light.contrast))
    planes[0] += np.float32(random.uniform(-1, 1) * light.brightness)
    return replace(sample, planes=planes)


def without_colour(sample: Sample) -> Sample:
    """Drop the two planes of colour, for an encoder of grey images."""
    return replace(sample, planes=np.delete(sample.planes, [1, 2], axis=0))


def blurred(sample: Sample, random: Generator) -> Sample:
    """Smear the picture sideways, as a turning robot does, or put it out of focus."""
    sigma = random.uniform(0.5, 1.8)
    sigmas = (1.6 * sigma, 0.01) if random.random() < 0.5 else (sigma, sigma)
    planes = [
        cv2.GaussianBlur(p.copy(), (0, 0), sigmas[0], sigmaY=sigmas[1]) for p in sample.tile()
    ]
    return replace(sample, planes=np.array(planes))


def zoomed(sample: Sample, shape: tuple[int, int]) -> Sample:
    """Resize to (rows, columns) of points."""
    size, stride = shape[::-1], sample.stride
    planes = [
        resized(np.ascontiguousarray(p), (size[0] * stride, size[1] * stride))
        for p in sample.tile()
    ]
    grids: list[NDArray[Any]] = [
        cv2.resize(np.ascontiguousarray(grid), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for grid in (sample.perspective, sample.folds)
    ]
    perspective, folds = grids
    rows, columns = sample.folds.shape
    dots = rescale_dots(sample.dots, (columns, rows), size)
    return replace(sample, planes=np.array(planes), perspective=perspective, dots=dots, folds=folds)


def cropped(sample: Sample, shape: tuple[int, int], at_dot: bool, random: Generator) -> Sample:
    """Cut out (rows, columns) of points at any pixel, and pad an image that is too small.

    The crop's edges teach what an image's border does to objects.
    """
    stride, grid, size = sample.stride, np.array(sample.folds.shape[::-1]), np.array(shape[::-1])
    at_dot = at_dot and len(sample.dots) > 0
    centre = sample.dots[random.integers(len(sample.dots))] if at_dot else random.random(2) * grid
    corner = np.clip(centre - random.random(2) * size, 0, np.maximum(grid - size, 0))
    x, y = np.rint(corner * stride).astype(int)
    planes = sample.planes[:, y : y + shape[0] * stride, x : x + shape[1] * stride]
    top, left = round(y / stride), round(x / stride)
    box = np.s_[top : top + shape[0], left : left + shape[1]]
    perspective, folds = sample.perspective[box], sample.folds[box]
    if folds.shape != shape:
        short = [(0, wanted - length) for wanted, length in zip(shape, folds.shape)]
        planes = np.pad(planes, [(0, 0), *np.multiply(short, stride)], 'edge')
        perspective, folds = np.pad(perspective, short), np.pad(folds, short, 'edge')
    dots = sample.dots - np.divide((x, y), stride)
    return sample.with_dots(dots, planes=planes, perspective=perspective, folds=folds)


def object_layers(data: TrainingSet, most_dots: int) -> list[Sample]:
    """Return each sample's objects without their background, or nothing if crowds would mislead.

    A few sparse images show hardly any overlaps, which layers laid over them supply. Objects cannot
    be lifted off a busy background, nor moved about a scene that has an up.
    """
    if data.upright or not 0 < data.dots <= most_dots or len(data.samples) > MOST_CROWD_IMAGES:
        return []
    lifted = [lift_objects(sample, data.object_points) for sample in data.samples]
    return [each.objects for each in lifted] if on_plain_ground(lifted) else []


def overlaid(sample: Sample, layer: Sample) -> Sample:
    """Add a layer of the same size to a sample."""
    dots, classes = np.vstack([sample.dots, layer.dots]), np.append(sample.classes, layer.classes)
    planes, known = sample.planes + layer.planes, sample.known & layer.known
    return replace(sample, planes=planes, dots=dots, classes=classes, known=known)


def blanks(samples: Sequence[Sample], random: Generator) -> list[Sample]:
    """Make small scenes with nothing in them, from darker to brighter than any pixel seen."""
    first, side = samples[0], 16
    pixels = first.planes.reshape(len(first.planes), -1)[:, :: max(1, first.folds.size // 2000)]
    ranks = np.array([0, 0.1, 0.5, 0.9, 1, 1, 1]) * (pixels.shape[1] - 1)
    tones = pixels[:, np.argsort(pixels[0])[ranks.astype(int)]]
    tones[0] += (-1, 0, 0, 0, (tones[0, 2] - tones[0, 4]) / 2, 0, 1)
    shape = (len(pixels), side * first.stride, side * first.stride)
    return [
        Sample.of(
            (tone[:, None, None] + noise * random.normal(size=shape)).astype(np.float32),
            np.ones((side, side), np.float32),
            np.empty((0, 2)),
            known=np.ones_like(first.known),
        )
        for tone in tones.T
        for noise in (0, 0.03)
    ]
