"""`mesa-vision count inspect`: show the dots as they were read."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import (
    add_command,
    add_force,
    add_frame_options,
    add_labels,
    frame_options,
)
from mesa_vision.cli.output import write_rows
from mesa_vision.data.outputs import check_outputs
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `inspect`."""
    parser = add_command(
        commands,
        'inspect',
        _inspect,
        'check that your dots are read as you meant them',
        'Prints a table of image and count, with a column for each class if there are several. '
        'An image that is not labelled has no row.',
    )
    parser.add_argument('data', type=Path, metavar='DATA', help='a folder of images and their dots')
    add_labels(parser)
    parser.add_argument('--csv', type=Path, metavar='FILE', help='write the table to this file')
    parser.add_argument(
        '--report', type=Path, metavar='DIR', help='draw the dots on the images in DIR/index.html'
    )
    add_force(parser)
    add_frame_options(parser)


def _inspect(args: argparse.Namespace) -> int:
    from mesa_vision.reports.dots import dots_report_files
    from mesa_vision.workflows.count_inspect import inspect_from_files

    check_outputs([args.csv, *dots_report_files(args.report)], [args.report], [args.data])
    problems = Problems()
    header, rows = inspect_from_files(
        args.data,
        problems,
        label=args.label,
        options=frame_options(args),
        report_folder=args.report,
    )
    write_rows(args.csv, header, rows)
    return problems.status
