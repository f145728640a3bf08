"""A table of counts for images, folders, videos and bags, and one of the objects' points."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.count import NO_VIEW, UNFAMILIAR, Count, Point
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.images import read_image
from mesa_vision.data.names import is_image
from mesa_vision.data.outputs import check_outputs, write_array
from mesa_vision.data.regions import read_regions
from mesa_vision.data.sources import read_frames
from mesa_vision.data.tables import stamp_text, write_table
from mesa_vision.jobs import Jobs
from mesa_vision.workflows.problems import Problems
from mesa_vision.workflows.runner import Result, Runner

T = TypeVar('T')

_FIRST, _AFTER_REGIONS = ('image', 'stamp', 'count'), ('low', 'high', 'status', 'source')

log = logging.getLogger(__name__)


def predict_from_files(
    model_file: Path,
    inputs: Sequence[Path],
    jobs: Jobs,
    problems: Problems,
    *,
    options: FrameOptions = DEFAULT_OPTIONS,
    regions: Path | None = None,
    table_file: Path | None = None,
    points_file: Path | None = None,
    densities: Path | None = None,
) -> tuple[list[str], Iterator[list[Any]]]:
    """Return the table's header, and its rows as they come. The caller writes `table_file`."""
    check_outputs([table_file, points_file], [densities], [model_file, regions, *inputs])
    model = DensityModel.load(model_file)
    if regions:
        model.regions, model.regions_source = read_regions(regions), str(regions)
    sequences = _sequences(inputs, options, densities, model.needs_order, jobs)
    runner = Runner([model], partial(_finish, bool(points_file)))
    results = with_status_warning(runner.run(sequences, jobs, problems, 'counting'))
    if points_file:
        ambiguous = len(sequences) > 1 or len({path.name for path in inputs}) < len(inputs)
        results = _writing_points(results, points_file, with_source=ambiguous)
    header = count_header(list(model.regions), model.classes)

    def rows() -> Iterator[list[Any]]:
        for result in results:
            status, _, value = result.counts[0]
            row = value[0] if value else count_row(result.frame, status, list(model.regions))
            yield row + [None] * (len(header) - len(row))

    return header, rows()


def count_header(
    regions: Sequence[str], classes: Sequence[str], taken: Sequence[str] = ()
) -> list[str]:
    """The table's columns. A region gets a number if its name is one of them, or is `taken`."""
    names = _UniqueNames([*_FIRST, *_AFTER_REGIONS, *taken])
    figures, several = ('count', 'low', 'high'), len(classes) > 1
    by_class = [names.take(f'{figure}_{name}') for name in classes if several for figure in figures]
    columns = [names.take(region) for region in regions]
    for region, column in zip(regions, columns):
        if column != region:
            log.warning('the name %r is taken, so that region has the column %r', region, column)
    intervals = [names.take(f'{column}_{end}') for column in columns for end in ('low', 'high')]
    return [*_FIRST, *columns, *_AFTER_REGIONS, *intervals, *by_class]


def count_row(
    frame: Frame, status: str, regions: Sequence[str], count: Count | None = None
) -> list[Any]:
    """A frame's cells, where None is empty. Without a count, the row ends after `source`."""
    name, stamp = frame.name, stamp_text(frame.stamp_ns)
    if count is None:
        return [name, stamp, *[None] * (3 + len(regions)), status, frame.source]
    first = [count.total, *map(count.regions.get, regions), count.low, count.high]
    last = [end for name in regions for end in count.region_intervals.get(name, (None, None))]
    if len(count.classes) > 1:
        last += [each for own in count.classes.values() for each in (own.total, own.low, own.high)]
    return [name, stamp, *map(number_cell, first), status, frame.source, *map(number_cell, last)]


def number_cell(value: float | None) -> float | None:
    """To four decimals. NaN becomes None, which is an empty cell."""
    return None if value is None or math.isnan(value) else round(float(value), 4)


