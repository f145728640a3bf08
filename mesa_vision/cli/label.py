"""`mesa-vision count label` and `place label`: label frames on a page in the browser."""

from __future__ import annotations

import argparse
import logging
import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import (
    add_command,
    add_device,
    add_force,
    add_frame_options,
    add_labels,
    at_least,
    frame_options,
)
from mesa_vision.counting.settings import FEATURES, Settings

if TYPE_CHECKING:
    from flask import Flask

    from mesa_vision.cli.arguments import Commands

log = logging.getLogger(__name__)

SERVING = "Prints the page's address, and serves it to this machine alone until Ctrl-C."


def add_count_command(commands: Commands) -> None:
    """Add `label` to `count`."""
    summary = 'dot frames in the browser, while a counter learns from them'
    parser = add_command(commands, 'label', _label_counts, summary, SERVING)
    add = parser.add_argument
    add('input', type=Path, metavar='INPUT', help='a folder of images, a video or a bag')
    add(
        '-o',
        '--output',
        type=Path,
        metavar='DIR',
        help='where the dotted frames go (default: a folder gets its dots in place, and a '
        "recording's go to NAME_frames, here)",
    )
    add(
        '--save-as',
        type=Path,
        metavar='MODEL',
        help='the file that "Save model" writes (default: counter.model, beside the dots)',
    )
    add(
        '--features',
        choices=FEATURES,
        default=Settings.features,
        help='as for `count train` (default: %(default)s)',
    )
    add_labels(parser, 'those that the folder has, and any that you add on the page')
    add_force(parser)
    _add_page_options(parser)


def add_place_command(commands: Commands) -> None:
    """Add `label` to `place`."""
    summary = 'cut a sequence into rooms and name them, in the browser'
    parser = add_command(commands, 'label', _label_places, summary, SERVING)
    add = parser.add_argument
    add('sequence', type=Path, metavar='SEQUENCE', help='a bag, a video or a folder of images')
    add(
        '-o',
        '--output',
        type=Path,
        required=True,
        metavar='FILE',
        help='the CSV file of labels; if it exists, the work goes on from it',
    )
    add('--model', type=Path, metavar='MODEL', help='a place model, to suggest the names')
    add('--labels', type=Path, metavar='FILE', help='labels to start from, which stay unchanged')
    _add_page_options(parser)


def _add_page_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group('the page').add_argument
    add('--port', type=at_least(0), default=0, metavar='N', help='(default: as in the last run)')
    add('--no-browser', action='store_true', help='only print the address')
    add_frame_options(parser)
    add_device(parser)


def _label_counts(args: argparse.Namespace) -> None:
    from mesa_vision.labelling.count_page import label_counts

    options, settings = frame_options(args), Settings(features=args.features)
    with label_counts(
        args.input, args.output, options, settings, model_file=args.save_as, labels=args.label or ()
    ) as (app, folder):
        _serve(app, args, args.input, folder)
    _end_now()


def _label_places(args: argparse.Namespace) -> None:
    from mesa_vision.labelling.place_page import label_places

    with label_places(
        args.sequence, args.output, frame_options(args), model=args.model, labels=args.labels
    ) as app:
        _serve(app, args, args.sequence, args.output)
    _end_now()


def _serve(app: Flask, args: argparse.Namespace, source: Path, saved_in: Path) -> None:
    import webbrowser

    from mesa_vision.labelling.server import Server, data_key

    server = Server(app, data_key([source, saved_in], frame_options(args)), args.port)
    print(server.address, flush=True)
    log.info('Every change is saved in %s. Ctrl-C ends the server.', saved_in)
    if not args.no_browser:  # Opening some browsers returns only when they are closed.
        address = server.single_use_address()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.http.serve_forever()


def _end_now() -> None:
    """Python would wait for a download or a long step of training, which cannot be cancelled.

    Nothing is lost: files are written atomically, and the page keeps what was not saved.
    """
    sys.stderr.flush()
    os._exit(0)
