"""`mesa-vision place`: the commands for kinds of room, and their options."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli import label, place_run
from mesa_vision.cli.arguments import (
    add_command,
    add_device,
    add_force,
    add_frame_options,
    add_jobs,
)
from mesa_vision.places.decision import UNKNOWN_PRIOR

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

SEQUENCES = (
    'A SEQUENCE is a bag, a video, a folder of images (or of left/ and right/) with labels.csv, a '
    'COLD sequence, or a folder with a subfolder for each category.'
)


def add_commands(commands: Commands) -> None:
    """Add `place` and its commands."""
    summary = 'name the kind of room that each frame was taken in'
    parser = commands.add_parser('place', help=summary, description=SEQUENCES)
    actions = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    label.add_place_command(actions)
    for add in _add_train, _add_add, _add_predict, _add_evaluate:
        command = add(actions)
        _add_decision(command)
        add_frame_options(command)
        add_jobs(command)
        add_device(command)
        add_force(command)


def _add_train(commands: Commands) -> argparse.ArgumentParser:
    summary = 'learn kinds of room from labelled sequences'
    parser = add_command(commands, 'train', place_run.train, summary, SEQUENCES)
    _add_training(parser)
    parser.add_argument(
        '--features',
        default='dinov2',
        metavar='dinov2|sift|FILE.onnx',
        help='dinov2 (default) downloads 88 MB once; sift needs no download but is less accurate; '
        'or your own network, from RGB normalised as for ImageNet to an embedding',
    )
    return parser


def _add_add(commands: Commands) -> argparse.ArgumentParser:
    summary = 'teach a model a new kind of room, or more of a known one'
    details = f'The sequences that it was trained on are not needed. {SEQUENCES}'
    parser = add_command(commands, 'add', place_run.add, summary, details)
    parser.add_argument('model', type=Path, metavar='MODEL', help='may also be the output')
    _add_training(parser)
    return parser


def _add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('sequences', nargs='+', type=Path, metavar='SEQUENCE', help='labelled frames')
    add('-o', '--output', required=True, type=Path, metavar='MODEL', help='the file to write')
    add(
        '--validation',
        action='append',
        type=Path,
        metavar='SEQUENCE',
        help='other rooms, best on another floor, that only calibrate the probabilities; '
        'categories that training lacks serve as examples of unknown (may be repeated)',
    )
    _add_labels(parser).add_argument(
        '--validation-labels',
        action='append',
        type=Path,
        metavar='FILE',
        help='as --labels, for --validation',
    )


def _add_predict(commands: Commands) -> argparse.ArgumentParser:
    parser = add_command(
        commands,
        'predict',
        place_run.predict,
        'answer for each frame',
        'Prints a table of image, stamp (in seconds), label and confidence. The label is a '
        'category, unknown, or empty for no answer. A frame that cannot be read keeps its row, '
        'with no confidence, and makes the exit status 2. Several sequences add the '
        'column source.',
    )
    _add_inputs(parser, 'frames in order; they need no labels')
    add = parser.add_argument
    add('--temporal', action='store_true', help='also use the frames before each one (task 2)')
    add('--csv', type=Path, metavar='FILE', help='write the table to this file')
    add(
        '--visits',
        type=Path,
        metavar='FILE',
        help='write start, end, category and confidence for each stay, judged from the whole '
        'sequence; correct it, and it serves as --labels',
    )
    return parser


def _add_evaluate(commands: Commands) -> argparse.ArgumentParser:
    parser = add_command(
        commands,
        'evaluate',
        place_run.evaluate,
        "score a model by the Robot Vision contest's rules",
        'Task 1 answers from each frame alone, task 2 also from those before it. For a category '
        'that the model was not taught, the right answer is unknown.',
    )
    _add_inputs(parser, 'labelled frames of rooms that the model was not trained on')
    add = parser.add_argument
    add('--json', type=Path, metavar='FILE', help='write the scores of task1 and task2')
    add('--report', type=Path, metavar='DIR', help='show how it went in DIR/index.html')
    add('--temporal', action='store_true', help='put the answers of task 2 in the run file')
    _add_labels(parser)
    return parser


def _add_inputs(parser: argparse.ArgumentParser, sequences: str) -> None:
    add = parser.add_argument
    add('model', type=Path, metavar='MODEL', help='a model from `place train`')
    add('sequences', nargs='+', type=Path, metavar='SEQUENCE', help=sequences)
    add(
        '--run-file',
        type=Path,
        metavar='FILE',
        help="write the contest's run file: a line of `frame-number label` for each frame, from 1",
    )


def _add_labels(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group('labels', 'For sequences that do not hold their own.')
    group.add_argument(
        '--labels',
        action='append',
        type=Path,
        metavar='FILE',
        help='a table of start,end,category, in header stamps or seconds from the first frame, or '
        'of image,category; repeat it for each bag or video, in the same order',
    )
    group.add_argument(
        '--label-topic',
        metavar='TOPIC',
        help='a recorded std_msgs/String topic; each text holds until the next',
    )
    return group


def _add_decision(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        'when to answer', 'Training stores these in the model; the other commands override them.'
    )
    group.add_argument(
        '--unknown-prior',
        type=float,
        metavar='SHARE',
        help='the share of frames expected from kinds of room that were not taught '
        f'(default {UNKNOWN_PRIOR}; 0 never answers unknown)',
    )
    group.add_argument(
        '--rewards',
        type=_rewards,
        default={},
        metavar='NAME=VALUE,...',
        help="what outcomes are worth (default: the contest's right=1,wrong=-1,no_answer=0,"
        'right_unknown=2,wrong_unknown=-2); no_answer=-1 always gives an answer',
    )


def _rewards(text: str) -> dict[str, float]:
    from mesa_vision.places.decision import Rewards

    names = list(vars(Rewards()))
    pairs = [item.partition('=') for item in text.split(',')]
    try:
        rewards = {name.strip().replace('-', '_'): float(value) for name, _, value in pairs}
    except ValueError:
        rewards = {}
    if not rewards or not set(rewards) <= set(names):
        raise argparse.ArgumentTypeError(f'give NAME=NUMBER for any of {", ".join(names)}: {text}')
    return rewards
