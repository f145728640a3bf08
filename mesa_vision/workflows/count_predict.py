"""A table of counts for images, folders, videos and bags."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.mounting import arranged
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.images import is_image, read_image
from mesa_vision.data.outputs import write_array
from mesa_vision.data.regions import read_regions
from mesa_vision.data.sources import read_frames
from mesa_vision.data.tables import stamp_text
from mesa_vision.jobs import Jobs
from mesa_vision.workflows.count_batch import Counted, count_sequences, with_status_warning
from mesa_vision.workflows.problems import Problems
from mesa_vision.workflows.table_text import UniqueNames, number_cell

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count

BEFORE_REGIONS, AFTER_REGIONS = ('image', 'stamp', 'count'), ('low', 'high', 'status', 'source')

_Estimate = tuple[float, float, float]  # Count, low and high.

log = logging.getLogger(__name__)


def predict_from_files(
    model_file: Path,
    inputs: Sequence[Path],
    jobs: Jobs,
    problems: Problems,
    *,
    options: FrameOptions = DEFAULT_OPTIONS,
    regions: Path | None = None,
    densities: Path | None = None,
) -> tuple[list[str], Iterator[list[Any]]]:
    """Return the table's header, and its rows as they are counted. None is an empty cell."""
    model = DensityModel.load(model_file)
    if regions:
        model.regions, model.regions_source = read_regions(regions), str(regions)
    sequences = _sequences(inputs, options, densities, model.needs_order, jobs)
    results = with_status_warning(count_sequences(model, sequences, _numbers, jobs, problems))
    return _header(list(model.regions)), (_row(result, len(model.regions)) for result in results)


def _header(regions: list[str]) -> list[str]:
    names = UniqueNames([*BEFORE_REGIONS, *AFTER_REGIONS])
    columns = [names.take(region) for region in regions]
    for region, column in zip(regions, columns):
        if column != region:
            log.warning('the name %r is taken, so that region has the column %r', region, column)
    intervals = [names.take(f'{column}_{end}') for column in columns for end in ('low', 'high')]
    return [*BEFORE_REGIONS, *columns, *AFTER_REGIONS, *intervals]


def _numbers(_: Frame, density_file: Path | None, count: Count) -> list[_Estimate]:
    """Write the density, and return the estimate of the image and then of each region."""
    if density_file:
        write_array(density_file, count.density(), kind='a density')
    return [(count.total, count.low, count.high)] + [
        (value, *count.region_intervals.get(name, (math.nan, math.nan)))
        for name, value in count.regions.items()
    ]


def _row(result: Counted[Any, list[_Estimate]], regions: int) -> list[Any]:
    estimates = result.value or [(math.nan, math.nan, math.nan)] * (1 + regions)
    (count, low, high), *in_regions = (list(map(number_cell, each)) for each in estimates)
    counts = [region[0] for region in in_regions]
    intervals = [end for region in in_regions for end in region[1:]]
    stamp = stamp_text(result.stamp_ns)
    return [result.name, stamp, count, *counts, low, high, result.status, result.source, *intervals]


@dataclass(frozen=True)
class _Sequence:
    """One folder, video or bag, or images that were named one after another."""

    paths: Sequence[Path]
    options: FrameOptions
    densities: Path | None
    working_folder: Path

    def __call__(self) -> Iterator[tuple[Frame, Path | None]]:
        """Each frame, with the file for its density."""
        names = UniqueNames()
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
    names, sequences = UniqueNames(), []
    for paths in groups:
        folder = densities
        if densities and len(groups) > 1:
            home = paths[0].parent if is_image(paths[0]) else paths[0]
            folder = densities / names.take(home.resolve().name)
        sequences.append(_Sequence(paths, options, folder, jobs.working_folder))
    return sequences
