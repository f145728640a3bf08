"""From one camera's image to an embedding of length 1."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.camera.frame import Image
from mesa_vision.camera.pixels import resized, to_8_bits, to_bgr8
from mesa_vision.data.documents import read_bytes
from mesa_vision.data.limits import MAX_MODEL_BYTES
from mesa_vision.errors import InputError
from mesa_vision.places.pyramid import Pyramid, generic_codebook

RGB_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] * 255
RGB_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None] * 255
DEFAULT_SIDE, LARGEST_SIDE = 224, 4096
BLANK_CONTRAST, BLACK, WHITE = 6, 16, 245


class Graph:
    """An ONNX network that takes RGB, normalised as for ImageNet, with channels first or last."""

    kind: ClassVar[str] = 'onnx'

    def __init__(self, graph: bytes, threads: int | None = 1) -> None:
        from mesa_vision.backbones.onnx_runner import Network

        self.network = Network(graph, threads)
        shape = self.network.input_shape
        self.channels_last = len(shape) == 4 and shape[1] != 3 and shape[3] == 3
        if len(shape) != 4 or not (self.channels_last or shape[1] in (3, None)):
            raise InputError(f'the ONNX graph takes the shape {shape}, not (1, 3, height, width)')
        height, width = shape[1:3] if self.channels_last else shape[2:]
        self.size = width or DEFAULT_SIDE, height or DEFAULT_SIDE

    @property
    def parameters(self) -> NDArray[Any]:
        """The graph's bytes."""
        return np.frombuffer(self.network.graph, np.uint8)

    def __call__(self, view: Image) -> NDArray[Any]:
        planes = (np.array(cv2.split(view)[::-1], np.float32) - RGB_MEAN) / RGB_DEVIATION
        batch = planes.transpose(1, 2, 0)[None] if self.channels_last else planes[None]
        output = np.asarray(self.network(np.ascontiguousarray(batch)), np.float32)
        if output.ndim == 3:  # Tokens, of which the first is usually the class token.
            return np.concatenate([output[0, 0], output[0].mean(axis=0)])
        if output.ndim == 4:
            return np.asarray(output[0].mean(axis=(0, 1) if self.channels_last else (1, 2)))
        return output.ravel()


Backbone = Graph | Pyramid


def make_backbone(features: str | Path) -> Backbone:
    """The backbone that a user names: 'dinov2', 'sift' or an ONNX file."""
    if features == 'sift':
        return Pyramid(generic_codebook())
    if features == 'dinov2':
        from mesa_vision.backbones.dinov2 import fetch_weights
        from mesa_vision.places.embedding_graph import build_graph

        return Graph(build_graph(fetch_weights()))
    if Path(features).suffix.lower() != '.onnx':
        raise InputError(f'features must be dinov2, sift or FILE.onnx, not {str(features)!r}')
    graph = read_bytes(Path(features), MAX_MODEL_BYTES)
    try:
        backbone = Graph(graph)
        embedding_length(backbone)
    except InputError as error:
        raise InputError(f'{features}: {error}') from error
    return backbone


def restore_backbone(
    kind: str, parameters: NDArray[Any], size: tuple[int, int], threads: int | None
) -> Backbone:
    """The backbone that had these attributes."""
    if kind not in (Graph.kind, Pyramid.kind):
        raise ValueError(f'unknown features {kind!r}')
    return Graph(parameters.tobytes(), threads) if kind == Graph.kind else Pyramid(parameters, size)


def embedding_length(backbone: Backbone) -> int:
    """Try the backbone once."""
    width, height = backbone.size
    if not 16 <= min(width, height) <= max(width, height) <= LARGEST_SIDE:
        raise InputError(f'the view must be 16 to {LARGEST_SIDE} pixels a side: {width}×{height}')
    return len(backbone(np.zeros((height, width, 3), np.uint8)))


def embed(backbone: Backbone, image: Image) -> Floats | None:
    """The embedding of an image, or None if it is black, blown out or blank."""
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 cannot resize it.
        return None
    view = to_bgr8(resized(to_8_bits(image), backbone.size, rough=True))
    if _is_blank(view):
        return None
    embedding = backbone(view)
    length = np.sqrt(np.square(embedding).sum())
    if not 0 < length < np.inf:
        raise InputError('the ONNX graph gives an embedding that is all zeros or not finite')
    return np.asarray(embedding / length, np.float32)


def _is_blank(view: Image) -> bool:
    """Noise, a few hot pixels and a printed time do not make a picture."""
    levels = np.sort(cv2.blur(view, (5, 5))[2::4, 2::4].reshape(-1, 3).T, kind='stable')
    margin = levels.shape[1] // 100
    low, high = levels[:, margin], levels[:, -1 - margin]
    return bool((high - low).max() <= BLANK_CONTRAST or high.max() < BLACK or low.min() > WHITE)
