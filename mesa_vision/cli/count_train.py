"""`mesa-vision count train`: learn a counter from dotted images."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.cli.arguments import (
    add_command,
    add_frame_options,
    add_label,
    add_regions,
    at_least,
    frame_options,
)
from mesa_vision.counting.settings import CRITERIA, FEATURES, SOLVERS, Settings
from mesa_vision.workflows.count_train import train_from_files

if TYPE_CHECKING:
    from mesa_vision.cli.arguments import Commands
    from mesa_vision.counting.progress import Round


def add_commands(commands: Commands) -> None:
    """Add `train`."""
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
    add_label(parser)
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
        help='auto chooses by cross-validation between forest, which is fastest, and dinov2, which '
        'is for photographs and is downloaded once; cnn takes minutes and PyTorch; sift is the '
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

    # How many rounds the cutting planes will need is not known beforehand.
    layout = 'training [{elapsed}]: {desc}'
    with tqdm(bar_format=layout, disable=None, leave=False, delay=1, miniters=1) as bar:

        def show(done: Round) -> None:
            cuts = f', λ = {done.regularisation:.3g}, {done.cuts} so far' if done.cuts else ''
            bar.set_description_str(f'{done.stage}, step {done.index + 1}{cuts}', refresh=False)
            bar.update()

        yield show