def with_status_warning(results: Iterable[Result[T]]) -> Iterator[Result[T]]:
    """Pass the results on, and then sum up in one warning those that cannot be trusted."""
    total = 0
    reasons: dict[str, Counter[str]] = {UNFAMILIAR: Counter(), NO_VIEW: Counter()}
    first: dict[tuple[str, str], str] = {}
    for result in results:
        total += 1
        status, reason, _ = result.counts[0]
        if status in reasons:
            reasons[status][reason] += 1
            first.setdefault((status, reason), result.frame.name)
        yield result

    sentences = []
    for status, meaning in (
        (UNFAMILIAR, 'unlike the training frames, and may be miscounted'),
        (NO_VIEW, 'left without a count'),
    ):
        if number := reasons[status].total():
            causes = '; '.join(
                f'{reason or status}: {first[status, reason]}'
                + (f' and {times - 1} more' if times > 1 else '')
                for reason, times in reasons[status].most_common(5)
            )
            verb = 'is' if number == 1 else 'are'
            sentences.append(f'{number} of {total} frames {verb} {meaning} ({causes}).')
    if reasons[UNFAMILIAR]:
        sentences.append('Dot a few frames like the unfamiliar ones, and train again.')
    if sentences:
        log.warning('%s', ' '.join(sentences))


def _finish(
    with_points: bool, frame: Frame, density_file: Path | None, count: Count
) -> tuple[list[Any], list[Point]]:
    """Write the density, and return the frame's row and points."""
    if density_file:
        write_array(density_file, count.density())
    row = count_row(frame, count.status, list(count.regions), count)
    return row, count.points if with_points else []


def _writing_points(
    results: Iterable[Result[T]], path: Path, with_source: bool
) -> Iterator[Result[T]]:
    """Pass the results on. If no frame can be read, an earlier file stays."""
    width, file = 5 + with_source, None
    with ExitStack() as stack:
        for result in results:
            rows: list[list[Any]] = []
            if result.readable and file is None:
                file = stack.enter_context(atomic_write(path, 'w'))
                rows.append(['image', 'label', 'x', 'y', 'confidence', 'source'])
            frame, value = result.frame, result.counts[0].value
            for point in value[1] if value else ():
                numbers = round(point.x, 2), round(point.y, 2), round(point.confidence, 4)
                rows.append([frame.name, point.label, *numbers, frame.source])
            if file and rows:
                write_table(file, rows[0][:width], (row[:width] for row in rows[1:]))
            yield result


@dataclass(frozen=True)
class _Sequence:
    """One folder, video or bag, or images that were named one after another."""

    paths: Sequence[Path]
    options: FrameOptions
    densities: Path | None
    working_folder: Path

    def __call__(self) -> Iterator[tuple[Frame, Path | None]]:
        """Each frame, with the file for its density."""
        names = _UniqueNames()
        for path in self.paths:
            for frame in self._frames(self.working_folder / path):
                file = None
                if self.densities:
                    name = Path(frame.name)
                    stem = names.take(name.stem if is_image(name) else name.name)
                    file = self.working_folder / self.densities / f'{stem}.npy'
                yield replace(frame, source=str(path)), file

    def _frames(self, path: Path) -> Iterator[Frame]:
        if is_image(path) and not path.exists():  # It fails alone, and the next ones are counted.
            return iter([arranged(Frame(partial(read_image, path), name=path.name), self.options)])
        return read_frames(path, self.options)


def _sequences(
    inputs: Sequence[Path], options: FrameOptions, densities: Path | None, video: bool, jobs: Jobs
) -> list[_Sequence]:
    def belongs_to(numbered: tuple[int, Path]) -> object:
        """Images in a row are one sequence; for a video model, only those of one folder."""
        index, path = numbered
        if not is_image(path):
            return index
        return path.parent if video else None

    groups = [[path for _, path in group] for _, group in groupby(enumerate(inputs), belongs_to)]
    names, sequences = _UniqueNames(), []
    for paths in groups:
        folder = densities
        if densities and len(groups) > 1:
            home = paths[0].parent if is_image(paths[0]) else paths[0]
            folder = densities / names.take(home.resolve().name)
        sequences.append(_Sequence(paths, options, folder, jobs.working_folder))
    return sequences


class _UniqueNames:
    """Hands out a, then a-2, a-3, so that they differ even where letter case does not count."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(taken, 1)

    def take(self, wanted: str) -> str:
        """Return the name, with a number if it is taken."""
        name = wanted
        while name.casefold() in self._uses:
            self._uses[wanted.casefold()] += 1
            name = f'{wanted}-{self._uses[wanted.casefold()]}'
        self._uses[name.casefold()] = 1
        return name
