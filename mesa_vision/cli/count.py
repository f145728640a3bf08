"""`mesa-vision count`: the commands that learn and use an object counter."""

from __future__ import annotations

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli import count_inspect, label, suggest
from mesa_vision.cli.arguments import (
    add_command,
    add_device,
    add_force,
    add_frame_options,
    add_jobs,
    add_labels,
    add_regions,
    at_least,
    frame_options,
    job_options,
)
from mesa_vision.cli.output import write_results
from mesa_vision.counting.settings import CRITERIA, FEATURES, SOLVERS, Settings
from mesa_vision.workflows.count_train import TrainingClock, train_from_files
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands
    from mesa_vision.counting.progress import Round

LOG_PERIOD = 30.0
"""Seconds between lines of a long training's progress, where there is no terminal for a bar."""

log = logging.getLogger(__name__)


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
    suggest.add_commands(steps)
    count_inspect.add_commands(steps)
    _add_train(steps)
    _add_evaluate(steps)
    _add_predict(steps)


def _add_train(commands: Commands) -> None:
    parser = add_command(
        commands,
        'train',
        _train,
        'learn a counter from dotted images',
        'Dots are a.csv (header x,y) beside a.png, or the files of ImageJ, napari, CVAT, LabelMe, '
        'VIA, Label Studio, COCO and others. The defaults adapt to the data.',
    )
    add = parser.add_argument
    add('data', nargs='+', type=Path, metavar='DATA', help='folders of images and their dots')
    add('-o', '--output', type=Path, required=True, metavar='MODEL', help='the file to write')
    add(
        '--validation',
        action='append',
        type=Path,
        metavar='DATA',
        help='other dotted images, to choose the regularisation and measure the error on; may be '
        'repeated (default: some of the training images are held out)',
    )
    add(
        '--unlabelled',
        nargs='+',
        action='extend',
        type=Path,
        metavar='INPUT',
        help='folders, videos or bags without dots, from which cnn learns too, as it does from '
        'the undotted images in DATA',
    )
    add_labels(parser)
    add_device(parser)
    add_force(parser)
    _add_scene(parser.add_argument_group('the scene', 'Masks and maps are images, .npy or .mat.'))
    _add_method(parser.add_argument_group('the method'))
    add_frame_options(parser)
    parser.set_defaults(**vars(Settings()))


