"""`mesa-vision count suggest`: dot frames with a pretrained detector."""

from __future__ import annotations

import argparse
import logging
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
from mesa_vision.cli.output import write_rows
from mesa_vision.errors import InputError
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

log = logging.getLogger(__name__)


def add_commands(commands: Commands) -> None:
    """Add `suggest`."""
    parser = add_command(
        commands,
        'suggest',
        _suggest,
        'dot people or other common things with a pretrained detector',
        'It needs PyTorch, and downloads facebook/detr-resnet-50 (167 MB) once. The dots are '
        'marked as model-labelled until you confirm them in `count label`.',
    )
    add = parser.add_argument
    add('input', type=Path, metavar='INPUT', help='an image, a folder, a video or a bag')
    add(
        '--class',
        dest='classes',
        action='append',
        required=True,
        metavar='NAME',
        help="one of COCO's 80 classes, such as person, car, chair or bottle; may be repeated",
    )
    add('-o', '--output', type=Path, required=True, metavar='DIR', help='for frames and their dots')
    add(
        '--frames',
        type=at_least(1),
        metavar='N',
        help='how many frames to dot, evenly spread (default: all of a folder, 20 of a recording)',
    )
    add(
        '--confidence',
        type=at_least(0.0),
        default=0.5,
        metavar='P',
        help='the least probability of a detection that gets a dot (default: %(default)s)',
    )
    add(
        '--detector',
        type=Path,
        metavar='DIR',
        help='a DETR model on disk (config.json and model.safetensors), instead of the download',
    )
    add_device(parser)
    add_force(parser)
    add_frame_options(parser)


def _suggest(args: argparse.Namespace) -> int:
    from mesa_vision.labelling.suggest import suggest_dots

    if args.confidence >= 1:
        raise InputError(f'--confidence is a probability below 1, not {args.confidence:g}')
    problems = Problems()
    header, rows = suggest_dots(
        args.input,
        args.classes,
        args.output,
        frame_options(args),
        number=args.frames,
        confidence=args.confidence,
        detector_folder=args.detector,
        problems=problems,
    )
    write_rows(None, header, rows)
    log.info('The dots are model-labelled: check them with `count label %s`.', args.output)
    return problems.status
