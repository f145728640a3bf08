"""Why a frame got its answer: the taught views most like it, and the parts of it that are new."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mesa_vision.backbones.sift import Floats
from mesa_vision.places.decision import Answer
from mesa_vision.places.scorer import distance_to_bank
from mesa_vision.places.views import LabelledViews, Origin

NEAREST = 3
NEW_PATCH = 1.7
"""A patch is new if it is this many times as far from the taught ones as is usual."""


@dataclass(frozen=True)
class TaughtView:
    """A view that the model learnt from. The model keeps no pictures, only where to find them."""

    category: str
    source: str
    """The name of its folder, video or bag."""
    name: str
    """The frame's name in that source. For an array given to `fit`, 'image N'."""
    stamp: float | None
    """In seconds."""
    distance: float
    """The cosine distance between the two embeddings: 0 for the same picture."""


@dataclass(frozen=True)
class Explanation:
    """What lies behind the answer to one frame."""

    answer: Answer
    """From this frame alone."""
    nearest: list[TaughtView]
    """The nearest first. Empty for a blank frame, and with a model of format version 1."""
    novelty: Floats | None
    """A grid over the picture: how far each part is from anything taught. Parts above 1 are new.
    None for a blank frame, and unless the features are `dinov2`."""


def nearest_views(views: LabelledViews, embedding: Floats) -> list[TaughtView]:
    """The taught views nearest to an embedding. A stereo pair counts once."""
    taught = np.flatnonzero(views.taught)
    distances = 1 - (views.embeddings[taught].astype(np.float32) @ embedding).max(axis=1)
    found: dict[Origin | int, TaughtView] = {}
    for index in np.argsort(distances)[: 2 * NEAREST]:
        origin, label = views.origins[taught[index]], str(views.labels[taught[index]])
        stamp = None if origin.stamp_ns is None else origin.stamp_ns / 1e9
        view = TaughtView(label, origin.source, origin.name, stamp, max(float(distances[index]), 0))
        found.setdefault(origin if origin.name else int(index), view)
    return list(found.values())[:NEAREST]


def patch_novelty(patches: Floats, banks: list[Floats], usual: float) -> Floats:
    """For (rows, columns, channels) patches, given the `usual` distance in rooms of known kinds."""
    flat = patches.reshape(-1, patches.shape[2])
    distances = np.min([distance_to_bank(flat, bank) for bank in banks], axis=0)
    return np.asarray(distances.reshape(patches.shape[:2]) / (NEW_PATCH * usual), np.float32)
