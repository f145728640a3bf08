"""From labelled sequences to a place model: encode the views, thin them, fit and calibrate."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mesa_vision.data.names import natural_key
from mesa_vision.data.sequences.categories import category_key, is_name, near_miss
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.places.backbones import Backbone, make_backbone
from mesa_vision.places.chain import Transitions
from mesa_vision.places.decision import UNKNOWN, UNKNOWN_PRIOR, Rewards, check_prior
from mesa_vision.places.encoding import CachedBackbone, EncodedFrame, as_views, encode_sequence
from mesa_vision.places.filter import SAME_VIEW, FilterSettings
from mesa_vision.places.fitting import fit_views
from mesa_vision.places.held_out import short_stays
from mesa_vision.places.model import PlaceModel

log = logging.getLogger(__name__)

Sequences = Sequence[Iterable[LabelledFrame]]

MOST_EMBEDDINGS = 2500
"""The size of the kernel matrix. Validation may have as many again."""


def train_places(
    sequences: Sequences,
    validation: Sequences | None = None,
    *,
    features: str | Path = 'dinov2',
    rewards: Rewards | None = None,
    unknown_prior: float = UNKNOWN_PRIOR,
    jobs: Jobs | None = None,
) -> PlaceModel:
    """Learn the categories of `sequences`. Validation frames only calibrate the probabilities."""
    check_prior(unknown_prior)
    model = _learn(make_backbone(features), None, sequences, validation or (), jobs or Jobs())
    name = Path(features).name
    return replace(model, features=name, rewards=rewards or Rewards(), unknown_prior=unknown_prior)


def add_places(
    model: PlaceModel,
    sequences: Sequences,
    validation: Sequences | None = None,
    *,
    jobs: Jobs | None = None,
) -> PlaceModel:
    """A model that has learned `sequences` beside the views that `model` keeps."""
    check_addable(model, 'this model')
    new = _learn(model.backbone, model, sequences, validation or (), jobs or Jobs())
    return replace(
        new, features=model.features, rewards=model.rewards, unknown_prior=model.unknown_prior
    )


def check_addable(model: PlaceModel, name: str) -> None:
    """Refuse a model that does not keep its views."""
    if model.views is None:
        raise InputError(
            f'{name} was trained in format version 1, which keeps too little to add to: train '
            'again with `place train`, on the old sequences and the new'
        )


def _learn(
    backbone: Backbone,
    earlier: PlaceModel | None,
    sequences: Sequences,
    validation: Sequences,
    jobs: Jobs,
) -> PlaceModel:
    cached = CachedBackbone(backbone)
    opened = [iter(frames) for frames in (*sequences, *validation)]  # This checks all the labels.
    encoded = [encode_sequence(cached, frames, jobs) for frames in opened]
    taught = [frame for frames in encoded[: len(sequences)] for frame in frames]
    categories = _categories(taught, earlier.categories if earlier else [])
    _name_new_labels(encoded[len(sequences) :], categories, 'only in validation, so unknown')

    history = earlier.training if earlier else {}
    views = as_views(cached, encoded, len(sequences), history.get('sequences', 0))
    if earlier and earlier.views:
        _name_new_labels(encoded[: len(sequences)], earlier.categories, 'a new category')
        views = earlier.views + views
    most = MOST_EMBEDDINGS // cached.embeddings
    training, checking = views[views.taught], views[~views.taught]
    views = training.thinned(categories, most) + checking.thinned(categories, most)
    scorer, calibrator, results = fit_views(views, categories)
    for name in short_stays(results):
        log.warning(
            '%s has few distinct views, from one short stay or from stays that look the same, and '
            'may not be recognised elsewhere: record another room of it for `place add`',
            name,
        )

    numbers = {category_key(name): number for number, name in enumerate(categories)}
    routes = [[(f.stamp, numbers.get(f.key)) for f in frames] for frames in encoded]
    transitions = Transitions.learn(routes, len(categories))
    if earlier:
        places = np.array([numbers[category_key(name)] for name in earlier.categories])
        transitions = transitions.including(earlier.transitions, places)
    counts = Counter(frame.key for frame in taught if frame.views)
    counts.update({category_key(k): n for k, n in history.get('frames_by_category', {}).items()})
    return PlaceModel(
        categories,
        backbone,
        scorer,
        calibrator,
        transitions,
        FilterSettings(same_view=SAME_VIEW * scorer.bandwidth),
        views=views,
        training={
            'sequences': history.get('sequences', 0) + len(encoded),
            'frames': history.get('frames', 0) + sum(bool(frame.views) for frame in taught),
            'frames_by_category': {name: counts[category_key(name)] for name in categories},
            'dwell_seconds': dict(zip(categories, transitions.dwell.tolist())),
        },
        validation=results,
    )


def _categories(frames: list[EncodedFrame], earlier: list[str]) -> list[str]:
    """Each category in its commonest spelling, or in that of the earlier model."""
    labelled = [frame for frame in frames if frame.key not in ('', UNKNOWN)]
    spellings = Counter(frame.label for frame in labelled if frame.views)
    names = {category_key(label): label for label, _ in reversed(spellings.most_common())}
    if unseen := [frame.label for frame in labelled if frame.key not in names]:
        raise InputError(f'every frame of {unseen[0]!r} is black, blown out or blank')
    if odd := [name for name in names.values() if not is_name(name)]:
        raise InputError(f'the category {odd[0]!r} has a control character')
    if earlier and not any(frame.views for frame in frames):
        raise InputError('there is nothing to add: no frame has a label and shows something')
    names |= {category_key(name): name for name in earlier}
    if len(names) < 2:
        found = f'only {", ".join(names.values())}' if names else 'none'
        raise InputError(
            f'training needs frames of two categories or more; the labels give {found}'
        )
    return sorted(names.values(), key=natural_key)


def _name_new_labels(sequences: list[list[EncodedFrame]], categories: list[str], fate: str) -> None:
    """Say what becomes of each label that is not a category, and warn if it may be a typo."""
    known = {'', UNKNOWN, *map(category_key, categories)}
    new = {f.key: f.label for frames in sequences for f in frames if f.key not in known}
    for label in new.values():
        if similar := near_miss(label, categories):
            log.warning('%r is %s: was %r meant?', label, fate, similar)
        else:
            log.info('%r is %s', label, fate)
