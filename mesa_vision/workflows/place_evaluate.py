"""Score a place model's results against their labels, and report them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.evaluation.places import score_places
from mesa_vision.workflows.place_predict import Classified

log = logging.getLogger(__name__)

TASKS = {'task1': False, 'task2': True}
"""Whether each task may use earlier frames."""


def score_tasks(categories: Sequence[str], frames: Sequence[Classified]) -> dict[str, Any]:
    """The scores of both tasks."""
    truths = [frame.truth for frame in frames]
    if unlabelled := truths.count(None):
        log.info('%d of %d frames have no label, and are not scored', unlabelled, len(truths))
    stamps = [None if frame.stamp_ns is None else frame.stamp_ns / 1e9 for frame in frames]
    return {
        task: score_places(categories, truths, [f.result.answer(temporal) for f in frames], stamps)
        for task, temporal in TASKS.items()
    }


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
    )
    log.info('wrote %s', page)
