"""`mesa-vision patrol`: where each room is, and how many are in it."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import add_command, add_frame_options, at_least, frame_options
from mesa_vision.cli.rooms import add_folder
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `patrol`."""
    parser = add_command(
        commands,
        'patrol',
        _patrol,
        'map the rooms that a robot drove through, and count each object in them once',
        'Give either model or both. Without poses or depth, counts are lower bounds.',
    )
    add = parser.add_argument
    add('inputs', type=Path, nargs='+', metavar='INPUT', help='bags; or videos or folders')
    add_folder(parser)
    add('--place-model', type=Path, metavar='MODEL', help='gives rooms their categories')
    add('--count-model', type=Path, metavar='MODEL', help='gives rooms their counts')
    add('--floor', type=Path, metavar='FLOOR.yaml', help="a Nav2 map (default: the bag's /map)")
    add(
        '--range',
        type=at_least(0.5),
        metavar='METRES',
        help='what lies farther from the camera is not counted (default: 8)',
    )
    add('--jobs', type=at_least(1), metavar='N', help='frames at once (default: one for each core)')
    add = parser.add_argument_group(
        'poses', 'They come from /tf and /tf_static, else a topic.'
    ).add_argument
    add('--world-frame', metavar='NAME', help="default: map, else the top of the camera's TF tree")
    add('--pose', metavar='TOPIC', help='odometry or poses of the robot, to use instead of TF')
    add(
        '--mount',
        type=float,
        nargs=6,
        default=(),
        metavar=('X', 'Y', 'Z', 'ROLL', 'PITCH', 'YAW'),
        help='the left camera on the robot, in metres and radians; angles of 0 look straight ahead',
    )
    add_frame_options(parser)


def _patrol(args: argparse.Namespace) -> int:
    if not (args.place_model or args.count_model):
        raise InputError('give --place-model, --count-model or both')

    from mesa_vision.counting.model import DensityModel
    from mesa_vision.jobs import Jobs
    from mesa_vision.mapping.fusion import FARTHEST_RANGE, RANGE
    from mesa_vision.places.model import PlaceModel
    from mesa_vision.workflows.patrol import PatrolJob
    from mesa_vision.workflows.patrol_files import summary

    if (args.range or RANGE) > FARTHEST_RANGE:
        raise InputError(
            f'--range is in metres, and at most {FARTHEST_RANGE:g}, not {args.range:g}'
        )
    job = PatrolJob(
        places=args.place_model and PlaceModel.load(args.place_model),
        counter=args.count_model and DensityModel.load(args.count_model),
        floor=args.floor,
        world_frame=args.world_frame and args.world_frame.lstrip('/'),
        mount=args.mount,
        pose_topic=args.pose,
        farthest=args.range or RANGE,
        options=frame_options(args),
        jobs=Jobs(args.jobs),
    )
    print(summary(job.run(args.inputs, args.output)))
    print(f'report    {args.output / "index.html"}')
    return job.problems.status
