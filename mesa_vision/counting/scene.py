"""A frame brought to the working scale: the one way into training and into counting."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.camera.pixels import as_image
from mesa_vision.counting.prepare.motion import History
from mesa_vision.counting.tone import Planes, Tone
from mesa_vision.counting.viewpoint import Size, Viewpoint, size_of
from mesa_vision.errors import InputError

EVERYTHING = np.s_[:, :]


@dataclass(frozen=True)
class Scene:
    """Pixels stay in their own type until a tile of them is needed."""

    size: Size
    """Of the image as it came."""
    working: Size
    image: Image
    white: float
    weights: NDArray[np.float32]
    depth: NDArray[np.float32] | None
    motion: Planes | None

    @classmethod
    def of(cls, frame: Frame, viewpoint: Viewpoint, tone: Tone, history: History | None) -> Scene:
        original = left_image(frame)
        image, working = viewpoint.shrink(frame, original)
        white, depth, motion = tone.white(original), None, None
        if viewpoint.unit_depth:
            from mesa_vision.camera.depth import stereo_depth

            width, height = size_of(image)
            depth = stereo_depth(frame, (width // viewpoint.stride, height // viewpoint.stride))
        if history:
            motion = history.update(tone.without_colour().planes(image, white)[0])
        weights = viewpoint.weigh(working, depth)
        return cls(size_of(original), working, image, white, weights, depth, motion)

    def planes(self, tone: Tone, tile: tuple[slice, slice] = EVERYTHING) -> Planes:
        """Return intensity, any colour and any motion, for a box of working pixels."""
        planes = tone.planes(self.image[tile], self.white)
        if self.motion is None:
            return planes
        return np.concatenate([planes, self.motion[:, tile[0], tile[1]]])


def left_image(frame: Frame) -> Image:
    if frame.left is None:
        raise InputError('counting needs the left image, which is missing')
    return as_image(frame.left())
