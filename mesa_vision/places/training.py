"""From labelled sequences to a place model."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.names import natural_key
from mesa_vision.data.sequences.categories import category_key, is_name
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.places.backbones import make_backbone
from mesa_vision.places.cache import CachedBackbone
from mesa_vision.places.chain import Habits
from mesa_vision.places.decision import UNKNOWN, UNKNOWN_PRIOR, Rewards
from mesa_vision.places.exemplars import mean_distance
from mesa_vision.places.filter import Memory
from mesa_vision.places.fitting import Views, fit_views
from mesa_vision.places.model import PlaceModel, check_prior, embed_views
from mesa_vision.progress import progress

log = logging.getLogger(__name__)

SAME_VIEW = 0.1
"""Views nearer than this share of the mean distance in training are one view."""


@dataclass(frozen=True)
class _Sample:
    """What is kept of a frame."""

    stamp: float | None
    label: str
    area: str | None
    embeddings: list[Any]
    problem: str = ''

    @property
    def key(self) -> str:
        return category_key(self.label)


def train_places(
    sequences: Sequence[Iterable[LabelledFrame]],
    validation: Sequence[Iterable[LabelledFrame]] | None = None,
    *,
    features: str | Path = 'dinov2',
    rewards: Rewards | None = None,
    unknown_prior: float = UNKNOWN_PRIOR,
    jobs: Jobs | None = None,
) -> PlaceModel:
    """Learn the categories of `sequences`. Validation frames only calibrate the probabilities."""
    check_prior(unknown_prior)
    backbone = CachedBackbone(make_backbone(features))
    taught = [_embed(backbone, visits, jobs or Jobs()) for visits in sequences]
    checked = [_embed(backbone, visits, jobs or Jobs()) for visits in validation or ()]
    categories = _categories(taught)

    # Classes: the categories, then 'unknown', then each category that only validation has.
    classes = {category_key(name): index for index, name in enumerate(categories)}
    tracks = [[(s.stamp, classes.get(s.key)) for s in samples] for samples in taught + checked]
    habits = Habits.learn(tracks, len(categories))
    classes[UNKNOWN] = len(categories)
    new = {s.key: s.label for samples in checked for s in samples if s.key and s.key not in classes}
    classes |= {key: len(classes) + index for index, key in enumerate(new)}
    if new:
        log.info('only in validation, so examples of unknown: %s', ', '.join(new.values()))

    training = _views(taught, classes, backbone.length)
    held_out = _views(checked, classes, backbone.length)
    exemplars, odds, result = fit_views(training, held_out, len(categories))
    frames = Counter(s.key for samples in taught for s in samples if s.embeddings)
    return PlaceModel(
        categories,
        backbone.backbone,
        exemplars,
        odds,
        habits,
        Memory(same_view=SAME_VIEW * mean_distance(training.embeddings)),
        Path(features).name,
        rewards or Rewards(),
        unknown_prior,
        training={
            'frames': frames.total(),
            'frames_by_category': {name: frames[category_key(name)] for name in categories},
            'dwell_seconds': dict(zip(categories, habits.dwell.tolist())),
        },
        validation=result,
    )


def _embed(backbone: CachedBackbone, visits: Iterable[LabelledFrame], jobs: Jobs) -> list[_Sample]:
    samples = list(progress(jobs.map(partial(_sample, backbone), visits), 'embedding'))
    for problem in filter(None, (sample.problem for sample in samples)):
        log.warning('%s: using the other camera', problem)
    if unlabelled := sum(not sample.label for sample in samples):
        log.info('%d of %d frames have no label, and are left out', unlabelled, len(samples))
    if blank := sum(bool(sample.label) and not sample.embeddings for sample in samples):
        log.warning('%d of %d frames are blank, and are left out', blank, len(samples))
    return samples


def _sample(backbone: CachedBackbone, visit: LabelledFrame) -> _Sample:
    sample = _Sample(visit.frame.stamp, ' '.join((visit.category or '').split()), visit.area, [])
    if not sample.label:
        return sample
    embeddings, problem = embed_views(backbone, visit.frame)
    return replace(sample, embeddings=[row for rows in embeddings for row in rows], problem=problem)


def _categories(sequences: list[list[_Sample]]) -> list[str]:
    """Each category in its commonest spelling."""
    labelled = [s for samples in sequences for s in samples if s.key not in ('', UNKNOWN)]
    spellings = Counter(s.label for s in labelled if s.embeddings)
    names = {category_key(label): label for label, _ in reversed(spellings.most_common())}
    if unseen := [s.label for s in labelled if s.key not in names]:
        raise InputError(f'every frame of {unseen[0]!r} is black, blown out or blank')
    if odd := [name for name in names.values() if not is_name(name)]:
        raise InputError(f'the category {odd[0]!r} has a control character')
    if len(names) < 2:
        found = f'only {", ".join(names.values())}' if names else 'none'
        raise InputError(
            f'training needs frames of two categories or more; the labels give {found}'
        )
    return sorted(names.values(), key=natural_key)


def _views(sequences: list[list[_Sample]], classes: dict[str, int], length: int) -> Views:
    """Where the labels name no area, each stay in a category is taken as one."""
    embeddings, numbers, areas = [], [], []
    for number, samples in enumerate(sequences):
        stays = groupby((s for s in samples if s.embeddings), key=lambda s: s.key)
        for stay, (key, group) in enumerate(stays):
            for sample in group:
                embeddings += sample.embeddings
                numbers += [classes[key]] * len(sample.embeddings)
                areas += [category_key(sample.area or f'{number}/{stay}')] * len(sample.embeddings)
    # In the order of their names, the rooms of one floor tend to be held out together.
    order = {area: index for index, area in enumerate(sorted(set(areas), key=natural_key))}
    return Views(
        np.array(embeddings, np.float32).reshape(-1, length),
        np.array(numbers, np.int64),
        np.array([order[area] for area in areas], np.int64),
    )
