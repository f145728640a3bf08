"""`mesa-vision demo`: the whole system on a generated building."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import add_command
from mesa_vision.data.outputs import check_outputs

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `demo`."""
    parser = add_command(
        commands,
        'demo',
        _demo,
        'train both models on a generated building, and patrol its second floor through the nodes',
        'Needs ROS 2, which `make demo` sets up. Its traffic stays on this machine.',
    )
    parser.add_argument(
        '--out',
        type=Path,
        default=Path('out/demo'),
        metavar='DIR',
        help='the folder for the building, the models and the report (default: %(default)s)',
    )


def _demo(args: argparse.Namespace) -> None:
    check_outputs(folders=[args.out])

    from mesa_vision.demo.tour import run_demo

    run_demo(args.out)
