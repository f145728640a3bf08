"""`mesa-vision count inspect`: show the dots as they were read."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import add_command, add_label
from mesa_vision.cli.output import write_rows
from mesa_vision.data.outputs import check_outputs
from mesa_vision.workflows.problems import MISTAKE

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

logger = logging.getLogger(__name__)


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


def _inspect(args: argparse.Namespace) -> int:
    from mesa_vision.data.dotted import read_dotted

    check_outputs([args.csv], [args.report], [args.data])
    images = read_dotted(args.data, label=args.label)
    unreadable = 0
    if args.report:  # First, since a reader such as `head` may cut the table short.
        from mesa_vision.reports.dots import write_dots_report

        page, unreadable = write_dots_report(args.report, title=str(args.data), images=images)
        logger.info('wrote %s', page)
    rows = [(image.frame.name, len(image.dots)) for image in images if image.dots is not None]
    write_rows(args.csv, ['image', 'count'], rows)
    return MISTAKE if unreadable else 0
