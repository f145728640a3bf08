"""Classify the frames of folders, videos and bags: a table of answers, a run file, and visits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from mesa_vision.camera.frame import Frame
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.data.sequences.spans import restart
from mesa_vision.data.tables import stamp_text, write_table
from mesa_vision.jobs import Jobs
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.stream import PlaceResult
from mesa_vision.places.visits import Visit, find_visits
from mesa_vision.workflows.place_sources import Source, input_files
from mesa_vision.workflows.problems import Problems
from mesa_vision.workflows.runner import Runner

COLUMNS = 'image', 'stamp', 'label', 'confidence', 'source'


@dataclass(frozen=True)
class Classified:
    """A frame's result, without its pixels."""

    sequence: int
    """The index of the frame's sequence."""
    labelled: LabelledFrame
    result: PlaceResult
    readable: bool = True

    @property
    def stamp_ns(self) -> int | None:
        return self.labelled.frame.stamp_ns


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
    check_outputs([table_file, run_file, visits_file], inputs=[model_file, *input_files(sources)])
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
    return [
        frame.labelled.frame.name,
        stamp_text(frame.stamp_ns),
        answer.label,
        confidence,
        str(source),
    ]


def classify(
    model: PlaceModel, sequences: Sequence[Iterable[LabelledFrame]], jobs: Jobs, problems: Problems
) -> Iterator[Classified]:
    """Every frame gets a result, even one that cannot be read."""

    def with_labels(sequence: Iterable[LabelledFrame]) -> Iterator[tuple[Frame, LabelledFrame]]:
        return ((each.frame, each.without_pixels()) for each in sequence)

    openers = [partial(with_labels, sequence) for sequence in sequences]
    for done in Runner(places=model).run(openers, jobs, problems, 'classifying'):
        assert done.place
        yield Classified(done.sequence, done.extra, done.place, done.readable)


def load_model(path: Path, rewards: Mapping[str, float], unknown_prior: float | None) -> PlaceModel:
    """Open a model, and override the stored rewards and prior with those given."""
    model = PlaceModel.load(path)
    model.rewards = replace(model.rewards, **rewards)
    if unknown_prior is not None:
        model.unknown_prior = unknown_prior
    return model


def write_run_file(path: Path, frames: Iterable[Classified], temporal: bool) -> None:
    """Write the contest's format: a line of `frame-number label` for each frame, from 1."""
    with atomic_write(path, 'w') as file:
        for number, frame in enumerate(frames, 1):
            print(f'{number} {frame.result.answer(temporal).label}'.rstrip(), file=file)


def visits_in(categories: Sequence[str], frames: Sequence[Classified]) -> list[Visit]:
    """The visits of each sequence in turn. Their indices are those of `frames`."""
    visits, start = [], 0
    for _, sequence in groupby(frames, lambda frame: frame.sequence):
        observations = [frame.result.observation for frame in sequence]
        for visit in find_visits(categories, observations):
            visits.append(replace(visit, first=start + visit.first, last=start + visit.last))
        start += len(observations)
    return visits


def write_visits(
    path: Path, categories: Sequence[str], frames: Sequence[Classified], sources: Sequence[Path]
) -> None:
    """A row a visit. Where stamps cannot tell frames apart, `start` and `end` are their names."""
    timed = {}
    for number, sequence in groupby(frames, lambda frame: frame.sequence):
        stamps = [frame.stamp_ns for frame in sequence]
        known = [stamp for stamp in stamps if stamp is not None]
        timed[number] = len(known) == len(stamps) and restart(known) is None
    rows: list[list[Any]] = []
    for visit in visits_in(categories, frames):
        ends, number = (frames[visit.first], frames[visit.last]), frames[visit.first].sequence
        times = [stamp_text(end.stamp_ns) if timed[number] else end.labelled.name for end in ends]
        rows.append([*times, visit.category, round(visit.confidence, 4), str(sources[number])])
    width = 5 if len(sources) > 1 else 4
    header = ('start', 'end', 'category', 'confidence', 'source')[:width]
    write_table(path, header, (row[:width] for row in rows))
