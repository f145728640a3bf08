"""The handlers of the `place` commands: from options to workflows, and from results to output."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.cli.arguments import frame_options, jobs_of
from mesa_vision.cli.output import write_results
from mesa_vision.data.outputs import check_outputs, write_json
from mesa_vision.data.tables import stamp_text
from mesa_vision.places.decision import UNKNOWN_PRIOR, Rewards
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.places.model import PlaceModel
    from mesa_vision.workflows.place_sources import Source


def train(args: argparse.Namespace) -> None:
    """Train and save a model."""
    check_outputs([(args.output, 'places')], inputs=[*_training_files(args), Path(args.features)])

    from mesa_vision.places.training import train_places

    model = train_places(
        *_training_sources(args),
        features=args.features,
        rewards=Rewards(**args.rewards or {}),
        unknown_prior=UNKNOWN_PRIOR if args.unknown_prior is None else args.unknown_prior,
        jobs=jobs_of(args),
    )
    _save(args, model, [])


def add(args: argparse.Namespace) -> None:
    """Teach a model more, and save it. The output may be the model itself."""
    check_outputs([(args.output, 'places')], inputs=_training_files(args))

    from mesa_vision.places.training import add_places, check_addable

    model = _load(args)
    check_addable(model, str(args.model))
    new = add_places(model, *_training_sources(args), jobs=jobs_of(args))
    _save(args, new, model.training.get('data', []))


def predict(args: argparse.Namespace) -> int:
    """Print or write a table of answers, and perhaps one of visits."""
    from mesa_vision.workflows.place_predict import ANSWERS_KIND, RUN_KIND, classify, write_run_file
    from mesa_vision.workflows.place_sources import Source
    from mesa_vision.workflows.place_visits import VISITS_KIND, write_visits

    outputs = (args.csv, ANSWERS_KIND), (args.run_file, RUN_KIND), (args.visits, VISITS_KIND)
    check_outputs(outputs, inputs=[args.model, *args.sequences])
    model, jobs, problems, frames = _load(args), jobs_of(args), Problems(), []
    sources = [Source(jobs.working_folder / path, frame_options(args)) for path in args.sequences]
    width = 5 if len(sources) > 1 else 4

    def rows() -> Iterator[list[Any]]:
        for frame in classify(model, sources, jobs, problems):
            if args.run_file or args.visits:
                frames.append(frame)
            answer, source = frame.result.answer(args.temporal), args.sequences[frame.sequence]
            confidence = round(answer.confidence, 4) if frame.readable else None
            row = [frame.name, stamp_text(frame.stamp_ns), answer.label, confidence, str(source)]
            yield row[:width]

    header = ('image', 'stamp', 'label', 'confidence', 'source')[:width]
    if write_results(args.csv, header, rows(), lambda row: row[3] is not None, kind=ANSWERS_KIND):
        if args.run_file:
            write_run_file(args.run_file, frames, args.temporal)
        if args.visits:
            write_visits(args.visits, model.categories, frames, args.sequences)
    return problems.status


def evaluate(args: argparse.Namespace) -> int:
    """Score both tasks and the visits."""
    from mesa_vision.evaluation.places import describe_scores
    from mesa_vision.evaluation.visits import describe_visits
    from mesa_vision.reports.page import report_files
    from mesa_vision.workflows.place_evaluate import TASKS, report_places, score_results
    from mesa_vision.workflows.place_predict import RUN_KIND, classify, write_run_file

    report = report_files(args.report, 'places.html', 'time_line.png', 'confusion.png')
    outputs = [(args.json, 'JSON of task1'), (args.run_file, RUN_KIND), *report]
    check_outputs(outputs, [args.report], [args.model, *args.sequences, *(args.labels or ())])
    model, problems = _load(args), Problems()
    sources = _labelled(args, args.sequences, args.labels, '--labels')
    frames = list(classify(model, sources, jobs_of(args), problems))
    if not any(frame.readable for frame in frames):
        return problems.status
    scores = score_results(model.categories, frames)
    if args.json:
        write_json(args.json, scores)
    if args.run_file:
        write_run_file(args.run_file, frames, args.temporal)
    if args.report:
        title = f'{args.model} on {", ".join(map(str, args.sequences))}'
        report_places(args.report, title, model.categories, frames, scores, sources)
    print(describe_scores({task: scores[task] for task in TASKS}))
    print(f'\n{describe_visits(scores["visits"])}')
    return problems.status


def _load(args: argparse.Namespace) -> PlaceModel:
    from mesa_vision.workflows.place_predict import load_model

    return load_model(args.model, args.rewards or {}, args.unknown_prior)


def _save(args: argparse.Namespace, model: PlaceModel, earlier_data: list[str]) -> None:
    model.training['data'] = [*earlier_data, *(path.resolve().name for path in args.sequences)]
    model.save(args.output)
    print(f'{args.output}: {model.summary()}')


def _training_files(args: argparse.Namespace) -> list[Path]:
    lists = args.sequences, args.validation, args.labels, args.validation_labels
    return [path for paths in lists for path in paths or ()]


def _training_sources(args: argparse.Namespace) -> tuple[list[Source], list[Source]]:
    return (
        _labelled(args, args.sequences, args.labels, '--labels'),
        _labelled(args, args.validation or [], args.validation_labels, '--validation-labels'),
    )


def _labelled(
    args: argparse.Namespace, paths: list[Path], tables: list[Path] | None, option: str
) -> list[Source]:
    from mesa_vision.workflows.place_sources import labelled_sources

    paths = [jobs_of(args).working_folder / path for path in paths]
    return labelled_sources(paths, frame_options(args), tables or (), args.label_topic, option)
