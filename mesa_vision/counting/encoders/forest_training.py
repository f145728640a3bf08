"""Grow a forest that regresses the ground-truth density."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.encoders.bank import MARGIN, channel_count, contrast, filter_bank
from mesa_vision.counting.encoders.boosting import bin_edges, binned, grow_tree
from mesa_vision.counting.encoders.crowds import crowded_views
from mesa_vision.counting.encoders.faintest import at_faintest_dots
from mesa_vision.counting.encoders.forest import Forest
from mesa_vision.counting.encoders.kinds import Lesson
from mesa_vision.counting.encoders.refit import refit
from mesa_vision.counting.progress import Round
from mesa_vision.counting.sample import Sample, blanks

LEVELS = 6
RATE = 0.2
TRIES = 12
"""Questions tried, at random, for each level of a tree."""
VIEWS = 16, 400
"""The fewest and the most views that points are drawn from."""
SPREAD = 0.22
"""The σ of the target, in object widths."""
TREES, POINTS, OFFSETS = 32, 40_000, 30
"""Up to 2,000 dots. All three grow with more."""
FLAT = 0.1
"""Nothing is counted where the contrast is below this share of that at the faintest dots."""


def learn(lesson: Lesson) -> Forest:
    """Grow more trees, from more points, the more dots there are to learn from."""
    samples, random = lesson.samples, lesson.random
    effort = float(np.clip((sum(len(sample.dots) for sample in samples) / 2000) ** 0.75, 1, 6))

    # A question is about a channel at an offset. The first ones look at the point itself.
    channels = channel_count(len(samples[0].planes))
    questions = np.zeros((channels + int(OFFSETS * effort**1.2), 3), np.int64)
    questions[:, 0] = np.arange(len(questions)) % channels
    offsets = random.normal(0, 0.7 * lesson.object_points, questions[channels:, 1:].shape)
    questions[channels:, 1:] = np.clip(np.rint(offsets), -MARGIN, MARGIN)

    count = int(np.clip(len(samples), *VIEWS))
    sigma, points = SPREAD * lesson.object_points, POINTS * effort
    flat = FLAT * at_faintest_dots(samples, lambda *given: contrast(filter_bank(*given)))
    draw = partial(_draw, questions=questions, sigma=sigma, flat=flat, random=random)
    drawn = [draw(blank, points / 400) for blank in blanks(samples, random)]
    for index, view in enumerate(crowded_views(lesson, count)):
        lesson.on_round(Round('filters', index))
        drawn.append(draw(view, points / count))
    values, residuals, weights = (np.concatenate(parts, axis=-1) for parts in zip(*drawn))
    weights /= weights.mean()
    edges = bin_edges(values[:channels, :: 1 + len(weights) // 4000])[questions[:, 0]]
    bins = np.array([binned(*pair) for pair in zip(values, edges)])

    trees = []
    for index in range(int(TREES * effort)):
        lesson.on_round(Round('trees', index))
        tries = random.integers(len(questions), size=(LEVELS, TRIES))
        tries[:, : TRIES // 3] %= channels
        asked, limits, leaves = grow_tree(bins, weights, residuals, tries, RATE)
        trees.append((questions[asked], edges[asked, limits], leaves))
    tests, thresholds, leaves = map(np.array, zip(*trees))
    return refit(Forest(tests, thresholds, leaves, flat), lesson, sigma)


def _draw(
    sample: Sample,
    count: float,
    questions: NDArray[np.int64],
    sigma: float,
    flat: float,
    random: np.random.Generator,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Draw points, most of them near dots. Return their values, targets and weights."""
    channels = filter_bank(sample.planes, sample.weights)
    inside = (sample.weights > 0) & (contrast(channels) > flat)
    target = (sample.truth(sigma) / np.where(inside, sample.weights, 1)).astype(np.float32)
    nearness = np.sqrt(target)
    chance = inside * (1 + 4 * nearness / (nearness.mean() + 1e-9))
    chance = np.minimum(chance * (count / max(chance.sum(), 1)), 1)
    y, x = np.nonzero(random.random(chance.shape, np.float32) < chance)
    steps = np.array(channels.strides) // channels.itemsize
    values = channels.take((questions @ steps)[:, None] + (y + MARGIN) * steps[1] + x + MARGIN)
    return values, target[y, x], (sample.weights[y, x] / chance[y, x]).astype(np.float32)
