"""The handlers of the `place` commands: from options to workflows, and from results to output."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import frame_options, job_options
from mesa_vision.cli.output import write_results
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.workflows.place_sources import Source


def train(args: argparse.Namespace) -> None:
    """`place train`."""
    from mesa_vision.workflows.place_train import train_from_files

    model = train_from_files(
        _labelled(args, args.sequences, args.labels, '--labels'),
        _labelled(args, args.validation, args.validation_labels, '--validation-labels'),
        args.output,
        job_options(args),
        features=args.features,
        rewards=args.rewards,
        unknown_prior=args.unknown_prior,
    )
    print(f'{args.output}: {model.summary()}')


def add(args: argparse.Namespace) -> None:
    """`place add`."""
    from mesa_vision.workflows.place_train import add_from_files

    model = add_from_files(
        args.model,
        _labelled(args, args.sequences, args.labels, '--labels'),
        _labelled(args, args.validation, args.validation_labels, '--validation-labels'),
        args.output,
        job_options(args),
        rewards=args.rewards,
        unknown_prior=args.unknown_prior,
    )
    print(f'{args.output}: {model.summary()}')


def predict(args: argparse.Namespace) -> int:
    """`place predict`."""
    from mesa_vision.workflows.place_predict import predict_from_files
    from mesa_vision.workflows.place_sources import Source

    options, jobs, problems = frame_options(args), job_options(args), Problems()
    header, rows = predict_from_files(
        args.model,
        [Source(path, options, working_folder=jobs.working_folder) for path in args.sequences],
        jobs,
        problems,
        rewards=args.rewards,
        unknown_prior=args.unknown_prior,
        temporal=args.temporal,
        table_file=args.csv,
        run_file=args.run_file,
        visits_file=args.visits,
    )
    confidence = header.index('confidence')
    write_results(args.csv, header, rows, lambda row: row[confidence] is not None)
    return problems.status


def evaluate(args: argparse.Namespace) -> int:
    """`place evaluate`."""
    from mesa_vision.evaluation.places import describe_scores
    from mesa_vision.evaluation.visits import describe_visits
    from mesa_vision.workflows.place_evaluate import TASKS, evaluate_from_files

    problems = Problems()
    scores = evaluate_from_files(
        args.model,
        _labelled(args, args.sequences, args.labels, '--labels'),
        job_options(args),
        problems,
        rewards=args.rewards,
        unknown_prior=args.unknown_prior,
        temporal=args.temporal,
        json_file=args.json,
        run_file=args.run_file,
        report_folder=args.report,
    )
    if scores:
        print(describe_scores({task: scores[task] for task in TASKS}))
        print(f'\n{describe_visits(scores["visits"])}')
    return problems.status


def _labelled(
    args: argparse.Namespace, paths: list[Path] | None, tables: list[Path] | None, option: str
) -> list[Source]:
    from mesa_vision.workflows.place_sources import labelled_sources

    return labelled_sources(
        paths or (),
        frame_options(args),
        job_options(args).working_folder,
        tables=tables or (),
        label_topic=args.label_topic,
        option=option,
    )
