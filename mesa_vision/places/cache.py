"""Embeddings kept on disk, so that relabelling or adding a room repeats no work."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from mesa_vision import __version__
from mesa_vision.camera.frame import Image, View
from mesa_vision.camera.pixels import to_8_bits
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import reading
from mesa_vision.errors import InputError
from mesa_vision.places.backbones import Backbone, Graph, embed, embedding_length

CLOSE_UP = 0.5, 0.75
"""The least and the most of a view's width and height that its close-up shows."""


class CachedBackbone:
    """Finds a view's embeddings by the bytes of its file or message, without decoding them.

    A network also sees a close-up, as if from further into the room. Without those, walls and
    doors seen from near by pass for unknown rooms.
    """

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.length = embedding_length(backbone)
        self.digest = hashlib.sha256(backbone.parameters.data).hexdigest()[:16]

    def __call__(self, view: View) -> NDArray[np.float16] | None:
        """A row for the view, then one for its close-up. None if the view is blank."""
        path = _cache_folder() / f'{__version__}-{self.digest}' / _fingerprint(view)
        with suppress(OSError, ValueError):
            if stored := path.read_bytes():
                return np.frombuffer(stored, np.float16).reshape(-1, self.length)
        image = view()
        whole = embed(self.backbone, image)
        if whole is None:
            return None
        near = embed(self.backbone, _close_up(image)) if isinstance(self.backbone, Graph) else None
        embeddings = np.array([whole] if near is None else [whole, near], np.float16)
        # A cache that cannot be written only costs time.
        with suppress(InputError), atomic_write(path, overwrite=True) as file:
            file.write(embeddings.tobytes())
        return embeddings


def _close_up(image: Image) -> Image:
    """A part chosen at random, but by the pixels, so that training is repeatable."""
    image = to_8_bits(image)  # A dark part of a 16-bit image would pass for a 12-bit one.
    random = np.random.default_rng(int(image[::8, ::8].sum()))
    height, width = np.ceil(random.uniform(*CLOSE_UP) * np.array(image.shape[:2])).astype(int)
    top, left = random.integers([image.shape[0] - height + 1, image.shape[1] - width + 1])
    return image[top : top + height, left : left + width]


def _cache_folder() -> Path:
    root = os.environ.get('MESA_VISION_CACHE') or platformdirs.user_cache_dir('mesa_vision')
    return Path(root, 'embeddings')


def _fingerprint(view: View) -> str:
    """Digest a view as it would be sent to a worker, with each path replaced by its content."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            if not isinstance(value, Path):
                return None
            digest = hashlib.sha256()
            with reading(value, 'image'), open(value, 'rb') as file:
                while block := file.read(2**20):
                    digest.update(block)
            return digest.hexdigest()

    buffer = io.BytesIO()
    Pickler(buffer, 5).dump(view)
    return hashlib.sha256(buffer.getbuffer()).hexdigest()[:32]
