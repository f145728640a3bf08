"""The encoded, labelled views that a model is fitted to, and keeps so that it can learn more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.backbones.sift import Floats
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.places.decision import UNKNOWN


@dataclass(frozen=True)
class Origin:
    """Where to find a view's picture. Models of format version 2 did not keep this."""

    source: str = ''
    name: str = ''
    stamp_ns: int | None = None


@dataclass(frozen=True)
class LabelledViews:
    """A row for each view, in the order of recording."""

    embeddings: NDArray[np.float16]
    """Of the whole view and then, with a network, of a close-up."""
    patches: NDArray[np.int8]
    labels: NDArray[np.str_]
    areas: NDArray[np.str_]
    taught: NDArray[np.bool_]
    """False for the views of a validation sequence."""
    origins: NDArray[np.object_]
    """An Origin for each."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[Any]) -> LabelledViews:
        return LabelledViews(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: LabelledViews) -> LabelledViews:
        names = [field.name for field in fields(self)]
        return LabelledViews(
            *(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names)
        )

    def rows(self) -> Floats:
        """All the embeddings, each view's followed by its close-up's."""
        return self.embeddings.reshape(-1, self.embeddings.shape[2]).astype(np.float32)

    def whole(self) -> Floats:
        """The embeddings without the close-ups."""
        return self.embeddings[:, 0].astype(np.float32)

    def classes(self, categories: Sequence[str]) -> NDArray[np.int64]:
        """Each view's index among the categories, then 'unknown', then the other labels."""
        numbers = {category_key(name): n for n, name in enumerate([*categories, UNKNOWN])}
        labels, rows = np.unique(self.labels, return_inverse=True)
        found = [numbers.setdefault(category_key(label), len(numbers)) for label in labels]
        return np.array(found, np.int64)[rows]

    def thinned(self, categories: Sequence[str], most: int) -> LabelledViews:
        """At most so many views, shared evenly among the classes and, in each, among its areas.

        Little is lost, since neighbouring frames are near copies.
        """
        kept = []
        for rows, quota in _shares(self.classes(categories), max(most, 2 * len(categories))):
            areas = [rows[spaced(area, n)] for area, n in _shares(self.areas[rows], quota)]
            kept.append(spaced(np.sort(np.concatenate(areas)), quota))
        return self[np.sort(np.concatenate(kept))] if kept else self


def unit_patches(patches: NDArray[np.int8]) -> Floats:
    """Stored patch tokens as vectors of length 1."""
    vectors = patches.astype(np.float32)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1))


def _shares(groups: NDArray[Any], total: int) -> list[tuple[NDArray[Any], int]]:
    """Each group's rows and quota. Small groups keep all, and the others share what is left."""
    members = sorted((np.flatnonzero(groups == group) for group in np.unique(groups)), key=len)
    shares = []
    for index, rows in enumerate(members):
        quota = min(len(rows), max(total // (len(members) - index), 1))
        shares.append((rows, quota))
        total -= quota
    return shares


def spaced(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` of the rows, evenly spread."""
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), count)).round().astype(int)
    return np.asarray(rows[chosen])
