"""`mesa-vision rooms`: the rooms of a floor map."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import add_command

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `rooms`."""
    parser = add_command(
        commands,
        'rooms',
        _rooms,
        'divide a floor map into rooms, each with a name, an outline and a goal',
        'Rename rooms in rooms.json; a later run or a patrol into that folder keeps the names.',
    )
    parser.add_argument('floor', type=Path, metavar='FLOOR.yaml', help='a map as Nav2 saves it')
    add_folder(parser)


def add_folder(parser: argparse.ArgumentParser) -> None:
    """Add -o."""
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        required=True,
        metavar='DIR',
        help='the folder for rooms.json, rooms.png, rooms.yaml, visits.csv and index.html',
    )


def _rooms(args: argparse.Namespace) -> None:
    from mesa_vision.workflows.patrol_files import divide_floor

    found = divide_floor(args.floor, args.output)
    print(f'rooms     {len(found.rooms)}\nreport    {args.output / "index.html"}')
