"""`mesa-vision count`: the commands that learn and use an object counter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mesa_vision.cli import (
    count_evaluate,
    count_inspect,
    count_predict,
    count_train,
    label,
    suggest,
)

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Add `count` and its commands."""
    parser = commands.add_parser(
        'count',
        help='learn to count objects from dotted images, and count them',
        description='Put one dot on each object in a few images; then inspect, train, evaluate '
        'and predict.',
    )
    steps = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    label.add_count_command(steps)
    for module in suggest, count_inspect, count_train, count_evaluate, count_predict:
        module.add_commands(steps)
