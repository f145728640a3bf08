"""Learn a counter from folders of dotted images, and save it."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.settings import Settings
from mesa_vision.data.outputs import check_outputs
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel
    from mesa_vision.counting.progress import Round

log = logging.getLogger(__name__)


def train_from_files(
    data: Sequence[Path],
    output: Path,
    settings: Settings,
    *,
    validation: Sequence[Path] = (),
    unlabelled: Sequence[Path] = (),
    roi: Path | None = None,
    perspective: Path | None = None,
    depth_map: Path | None = None,
    regions: Path | None = None,
    label: str | Sequence[str] | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    on_round: Callable[[Round], None] | None = None,
) -> DensityModel:
    """Check the output, read the inputs, train and save: the command's work, and the node's."""
    inputs = roi, perspective, depth_map, regions, *unlabelled
    check_outputs([(output, 'counter')], inputs=inputs)

    from mesa_vision.counting.train import train_counter
    from mesa_vision.data.bags.bag import is_bag
    from mesa_vision.data.dotted import read_training
    from mesa_vision.data.maps import read_map, read_mask
    from mesa_vision.data.regions import read_regions
    from mesa_vision.data.sources import read_frames
    from mesa_vision.workflows.count_data import as_mounted

    if bag := next(filter(is_bag, [*data, *validation]), None):
        raise InputError(f'{bag}: a bag has no dots: `export` it, and dot and train on that folder')
    taught, checked = read_training(data, validation, label=label)
    taught = [as_mounted(images, options) for images in taught]
    for path in unlabelled:  # A mistake in one is told now, and not minutes into the training.
        next(read_frames(path, options), None)
    undotted = (image.frame for image in chain(*taught) if image.dots is None)
    recorded = (frame for path in unlabelled for frame in read_frames(path, options))
    model = train_counter(
        taught,
        checked and [as_mounted(images, options) for images in checked],
        settings,
        roi=read_mask(roi) if roi else None,
        perspective=read_map(perspective) if perspective else None,
        depth_map=read_map(depth_map) if depth_map else None,
        regions=read_regions(regions) if regions else None,
        on_round=on_round,
        unlabelled=chain(undotted, recorded),
    )
    model.training['data'] = [folder.resolve().name for folder in data]
    labels = [label] if isinstance(label, str) else label or []
    if len(labels) == 1:
        model.training['label'] = labels[0]
    if unlabelled and (features := model.training['features']) != 'cnn':
        log.warning('the unlabelled frames teach only cnn, and this counter uses %s', features)
    model.save(output)
    return model


class TrainingClock:
    """Tells from the pace of a stage's rounds how long that stage will still take."""

    def __init__(self) -> None:
        self.seconds_left = math.nan
        """Of the latest round's stage. NaN until its pace is known, or if its length is not."""
        self._stages: dict[str, tuple[float, set[int]]] = {}

    def describe(self, done: Round) -> str:
        """Take the next round, and return its stage, how far that has come, and the time left."""
        # Threads report their rounds out of order, so they are counted. A stage may run again.
        now = time.monotonic()
        if done.stage not in self._stages or done.index in self._stages[done.stage][1]:
            self._stages[done.stage] = now, set()
        start, seen = self._stages[done.stage]
        pace = (now - start) / len(seen) if seen and done.total else math.nan
        self.seconds_left = pace * max(0, done.total - len(seen))
        seen.add(done.index)

        text = f'{done.stage}, step {done.index + 1}'
        if done.total:
            text = f'{done.stage}, step {len(seen)} of {done.total}'
        if done.cuts:
            text += f', λ = {done.regularisation:.3g}, {done.cuts} so far'
        if self.seconds_left >= 1:
            text += ', {}:{:02} left'.format(*divmod(round(self.seconds_left), 60))
        return text
