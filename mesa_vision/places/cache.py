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

from mesa_vision import __version__
from mesa_vision.camera.frame import Image, View
from mesa_vision.camera.pixels import to_8_bits
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import reading
from mesa_vision.data.provenance import file_digest
from mesa_vision.errors import InputError
from mesa_vision.places.backbones import Backbone, Encoding, Graph, encode, trial_encoding

CLOSE_UP = 0.5, 0.75
"""The least and the most of a view's width and height that its close-up shows."""


class CachedBackbone:
    """Finds a view's encoding by the bytes of its file or message, without decoding them.

    A view must be one of this package's, which hold those bytes or their `Path`.
    A network also sees a close-up, as if from further into the room. Without those, walls and
    doors seen from near by pass for unknown rooms.
    """

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        digest = hashlib.sha256(
            backbone.network.device.encode() if isinstance(backbone, Graph) else b''
        )
        for _, array in sorted(backbone.arrays().items()):
            digest.update(array.tobytes())
        self.digest = digest.hexdigest()[:16]
        trial = trial_encoding(backbone)
        self.embeddings = 2 if isinstance(backbone, Graph) else 1
        self.length, self.patches = trial.embeddings.shape[1], trial.patches.shape

    def __call__(self, view: View) -> Encoding | None:
        """The view's encoding, with its close-up's embedding. None if the view is blank."""
        path = _cache_folder() / f'{__version__}-{self.digest}' / _fingerprint(view)
        with suppress(OSError, ValueError):
            stored, count = path.read_bytes(), self.embeddings * self.length
            return Encoding(
                np.frombuffer(stored, np.float16, count).reshape(self.embeddings, self.length),
                np.frombuffer(stored, np.int8)[2 * count :].reshape(self.patches),
            )
        image = view()
        whole = encode(self.backbone, image)
        if whole is None:
            return None
        rows = [whole]
        if self.embeddings == 2:
            rows.append(encode(self.backbone, _close_up(image)) or whole)
        embeddings = np.concatenate([row.embeddings for row in rows]).astype(np.float16)
        # A cache that cannot be written only costs time.
        with suppress(InputError), atomic_write(path, overwrite=True) as file:
            file.write(embeddings.tobytes() + whole.patches.tobytes())
        return Encoding(embeddings, whole.patches)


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
            with reading(value, 'image'):
                return file_digest(value)

    buffer = io.BytesIO()
    Pickler(buffer, 5).dump(view)
    return hashlib.sha256(buffer.getbuffer()).hexdigest()[:32]
