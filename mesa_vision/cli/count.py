"""`mesa-vision count`: the commands that learn and use an object counter."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

# Modules of this folder, in the order in which a user needs them.
STEPS = (
    'label',
    'suggest',
    'count_inspect',
    'count_train',
    'count_evaluate',
    'count_predict',
)


def add_commands(commands: Commands) -> None:
    """Add `count` and its commands."""
    parser = commands.add_parser(
        'count',
        help='learn to count objects from dotted images, and count them',
        description='Put one dot on each object in a few images; then inspect, train, evaluate '
        'and predict.',
    )
    steps = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    for name in STEPS:
        importlib.import_module(f'mesa_vision.cli.{name}').add_commands(steps)
