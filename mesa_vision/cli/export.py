"""`mesa-vision export`: take frames to dot out of a recording."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import (
    add_command,
    add_device,
    add_force,
    add_frame_options,
    at_least,
    frame_options,
)
from mesa_vision.data.outputs import check_outputs

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `export`."""
    parser = add_command(
        commands,
        'export',
        _export,
        'write well-spread frames of a bag or a video, for you to dot',
        'Right views, depth and calibration come too, where they exist. Prints the images to dot. '
        'Keep their names: the folder is then DATA for `count train`, or the --dots of the bag.',
    )
    add = parser.add_argument
    add('bag', type=Path, metavar='BAG', help='a ROS 1 or ROS 2 bag, or a video')
    add(
        '-o',
        '--output',
        '--out',
        type=Path,
        metavar='DIR',
        help='a new or empty folder (default: NAME_frames, here)',
    )
    add(
        '--frames',
        type=at_least(1),
        default=20,
        metavar='N',
        help='how many frames to dot (default: %(default)s)',
    )
    add(
        '--before',
        type=at_least(0),
        default=0,
        metavar='N',
        help='also write this many frames before each, which give `count train --video` the motion',
    )
    add(
        '--model',
        type=Path,
        metavar='MODEL',
        help='choose the frames that would teach this counter most, in place of evenly spread ones',
    )
    add_device(parser)
    add_force(parser)
    add_frame_options(parser)


def _export(args: argparse.Namespace) -> None:
    from mesa_vision.data.export import export_frames

    folder = args.output or Path(f'{args.bag.resolve().stem}_frames')
    check_outputs(folders=[folder], inputs=[args.bag, args.model])
    choose = None
    if args.model:
        from mesa_vision.counting.model import DensityModel
        from mesa_vision.labelling.pick import pick_frames

        choose = partial(pick_frames, DensityModel.load(args.model))
    images = export_frames(
        args.bag, folder, frame_options(args), count=args.frames, before=args.before, choose=choose
    )
    print(*images, sep='\n')
