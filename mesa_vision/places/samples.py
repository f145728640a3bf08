"""Encode the labelled frames of training sequences, and keep only what fitting needs."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.jobs import Jobs
from mesa_vision.places.backbones import Encoding, encode_views
from mesa_vision.places.cache import CachedBackbone
from mesa_vision.places.examples import Examples
from mesa_vision.progress import progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """A frame without its pixels."""

    stamp: float | None
    label: str
    key: str
    """What all spellings of the label share."""
    area: str | None
    views: list[Encoding]
    """Empty for a frame that is blank or has no label."""
    problem: str


def encode_sequence(
    backbone: CachedBackbone, frames: Iterable[LabelledFrame], jobs: Jobs
) -> list[Sample]:
    """A sample for each frame. Says how many frames are of no use."""
    samples = list(progress(jobs.map(partial(_sample, backbone), frames), 'embedding'))
    for problem in filter(None, (sample.problem for sample in samples)):
        log.warning('%s: using the other camera', problem)
    if unlabelled := sum(not sample.label for sample in samples):
        log.info('%d of %d frames have no label, and are left out', unlabelled, len(samples))
    if blank := sum(bool(sample.label) and not sample.views for sample in samples):
        log.warning('%d of %d frames are blank, and are left out', blank, len(samples))
    return samples


def _sample(backbone: CachedBackbone, labelled: LabelledFrame) -> Sample:
    label = ' '.join((labelled.category or '').split())
    views, problem = encode_views(backbone, labelled.frame) if label else ([], '')
    return Sample(labelled.frame.stamp, label, category_key(label), labelled.area, views, problem)


def as_examples(
    backbone: CachedBackbone, sequences: list[list[Sample]], taught: int, first_number: int
) -> Examples:
    """The views of all the sequences, of which the first `taught` are to be learned.

    Where the labels name no area, each stay in a category is taken as one.
    """
    rows = []
    for number, samples in enumerate(sequences):
        stays = groupby((sample for sample in samples if sample.views), lambda sample: sample.key)
        for stay, (_, group) in enumerate(stays):
            for sample in group:
                area = category_key(sample.area or f'{first_number + number}/{stay}')
                rows += [(view, sample.label, area, number < taught) for view in sample.views]
    views, labels, areas, learned = zip(*rows) if rows else ((),) * 4
    embeddings = np.array([view.embeddings for view in views], np.float16)
    patches = np.array([view.patches for view in views], np.int8)
    return Examples(
        embeddings.reshape(len(rows), backbone.embeddings, backbone.length),
        patches.reshape(len(rows), *backbone.patches),
        np.array(labels, str),
        np.array(areas, str),
        np.array(learned, bool),
    )
