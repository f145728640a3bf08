"""The report of `count inspect`: the dots as they were read, on their images."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.progress import progress
from mesa_vision.reports.page import BLUE, new_plot, save_plot, write_page
from mesa_vision.reports.pictures import Picture

if TYPE_CHECKING:
    from mesa_vision.data.dotted import Dotted

PICTURES = 48

logger = logging.getLogger(__name__)


def write_dots_report(folder: Path, *, title: str, images: Sequence[Dotted]) -> tuple[Path, int]:
    """Write the page. Return its path, and the number of images that could not be drawn."""
    labelled = [image for image in images if image.dots is not None]
    counts = [len(image.dots) for image in images if image.dots is not None]
    shown = _shown(counts)
    drawn = list(progress(Jobs().map(_draw, [labelled[i] for i in shown]), 'drawing', len(shown)))
    page = write_page(
        folder,
        'dots.html',
        title=title,
        counts=counts,
        names=[image.frame.name for image in labelled],
        unlabelled=[image.frame.name for image in images if image.dots is None],
        pictures=list(zip(shown, drawn)),
        histogram=save_plot(_histogram(counts), folder / 'dots_per_image.png'),
    )
    return page, drawn.count('')


def _shown(counts: Sequence[int]) -> list[int]:
    """An even spread, and the emptiest and the fullest image, where mistakes tend to show."""
    if len(counts) <= PICTURES:
        return list(range(len(counts)))
    spread = np.linspace(0, len(counts) - 1, PICTURES - 2).round().astype(int).tolist()
    return sorted({*spread, int(np.argmin(counts)), int(np.argmax(counts))})


def _draw(image: Dotted) -> str:
    assert image.frame.left is not None
    assert image.dots is not None
    try:
        return Picture(image.frame.left()).with_dots(image.dots).uri()
    except InputError as error:
        logger.error('%s', error)
        return ''


def _histogram(counts: Sequence[int]) -> Figure:
    figure, (axes,) = new_plot(9, 2.4)
    low, high = min(counts, default=0), max(counts, default=0)
    step = (high - low) // 40 + 1
    axes.hist(counts, np.arange(low - 0.5, high + step, step).tolist(), color=BLUE, rwidth=0.9)
    axes.set(xlabel='Dots in the image', ylabel='Images')
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator('auto', integer=True, min_n_ticks=1))
    return figure
