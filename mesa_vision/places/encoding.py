"""Encode the labelled frames of training sequences, and keep only what fitting needs.

Embeddings are cached on disk, so that relabelling or adding a room repeats no work.
"""

from __future__ import annotations

import hashlib
import io
import logging
import os
import pickle
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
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
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.places.backbones import (
    Backbone,
    EncodedView,
    Graph,
    encode,
    encode_views,
    trial_encoding,
)
from mesa_vision.places.views import LabelledViews, Origin
from mesa_vision.progress import progress

log = logging.getLogger(__name__)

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

    def __call__(self, view: View) -> EncodedView | None:
        """The view's encoding, with its close-up's embedding. None if the view is blank."""
        path = _cache_folder() / f'{__version__}-{self.digest}' / _fingerprint(view)
        with suppress(OSError, ValueError):
            stored, count = path.read_bytes(), self.embeddings * self.length
            return EncodedView(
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
        return EncodedView(embeddings, whole.patches)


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


@dataclass(frozen=True)
class EncodedFrame:
    """A frame without its pixels."""

    stamp: float | None
    origin: Origin
    label: str
    key: str
    """What all spellings of the label share."""
    area: str | None
    views: list[EncodedView]
    """Empty for a frame that is blank or has no label."""
    problem: str


def encode_sequence(
    backbone: CachedBackbone, sequence: Iterable[LabelledFrame], jobs: Jobs
) -> list[EncodedFrame]:
    """Encode each frame, and say how many are of no use."""
    frames = list(progress(jobs.map(partial(_encode_frame, backbone), sequence), 'embedding'))
    for problem in filter(None, (frame.problem for frame in frames)):
        log.warning('%s: using the other camera', problem)
    if unlabelled := sum(not frame.label for frame in frames):
        log.info('%d of %d frames have no label, and are left out', unlabelled, len(frames))
    if blank := sum(bool(frame.label) and not frame.views for frame in frames):
        log.warning('%d of %d frames are blank, and are left out', blank, len(frames))
    return frames


def _encode_frame(backbone: CachedBackbone, labelled: LabelledFrame) -> EncodedFrame:
    label = ' '.join((labelled.category or '').split())
    views, problem = encode_views(backbone, labelled.frame) if label else ([], '')
    frame = labelled.frame
    origin = Origin(labelled.sequence, labelled.name, frame.stamp_ns)
    return EncodedFrame(
        frame.stamp, origin, label, category_key(label), labelled.area, views, problem
    )


def as_views(
    backbone: CachedBackbone, sequences: list[list[EncodedFrame]], taught: int, first_number: int
) -> LabelledViews:
    """The views of all the sequences, of which the first `taught` are to be learned.

    Where the labels name no area, each stay in a category is taken as one.
    """
    rows = []
    for number, frames in enumerate(sequences):
        stays = groupby((frame for frame in frames if frame.views), lambda frame: frame.key)
        for stay, (_, group) in enumerate(stays):
            for frame in group:
                area = category_key(frame.area or f'{first_number + number}/{stay}')
                facts = frame.label, area, number < taught, frame.origin
                rows += [(view, *facts) for view in frame.views]
    views, labels, areas, learned, origins = zip(*rows) if rows else ((),) * 5
    embeddings = np.array([view.embeddings for view in views], np.float16)
    patches = np.array([view.patches for view in views], np.int8)
    return LabelledViews(
        embeddings.reshape(len(rows), backbone.embeddings, backbone.length),
        patches.reshape(len(rows), *backbone.patches),
        np.array(labels, str),
        np.array(areas, str),
        np.array(learned, bool),
        np.array(origins, object),
    )
