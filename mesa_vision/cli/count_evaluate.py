"""`mesa-vision count evaluate`: compare a counter with dots that it has not seen."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.cli.arguments import (
    add_command,
    add_jobs,
    add_label,
    add_topics,
    jobs_of,
    shared_path,
)
from mesa_vision.data.outputs import check_outputs, write_json
from mesa_vision.errors import InputError
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.camera.frame import Frame
    from mesa_vision.cli.arguments import Commands
    from mesa_vision.counting.count import Count
    from mesa_vision.counting.model import DensityModel

logger = logging.getLogger(__name__)


def add_commands(commands: Commands) -> None:
    """Add `evaluate`."""
    parser = add_command(
        commands,
        'evaluate',
        _evaluate,
        'measure the error of a counter on dotted images',
        'Use images that it was not trained on. Only dots inside its mask, and of the class '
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
    add_label(parser)
    add('--json', type=Path, metavar='FILE', help='write images, mae, rmse, bias and mesa')
    add('--report', type=Path, metavar='DIR', help='show the errors in DIR/index.html')
    add_topics(parser)
    add_jobs(parser)


def _evaluate(args: argparse.Namespace) -> int:
    check_outputs([args.json], [args.report], [args.model, *args.data, *(args.dots or ())])

    from mesa_vision.counting.model import DensityModel
    from mesa_vision.evaluation.counting import summarise
    from mesa_vision.progress import progress
    from mesa_vision.workflows.count_batch import Batch, Uncounted

    model = DensityModel.load(args.model)
    batch = Batch(model, partial(_score, model, bool(args.report)))
    results = batch.run(_sequences(args, model), jobs_of(args))
    if args.report:
        from mesa_vision.reports.counting import Case, CountingReport

        report = CountingReport()
    scores, problems = [], Problems()
    for result in filter(None, progress(results, 'evaluating')):
        if isinstance(result, Uncounted):
            problems.report(result.cause)
            continue
        scores.append(result[0])
        if args.report:
            report.add(Case(*result))
    if problems.status and not scores:
        return problems.status

    summary = summarise(scores)
    if args.json:
        write_json(args.json, summary)
    if args.report:
        title = f'{args.model} on {", ".join(map(str, args.data))}'
        logger.info('wrote %s', report.write(args.report, title=title, problems=problems.causes))
    print(
        'images  {images:7.0f}\n'
        'mae     {mae:10.2f}  mean absolute error of the count\n'
        'rmse    {rmse:10.2f}  root-mean-square error\n'
        'bias    {bias:10.2f}  mean of predicted minus true\n'
        'mesa    {mesa:10.2f}  mean error in the worst box of an image'.format(**summary)
    )
    return problems.status


def _sequences(args: argparse.Namespace, model: DensityModel) -> list[Callable[[], Iterator[Any]]]:
    from mesa_vision.data.bags.bag import is_bag

    if args.dots and len(args.dots) != len(args.data):
        raise InputError(f'give one --dots for each bag: {len(args.dots)} for {len(args.data)}')
    for path in args.data:
        if not args.dots and is_bag(path):
            raise InputError(f'{path}: a bag has no dots: `export` it, dot that, and give --dots')
    label, video = args.label or model.training.get('label'), model.settings.video
    options = {'label': label, 'left': args.left, 'right': args.right, 'video': video}
    return [
        partial(_dotted, shared_path(args, path), dots and shared_path(args, dots), **options)
        for path, dots in zip(args.data, args.dots or [None] * len(args.data))
    ]


def _dotted(
    path: Path,
    dots: Path | None,
    *,
    label: str | None,
    left: str | None,
    right: str | None,
    video: bool,
) -> Iterator[tuple[Frame, Any]]:
    """The frames to count, each with its dots. Those without dots only give motion."""
    from mesa_vision.data.dotted import read_dotted
    from mesa_vision.data.export import match_dots
    from mesa_vision.data.sources import read_frames

    images = (
        match_dots(read_frames(path, left=left, right=right), dots, label)
        if dots
        else iter(read_dotted(path, label=label))
    )
    return ((image.frame, image.dots) for image in images if video or image.dots is not None)


def _score(
    model: DensityModel, to_draw: bool, frame: Frame, dots: Any, count: Count
) -> tuple[Any, ...] | None:
    from mesa_vision.evaluation.counting import score_count

    if dots is None:
        return None
    score = score_count(model, frame.name, dots, count)
    return (score, frame.left, dots, count.grid, count.mask) if to_draw else (score,)
