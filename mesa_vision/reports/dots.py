"""The report of `count inspect`: the dots as they were read, on their images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.progress import progress
from mesa_vision.reports.overlay import class_colour
from mesa_vision.reports.page import BLUE, new_plot, report_files, save_plot, write_page
from mesa_vision.reports.pictures import Canvas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mesa_vision.data.dotted import Dotted

PICTURES = 48
_TEMPLATE, _HISTOGRAM = 'dots.html', 'dots_per_image.png'


def dots_report_files(folder: Path | None) -> list[Path]:
    """What `write_dots_report` will write, for `check_outputs`."""
    return report_files(folder, _HISTOGRAM)


def write_dots_report(
    folder: Path, title: str, images: Sequence[Dotted], classes: Sequence[str] = ()
) -> tuple[Path, list[str]]:
    """Write the page. Return its path, and a cause for each image that could not be drawn."""
    labelled = [image for image in images if image.dots is not None]
    counts = [len(image.dots) for image in images if image.dots is not None]
    shown = _shown(counts)
    drawing = Jobs().map(partial(_draw, classes), [labelled[index] for index in shown])
    drawn = list(progress(drawing, 'drawing', len(shown)))
    page = write_page(
        folder,
        _TEMPLATE,
        title=title,
        counts=counts,
        images=labelled,
        classes={name: bytes(class_colour(k)[::-1]).hex() for k, name in enumerate(classes)},
        totals=Counter(name for image in labelled for name in image.labels or ()),
        unlabelled=[image.frame.name for image in images if image.dots is None],
        pictures=[(index, picture) for index, (picture, _) in zip(shown, drawn)],
        histogram=save_plot(_histogram(counts), folder / _HISTOGRAM),
    )
    return page, [cause for _, cause in drawn if cause]


def _shown(counts: Sequence[int]) -> list[int]:
    """An even spread, and the emptiest and the fullest image, where mistakes tend to show."""
    if len(counts) <= PICTURES:
        return list(range(len(counts)))
    spread = np.linspace(0, len(counts) - 1, PICTURES - 2).round().astype(int).tolist()
    return sorted({*spread, int(np.argmin(counts)), int(np.argmax(counts))})


def _draw(classes: Sequence[str], image: Dotted) -> tuple[str, str]:
    """The picture, or else why there is none."""
    assert image.frame.left is not None
    assert image.dots is not None
    try:
        picture = Canvas(image.frame.left()).with_part(image.part)
    except InputError as error:
        return '', str(error)
    if not classes:
        picture.with_dots(image.dots)
    for index, name in enumerate(classes):
        own = [k for k, label in enumerate(image.labels or ()) if label == name]
        picture.with_dots(image.dots[own], class_colour(index))
    return picture.uri(), ''


def _histogram(counts: Sequence[int]) -> Figure:
    figure, (axes,) = new_plot(9, 2.4)
    low, high = min(counts, default=0), max(counts, default=0)
    step = (high - low) // 40 + 1
    axes.hist(counts, np.arange(low - 0.5, high + step, step).tolist(), color=BLUE, rwidth=0.9)
    axes.set(xlabel='Dots in the image', ylabel='Images')
    axes.locator_params(integer=True, min_n_ticks=1)
    return figure
