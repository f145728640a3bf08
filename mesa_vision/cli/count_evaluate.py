"""`mesa-vision count evaluate`: compare a counter with dots that it has not seen."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import (
    add_command,
    add_frame_options,
    add_jobs,
    add_label,
    frame_options,
    job_options,
)
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `evaluate`."""
    parser = add_command(
        commands,
        'evaluate',
        _evaluate,
        'measure the error of a counter on dotted images',
        'Use images that it was not trained on. Only dots inside its mask, and of the class '
        'that it was trained on, count.',
    )
    add = parser.add_argument
    add('model', type=Path, metavar='MODEL', help='a model from `count train`')
    add('data', nargs='+', type=Path, metavar='DATA', help='dotted folders, or bags with --dots')
    add(
        '--dots',
        action='append',
        type=Path,
        metavar='DIR',
        help='a dotted `export` of the bag; repeat it for each bag, in the same order',
    )
    add_label(parser)
    add('--json', type=Path, metavar='FILE', help='write the figures that are printed')
    add('--report', type=Path, metavar='DIR', help='show the errors in DIR/index.html')
    add_frame_options(parser)
    add_jobs(parser)


def _evaluate(args: argparse.Namespace) -> int:
    from mesa_vision.reports.counting_text import describe_errors
    from mesa_vision.workflows.count_evaluate import evaluate_from_files

    problems = Problems()
    summary = evaluate_from_files(
        args.model,
        args.data,
        job_options(args),
        problems,
        dots=args.dots or (),
        label=args.label,
        options=frame_options(args),
        json_file=args.json,
        report_folder=args.report,
    )
    if summary:
        print(describe_errors(summary))
    return problems.status
