"""Score a place model's results against their labels, and report them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.evaluation.places import score_places
from mesa_vision.evaluation.visits import score_visits
from mesa_vision.places.chain import PERIOD
from mesa_vision.workflows.place_predict import Classified
from mesa_vision.workflows.place_visits import visits_in

log = logging.getLogger(__name__)

TASKS = {'task1': False, 'task2': True}
"""Whether each task may use earlier frames."""


def score_results(categories: Sequence[str], frames: Sequence[Classified]) -> dict[str, Any]:
    """The scores of both tasks, and of the visits."""
    truths, seconds = [frame.truth for frame in frames], _elapsed(frames)
    if unlabelled := truths.count(None):
        log.info('%d of %d frames have no label, and are not scored', unlabelled, len(truths))
    scores = {
        task: score_places(categories, truths, [f.result.answer(temporal) for f in frames], seconds)
        for task, temporal in TASKS.items()
    }
    live = [frame.result.visit.category if frame.result.visit else '' for frame in frames]
    visits, sequences = visits_in(categories, frames), [frame.sequence for frame in frames]
    return scores | {'visits': score_visits(categories, truths, visits, live, seconds, sequences)}


def report_places(
    folder: Path,
    title: str,
    categories: Sequence[str],
    frames: Sequence[Classified],
    scores: dict[str, Any],
    sequences: Sequence[Iterable[LabelledFrame]],
) -> None:
    """Write the report. The sequences are read again for its pictures."""
    from mesa_vision.reports.places import write_place_report

    page = write_place_report(
        folder,
        title=title,
        categories=categories,
        truths=[frame.truth for frame in frames],
        task1=[frame.result.alone for frame in frames],
        task2=[frame.result for frame in frames],
        scores=scores,
        frames=(labelled.frame for sequence in sequences for labelled in sequence),
        seconds=_elapsed(frames),
        visits=visits_in(categories, frames),
    )
    log.info('wrote %s', page)


def _elapsed(frames: Sequence[Classified]) -> list[float]:
    """Seconds from the first frame, with each sequence following on from the one before."""

    def step(earlier: Classified, later: Classified) -> float:
        if earlier.sequence != later.sequence or earlier.stamp_ns is None or later.stamp_ns is None:
            return PERIOD
        seconds = (later.stamp_ns - earlier.stamp_ns) / 1e9
        return seconds if seconds >= 0 else PERIOD

    return list(accumulate((step(*pair) for pair in pairwise(frames)), initial=0.0))
