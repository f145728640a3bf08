"""Bring a frame to the working scale and light: the one way into training and into counting."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import as_image, resized
from mesa_vision.counting.prepare.colour import ColourMap, Planes, is_grey
from mesa_vision.counting.prepare.exposure import Balance, Exposure
from mesa_vision.counting.prepare.geometry import Geometry, Size
from mesa_vision.counting.prepare.statistics import POINTS, Statistics, measure
from mesa_vision.errors import InputError

MOTION_PLANES = 2
DRIFT = 0.002
"""How far a video's background may move in one frame, in standard deviations of the intensity.
Any faster, and people who stand for a while fade into it."""


class Picture(NamedTuple):
    """A frame's left image, with its scale and its light worked out."""

    image: Image
    zoom: float
    """Working pixels for each of its own."""
    grey: bool
    statistics: Statistics
    white: float
    """The pixel value at which its sensor saturates."""
    gain: float
    """How many times brighter it is exposed than the training images were."""
    level: float
    """Its median without that gain, in standard deviations from the training images' mean."""


class History:
    """A video's previous frame, and a running median that starts from that of training."""

    def __init__(self, background: NDArray[np.float32]) -> None:
        self._previous = self._background = background

    def update(self, intensity: NDArray[np.float32]) -> Planes:
        """Return the absolute differences from the previous frame and from the background."""
        change = intensity - self._background
        planes = np.abs(np.stack([intensity - self._previous, change]))
        self._previous = intensity
        self._background = self._background + np.clip(change, -DRIFT, DRIFT)
        return planes


@dataclass(frozen=True)
class WorkingFrame:
    """A picture at the working scale. Pixels stay in their own type until a tile is needed."""

    size: Size
    """Without the padding to whole points."""
    image: Image
    colours: ColourMap
    white: NDArray[np.float64]
    """For blue, green and red, in the light of training."""
    perspective: NDArray[np.float32]
    depth: NDArray[np.float32] | None
    motion: Planes | None

    @property
    def stride(self) -> int:
        return len(self.image) // len(self.perspective)

    def tile(self, pixels: tuple[slice, slice] = np.s_[:, :]) -> Planes:
        """Return intensity, any colour and any motion, for a box of working pixels."""
        planes = self.colours.planes(self.image[pixels], self.white)
        if self.motion is None:
            return planes
        return np.concatenate([planes, self.motion[:, pixels[0], pixels[1]]])


@dataclass(frozen=True)
class Preparation:
    """What a model does to every frame before it is encoded."""

    geometry: Geometry
    colours: ColourMap
    exposure: Exposure | None
    balance: Balance | None = None
    background: NDArray[np.float32] | None = None
    """For video: the median intensity of the training frames."""

    def plane_count(self, colour: bool = True) -> int:
        motion = 0 if self.background is None else MOTION_PLANES
        return (len(self.colours.mixing) if colour else 1) + motion

    def history(self) -> History | None:
        """Return the memory that a video model needs for one sequence of frames."""
        return None if self.background is None else History(self.background)

    def picture(self, image: Image, zoom: float, points: int = POINTS) -> Picture:
        """Measure an image at this many points."""
        step = max(1, self.geometry.scale) / zoom
        statistics = measure(image, self.colours.intensity, step, points)
        grey, gain = is_grey(image), 1.0
        white = self.colours.white(image, grey)
        if self.exposure:
            if image.dtype != np.uint8:
                white = self.exposure.bit_white(statistics, white)
            gain = self.exposure.gain(statistics, white)
        level = (statistics.levels[2] / (white * gain) - self.colours.mean) / self.colours.deviation
        return Picture(image, zoom, grey, statistics, white, gain, float(level))

    def working(
        self,
        frame: Frame,
        picture: Picture,
        history: History | None,
        depth: NDArray[np.float32] | None = None,
    ) -> WorkingFrame:
        """Resize a frame's picture, and add its depth and its motion where the model uses them.

        A `depth` of any resolution spares measuring it again.
        """
        geometry, white = self.geometry, np.full(3, picture.white * picture.gain)
        if self.balance and not picture.grey:
            white *= self.balance.cast(picture.statistics, white[0])
        image, size = geometry.working_image(picture.image, picture.zoom)
        motion = None
        if geometry.unit_depth:
            from mesa_vision.camera.depth import frame_depth

            grid = image.shape[1] // geometry.stride, len(image) // geometry.stride
            depth = frame_depth(frame, grid) if depth is None else resized(depth, grid)
        if history:
            motion = history.update(self.colours.without_colour().planes(image, white)[0])
        perspective = geometry.perspective_of(size, depth)
        return WorkingFrame(size, image, self.colours, white, perspective, depth, motion)


def left_image(frame: Frame) -> Image:
    if frame.left is None:
        raise InputError('counting needs the left image, which is missing')
    return as_image(frame.left())


@contextmanager
def naming(frame: Frame) -> Iterator[None]:
    """Put the frame's name on an error that lacks it."""
    try:
        yield
    except InputError as error:
        if frame.name in str(error):
            raise
        raise InputError(f'{frame.name}: {error}') from error
