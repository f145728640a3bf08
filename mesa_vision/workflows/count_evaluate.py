"""Compare a counter with dots that it has not seen."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.count import NO_VIEW
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.dotted import Dotted, read_dotted
from mesa_vision.data.export import match_dots
from mesa_vision.data.outputs import check_outputs, write_json
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError
from mesa_vision.evaluation.counting import (
    constant_guess,
    score_count,
    status_shares,
    summarise,
    summarise_trust,
)
from mesa_vision.jobs import Jobs
from mesa_vision.reports.counting import Case, CountingReport
from mesa_vision.workflows.count_batch import count_sequences, with_status_warning
from mesa_vision.workflows.count_data import as_mounted
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count

SCORES_KIND = 'the scores of a counter'

log = logging.getLogger(__name__)


def evaluate_from_files(
    model_file: Path,
    data: Sequence[Path],
    jobs: Jobs,
    problems: Problems,
    *,
    dots: Sequence[Path] = (),
    label: str | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    json_file: Path | None = None,
    report_folder: Path | None = None,
) -> dict[str, Any] | None:
    """Return the scores and write those outputs that are asked for. None: every frame failed.

    `data` holds dotted folders, or else recordings with a dotted export each in `dots`.
    """
    outputs = [(json_file, SCORES_KIND), *CountingReport.files(report_folder)]
    check_outputs(outputs, [report_folder], [model_file, *data, *dots])
    _check_dots(data, dots)
    model = DensityModel.load(model_file)
    label, here = label or model.training.get('label'), jobs.working_folder
    sequences = [
        partial(_frames, here / path, export and here / export, label, options, model.needs_order)
        for path, export in zip_longest(data, dots)
    ]
    score = partial(_score, model, bool(report_folder))
    results = count_sequences(model, sequences, score, jobs, problems)

    report, statuses = CountingReport(), Counter[str]()
    for result in with_status_warning(each for each in results if each.extra is not None):
        statuses[result.status] += 1
        if result.value:
            report.add(result.value)
        elif result.status == NO_VIEW:
            report.unseen.append((result.name, result.reason))
    if problems.status and not report.scores:
        return None

    summary = summarise(report.scores) | summarise_trust(report.scores, constant_guess(model))
    summary |= status_shares(statuses)
    if json_file:
        write_json(json_file, summary, kind=SCORES_KIND)
    if report_folder:
        title = f'{model_file} on {", ".join(map(str, data))}'
        page = report.write(report_folder, summary, title=title, problems=problems.causes)
        log.info('wrote %s', page)
    return summary


def _check_dots(data: Sequence[Path], dots: Sequence[Path]) -> None:
    if dots and len(dots) != len(data):
        raise InputError(f'give one --dots for each bag: {len(dots)} for {len(data)}')
    for path in data:
        if not dots and is_bag(path):
            raise InputError(f'{path}: a bag has no dots: `export` it, dot that, and give --dots')


def _frames(
    path: Path, export: Path | None, label: str | None, options: FrameOptions, in_order: bool
) -> Iterator[tuple[Frame, Dotted | None]]:
    """The frames to count. Those without dots only give a video model their motion."""
    images = (
        match_dots(read_frames(path, options), export, label)
        if export
        else as_mounted(read_dotted(path, label=label, split='test'), options)
    )
    for image in images:
        if image.dots is not None:
            yield image.frame, replace(image, frame=Frame(None, name=image.frame.name))
        elif in_order:
            yield image.frame, None


def _score(
    model: DensityModel, to_draw: bool, frame: Frame, truth: Dotted | None, count: Count
) -> Case | None:
    if truth is None or truth.dots is None:
        return None
    score = score_count(model, truth, count)
    return Case(score, frame.left, truth.dots, count.grid, count.mask) if to_draw else Case(score)
