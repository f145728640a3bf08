"""`mesa-vision info`: what a model says of itself."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.cli.arguments import add_command

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands

SECTIONS = ('format_version', 'kind', 'categories', 'classes', 'training', 'settings', 'validation')
DEPTH = 3
"""Levels of nesting that get a line for each key."""


def add_commands(commands: Commands) -> None:
    """Add `info`."""
    parser = add_command(
        commands,
        'info',
        _info,
        "show a model's training data, settings and validation result",
    )
    parser.add_argument('model', type=Path, metavar='MODEL', help='a model of either kind')


def _info(args: argparse.Namespace) -> None:
    from mesa_vision.data.model_file import read_manifest

    manifest = read_manifest(args.model)
    for line in _lines({key: manifest[key] for key in SECTIONS if key in manifest}):
        print(line)


def _lines(values: Mapping[str, Any], depth: int = 0) -> Iterator[str]:
    indent = '  ' * depth
    for key, value in values.items():
        if isinstance(value, dict) and value and depth < DEPTH:
            yield f'{indent}{_text(key)}:'
            yield from _lines(value, depth + 1)
        else:
            yield f'{indent}{_text(key)}: {_text(value)}'


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return 'yes' if value else 'no'
    if value in (None, [], {}):
        return '-'
    if isinstance(value, float):
        return f'{value:.4g}'
    if isinstance(value, dict) and all(isinstance(each, int | float) for each in value.values()):
        return ', '.join(f'{_text(key)} {_text(each)}' for key, each in value.items())
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        return ', '.join(map(_text, value))
    # A model is somebody else's file: its text must not steer the terminal.
    return str(value) if str(value).isprintable() else ascii(value)
