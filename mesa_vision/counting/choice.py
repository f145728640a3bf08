"""`--features auto`: the forest where it is good enough, else the better of it and DINOv2."""

from __future__ import annotations

import logging
from collections.abc import Callable

import numpy as np

from mesa_vision.counting.candidate import Candidate
from mesa_vision.errors import DownloadError

logger = logging.getLogger(__name__)
GOOD_ENOUGH = 0.06
"""An error of this share of the mean count leaves too little to gain from a slower encoder."""
NEGLIGIBLE = 0.25
"""In objects: an error that is allowed on top of that share, unless objects are rare."""
CLEAR_LEAD = 1.5
"""A forest that errs this many times as much as DINOv2 is not tried under changes too."""


def choose_encoder(attempt: Callable[[str], Candidate]) -> tuple[Candidate, str]:
    """Validate encoders by name, under changes of light and scale too. Return the best, and why."""
    forest = attempt('forest')
    errors, mean_count = _errors_in_any_light(forest), float(np.mean(forest.validation.truths))
    if np.mean(errors) <= GOOD_ENOUGH * mean_count + min(NEGLIGIBLE, mean_count / 10):
        return forest, f'it errs by only {np.mean(errors):.2f}, in changed light too'
    logger.info(
        'The forest errs by %.2f on a mean count of %.1f: trying dinov2.', errors[0], mean_count
    )
    try:
        dinov2 = attempt('dinov2')
    except DownloadError as error:
        logger.warning('Using the forest, which is much worse on photographs: %s', error)
        return forest, 'dinov2 could not be downloaded'

    by_forest, by_dinov2, changes = errors[0], dinov2.validation.scores['mae'], ''
    if by_forest < CLEAR_LEAD * by_dinov2:
        by_forest, by_dinov2 = (
            _mean_error(forest, errors),
            _mean_error(dinov2, _errors_in_any_light(dinov2)),
        )
        changes = (
            'with changes of light, ' if forest.scene.fixed else 'with changes of light and scale, '
        )
    why = f'{changes}dinov2 errs by {by_dinov2:.2f} and the forest by {by_forest:.2f}'
    return (dinov2 if by_dinov2 < by_forest else forest), why


def _mean_error(candidate: Candidate, errors: list[float]) -> float:
    """Add the error at other scales, unless the view is fixed and never sees them."""
    if not candidate.scene.fixed:
        errors = [*errors, candidate.validation.error_when_changed(candidate.data, zoom=True)]
    return float(np.mean(errors))


def _errors_in_any_light(candidate: Candidate) -> list[float]:
    validation = candidate.validation
    return [validation.scores['mae'], validation.error_when_changed(candidate.data, zoom=False)]
