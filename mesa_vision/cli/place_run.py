"""The handlers of the `place` commands: from options to workflows, and from results to output."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.cli.arguments import frame_options, jobs_of, shared_path
from mesa_vision.cli.output import write_results
from mesa_vision.data.outputs import check_outputs, write_json
from mesa_vision.data.tables import stamp_text
from mesa_vision.places.decision import UNKNOWN_PRIOR, Rewards
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.workflows.place_sources import Source


def train(args: argparse.Namespace) -> None:
    """Train and save a model."""
    inputs = [*args.sequences, *(args.validation or ()), Path(args.features)]
    tables = [*(args.labels or ()), *(args.validation_labels or ())]
    check_outputs([args.output], inputs=inputs + tables)

    from mesa_vision.places.training import train_places

    model = train_places(
        _labelled(args, args.sequences, args.labels, '--labels'),
        _labelled(args, args.validation or [], args.validation_labels, '--validation-labels'),
        features=args.features,
        rewards=Rewards(**args.rewards or {}),
        unknown_prior=UNKNOWN_PRIOR if args.unknown_prior is None else args.unknown_prior,
        jobs=jobs_of(args),
    )
    model.training['data'] = [path.resolve().name for path in args.sequences]
    model.save(args.output)
    print(f'{args.output}: {model.summary()}')


def predict(args: argparse.Namespace) -> int:
    """Print or write a table of answers."""
    check_outputs([args.csv, args.run_file], inputs=[args.model, *args.sequences])

    from mesa_vision.workflows.place_predict import classify, load_model, write_run_file
    from mesa_vision.workflows.place_sources import Source

    model, problems = load_model(args.model, args.rewards or {}, args.unknown_prior), Problems()
    sources = [Source(shared_path(args, path), frame_options(args)) for path in args.sequences]
    labels = []

    def rows() -> Iterator[list[Any]]:
        for frame in classify(model, sources, jobs_of(args), problems):
            answer = frame.result.answer(args.temporal)
            if args.run_file:
                labels.append(answer.label)
            confidence = round(answer.confidence, 4) if frame.readable else None
            yield [frame.name, stamp_text(frame.stamp_ns), answer.label, confidence]

    if write_results(args.csv, ('image', 'stamp', 'label', 'confidence'), rows()) and args.run_file:
        write_run_file(args.run_file, labels)
    return problems.status


def evaluate(args: argparse.Namespace) -> int:
    """Score both tasks."""
    inputs = [args.model, *args.sequences, *(args.labels or ())]
    check_outputs([args.json, args.run_file], [args.report], inputs)

    from mesa_vision.evaluation.places import describe_scores
    from mesa_vision.workflows.place_evaluate import report_places, score_tasks
    from mesa_vision.workflows.place_predict import classify, load_model, write_run_file

    model, problems = load_model(args.model, args.rewards or {}, args.unknown_prior), Problems()
    sources = _labelled(args, args.sequences, args.labels, '--labels')
    frames = list(classify(model, sources, jobs_of(args), problems))
    if not any(frame.readable for frame in frames):
        return problems.status
    scores = score_tasks(model.categories, frames)
    if args.json:
        write_json(args.json, scores)
    if args.run_file:
        write_run_file(args.run_file, (f.result.answer(args.temporal).label for f in frames))
    if args.report:
        title = f'{args.model} on {", ".join(map(str, args.sequences))}'
        report_places(args.report, title, model.categories, frames, scores, sources)
    print(describe_scores(scores))
    return problems.status


def _labelled(
    args: argparse.Namespace, paths: list[Path], tables: list[Path] | None, option: str
) -> list[Source]:
    from mesa_vision.workflows.place_sources import labelled_sources

    paths = [shared_path(args, path) for path in paths]
    return labelled_sources(paths, frame_options(args), tables or (), args.label_topic, option)
