"""Split dotted images for cross-validation, so that no fold learns what it is tested on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from mesa_vision.counting.sample import Sample, TrainingSet, spread
from mesa_vision.counting.trust.interval import FEW_OBJECTS
from mesa_vision.errors import InputError

FOLDS = 4
ENOUGH_IMAGES, MOST_IMAGES = 16, 128
"""Folds are held out until they have scored the first number, and no more than the second are."""
THUMBNAIL = 64
"""The side of the pictures by which the shift between two images is found."""
LOOK_BACK = 16
"""An image is compared with this many earlier ones, to see if it is a near copy."""
SAME_PICTURE = 0.7
"""Near copies correlate at least this well where they overlap."""
NEXT_PLACE, SAME_PLACE = 0.65, 0.25
"""In near copies, most dots move by less than this share of the gap between neighbouring dots.

The first is for an image and the next. Among all other pairs, crowds would meet it by chance.
"""
LONGEST_CHAIN = 8
"""Beyond this many images, a group takes only near copies of its first, and not of any member."""
RUNS = 16
"""Where images are dealt out to the folds, neighbours stay together in this many runs."""


def split(samples: Sequence[Sample], object_points: float) -> list[Sample]:
    """Give each sample its group of near copies, and each point its fold.

    A fold is a run of groups, since neighbours in a recording are much alike. With few objects or
    several classes, one run could hold every example of a kind, so shorter runs are dealt out.
    So they are where the groups differ in size, to keep the folds even.
    Where there are too few groups, each fold is the same upright strip of the scene in every image.
    """
    groups, shifts = _near_copies(samples, object_points)
    samples = [replace(sample, group=group) for sample, group in zip(samples, groups)]
    sizes = np.bincount(groups)
    folds = np.arange(len(sizes)) * FOLDS // len(sizes)
    few = np.mean([len(sample.dots) for sample in samples]) < FEW_OBJECTS
    if few or len(samples[0].known) > 1 or sizes.max() > 1:
        runs = np.arange(len(sizes)) * min(RUNS, len(sizes)) // len(sizes)
        lengths, filled = np.bincount(runs, sizes), np.zeros(FOLDS)
        for run in np.argsort(-lengths, kind='stable'):
            folds[runs == run] = filled.argmin()
            filled[filled.argmin()] += lengths[run]
    dotted_folds = {folds[sample.group] for sample in samples if len(sample.counted_dots)}
    if len(sizes) >= FOLDS and len(dotted_folds) > 1:
        return [replace(s, folds=np.full_like(s.folds, folds[s.group])) for s in samples]

    # Strips hold equal shares of the dots or, if those are very few, of the counted area.
    def across(columns: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return [(x - shift) / s.folds.shape[1] for x, shift, s in zip(columns, shifts, samples)]

    places = np.concatenate(across([s.counted_dots[:, 0] for s in samples]))
    if len(np.unique(places.round(2))) < 2 * FOLDS:
        places = np.concatenate(across([np.nonzero(s.perspective)[1] for s in samples]))
    edges = np.quantile(places, np.arange(1, FOLDS) / FOLDS)
    strips = (
        np.searchsorted(edges, x) for x in across([np.arange(s.folds.shape[1]) for s in samples])
    )
    return [
        replace(sample, folds=np.tile(row.astype(np.uint8), (len(sample.folds), 1)))
        for sample, row in zip(samples, strips)
    ]


def held_out_samples(
    data: TrainingSet, most_folds: int = FOLDS, enough: int = ENOUGH_IMAGES
) -> tuple[list[int | None], list[Sample], str]:
    """Return the folds to hold out, the samples that they score, and what those are in words.

    With validation images nothing is held out, and the only fold is None.
    """
    if data.validation:
        return [None], spread(data.validation, MOST_IMAGES), 'validation images'
    samples = data.samples
    strips = any(sample.folds.min() < sample.folds.max() for sample in samples)
    groups = len({sample.group for sample in samples})
    needed = FOLDS if strips or data.class_count > 1 else -(-enough * FOLDS // groups)
    folds = [
        fold
        for fold in reversed(range(FOLDS))
        if any((s.folds == fold).any() for s in samples)
        and any(s.without_fold(fold).perspective.any() for s in samples)
    ][: min(most_folds, needed)]
    if not folds:
        raise InputError('an image is narrower than its objects: check the object size')
    masks = (np.isin(sample.folds, folds) for sample in samples)
    scored = [replace(s, perspective=s.perspective * m) for s, m in zip(samples, masks) if m.any()]
    on = f'{"cross-validated" if len(folds) > 1 else "held-out"} {"strips" if strips else "images"}'
    return list(folds), spread(scored, MOST_IMAGES), on


def _near_copies(samples: Sequence[Sample], object_points: float) -> tuple[list[int], list[float]]:
    """Number the groups of images that show the same objects in the same places.

    Also return how many points to the right of its group's first image each one shows them.
    """
    small = [
        cv2.resize(s.planes[0].astype(np.float32), (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)
        for s in samples
    ]
    groups: list[int] = []
    shifts: list[float] = []
    for index, sample in enumerate(samples):
        group, shift = max(groups, default=-1) + 1, 0.0
        for other in reversed(range(max(0, index - LOOK_BACK), index)):
            full = groups.count(groups[other]) >= LONGEST_CHAIN
            other = groups.index(groups[other]) if full else other
            if samples[other].folds.shape != sample.folds.shape:
                continue
            step = _shift_between(small[other], small[index])
            if step is None:
                continue
            step = step * sample.folds.shape[::-1] / THUMBNAIL
            allowed = NEXT_PLACE if other == index - 1 else SAME_PLACE
            if _movement(samples[other], sample, step, object_points) < allowed:
                group, shift = groups[other], shifts[other] + step[0]
                break
        groups.append(group)
        shifts.append(shift)
    return groups, shifts


def _shift_between(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any] | None:
    """Return the (x, y) by which the picture has moved, or None if they show different things."""
    shift = np.array(cv2.phaseCorrelate(first.copy(), second.copy())[0])
    if not abs(shift).max() < THUMBNAIL / 2:
        return None
    x, y = np.rint(shift).astype(int)
    before = first[max(0, -y) : THUMBNAIL - max(0, y), max(0, -x) : THUMBNAIL - max(0, x)]
    after = second[max(0, y) : THUMBNAIL - max(0, -y), max(0, x) : THUMBNAIL - max(0, -x)]
    alike = cv2.matchTemplate(before, after, cv2.TM_CCOEFF_NORMED)[0, 0] > SAME_PICTURE
    return shift if alike else None


def _movement(first: Sample, second: Sample, shift: NDArray[Any], object_points: float) -> float:
    """Return how far the dots moved beyond the picture's shift, in gaps between neighbours."""
    moved = first.with_dots(first.dots + shift, perspective=first.perspective).dots
    if not len(moved) or not len(second.dots):
        return 0.0 if len(moved) == len(second.dots) else np.inf
    others = cKDTree(second.dots)
    gap = min(np.median(others.query(second.dots, [2])[0]), 3 * object_points)
    # Measured one way only, a few dots would always lie near some of a crowd's.
    staying = second.with_dots(second.dots - shift, perspective=second.perspective).dots + shift
    back = np.median(cKDTree(moved).query(staying)[0]) if len(staying) else np.inf
    return float(max(np.median(others.query(moved)[0]), back) / (gap + 1e-9))
