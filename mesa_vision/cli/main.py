"""The `mesa-vision` command: runs a handler, and turns each way it can end into an exit status."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from mesa_vision import __version__
from mesa_vision.cli import count, demo, export, info, patrol, place, rooms
from mesa_vision.cli.arguments import process_settings
from mesa_vision.cli.output import clear_progress
from mesa_vision.data.provenance import allow_overwriting
from mesa_vision.errors import InputError
from mesa_vision.process import INTERRUPTED, interruptible, prepare_process
from mesa_vision.workflows.problems import MISTAKE

PIPE_CLOSED = 141


class _MessagePrinter(logging.Handler):
    """Prints the log to standard error, and each message once, as a file may be read twice."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        label = f'{record.levelname.lower()}: ' if record.levelno >= logging.WARNING else ''
        if (note := label + record.getMessage()) not in self._printed:
            self._printed.add(note)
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
    # Each leaves the import of numpy and the like to its handlers, so that --help is quick.
    for module in count, place, rooms, patrol, export, info, demo:
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = build_parser().parse_args(argv)
    prepare_process()
    printer, log = _MessagePrinter(), logging.getLogger('mesa_vision')
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    try:
        with interruptible():
            process_settings(args)()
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
        allow_overwriting(False)
        log.removeHandler(printer)
        _finish_output()


def _finish_output() -> None:
    """Drop what cannot be written, or Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
