"""Learn a counter from folders of dotted images, and save it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.settings import Settings
from mesa_vision.data.outputs import check_outputs
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel
    from mesa_vision.counting.progress import Round


def train_from_files(
    data: Sequence[Path],
    output: Path,
    settings: Settings,
    *,
    validation: Sequence[Path] = (),
    roi: Path | None = None,
    perspective: Path | None = None,
    depth_map: Path | None = None,
    regions: Path | None = None,
    label: str | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    on_round: Callable[[Round], None] | None = None,
) -> DensityModel:
    """Check the output, read the inputs, train and save: the command's work, and the node's."""
    check_outputs([(output, 'counter')], inputs=[roi, perspective, depth_map, regions])

    from mesa_vision.counting.train import train_counter
    from mesa_vision.data.bags.bag import is_bag
    from mesa_vision.data.dotted import read_training
    from mesa_vision.data.maps import read_map, read_mask
    from mesa_vision.data.regions import read_regions
    from mesa_vision.workflows.count_data import as_mounted

    if bag := next(filter(is_bag, [*data, *validation]), None):
        raise InputError(f'{bag}: a bag has no dots: `export` it, and dot and train on that folder')
    taught, checked = read_training(data, validation, label=label)
    model = train_counter(
        [as_mounted(images, options) for images in taught],
        checked and [as_mounted(images, options) for images in checked],
        settings,
        roi=read_mask(roi) if roi else None,
        perspective=read_map(perspective) if perspective else None,
        depth_map=read_map(depth_map) if depth_map else None,
        regions=read_regions(regions) if regions else None,
        on_round=on_round,
    )
    model.training['data'] = [folder.resolve().name for folder in data]
    if label:
        model.training['label'] = label
    model.save(output)
    return model
