"""What the held-out images tell of a counter: its bias, its errors and its intervals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.accuracy import count_errors
from mesa_vision.counting.encoders.base import Regressor, Trained
from mesa_vision.counting.mesa.distance import mesa_distance
from mesa_vision.counting.prepare.truth import resample
from mesa_vision.counting.sample import TrainingSet
from mesa_vision.counting.trust.interval import Interval, doubt_in

HALF_TRUSTED_IMAGES, HALF_TRUSTED_COUNT = 4, 10
"""Half of a bias is undone if it is seen on this many images, and half again at this mean count.

With few objects, a bias comes from single ones that were missed, which no gain can bring back.
"""


def without_bias(trained: Trained) -> Trained:
    """Scale each class's weights so that the held-out counts add up to about the truth.

    Each held-out density gets the gain that the other images give, so that it stays held out.
    """
    if not trained.shares_bias:
        return trained
    held_out = trained.held_out
    known = np.array([each.sample.known for each in held_out])
    truths = known * [each.sample.counts for each in held_out]
    counts = known * np.maximum([each.density.sum(axis=(1, 2)) for each in held_out], 0)
    groups = np.array([each.sample.group for each in held_out])

    def gain(used: NDArray[np.bool_]) -> NDArray[np.float32]:
        true, found = (each[used].sum(axis=0) + 1 for each in (truths, counts))
        images, usual = len(set(groups[used])), true / np.maximum(known[used].sum(axis=0), 1)
        trust = images / (images + HALF_TRUSTED_IMAGES) * usual / (usual + HALF_TRUSTED_COUNT)
        return np.asarray(np.clip(true / found, 0.5, 2) ** trust, np.float32)

    def scaled(regressor: Regressor) -> Regressor:
        return regressor._replace(
            weights=regressor.weights * gain(np.ones(len(groups), bool))[:, None]
        )

    return replace(
        trained,
        regressor=scaled(trained.regressor),
        variants={name: scaled(variant) for name, variant in trained.variants.items()},
        held_out=[
            each._replace(density=each.density * gain(groups != group)[:, None, None])
            for each, group in zip(held_out, groups)
        ],
    )


@dataclass(frozen=True)
class Validation:
    """The held-out counts of a trained encoder, beside the truth."""

    trained: Trained
    data: TrainingSet
    teacher: Validation | None = None
    """That of DINOv2 on the same images, if this is the small network's."""

    def scores(self, classes: Sequence[str]) -> dict[str, Any]:
        """Return the errors of the total and of each class, with those of a constant guess.

        A class that is finished in no held-out image is left out.
        """
        each = {n: self._scores([k]) for k, n in enumerate(classes) if self._known[:, k].any()}
        total = self._scores(range(len(classes))) if len(classes) > 1 else each[classes[0]]
        return {'on': self.trained.on, **total, 'classes': each}

    @property
    def groups(self) -> set[int]:
        return {each.sample.group for each in self.trained.held_out}

    def local_error(self, groups: set[int]) -> float:
        """Return the error in the quarters of these images, for each object that they hold.

        It varies less by chance than the error of a whole count, so it compares encoders better.
        """
        used = [each.sample.group in groups for each in self.trained.held_out]
        counts, truths = (each[used] for each in self._quarters)
        return float(abs(counts - truths).sum() / (truths.sum() + 1))

    def intervals(self) -> list[Interval]:
        """Return each class's interval and, if there are several, that of their total."""
        held_out, classes = self.trained.held_out, range(self.data.class_count)
        groups = np.array([each.sample.group for each in held_out])
        doubts = self._known * [
            [doubt_in(density, self.trained.spread) for density in each.density]
            for each in held_out
        ]
        intervals = []
        for chosen in [[index] for index in classes] + [list(classes)] * (len(classes) > 1):
            used = self._scored(chosen)
            counts, truths = (each[used][:, chosen].sum(axis=1) for each in self._quarters)
            doubt = doubts[used][:, chosen].sum(axis=1)
            intervals.append(
                Interval.learn(counts, truths, doubt, groups[used], self.trained.excess)
            )
        if len(classes) > 1 and not self._known.all(axis=1).any():  # No image shows a true total.
            intervals[-1] = Interval(
                *np.sum([astuple(each) for each in intervals[:-1]], 0).tolist()
            )
        # A few images may all be easy by chance, so they cannot show that it beats its teacher.
        if self.teacher and len(self.teacher.groups) > len(self.groups):
            return list(map(Interval.at_least, intervals, self.teacher.intervals()))
        return intervals

    @cached_property
    def _known(self) -> NDArray[np.bool_]:
        return np.array([each.sample.known for each in self.trained.held_out])

    @cached_property
    def _quarters(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The (images, classes, 4) predicted and true counts in the quarters of each image."""
        held_out = self.trained.held_out
        counts, truths = (
            self._known[..., None]
            * [[resample(g, (2, 2)).ravel() for g in grids] for grids in images]
            for images in ((h.density for h in held_out), (h.sample.truth(1.0) for h in held_out))
        )
        return counts.astype(float), truths.astype(float)

    def _scored(self, chosen: Sequence[int]) -> NDArray[np.bool_]:
        """Mark the images in which the most of these classes are finished."""
        finished = self._known[:, chosen].sum(axis=1)
        return np.asarray(finished == finished.max())

    def _scores(self, chosen: Sequence[int]) -> dict[str, Any]:
        counts, truths, distances, guesses = [], [], [], []
        usual = np.array([s.counts * s.known for s in self.data.samples], float)
        known = np.array([s.known for s in self.data.samples])
        groups = np.array([s.group for s in self.data.samples])
        for (sample, density, _), scored in zip(self.trained.held_out, self._scored(chosen)):
            if scored:
                own = [index for index in chosen if sample.known[index]]
                counts.append(np.maximum(density[own].sum(axis=(1, 2), dtype=float), 0).sum())
                truths.append(sample.counts[own].sum())
                distances.append(mesa_distance(density[own].sum(0), sample.truth(1.0)[own].sum(0)))
                # The constant is the mean count of the other training images, if there are any.
                others = (groups != sample.group) | bool(self.data.validation)
                images = known[others][:, own].sum(axis=0)
                guesses.append((usual[others][:, own] / np.where(images, images, np.nan)).sum())
                if not others.any() or self.trained.on == 'held-out strips':
                    guesses[-1] = np.nan
        guess = float(np.abs(np.subtract(guesses, truths)).mean())
        return {
            **count_errors(counts, truths, distances),
            'mean_count': float(np.mean(truths)),
            'constant_mae': guess if np.isfinite(guess) else None,
        }
