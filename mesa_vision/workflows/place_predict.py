"""A table of each frame's kind of room, for folders, videos and bags."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.tables import stamp_text
from mesa_vision.jobs import Jobs
from mesa_vision.workflows.place_batch import (
    RUN_KIND,
    Classified,
    classify,
    load_model,
    write_run_file,
)
from mesa_vision.workflows.place_sources import Source, input_files
from mesa_vision.workflows.place_visits import VISITS_KIND, write_visits
from mesa_vision.workflows.problems import Problems

COLUMNS = 'image', 'stamp', 'label', 'confidence', 'source'
TABLE_KIND = 'a table of image,stamp,label'


def predict_from_files(
    model_file: Path,
    sources: Sequence[Source],
    jobs: Jobs,
    problems: Problems,
    *,
    rewards: Mapping[str, float],
    unknown_prior: float | None,
    temporal: bool,
    table_file: Path | None,
    run_file: Path | None,
    visits_file: Path | None,
) -> tuple[Sequence[str], Iterator[list[Any]]]:
    """Return the table's header, and its rows as they come. None is an empty cell.

    The caller writes `table_file`. The other files are written after the last row, unless no frame
    could be read.
    """
    outputs = (table_file, TABLE_KIND), (run_file, RUN_KIND), (visits_file, VISITS_KIND)
    check_outputs(outputs, inputs=[model_file, *input_files(sources)])
    model = load_model(model_file, rewards, unknown_prior)
    paths = [source.path for source in sources]
    header = COLUMNS if len(sources) > 1 else COLUMNS[:-1]

    def rows() -> Iterator[list[Any]]:
        frames = []
        for frame in classify(model, sources, jobs, problems):
            if run_file or visits_file:
                frames.append(frame)
            yield _row(frame, temporal, paths[frame.sequence])[: len(header)]
        if any(frame.readable for frame in frames):
            if run_file:
                write_run_file(run_file, frames, temporal)
            if visits_file:
                write_visits(visits_file, model.categories, frames, paths)

    return header, rows()


def _row(frame: Classified, temporal: bool, source: Path) -> list[Any]:
    answer = frame.result.answer(temporal)
    confidence = round(answer.confidence, 4) if frame.readable else None
    return [frame.name, stamp_text(frame.stamp_ns), answer.label, confidence, str(source)]
