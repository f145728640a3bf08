"""How well visits, found afterwards or announced live, match the labelled stays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from statistics import median
from typing import Any

from mesa_vision.evaluation.places import expected_labels
from mesa_vision.places.visits import Visit


def score_visits(
    categories: Sequence[str],
    truths: Sequence[str | None],
    visits: Sequence[Visit],
    live: Sequence[str],
    seconds: Sequence[float],
    sequences: Sequence[int],
) -> dict[str, Any]:
    """Each frame has a truth, the category last announced ('' for none), a time and a sequence.

    A stay is a run of labelled frames with one right answer: two untaught rooms in a row are one.
    """
    expected = expected_labels(truths, categories)
    labelled = [index for index, label in enumerate(expected) if label]
    stays = [list(run) for _, run in groupby(labelled, lambda i: (sequences[i], expected[i]))]
    right = sum(expected[visit.first : visit.last + 1].count(visit.category) for visit in visits)
    hits = ([index for index in stay if live[index] == expected[index]] for stay in stays)
    delays = [seconds[hit[0]] - seconds[stay[0]] for stay, hit in zip(stays, hits) if hit]
    return {
        'stays': len(stays),
        'found': len(visits),
        'frames_right': right / len(labelled),
        'announced': sum(bool(label) for (_, label), _ in groupby(zip(sequences, live))),
        'never_announced': len(stays) - len(delays),
        'median_delay_seconds': median(delays) if delays else None,
    }


def describe_visits(scores: Mapping[str, Any]) -> str:
    """The scores as two lines of text."""
    delay = scores['median_delay_seconds']
    late = '' if delay is None else f', a median of {delay:.1f} s late'
    return (
        'visits: {found} for {stays} stays; {frames_right:.1%} of frames lie in a visit of the '
        'right category\nlive visits: {announced}{late}; {never_announced} stays never announced'
    ).format(**scores, late=late)
