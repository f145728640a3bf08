"""Compare a counter with dots that it has not seen."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, zip_longest
from pathlib import Path

import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.count import Count
from mesa_vision.counting.model import DensityModel
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.dotted import UNNAMED, Dotted, classes_in, read_dotted
from mesa_vision.data.export import match_dots
from mesa_vision.data.outputs import check_outputs, write_json
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError
from mesa_vision.evaluation.counting import score_count
from mesa_vision.jobs import Jobs
from mesa_vision.reports.counting import Case, CountingReport
from mesa_vision.reports.overlay import class_densities
from mesa_vision.workflows.count_data import as_mounted
from mesa_vision.workflows.count_predict import with_status_warning
from mesa_vision.workflows.problems import Problems
from mesa_vision.workflows.runner import Runner

log = logging.getLogger(__name__)


def evaluate_from_files(
    model_file: Path,
    data: Sequence[Path],
    jobs: Jobs,
    problems: Problems,
    *,
    dots: Sequence[Path] = (),
    labels: Sequence[str] = (),
    options: FrameOptions = DEFAULT_OPTIONS,
    json_file: Path | None = None,
    report_folder: Path | None = None,
) -> CountingReport | None:
    """Return the scores and write those outputs that are asked for. None: every frame failed.

    `data` holds dotted folders, or else recordings with a dotted export each in `dots`.
    """
    outputs = [json_file, *CountingReport.files(report_folder)]
    check_outputs(outputs, [report_folder], [model_file, *data, *dots])
    _check_dots(data, dots)
    model = DensityModel.load(model_file)
    here = jobs.working_folder
    sequences = [
        partial(
            _frames,
            here / path,
            export and here / export,
            Truth.of(model, export or path, labels),
            options,
            model.needs_order,
        )
        for path, export in zip_longest(data, dots)
    ]
    runner = Runner([model], partial(_score, model, bool(report_folder)))
    results = runner.run(sequences, jobs, problems, 'counting')

    report = CountingReport(model)
    for result in with_status_warning(each for each in results if each.extra.dots is not None):
        report.add(result.extra, *result.counts[0])
    if problems.status and not report.scores:
        return None
    summary = report.summary()
    if json_file:
        write_json(json_file, summary)
    if report_folder:
        title = f'{model_file} on {", ".join(map(str, data))}'
        log.info('wrote %s', report.write(report_folder, problems.causes, title=title))
    return report


@dataclass(frozen=True)
class Truth:
    """Which dots a model is scored on."""

    classes: tuple[str, ...]
    """The model's."""
    labels: tuple[str, ...]
    """The classes to read from the annotations, or none for all."""

    @classmethod
    def of(cls, model: DensityModel, folder: Path, labels: Sequence[str] = ()) -> Truth:
        """A model of one class is scored on any `labels`, and one of several only on its own.

        Without `labels`, it takes the class that it was trained on, or else the folder's only one.
        """
        if len(model.classes) == 1:
            (name,), chosen = model.classes, model.training.get('label')
            if labels or chosen or name == UNNAMED:
                return cls(model.classes, tuple(labels or filter(None, [chosen])))
            present = classes_in(read_dotted(folder, split='test'))
            if len(present) == 1 and category_key(present[0]) != category_key(name):
                log.warning('%s: its dots of %s are taken for %s', folder, present[0], name)
            return cls(model.classes, (name,) if len(present) > 1 else ())
        known = set(map(category_key, model.classes))
        if unknown := [label for label in labels if category_key(label) not in known]:
            names = ', '.join(model.classes)
            raise InputError(f'the model has no class {unknown[0]!r}; it counts {names}')
        return cls(model.classes, tuple(labels))

    def applied(self, images: Iterable[Dotted]) -> Iterator[Dotted]:
        """Spell the dots' labels as the model does, and drop the dots that are not scored."""
        own = {category_key(name): name for name in self.classes}
        seen: dict[str, str] = {}
        for image in images:
            if image.dots is None or len(own) == 1 or (image.labels is None and len(image.dots)):
                yield replace(image, labels=None, finished=None)
                continue
            keys = set(own).intersection(map(category_key, self.labels or self.classes))
            if image.finished is not None:
                keys.intersection_update(map(category_key, image.finished))
            labels = [category_key(label) for label in image.labels or ()]
            seen.update(zip(labels, image.labels or ()))
            kept = np.array([key in keys for key in labels], bool)
            yield replace(
                image,
                dots=image.dots[kept] if keys else None,
                labels=tuple(own[key] for key in compress(labels, kept)),
                sizes=None if image.sizes is None else image.sizes[kept],
                finished=frozenset(own[key] for key in keys),
            )
        if names := ', '.join(name for key, name in seen.items() if key not in own):
            log.warning('the dots of %s are not scored: the model has no such class', names)
        absent = ', '.join(name for key, name in own.items() if key not in seen)
        if seen and absent and not self.labels:
            log.warning(
                'no dot is a %s, so its truth is 0; --label scores only some classes', absent
            )


def _check_dots(data: Sequence[Path], dots: Sequence[Path]) -> None:
    if dots and len(dots) != len(data):
        raise InputError(f'give one --dots for each bag: {len(dots)} for {len(data)}')
    for path in data:
        if not dots and is_bag(path):
            raise InputError(f'{path}: a bag has no dots: `export` it, dot that, and give --dots')


def _frames(
    path: Path, export: Path | None, truth: Truth, options: FrameOptions, in_order: bool
) -> Iterator[tuple[Frame, Dotted]]:
    """The frames to count. Those without dots only give a video model their motion."""
    images = (
        match_dots(read_frames(path, options), export, truth.labels or None)
        if export
        else as_mounted(read_dotted(path, label=truth.labels or None, split='test'), options)
    )
    for image in truth.applied(images):
        if image.dots is not None:
            yield image.frame, image
        elif in_order:
            yield image.frame, Dotted(Frame(None), None)


def _score(
    model: DensityModel, to_draw: bool, _: Frame, truth: Dotted, count: Count
) -> Case | None:
    if truth.dots is None:
        return None
    score = score_count(model, truth, count, count.points)
    return Case(score, class_densities(count), count.mask) if to_draw else Case(score)
