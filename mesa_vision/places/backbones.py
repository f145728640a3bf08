"""From one camera's image to an embedding of length 1 and, with DINOv2, some patch tokens."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.dinov2 import Weights, fetch_weights
from mesa_vision.backbones.onnx_builder import IMAGENET_DEVIATION, IMAGENET_MEAN
from mesa_vision.backbones.onnx_runner import GraphSource, Network
from mesa_vision.backbones.sift import Floats
from mesa_vision.camera.frame import Frame, Image, View
from mesa_vision.camera.pixels import resized, to_8_bits, to_bgr8
from mesa_vision.data.documents import read_bytes
from mesa_vision.data.limits import MAX_MODEL_BYTES
from mesa_vision.data.model_file import Arrays
from mesa_vision.errors import InputError
from mesa_vision.places.embedding_graph import build_graph, build_patch_graph
from mesa_vision.places.pyramid import Pyramid, generic_codebook

RGB_MEAN = IMAGENET_MEAN.astype(np.float32)[:, None, None] * 255
RGB_DEVIATION = IMAGENET_DEVIATION.astype(np.float32)[:, None, None] * 255
DEFAULT_SIDE, LARGEST_SIDE = 224, 4096
BLANK_CONTRAST, BLACK, WHITE = 6, 16, 245
NO_PATCHES = np.zeros((0, 0), np.int8)


@dataclass(frozen=True)
class EncodedView:
    """What a backbone makes of a view."""

    embeddings: NDArray[Any]
    """A row for the whole view. In training, a network adds one for a close-up."""
    patches: NDArray[np.int8]
    """A row for each token, scaled to fill 8 bits."""


class Graph:
    """An ONNX network that takes RGB, normalised as for ImageNet, with channels first or last."""

    kind: ClassVar[str] = 'onnx'

    def __init__(self, graph: GraphSource, threads: int | None = 1) -> None:
        self.network = Network(graph, threads)
        shape = self.network.input_shape
        self.channels_last = len(shape) == 4 and shape[1] != 3 and shape[3] == 3
        if len(shape) != 4 or not (self.channels_last or shape[1] in (3, None)):
            raise InputError(f'the ONNX graph takes the shape {shape}, not (1, 3, height, width)')
        height, width = shape[1:3] if self.channels_last else shape[2:]
        self.size = width or DEFAULT_SIDE, height or DEFAULT_SIDE

    def arrays(self) -> Arrays:
        """What a model file keeps of the backbone."""
        assert isinstance(self.network.graph, bytes)
        return {'graph': np.frombuffer(self.network.graph, np.uint8)}

    def run(self, view: Image) -> Floats:
        """The network's output for a BGR view of its own size."""
        planes = (np.array(cv2.split(view)[::-1], np.float32) - RGB_MEAN) / RGB_DEVIATION
        batch = planes.transpose(1, 2, 0)[None] if self.channels_last else planes[None]
        return np.asarray(self.network(np.ascontiguousarray(batch)), np.float32)

    def __call__(self, view: Image) -> NDArray[Any]:
        """The output as one vector."""
        output = self.run(view)
        if output.ndim == 3:  # Tokens, of which the first is usually the class token.
            return np.concatenate([output[0, 0], output[0].mean(axis=0)])
        if output.ndim == 4:
            return np.asarray(output[0].mean(axis=(0, 1) if self.channels_last else (1, 2)))
        return output.ravel()


class Dinov2(Graph):
    """The graph of `embedding_graph`: two rows that make the embedding, then patch tokens."""

    kind: ClassVar[str] = 'dinov2'

    def __init__(self, weights: Weights, threads: int | None = 1) -> None:
        super().__init__(partial(build_graph, weights), threads)
        self.weights = weights

    def arrays(self) -> Arrays:
        return self.weights

    def all_patches(self, image: Image) -> Floats:
        """The (rows, columns, channels) token of every patch, each of length 1."""
        return np.asarray(self._unmerged.run(_view(self, image))[0])

    @cached_property
    def _unmerged(self) -> Graph:
        return Graph(partial(build_patch_graph, self.weights), self.network.threads)


Backbone = Graph | Pyramid


