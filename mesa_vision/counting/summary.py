"""What training tells the user of a model, and the likely cause if it is no good."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mesa_vision.counting.encoders.base import Trained
from mesa_vision.counting.sample import Sample, TrainingSet
from mesa_vision.counting.trust.interval import FEWEST_IMAGES

USEFUL = 0.9
"""A model must err less than this share of what a constant guess does."""
DOUBLED = 0.25
"""This share of the dots, or more, must have a twin before the advice speaks of doubled dots."""
STEADY = 0.08
"""Counts hardly vary if a constant guess errs by less than this share of them."""
FEW_EXAMPLES, FEW_SCENES = 30, 8
"""A class with fewer dots than the first number, or fewer images than the second, has too few."""


def in_words(training: Mapping[str, Any], validation: Mapping[str, Any]) -> str:
    """Say what was learnt, with which encoder and why, and how it compares with a constant."""
    lines = ['learned from {dots} dots in {images} image(s)'.format(**training)]
    if training.get('features') != 'dinov2':  # It takes its scale from the dots' spacing.
        lines[0] += ', as objects about {object_size:.0f} pixels wide'.format(**training)
    if 'why' in training:
        lines.append('Chose {features}: {why}.'.format(**training))
    lines.append(f'Validation: {_errors(validation)} ({validation["on"]}: {validation["images"]})')
    if len(classes := validation.get('classes', {})) > 1:
        lines += [f'  {name}: {_errors(scores)}' for name, scores in classes.items()]
    if 'advice' in training:
        lines.append(training['advice'])
    if validation['images'] < FEWEST_IMAGES:
        lines.append(
            'So few images give only a rough error: confirm it with `count evaluate` on others.'
        )
    return '\n'.join(lines)


def advice(
    validation: Mapping[str, Any], classes: Sequence[str], trained: Trained, data: TrainingSet
) -> str:
    """Name the likely cause for each class that is no better than a guess, if there is any."""
    sentences = []
    for index, name in enumerate(classes):
        scores = validation['classes'].get(name)
        if not scores or not scores['mean_count']:
            sentences.append(f'No held-out image has a dot of {name}, so its error is unknown.')
        elif scores['constant_mae'] is not None and scores['mae'] > USEFUL * scores['constant_mae']:
            subject = 'The model' if len(classes) == 1 else f'The count of {name}'
            cause = _likely_cause(index, scores, trained, data)
            sentences.append(
                f'{subject} is no better than guessing one number for every image. {cause}'
            )
    return '\n'.join(sentences)


def _errors(scores: Mapping[str, Any]) -> str:
    guess = scores.get('constant_mae')
    text = 'mean absolute error {mae:.2f} on a mean count of {mean_count:.1f}'.format(**scores)
    return text if guess is None else f'{text}; a constant guess errs by {guess:.2f}'


def _likely_cause(
    index: int, scores: Mapping[str, Any], trained: Trained, data: TrainingSet
) -> str:
    samples = [sample for sample in data.samples if sample.known[index]]
    dots = sum(int(sample.counts[index]) for sample in samples)
    gaps = np.concatenate([_gaps(sample, index) for sample in samples])
    # A twin is much nearer than the next dot after it, and nearer than half an object.
    twins = (gaps[:, 0] < gaps[:, 1] / 3) & (
        gaps[:, 0] < max(data.object_points, 3 * trained.spread) / 2
    )
    if twins.sum() >= max(DOUBLED * dots, 4):
        return (
            f'{twins.mean():.0%} of the dots have another very close by, so objects are probably '
            'dotted twice: leave one dot on each.'
        )
    if scores['constant_mae'] < STEADY * scores['mean_count']:
        return (
            'The counts hardly vary, so that guess is hard to beat: dot images with both more '
            'and fewer objects in them.'
        )
    if dots < FEW_EXAMPLES or len({sample.group for sample in samples}) < FEW_SCENES:
        return (
            f'{dots} dots in {len(samples)} image(s) are too few examples: dot more images that '
            'differ from each other.'
        )
    return (
        'It does not find the objects where the dots are. They may be on different parts of the '
        'objects, or some objects may lack one: check them with `count inspect --report`, and dot '
        'more images.'
    )


def _gaps(sample: Sample, index: int) -> Any:
    """Return the distances from each dot of a class to the two nearest others."""
    from scipy.spatial import cKDTree

    dots = sample.dots[sample.classes == index]
    return cKDTree(dots).query(dots, [2, 3])[0] if len(dots) else np.empty((0, 2))
