"""`mesa-vision patrol`: where each room is, and how many are in it."""

from __future__ import annotations

import argparse
import math
from dataclasses import replace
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
from mesa_vision.cli.rooms import add_folder
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.camera.options import FrameOptions
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `patrol`."""
    parser = add_command(
        commands,
        'patrol',
        _patrol,
        'map the rooms that a robot drove through, and count each object in them once',
        'Give a model, or the topic of a detector. A later patrol into the same folder goes on '
        'from the last. Without poses or depth, counts are lower bounds.',
    )
    add = parser.add_argument
    add('inputs', type=Path, nargs='+', metavar='INPUT', help='bags; or videos or folders')
    add_folder(parser)
    add('--place-model', type=Path, metavar='MODEL', help='gives rooms their categories')
    add('--temporal', action='store_true', help='judge the kind of room by earlier frames too')
    add(
        '--count-model',
        type=Path,
        action='append',
        default=[],
        metavar='MODEL',
        help='gives rooms their counts; repeat it for several counters',
    )
    add(
        '--detections',
        action='append',
        default=[],
        metavar='TOPIC',
        help="a detector's Detection2DArray or yolo_ros DetectionArray; one for each camera",
    )
    add(
        '--class',
        dest='classes',
        action='append',
        default=[],
        metavar='NAME',
        help='count only this class; repeat it for several (default: every class)',
    )
    add(
        '--camera',
        action='append',
        default=[],
        metavar='IMAGE[,DEPTH]',
        help="the topics of one of the bag's cameras; repeat it to map with several",
    )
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
    add(
        '--clock-offset',
        type=float,
        default=0.0,
        metavar='SECONDS',
        help='added to the stamps of the images to get the time of TF',
    )
    add_frame_options(parser)
    add_device(parser)
    add_force(parser)


def _patrol(args: argparse.Namespace) -> int:
    if not (args.place_model or args.count_model or args.detections):
        raise InputError('give --place-model, --count-model or --detections')

    from mesa_vision.counting.model import DensityModel
    from mesa_vision.jobs import Jobs
    from mesa_vision.mapping.visibility import FARTHEST_RANGE, RANGE
    from mesa_vision.places.model import PlaceModel
    from mesa_vision.workflows.patrol import PatrolJob
    from mesa_vision.workflows.patrol_files import summary

    if (args.range or RANGE) > FARTHEST_RANGE:
        raise InputError(
            f'--range is in metres, and at most {FARTHEST_RANGE:g}, not {args.range:g}'
        )
    if not math.isfinite(args.clock_offset):
        raise InputError(f'--clock-offset must be a number of seconds, not {args.clock_offset}')
    counters = {name: DensityModel.load(path) for name, path in _named(args.count_model).items()}
    known = [name for counter in counters.values() for name in counter.classes]
    for name in () if args.detections else args.classes:
        if name.casefold() not in map(str.casefold, known):
            raise InputError(
                f'no counter has the class {name}; they have: {", ".join(known) or "none"}'
            )
    job = PatrolJob(
        places=args.place_model and PlaceModel.load(args.place_model),
        counters=counters,
        detections=args.detections,
        classes=args.classes,
        temporal=args.temporal,
        floor=args.floor,
        world_frame=args.world_frame and args.world_frame.lstrip('/'),
        mount=args.mount,
        pose_topic=args.pose,
        clock_offset=args.clock_offset,
        farthest=args.range or RANGE,
        cameras=_cameras(args),
        jobs=Jobs(args.jobs),
    )
    print(summary(job.run(args.inputs, args.output)))
    print(f'report    {args.output / "index.html"}')
    return job.problems.status


def _named(paths: list[Path]) -> dict[str, Path]:
    """Each counter by the stem of its file, or by its whole path where two share a stem."""
    stems = [path.stem for path in set(paths)]
    return {path.stem if stems.count(path.stem) == 1 else str(path): path for path in paths}


def _cameras(args: argparse.Namespace) -> list[FrameOptions]:
    options = frame_options(args)
    if args.camera and (options.left or options.right or options.depth):
        raise InputError('give either --camera, or --left, --right and --depth')
    if args.mount and len(args.camera) > 1:
        raise InputError('--mount places one camera: several need their transforms in TF')
    topics = (camera.partition(',') for camera in args.camera)
    cameras = [replace(options, left=left, depth=depth or None) for left, _, depth in topics]
    if len(args.detections) not in (0, len(cameras) or 1):
        raise InputError('give --detections once for each --camera, in the same order')
    return cameras or [options]
