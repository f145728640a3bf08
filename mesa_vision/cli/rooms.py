"""`mesa-vision rooms`: the rooms of a floor map, and a site's files after an edit."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import add_command, add_force
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `rooms`."""
    parser = add_command(
        commands,
        'rooms',
        _rooms,
        'divide a floor map into rooms, each with a name, an outline and a goal',
        'Rename, join, split or remove rooms in DIR/rooms.json. Your edits stay through later '
        'runs and patrols, and `mesa-vision rooms DIR` redraws the report with them.',
    )
    parser.add_argument(
        'source',
        type=Path,
        metavar='FLOOR.yaml|DIR',
        help='a map as Nav2 saves it, or the folder of an earlier run or patrol',
    )
    add_folder(parser, required=False)
    add_force(parser)


def add_folder(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Add -o."""
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        required=required,
        metavar='DIR',
        help="the site's folder, for rooms.json, history.csv, the report index.html and more",
    )


def _rooms(args: argparse.Namespace) -> None:
    from mesa_vision.workflows.patrol_files import divide_floor, redraw

    source = args.source.parent if args.source.name == 'rooms.json' else args.source
    folder = args.output or source
    if not source.exists():
        raise InputError(f'{source}: no such file or folder')
    if source.is_dir():
        if folder.resolve() != source.resolve():
            raise InputError(f'{source}: a site is redrawn in its own folder: leave out -o')
        found = redraw(folder)
    elif args.output:
        found = divide_floor(source, folder)
    else:
        raise InputError(f'{source}: name the folder for its rooms with -o DIR')
    print(f'rooms     {len(found.rooms)}\nreport    {folder / "index.html"}')
