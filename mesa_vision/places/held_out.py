"""How each category did on views that were held out of training, in numbers and in words.

There are two tests, and a table that showed only one of them would mislead. Held-out stretches of
the taught rooms tell how well those rooms are recognised. Whole rooms that are held out tell what
to expect of a room that was not taught. That is harder, and needs a second room of the category.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.places.calibration import Doubles
from mesa_vision.places.decision import UNKNOWN, UNKNOWN_PRIOR, posterior
from mesa_vision.places.views import LabelledViews

Outcome = tuple[NDArray[Any], Doubles]
"""The indices of some held-out views, and their log odds."""

FEW_VIEWS = 60
"""A single stay with fewer distinct views than this is short."""
HEADER = 'category', 'rooms', 'right in its rooms', 'right in a new room', 'mistaken for'


def held_out_results(
    views: LabelledViews,
    categories: Sequence[str],
    distinct: NDArray[np.bool_],
    same_rooms: Outcome,
    other_rooms: Outcome,
) -> dict[str, Any]:
    """Summarise the likeliest answers, which may be 'unknown'.

    For a category with one room, the training views of `other_rooms` are stretches of that room.
    """
    classes, names = views.classes(categories), [*categories, UNKNOWN]
    (same, same_answers), (other, answers) = (
        (rows, posterior(log_odds, UNKNOWN_PRIOR).argmax(axis=1))
        for rows, log_odds in (same_rooms, other_rooms)
    )
    results = {}
    for number, name in enumerate(categories):
        own = views.areas[(classes == number) & distinct]
        areas, at_home = len(set(own)), same_answers[classes[same] == number]
        away = answers[(classes[other] == number) & ((areas > 1) | ~views.taught[other])]
        hardest = away if len(away) else at_home
        wrong = Counter(names[answer] for answer in hardest if answer != number).most_common(3)
        results[name] = {
            'areas': areas,
            'right_in_taught_rooms': float((at_home == number).mean()) if len(at_home) else None,
            'held_out_views': len(hardest),
            'right': float((hardest == number).mean()) if len(hardest) else None,
            'other_rooms': bool(len(away)),
            'confused_with': {answer: round(n / len(hardest), 3) for answer, n in wrong},
            'one_short_stay': areas == 1 and len(own) < FEW_VIEWS,
        }
    return {'by_category': results}


def held_out_table(results: Mapping[str, Any]) -> Iterator[str]:
    """The lines of a table for people to read, and advice where a new room would be missed."""
    rows, varied = [HEADER], []
    for name, result in results.get('by_category', {}).items():
        away = result['right'] if result['other_rooms'] else None
        at_home = result.get('right_in_taught_rooms', result['right'] if away is None else None)
        shares = ['not tried' if share is None else f'{share:.0%}' for share in (at_home, away)]
        if away is not None:
            shares[1] += f' of {result["held_out_views"]}'
            varied += [name] * (away < 0.5 < (at_home or 0))
        confused = result['confused_with'].items()
        mistakes = [f'{other} {share:.0%}' for other, share in confused if share > 0.005]
        rows.append((name, str(result['areas']), shares[0], shares[1], ', '.join(mistakes)))
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows if rows[1:] else ():
        yield '  '.join(map(str.ljust, row, widths)).rstrip()
    for name in varied:
        yield f'The rooms of {name} differ: it knows those taught, but may miss others. Teach more.'


def short_stays(results: Mapping[str, Any]) -> list[str]:
    """The categories that were taught from one short stay."""
    return [name for name, each in results['by_category'].items() if each['one_short_stay']]
