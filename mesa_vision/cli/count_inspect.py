"""`mesa-vision count inspect`: show the dots as they were read."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import add_command, add_frame_options, add_label, frame_options
from mesa_vision.cli.output import write_rows
from mesa_vision.data.outputs import check_outputs
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

TABLE_KIND = 'a table of dots in each image'


def add_commands(commands: Commands) -> None:
    """Add `inspect`."""
    parser = add_command(
        commands,
        'inspect',
        _inspect,
        'check that your dots are read as you meant them',
        'Prints a table of image and count. An image that is not labelled has no row.',
    )
    parser.add_argument('data', type=Path, metavar='DATA', help='a folder of images and their dots')
    add_label(parser)
    parser.add_argument('--csv', type=Path, metavar='FILE', help='write the table to this file')
    parser.add_argument(
        '--report', type=Path, metavar='DIR', help='draw the dots on the images in DIR/index.html'
    )
    add_frame_options(parser)


def _inspect(args: argparse.Namespace) -> int:
    check_outputs([(args.csv, TABLE_KIND)], [args.report], [args.data])

    from mesa_vision.workflows.count_inspect import inspect_from_files

    problems = Problems()
    rows = inspect_from_files(
        args.data,
        problems,
        label=args.label,
        options=frame_options(args),
        report_folder=args.report,
    )
    write_rows(args.csv, ['image', 'count'], rows, kind=TABLE_KIND)
    return problems.status
