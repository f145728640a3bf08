"""`mesa-vision count predict`: a table of counts for images, folders, videos and bags."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.cli.arguments import (
    add_command,
    add_jobs,
    add_regions,
    add_topics,
    jobs_of,
    shared_path,
)
from mesa_vision.cli.output import write_results
from mesa_vision.data.outputs import check_outputs
from mesa_vision.data.tables import stamp_text
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.camera.frame import Frame
    from mesa_vision.cli.arguments import Commands
    from mesa_vision.counting.count import Count

COLUMNS = ('image', 'stamp', 'count')
DECIMALS = 4


def add_commands(commands: Commands) -> None:
    """Add `predict`."""
    parser = add_command(
        commands,
        'predict',
        _predict,
        'count the objects in images, folders, videos and bags',
        'Prints a table of image, stamp (in seconds), count, and a column for each region. A frame '
        'that cannot be counted keeps its row, with no count, and makes the exit status 2.',
    )
    add = parser.add_argument
    add('model', type=Path, metavar='MODEL', help='a model from `count train`')
    add('inputs', nargs='+', type=Path, metavar='INPUT', help='images, folders, videos or bags')
    add('--csv', type=Path, metavar='FILE', help='write the table to this file')
    add(
        '--density',
        type=Path,
        metavar='DIR',
        help='write each density as NAME.npy, a float32 map of the size of the image that sums to '
        'its count; several folders, videos or bags get a subfolder each',
    )
    add_regions(parser, "to count in, in place of the model's own")
    add_topics(parser)
    add_jobs(parser)


def _predict(args: argparse.Namespace) -> int:
    check_outputs([args.csv], [args.density], [args.model, args.regions, *args.inputs])

    from mesa_vision.counting.model import DensityModel
    from mesa_vision.progress import progress
    from mesa_vision.workflows.count_batch import Batch, Uncounted

    model = DensityModel.load(args.model)
    if args.regions:
        from mesa_vision.data.regions import read_regions

        model.regions = read_regions(args.regions)
    # A region that is named like a column must not hide it.
    columns = _Names(COLUMNS)
    header = [*COLUMNS, *map(columns.unique, model.regions)]
    results = Batch(model, _row).run(_sources(args, model.settings.video), jobs_of(args))
    problems = Problems()

    def rows() -> Iterator[list[Any]]:
        for result in progress(results, 'counting'):
            if not isinstance(result, Uncounted):
                yield result
                continue
            problems.report(result.cause)
            if result.name is not None:
                yield [result.name, stamp_text(result.stamp_ns), *[None] * len(header[2:])]

    write_results(args.csv, header, rows())
    return problems.status


def _row(frame: Frame, density_file: Path | None, count: Count) -> list[Any]:
    if density_file:
        import numpy as np

        from mesa_vision.data.atomic import atomic_write

        with atomic_write(density_file) as file:
            np.save(file, count.density())
    counts = [round(float(value), DECIMALS) for value in (count.total, *count.regions.values())]
    return [frame.name, stamp_text(frame.stamp_ns), *counts]


@dataclass(frozen=True)
class _Source:
    """One folder, video or bag, or images that were named one after another."""

    paths: Sequence[Path]
    left: str | None
    right: str | None
    densities: Path | None

    def __call__(self) -> Iterator[tuple[Frame, Path | None]]:
        from mesa_vision.data.images import is_image

        names = _Names()
        for frame in chain.from_iterable(map(self._frames, self.paths)):
            name = Path(frame.name)
            stem = name.stem if is_image(name) else name.name
            yield frame, self.densities and self.densities / f'{names.unique(stem)}.npy'

    def _frames(self, path: Path) -> Iterator[Frame]:
        from mesa_vision.camera.frame import Frame
        from mesa_vision.data.images import is_image, read_image
        from mesa_vision.data.sources import read_frames

        if is_image(path):  # Even if it is missing: the images after it are still wanted.
            return iter([Frame(partial(read_image, path), name=path.name)])
        return read_frames(path, left=self.left, right=self.right)


def _sources(args: argparse.Namespace, video: bool) -> list[_Source]:
    from mesa_vision.data.images import is_image

    def belongs_to(numbered: tuple[int, Path]) -> object:
        index, path = numbered
        return (path.parent if video else None) if is_image(path) else index

    inputs = enumerate(shared_path(args, path) for path in args.inputs)
    groups = [[path for _, path in group] for _, group in groupby(inputs, belongs_to)]
    folders, sources = _Names(), []
    for paths in groups:
        densities = args.density and shared_path(args, args.density)
        if densities and len(groups) > 1:
            home = paths[0].parent if is_image(paths[0]) else paths[0]
            densities /= folders.unique(home.resolve().name)
        sources.append(_Source(paths, args.left, args.right, densities))
    return sources


class _Names:
    """Hands out a, then a-2, a-3, so that they differ even where letter case does not count."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(taken, 1)

    def unique(self, wanted: str) -> str:
        name = wanted
        while name.casefold() in self._uses:
            self._uses[wanted.casefold()] += 1
            name = f'{wanted}-{self._uses[wanted.casefold()]}'
        self._uses[name.casefold()] = 1
        return name
