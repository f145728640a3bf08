"""From planes to DINOv2's token for each patch."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.dinov2 import CHANNELS, PATCH, REPOSITORY, Transformer
from mesa_vision.backbones.onnx_builder import IMAGENET_DEVIATION, IMAGENET_MEAN
from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.counting.encoders.dinov2.constants import LEVELS, TILES, VIEWS, Viewing
from mesa_vision.counting.prepare.colour import ColourMap, Planes
from mesa_vision.counting.sample import spans
from mesa_vision.data.model_file import Arrays
from mesa_vision.jobs import cores

LEAST_CONTRAST = 0.1
"""Training images are brightened until their intensity deviates by this share of white."""
KEPT_BYTES = 400_000_000
MOST_TILES = 64
"""The largest batch of tiles, on a device that gains from batches."""
Tokens = NDArray[np.int8]
"""(rows, columns, channels)"""
Tile = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Tokeniser:
    kind: str
    """The name of its view."""
    weights: Arrays
    to_rgb: NDArray[np.float32]
    """An affine map from the planes of intensity and colour to the network's input."""
    network: Network
    """From normalised RGB tiles to their tokens."""

    @classmethod
    def build(cls, kind: str, weights: Arrays, to_rgb: NDArray[np.float32]) -> Tokeniser:
        return cls(kind, weights, to_rgb, Network(partial(_graph, kind, weights), threads=1))

    @property
    def view(self) -> Viewing:
        return VIEWS[self.kind]

    def tokens(self, planes: Planes, threads: int | None = None) -> Tokens:
        """Encode tiles apart from each other, so that the time grows only with the area."""
        colours = planes[: self.to_rgb.shape[1] - 1]
        rgb = np.einsum('ck,kyx->cyx', self.to_rgb[:, :-1], colours) + self.to_rgb[:, -1:, None]
        if any(short := [-length % PATCH for length in rgb.shape[1:]]):
            rgb = np.pad(rgb, [(0, 0), (0, short[0]), (0, short[1])], 'edge')
        rows, columns = rgb.shape[1] // PATCH, rgb.shape[2] // PATCH
        tokens = np.empty((rows, columns, CHANNELS * len(self.view.depths)), np.int8)

        def fill(batch: list[Tile]) -> None:
            pixels = [
                rgb[:, a * PATCH : b * PATCH, c * PATCH : d * PATCH] for (a, b), (c, d) in batch
            ]
            for ((top, bottom), (left, right)), found in zip(batch, self.network(np.array(pixels))):
                tokens[top:bottom, left:right] = found[1:].reshape(bottom - top, right - left, -1)

        by_size = defaultdict(list)
        for tile in product(spans(rows, self.view.tile), spans(columns, self.view.tile)):
            by_size[tuple(end - start for start, end in tile)].append(tile)
        most = MOST_TILES if self.network.batched else 1
        batches = [tiles[a:b] for tiles in by_size.values() for a, b in spans(len(tiles), most)]
        with ThreadPoolExecutor(threads or min(cores(), 8)) as pool:
            list(pool.map(fill, batches))
        return tokens


@dataclass(frozen=True)
class RememberingTokeniser(Tokeniser):
    """Keeps the tokens of the images that it has met most recently, for training."""

    kept: dict[bytes, Tokens] = field(default_factory=dict)
    lock: Any = field(default_factory=Lock)

    def tokens(self, planes: Planes, threads: int | None = None) -> Tokens:
        # Training keeps its planes in half precision, so a counted frame is known again by that.
        rounded = np.ascontiguousarray(planes[:, ::3, ::3], np.float16)
        key = hashlib.sha1(rounded.data, usedforsecurity=False).digest()
        with self.lock:
            tokens = self.kept.pop(key, None)
        if tokens is None:
            tokens = super().tokens(planes, threads)
        with self.lock:
            self.kept[key] = tokens
            while sum(each.nbytes for each in self.kept.values()) > KEPT_BYTES:
                del self.kept[next(iter(self.kept))]
        return tokens

    def forgetful(self) -> Tokeniser:
        return Tokeniser(self.kind, self.weights, self.to_rgb, self.network)


def rgb_map(colours: ColourMap) -> NDArray[np.float32]:
    """Return the `to_rgb` for these planes. It gives contrast to dim or flat images."""
    to_rgb = np.broadcast_to(colours.to_pixels(), (3, len(colours.mixing) + 1))[::-1].copy()
    stretch = max(1.0, LEAST_CONTRAST / colours.deviation)
    to_rgb *= stretch
    to_rgb[:, -1] -= IMAGENET_MEAN + max(0.0, stretch * colours.mean - 0.7)
    return np.asarray(to_rgb / IMAGENET_DEVIATION[:, None], np.float32)


def _graph(kind: str, weights: Arrays, on_cpu: bool) -> bytes:
    graph, view, outputs = Transformer(weights, quantise=on_cpu), VIEWS[kind], []
    tokens = graph.embed_tile('image', view.tile) if kind == TILES else graph.embed('image')
    for index in range(max(view.depths)):
        tokens = graph.block(index, tokens)
        if index + 1 in view.depths:
            outputs.append(graph.add('LayerNormalization', tokens, np.full(CHANNELS, LEVELS, 'f4')))
    limits = np.array(-127, np.float32), np.array(127, np.float32)
    rounded = graph.add('Round', graph.add('Clip', graph.add('Concat', *outputs, axis=2), *limits))
    shapes = {'image': [graph.batch, 3, None, None]}, {rounded: [graph.batch, None, None]}
    return graph.serialise(REPOSITORY, *shapes)