def _add_scene(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add('--video', action='store_true', help='the images are consecutive frames of a fixed camera')
    add('--roi', type=Path, metavar='FILE', help='count only where this mask is not zero')
    add_regions(group, 'to count in too; the model keeps them')
    add = group.add_mutually_exclusive_group().add_argument
    add('--perspective', type=Path, metavar='FILE', help='a map of weights, larger where far')
    add('--depth-map', type=Path, metavar='FILE', help='a map of depths, squared to give weights')
    add(
        '--stereo',
        action='store_true',
        help='take the depth from each pair: DATA holds left/, right/, left.yaml and right.yaml',
    )


def _add_method(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        '--features',
        choices=FEATURES,
        help='auto chooses by validation: forest is for plain scenes; dinov2 is for photographs; '
        'cnn counts photographs fastest, but takes minutes and PyTorch to train; sift is the '
        "paper's (default: %(default)s)",
    )
    add(
        '--object-size',
        type=at_least(2.0),
        metavar='PIXELS',
        help='the typical width of an object (default: estimated from the images)',
    )
    add(
        '--sigma',
        type=at_least(0.0),
        metavar='PIXELS',
        help='the spread of each dot in the true density (default: from the object size)',
    )
    add(
        '--validate-by',
        choices=CRITERIA,
        help='the error that validation makes smallest (default: %(default)s)',
    )
    add(
        '--leak',
        action='store_true',
        help='let a dot near the border count less than 1, as in the paper',
    )
    add('--solver', choices=SOLVERS, help='for the quadratic program (default: %(default)s)')
    add(
        '--seed',
        type=at_least(0),
        metavar='N',
        help='for every random choice (default: %(default)s)',
    )


def _train(args: argparse.Namespace) -> None:
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    with _progress_bar() as on_round:
        model = train_from_files(
            args.data,
            args.output,
            settings,
            validation=args.validation or (),
            unlabelled=args.unlabelled or (),
            roi=args.roi,
            perspective=args.perspective,
            depth_map=args.depth_map,
            regions=args.regions,
            label=args.label,
            options=frame_options(args),
            on_round=on_round,
        )
    print(f'{args.output}: {model.summary()}')


@contextmanager
def _progress_bar() -> Iterator[Callable[[Round], None]]:
    from tqdm import tqdm

    layout, clock, logged_at = 'training [{elapsed}]: {desc}', TrainingClock(), time.monotonic()
    with tqdm(bar_format=layout, disable=None, leave=False, delay=1, miniters=1) as bar:

        def show(done: Round) -> None:
            nonlocal logged_at
            text = clock.describe(done)
            bar.set_description_str(text, refresh=False)
            bar.update()
            if bar.disable and done.total and time.monotonic() > logged_at + LOG_PERIOD:
                logged_at = time.monotonic()
                log.info('training: %s', text)

        yield show


def _add_evaluate(commands: Commands) -> None:
    parser = add_command(
        commands,
        'evaluate',
        _evaluate,
        'measure the error of a counter on dotted images',
        'Use images that it was not trained on. Only dots inside its mask, and of the classes '
        'that it was trained on, count.',
    )
    add = parser.add_argument
    add('model', type=Path, metavar='MODEL', help='a model from `count train`')
    add('data', nargs='+', type=Path, metavar='DATA', help='dotted folders, or bags with --dots')
    add(
        '--dots',
        action='append',
        type=Path,
        metavar='DIR',
        help='a dotted `export` of the bag; repeat it for each bag, in the same order',
    )
    add_labels(parser, "the model's own")
    add('--json', type=Path, metavar='FILE', help='write the figures that are printed')
    add('--report', type=Path, metavar='DIR', help='show the errors in DIR/index.html')
    add_device(parser)
    add_force(parser)
    add_frame_options(parser)
    add_jobs(parser)


def _evaluate(args: argparse.Namespace) -> int:
    from mesa_vision.workflows.count_evaluate import evaluate_from_files

    problems = Problems()
    report = evaluate_from_files(
        args.model,
        args.data,
        job_options(args),
        problems,
        dots=args.dots or (),
        labels=args.label or (),
        options=frame_options(args),
        json_file=args.json,
        report_folder=args.report,
    )
    if report:
        print(report.describe())
    return problems.status


def _add_predict(commands: Commands) -> None:
    parser = add_command(
        commands,
        'predict',
        _predict,
        'count the objects in images, folders, videos and bags',
        'Prints a table of image, stamp (in seconds), count, each region, low and high (a 90% '
        "interval), status, source, each region's interval, and with several classes the count, "
        'low and high of each. The status is ok, unfamiliar (the interval may not hold), no_view '
        '(no count), or failed (no count, and exit status 2).',
    )
    add = parser.add_argument
    add('model', type=Path, metavar='MODEL', help='a model from `count train`')
    add('inputs', nargs='+', type=Path, metavar='INPUT', help='images, folders, videos or bags')
    add('--csv', type=Path, metavar='FILE', help='write the table to this file')
    add(
        '--points',
        type=Path,
        metavar='FILE',
        help='write a table of image, label, x, y and confidence, with a row for each object',
    )
    add(
        '--density',
        type=Path,
        metavar='DIR',
        help='write each density as NAME.npy, a float32 map of the size of the image that sums to '
        'its count; several folders, videos or bags get a subfolder each',
    )
    add_regions(parser, "to count in, in place of the model's own")
    add_device(parser)
    add_force(parser)
    add_frame_options(parser)
    add_jobs(parser)


def _predict(args: argparse.Namespace) -> int:
    from mesa_vision.workflows.count_predict import predict_from_files
    from mesa_vision.workflows.runner import FAILED

    problems = Problems()
    header, rows = predict_from_files(
        args.model,
        args.inputs,
        job_options(args),
        problems,
        options=frame_options(args),
        regions=args.regions,
        table_file=args.csv,
        points_file=args.points,
        densities=args.density,
    )
    status = header.index('status')
    write_results(args.csv, header, rows, lambda row: row[status] != FAILED)
    return problems.status
