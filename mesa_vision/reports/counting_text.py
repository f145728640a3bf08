"""The figures of `count evaluate` in words, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_FIGURES = (
    ('images', 'd', ''),
    ('mae', '.2f', 'mean absolute error of the count'),
    ('rmse', '.2f', 'root-mean-square error'),
    ('bias', '.2f', 'mean of predicted minus true'),
    ('mesa', '.2f', 'mean error in the worst box of an image'),
    ('mean_count', '.2f', 'mean of the true counts'),
    ('constant_mae', '.2f', 'error of always guessing the mean count of training'),
    ('coverage', '.0%', 'of the ok frames have the truth inside their 90% interval'),
    ('interval_width', '.2f', 'mean width of those intervals'),
    ('ok', '.0%', 'of the frames are like those of training'),
    ('unfamiliar', '.0%', 'are not, and are scored all the same'),
    ('no_view', '.0%', 'show nothing to count, and are not scored'),
    ('failed', '.0%', 'could not be read, and are not scored'),
)


def describe_errors(summary: Mapping[str, Any]) -> str:
    """The figures of `count evaluate` as a table for a person."""
    lines = [
        f'{key:<15}{summary[key]:>8{style}}  {meaning}'.rstrip()
        for key, style, meaning in _FIGURES
        if summary[key] is not None
    ]
    return '\n'.join([*lines, *caveats(summary)])


def caveats(summary: Mapping[str, Any]) -> list[str]:
    """What a reader of the figures must know."""
    said = []
    if summary['constant_mae'] is not None and summary['mae'] >= summary['constant_mae']:
        said.append('On these images the model is no better than a constant guess.')
    if summary['model_labelled']:
        said.append(
            'The dots of {model_labelled} of these {images} images are model-labelled and not '
            'checked: there the figures show agreement with that model, not with the truth.'
        )
    if summary['partly_dotted']:
        said.append(
            'In {partly_dotted} of these {images} images only the finished rectangle is scored, '
            'and has no interval.'
        )
    return [sentence.format(**summary) for sentence in said]
