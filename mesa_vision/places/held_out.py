"""How each category did on views that were held out of training, in numbers and in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.places.calibration import Doubles
from mesa_vision.places.decision import UNKNOWN, UNKNOWN_PRIOR, posterior
from mesa_vision.places.examples import Examples

FEW_VIEWS = 60
"""A single stay with fewer distinct views than this is short."""


def held_out_results(
    examples: Examples,
    categories: Sequence[str],
    distinct: NDArray[np.bool_],
    rows: NDArray[Any],
    log_odds: Doubles,
) -> dict[str, Any]:
    """Summarise the likeliest answers for these rows of `examples`, which may be 'unknown'."""
    classes, names = examples.classes(categories), [*categories, UNKNOWN]
    answers = posterior(log_odds, UNKNOWN_PRIOR).argmax(axis=1)
    results = {}
    for number, name in enumerate(categories):
        own, tried = examples.areas[(classes == number) & distinct], classes[rows] == number
        areas, other_rooms = len(set(own)), tried & ~examples.taught[rows]
        if areas == 1 and other_rooms.any():
            tried = other_rooms
        wrong = Counter(names[answer] for answer in answers[tried] if answer != number)
        views = int(tried.sum())
        results[name] = {
            'areas': areas,
            'held_out_views': views,
            'right': 1 - wrong.total() / views if views else None,
            'other_rooms': areas > 1 or bool(other_rooms.any()),
            'confused_with': {other: round(n / views, 3) for other, n in wrong.most_common(3)},
            'one_short_stay': areas == 1 and len(own) < FEW_VIEWS,
        }
    return {'by_category': results}


def held_out_rows(results: Mapping[str, Any]) -> Iterator[list[str]]:
    """A table for people to read, with its header."""
    yield ['category', 'rooms', 'held-out views right', 'mistaken for']
    for name, result in results.get('by_category', {}).items():
        if result['right'] is None:
            right = 'not tried'
        else:
            right = f'{result["right"]:.0%} of {result["held_out_views"]}'
            right += '' if result['other_rooms'] else ', but of the same stay'
        mistakes = [f'{other} {share:.0%}' for other, share in result['confused_with'].items()]
        yield [name, str(result['areas']), right, ', '.join(mistakes)]


def short_stays(results: Mapping[str, Any]) -> list[str]:
    """The categories that were taught from one short stay."""
    return [name for name, each in results['by_category'].items() if each['one_short_stay']]
