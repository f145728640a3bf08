"""The `mesa-vision` command: runs a handler, and turns each way it can end into an exit status."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from mesa_vision import __version__
from mesa_vision.cli.output import clear_progress
from mesa_vision.errors import InputError
from mesa_vision.process import INTERRUPTED, interruptible, prepare_process
from mesa_vision.workflows.problems import MISTAKE

PIPE_CLOSED = 141

# Modules of this folder, in the order of --help. Each has `add_commands`, and leaves the import of
# numpy and the like to its handlers, so that --help is quick.
COMMANDS = (
    'count',
    'place',
    'rooms',
    'patrol',
    'export',
    'info',
    'demo',
)


class _Notes(logging.Handler):
    """Says each thing once, although a file may be read twice."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        label = f'{record.levelname.lower()}: ' if record.levelno >= logging.WARNING else ''
        if (note := label + record.getMessage()) not in self._said:
            self._said.add(note)
            clear_progress()
            print(note, file=sys.stderr)


def build_parser() -> argparse.ArgumentParser:
    """Every command and its options."""
    parser = argparse.ArgumentParser(
        prog='mesa-vision',
        description="Object counts and room categories from a robot's camera.",
        epilog='Results go to standard output, and progress to standard error. The exit status '
        'is 2 if any input was bad. Each command has its own --help.',
    )
    parser.add_argument('--version', action='version', version=f'%(prog)s {__version__}')
    commands = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    for name in COMMANDS:
        importlib.import_module(f'mesa_vision.cli.{name}').add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = build_parser().parse_args(argv)
    prepare_process()
    notes, log = _Notes(), logging.getLogger('mesa_vision')
    log.setLevel(logging.INFO)
    log.addHandler(notes)
    try:
        with interruptible():
            status = args.run(args) or 0
            sys.stdout.flush()
        return int(status)
    except InputError as error:
        log.error('%s', error)
        return MISTAKE
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        log.error('%s', f'{error.filename}: {error.strerror}' if error.filename else error)
        return MISTAKE
    except MemoryError:
        log.error('out of memory: use fewer or smaller images, or fewer --jobs')
        return MISTAKE
    except KeyboardInterrupt:
        log.info('interrupted')
        return INTERRUPTED
    finally:
        log.removeHandler(notes)
        _finish_output()


def _finish_output() -> None:
    """Drop what cannot be written, or Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