def make_backbone(features: str | Path) -> Backbone:
    """The backbone that a user names: 'dinov2', 'sift' or an ONNX file."""
    if features == 'sift':
        return Pyramid(generic_codebook())
    if features == 'dinov2':
        return Dinov2(fetch_weights())
    if Path(features).suffix.lower() != '.onnx':
        raise InputError(f'features must be dinov2, sift or FILE.onnx, not {str(features)!r}')
    graph = read_bytes(Path(features), MAX_MODEL_BYTES)
    try:
        backbone = Graph(graph)
        trial_encoding(backbone)
    except InputError as error:
        raise InputError(f'{features}: {error}') from error
    return backbone


def restore_backbone(
    kind: str, arrays: Arrays, size: tuple[int, int], threads: int | None
) -> Backbone:
    """Rebuild a backbone from the `kind`, `arrays` and `size` that a model file keeps."""
    if kind == Pyramid.kind:
        return Pyramid(arrays['codebook'], size)
    if kind == Graph.kind:
        return Graph(arrays['graph'].tobytes(), threads)
    if kind == Dinov2.kind:
        return Dinov2(arrays, threads)
    raise ValueError(f'unknown features {kind!r}')


def trial_encoding(backbone: Backbone) -> EncodedView:
    """Run the backbone once, to check it and to learn the shapes that it gives."""
    width, height = backbone.size
    if not 16 <= min(width, height) <= max(width, height) <= LARGEST_SIDE:
        raise InputError(f'the view must be 16 to {LARGEST_SIDE} pixels a side: {width}×{height}')
    embedding, patches = _outputs(backbone, np.zeros((height, width, 3), np.uint8))
    return EncodedView(np.eye(1, len(embedding), dtype=np.float32), patches)


def encode(backbone: Backbone, image: Image) -> EncodedView | None:
    """The encoding of an image, or None if it is black, blown out or blank."""
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 cannot resize it.
        return None
    view = _view(backbone, image)
    if _is_blank(view):
        return None
    embedding, patches = _outputs(backbone, view)
    length = np.sqrt(np.square(embedding).sum())
    if not 0 < length < np.inf:
        raise InputError('the ONNX graph gives an embedding that is all zeros or not finite')
    return EncodedView(np.asarray(embedding / length, np.float32)[None], patches)


def encode_views(
    encode_view: Callable[[View], EncodedView | None], frame: Frame, pool: Executor | None = None
) -> tuple[list[EncodedView], str]:
    """The encodings of the views that show something, and why one view could not be read.

    Either camera is enough, so only a frame with no readable view is an error. With a `pool`, the
    right view is encoded there while this thread encodes the left.
    """

    def attempt(view: View) -> EncodedView | str | None:
        try:
            return encode_view(view)
        except InputError as error:
            return str(error)  # The error itself would hold the images in a cycle.

    views = list(filter(None, (frame.left, frame.right)))
    others = (pool.map if pool else map)(attempt, views[1:])
    outcomes = [*map(attempt, views[:1]), *others]
    problems = [each for each in outcomes if isinstance(each, str)]
    if problems and len(problems) == len(views):
        raise InputError(problems[0])
    encodings = [each for each in outcomes if isinstance(each, EncodedView)]
    return encodings, problems[0] if problems else ''


def _view(backbone: Backbone, image: Image) -> Image:
    return to_bgr8(resized(to_8_bits(image), backbone.size, rough=True))


def _outputs(backbone: Backbone, view: Image) -> tuple[NDArray[Any], NDArray[np.int8]]:
    if not isinstance(backbone, Dinov2):
        return backbone(view), NO_PATCHES
    rows = backbone.run(view)[0]
    patches = rows[2:] * (127 / np.abs(rows[2:]).max(axis=1, keepdims=True))
    return rows[:2].ravel(), np.rint(patches).astype(np.int8)


def _is_blank(view: Image) -> bool:
    """Whether a view shows nothing but noise, a few hot pixels or a printed time."""
    levels = np.sort(cv2.blur(view, (5, 5))[2::4, 2::4].reshape(-1, 3).T, kind='stable')
    margin = levels.shape[1] // 100
    low, high = levels[:, margin], levels[:, -1 - margin]
    return bool((high - low).max() <= BLANK_CONTRAST or high.max() < BLACK or low.min() > WHITE)
