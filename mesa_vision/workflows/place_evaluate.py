"""Score a place model's results against their labels, and report them."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from mesa_vision.data.outputs import check_outputs, record_outputs, write_json
from mesa_vision.evaluation.places import score_places
from mesa_vision.evaluation.visits import score_visits
from mesa_vision.jobs import Jobs
from mesa_vision.places.chain import PERIOD
from mesa_vision.reports.places import place_report_files, write_place_report
from mesa_vision.workflows.place_predict import (
    Classified,
    classify,
    load_model,
    visits_in,
    write_run_file,
)
from mesa_vision.workflows.place_sources import Source, input_files
from mesa_vision.workflows.problems import Problems

log = logging.getLogger(__name__)

TASKS = {'task1': False, 'task2': True}
"""Whether each task may use earlier frames."""


def evaluate_from_files(
    model_file: Path,
    sources: Sequence[Source],
    jobs: Jobs,
    problems: Problems,
    *,
    rewards: Mapping[str, float],
    unknown_prior: float | None,
    temporal: bool,
    json_file: Path | None,
    run_file: Path | None,
    report_folder: Path | None,
) -> dict[str, Any] | None:
    """Return the scores and write those outputs that are asked for. None: every frame failed.

    `temporal` says which task's answers go into the run file.
    """
    outputs = [json_file, run_file, *place_report_files(report_folder)]
    check_outputs(outputs, [report_folder], [model_file, *input_files(sources)])
    model = load_model(model_file, rewards, unknown_prior)
    opened = list(map(iter, sources))  # This checks all the labels.
    frames = list(classify(model, opened, jobs, problems))
    if not any(frame.readable for frame in frames):
        return None
    scores = score_results(model.categories, frames)
    if json_file:
        write_json(json_file, scores)
    if run_file:
        write_run_file(run_file, frames, temporal)
    if report_folder:
        page = write_place_report(
            report_folder,
            title=f'{model_file} on {", ".join(str(source.path) for source in sources)}',
            categories=model.categories,
            truths=[frame.labelled.category for frame in frames],
            task1=[frame.result.alone for frame in frames],
            task2=[frame.result for frame in frames],
            scores=scores,
            frames=(labelled for source in sources for labelled in source),
            explain=model.explain,
            seconds=_elapsed(frames),
            visits=visits_in(model.categories, frames),
        )
        record_outputs(report_folder)
        log.info('wrote %s', page)
    return scores


def score_results(categories: Sequence[str], frames: Sequence[Classified]) -> dict[str, Any]:
    """The scores of both tasks, and of the visits."""
    truths, seconds = [frame.labelled.category for frame in frames], _elapsed(frames)
    if unlabelled := truths.count(None):
        log.info('%d of %d frames have no label, and are not scored', unlabelled, len(truths))
    scores = {
        task: score_places(categories, truths, [f.result.answer(temporal) for f in frames], seconds)
        for task, temporal in TASKS.items()
    }
    live = [frame.result.visit.category if frame.result.visit else '' for frame in frames]
    visits, sequences = visits_in(categories, frames), [frame.sequence for frame in frames]
    return scores | {'visits': score_visits(categories, truths, visits, live, seconds, sequences)}


def _elapsed(frames: Sequence[Classified]) -> list[float]:
    """Seconds from the first frame, with each sequence following on from the one before."""

    def step(earlier: Classified, later: Classified) -> float:
        if earlier.sequence != later.sequence or earlier.stamp_ns is None or later.stamp_ns is None:
            return PERIOD
        seconds = (later.stamp_ns - earlier.stamp_ns) / 1e9
        return seconds if seconds >= 0 else PERIOD

    return list(accumulate((step(*pair) for pair in pairwise(frames)), initial=0.0))
