"""`mesa-vision count predict`: a table of counts for images, folders, videos and bags."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import (
    add_command,
    add_frame_options,
    add_jobs,
    add_regions,
    frame_options,
    job_options,
)
from mesa_vision.cli.output import write_results
from mesa_vision.data.outputs import check_outputs
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

TABLE_KIND = 'a table of counts'


def add_commands(commands: Commands) -> None:
    """Add `predict`."""
    parser = add_command(
        commands,
        'predict',
        _predict,
        'count the objects in images, folders, videos and bags',
        'Prints a table of image, stamp (in seconds), count, each region, low and high (a 90% '
        "interval), status, source, and each region's interval. The status is ok, unfamiliar (the "
        'interval may not hold), no_view (no count), or failed (no count, and exit status 2).',
    )
    add = parser.add_argument
    add('model', type=Path, metavar='MODEL', help='a model from `count train`')
    add('inputs', nargs='+', type=Path, metavar='INPUT', help='images, folders, videos or bags')
    add('--csv', type=Path, metavar='FILE', help='write the table to this file')
    add(
        '--density',
        type=Path,
        metavar='DIR',
        help='write each density as NAME.npy, a float32 map of the size of the image that sums to '
        'its count; several folders, videos or bags get a subfolder each',
    )
    add_regions(parser, "to count in, in place of the model's own")
    add_frame_options(parser)
    add_jobs(parser)


def _predict(args: argparse.Namespace) -> int:
    inputs = [args.model, args.regions, *args.inputs]
    check_outputs([(args.csv, TABLE_KIND)], [args.density], inputs)

    from mesa_vision.evaluation.counting import FAILED
    from mesa_vision.workflows.count_predict import predict_from_files

    problems = Problems()
    header, rows = predict_from_files(
        args.model,
        args.inputs,
        job_options(args),
        problems,
        options=frame_options(args),
        regions=args.regions,
        densities=args.density,
    )
    status = header.index('status')
    write_results(args.csv, header, rows, lambda row: row[status] != FAILED, kind=TABLE_KIND)
    return problems.status
