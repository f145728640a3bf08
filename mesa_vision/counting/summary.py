"""What training tells the user of a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

FEW_IMAGES = 4
USEFUL = 0.9
"""A model must err less than this share of what a constant guess does."""


def in_words(training: Mapping[str, Any], validation: Mapping[str, Any]) -> str:
    """Say what was learnt, with which encoder and why, and how it compares with a constant."""
    lines = ['learned from {dots} dots in {images} image(s)'.format(**training)]
    if training.get('features') != 'dinov2':  # It takes its scale from the dots' spacing.
        lines[0] += ', as objects about {object_size:.0f} pixels wide'.format(**training)
    if 'why' in training:
        lines.append('Chose {features}: {why}.'.format(**training))
    guess = validation.get('constant_mae')
    lines.append(
        'Validation: mean absolute error {mae:.2f} on a mean count of {mean_count:.1f}'.format(
            **validation
        )
        + ('' if guess is None else f'; a constant guess errs by {guess:.2f}')
        + ' ({on}: {images})'.format(**validation)
    )
    if guess is not None and validation['mae'] > USEFUL * guess:
        lines.append(
            'The model is no better than guessing one number for every image. Dot more images, '
            'with both more and fewer objects in them.'
        )
    if validation['images'] < FEW_IMAGES:
        lines.append(
            'So few images give only a rough error: confirm it with `count evaluate` on others.'
        )
    return '\n'.join(lines)
