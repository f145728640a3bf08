"""Options and value types that several commands share."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.backbones.devices import DEVICES, use_device
from mesa_vision.camera.options import ROTATIONS, FrameOptions
from mesa_vision.data.provenance import allow_overwriting

if TYPE_CHECKING:
    from mesa_vision.jobs import Jobs

    Commands = argparse._SubParsersAction[argparse.ArgumentParser]


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], int | None],
    summary: str,
    details: str = '',
) -> argparse.ArgumentParser:
    """Add a command whose handler returns an exit status, or None for success."""
    description = f'{summary[0].upper()}{summary[1:]}. {details}'
    parser = commands.add_parser(name, help=summary, description=description)
    parser.set_defaults(run=run)
    return parser


def add_frame_options(parser: argparse.ArgumentParser) -> None:
    """Add the options about the camera, which `frame_options` reads back."""
    add = parser.add_argument_group('camera').add_argument
    add(
        '--rotate',
        type=int,
        choices=ROTATIONS,
        default=0,
        help='degrees clockwise that turn the pictures upright',
    )
    add(
        '--side-by-side',
        action='store_true',
        help='each picture holds the left view beside the right one',
    )
    add(
        '--depth-unit',
        type=float,
        metavar='METRES',
        help='the length of a step of the depth images (default: 0.001 for 16 bits, 1 for floats)',
    )
    add = parser.add_argument_group(
        'bags', 'Topics are needed only where the choice is open.'
    ).add_argument
    add('--left', metavar='TOPIC', help='the left, or only, image topic')
    add('--right', metavar='TOPIC', help='the right image topic')
    add('--depth', metavar='TOPIC', help='the depth topic that is registered to the left one')
    add(
        '--sync-tolerance',
        type=at_least(0.0),
        default=FrameOptions.sync_tolerance,
        metavar='SECONDS',
        help='how far apart the stamps of a stereo pair may lie (default: %(default)s)',
    )


def frame_options(args: argparse.Namespace) -> FrameOptions:
    """What the user said about the camera."""
    return FrameOptions(**{field.name: getattr(args, field.name) for field in fields(FrameOptions)})


def add_jobs(parser: argparse.ArgumentParser) -> None:
    """Add --jobs and --scheduler, which `job_options` reads back."""
    group = parser.add_argument_group('parallel work').add_mutually_exclusive_group()
    group.add_argument(
        '--jobs',
        type=at_least(1),
        metavar='N',
        help='frames to work on at once on this machine (default: one for each core)',
    )
    group.add_argument(
        '--scheduler',
        metavar='ADDRESS',
        help='use a running Dask cluster, such as tcp://head:8786; its workers need this '
        'package, and must see the files under the same paths',
    )


def job_options(args: argparse.Namespace) -> Jobs:
    """Where the user wants the work done."""
    from mesa_vision.jobs import Jobs

    return Jobs(args.jobs, args.scheduler, process_settings(args))


def at_least(lowest: float) -> Callable[[str], Any]:
    """An argument type for finite numbers from `lowest` up: whole ones if that is an int."""

    def number(text: str) -> float:
        value = type(lowest)(text)
        if not lowest <= value < math.inf:
            raise argparse.ArgumentTypeError(f'must be at least {lowest:g}, not {text}')
        return value

    number.__name__ = 'whole number' if isinstance(lowest, int) else 'number'
    return number


def add_labels(parser: argparse.ArgumentParser, default: str = 'every class') -> None:
    """Add --label, which gives a list of names or None."""
    parser.add_argument(
        '--label',
        action='append',
        metavar='NAME',
        help=f'a class of the annotations to count; may be repeated (default: {default})',
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    """Add --device. `main` puts it into effect before the handler runs."""
    parser.add_argument(
        '--device',
        choices=DEVICES,
        default='auto',
        help='where networks run; auto, the default, takes the fastest that works',
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    """Add --force. `main` puts it into effect before the handler runs."""
    parser.add_argument(
        '--force',
        action='store_true',
        help='replace outputs even if they were edited, or are not our own',
    )


def process_settings(args: argparse.Namespace) -> Callable[[], None]:
    """A function that puts --device and --force into effect, here or on a cluster's worker."""
    return partial(_apply, getattr(args, 'device', 'auto'), getattr(args, 'force', False))


def _apply(device: str, force: bool) -> None:
    use_device(device)
    allow_overwriting(force)


def add_regions(parser: argparse._ActionsContainer, use: str) -> None:
    """Add --regions."""
    parser.add_argument(
        '--regions',
        type=Path,
        metavar='FILE',
        help=f'named boxes and polygons (YAML, JSON or LabelMe) {use}',
    )
