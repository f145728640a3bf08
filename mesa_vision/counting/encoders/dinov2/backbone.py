"""From planes to a token for each patch, by the first blocks of DINOv2."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.encoders.dinov2.constants import DEPTHS, LEVELS, STRIDE, TILE
from mesa_vision.counting.prepare.colour import ColourMap, Planes
from mesa_vision.counting.sample import spans
from mesa_vision.jobs import cores

if TYPE_CHECKING:
    from mesa_vision.backbones.dinov2 import Weights

PATCH, CHANNELS = 2 * STRIDE, 384 * len(DEPTHS)
IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
LEAST_CONTRAST = 0.1
"""Training images are brightened until their intensity deviates by this share of white."""
Tokens = NDArray[np.int8]
"""(rows, columns, channels)"""


@dataclass(frozen=True)
class Backbone:
    network: Network
    """From one normalised RGB tile to its tokens."""
    to_rgb: NDArray[np.float32]
    """An affine map from the planes of intensity and colour to the network's input."""

    @classmethod
    def build(cls, weights: Weights, colours: ColourMap) -> Backbone:
        to_rgb = np.broadcast_to(colours.to_pixels(), (3, len(colours.mixing) + 1))[::-1].copy()
        # Photographs stay as they are. Dim or flat images, as of a microscope, get their contrast.
        stretch = max(1.0, LEAST_CONTRAST / colours.deviation)
        to_rgb *= stretch
        to_rgb[:, -1] -= IMAGENET_MEAN + max(0.0, stretch * colours.mean - 0.7)
        return cls(
            Network(_graph(weights), threads=1),
            (to_rgb / IMAGENET_DEVIATION[:, None]).astype(np.float32),
        )

    def tokens(self, planes: Planes, threads: int | None = None) -> Tokens:
        """Encode tiles apart from each other, so that the time grows only with the area."""
        colours = planes[: self.to_rgb.shape[1] - 1]
        rgb = np.einsum('ck,kyx->cyx', self.to_rgb[:, :-1], colours) + self.to_rgb[:, -1:, None]
        if any(short := [-length % PATCH for length in rgb.shape[1:]]):
            rgb = np.pad(rgb, [(0, 0), (0, short[0]), (0, short[1])], 'edge')
        rows, columns = rgb.shape[1] // PATCH, rgb.shape[2] // PATCH
        tokens = np.empty((rows, columns, CHANNELS), np.int8)

        def fill(tile: tuple[tuple[int, int], ...]) -> None:
            (top, bottom), (left, right) = tile
            pixels = rgb[None, :, top * PATCH : bottom * PATCH, left * PATCH : right * PATCH]
            found = self.network(np.ascontiguousarray(pixels))[0, 1:]
            tokens[top:bottom, left:right] = found.reshape(bottom - top, right - left, -1)

        with ThreadPoolExecutor(threads or min(cores(), 8)) as pool:
            list(pool.map(fill, product(spans(rows, TILE), spans(columns, TILE))))
        return tokens


def _graph(weights: Weights) -> bytes:
    from mesa_vision.backbones.dinov2 import REPOSITORY, Transformer

    graph, outputs = Transformer(weights, quantise=True), []
    tokens = graph.embed_tile('image', TILE)
    for index in range(max(DEPTHS)):
        tokens = graph.block(index, tokens)
        if index + 1 in DEPTHS:
            outputs.append(
                graph.add(
                    'LayerNormalization',
                    tokens,
                    np.full(CHANNELS // len(DEPTHS), LEVELS, np.float32),
                )
            )
    joined = graph.add(
        'Clip',
        graph.add('Concat', *outputs, axis=2),
        np.array(-127, np.float32),
        np.array(127, np.float32),
    )
    rounded = graph.add('Round', joined)
    return graph.serialise(REPOSITORY, {'image': [1, 3, None, None]}, {rounded: [1, None, None]})
