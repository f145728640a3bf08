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
from mesa_vision.camera.frame import View
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import reading
from mesa_vision.errors import InputError
from mesa_vision.places.backbones import Backbone, embed, embedding_length


class CachedBackbone:
    """Finds an embedding by the bytes of the file or message, without decoding them."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.length = embedding_length(backbone)
        self.digest = hashlib.sha256(backbone.parameters.data).hexdigest()[:16]

    def __call__(self, view: View) -> NDArray[np.float16] | None:
        path = _cache_folder() / f'{__version__}-{self.digest}' / _fingerprint(view)
        stored = b''
        with suppress(OSError):
            stored = path.read_bytes()
        if len(stored) == 2 * self.length:
            return np.frombuffer(stored, np.float16)
        embedding = embed(self.backbone, view())
        if embedding is None:
            return None
        # A cache that cannot be written only costs time.
        with suppress(InputError), atomic_write(path) as file:
            file.write(embedding.astype(np.float16).tobytes())
        return embedding.astype(np.float16)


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
