"""The report of `count evaluate`: predicted against true counts, and the images to look at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import View
from mesa_vision.counting.count import OK, UNFAMILIAR
from mesa_vision.evaluation.counting import ImageScore
from mesa_vision.reports.counting_text import caveats
from mesa_vision.reports.page import BLUE, GREY, RED, new_plot, report_files, save_plot, write_page
from mesa_vision.reports.pictures import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WORST_IMAGES, UNFAMILIAR_IMAGES = 8, 12
THUMBNAIL_SIDE = 480
_TEMPLATE, _SCATTER, _ERRORS = 'counting.html', 'predicted_against_true.png', 'error_by_image.png'


class Case(NamedTuple):
    """A scored image and, if it is to be drawn, all that this takes. The density may be coarse."""

    score: ImageScore
    view: View | None = None
    dots: NDArray[np.floating] = np.empty((0, 2))
    density: NDArray[np.floating] = np.zeros((1, 1))
    mask: NDArray[np.bool_] | None = None


class CountingReport:
    """Takes the images one by one, and keeps the pixels of only those that it will show."""

    def __init__(self) -> None:
        self.scores: list[ImageScore] = []
        self.unseen: list[tuple[str, str]] = []
        """The name of each frame that showed nothing to count, and the cause."""
        self._worst: list[Case] = []
        self._unfamiliar: list[Case] = []

    @staticmethod
    def files(folder: Path | None) -> list[tuple[Path, str]]:
        """What `write` will write, for `check_outputs`."""
        return report_files(folder, _TEMPLATE, _SCATTER, _ERRORS)

    def add(self, case: Case) -> None:
        """Take the next image."""
        self.scores.append(case.score)
        self._worst.append(case)
        self._worst.sort(key=lambda case: -abs(case.score.error))
        del self._worst[WORST_IMAGES:]
        if case.score.status == UNFAMILIAR:
            self._unfamiliar.append(case)
            self._unfamiliar.sort(key=lambda case: -case.score.unlikeness)
            del self._unfamiliar[UNFAMILIAR_IMAGES:]

    def write(
        self, folder: Path, summary: Mapping[str, Any], *, title: str, problems: Iterable[str] = ()
    ) -> Path:
        """Write the page and return its path. `problems` tell of images that could not be read."""
        return write_page(
            folder,
            _TEMPLATE,
            title=title,
            summary=summary,
            caveats=caveats(summary),
            left_out=[*(f'{name}: {reason}' for name, reason in self.unseen), *problems],
            scatter=save_plot(_scatter(self.scores), folder / _SCATTER),
            errors=save_plot(_errors(self.scores), folder / _ERRORS),
            unfamiliar=[
                (case.score, Picture(case.view(), THUMBNAIL_SIDE).uri())
                for case in self._unfamiliar
                if case.view
            ],
            worst=[(case.score, *_draw(case, case.view)) for case in self._worst if case.view],
            scores=sorted(self.scores, key=lambda score: -abs(score.error)),
        )


def _draw(case: Case, view: View) -> list[str]:
    image, score = view(), case.score
    pictures = Picture(image).with_dots(case.dots), Picture(image).with_density(case.density)
    return [
        p.with_mask(case.mask).with_part(score.part).with_box(score.box).uri() for p in pictures
    ]


def _scatter(scores: Sequence[ImageScore]) -> Figure:
    figure, (axes,) = new_plot(5, 4.2)
    truths, counts, lows, highs = np.array([(s.truth, s.count, s.low, s.high) for s in scores]).T
    shown = np.concatenate([truths, counts])
    margin = 1 + 0.05 * np.ptp(shown)
    ends = shown.min() - margin, shown.max() + margin
    axes.plot(ends, ends, color=GREY)
    _plot_counts(axes, scores, truths, counts, lows, highs)
    axes.set(xlabel='True count', ylabel='Predicted count', xlim=ends, ylim=ends)
    return figure


def _errors(scores: Sequence[ImageScore]) -> Figure:
    figure, (axes,) = new_plot(5, 4.2)
    axes.axhline(0, color=GREY)
    errors = np.array([np.subtract((s.count, s.low, s.high), s.truth) for s in scores]).T
    _plot_counts(axes, scores, np.arange(1, len(scores) + 1), *errors)
    axes.set(xlabel='Image, in order', ylabel='Predicted − true count')
    axes.locator_params('x', integer=True, min_n_ticks=1)
    return figure


def _plot_counts(
    axes: Any, scores: Sequence[ImageScore], x: Any, y: Any, low: Any, high: Any
) -> None:
    """A point for each image, on a line for its interval, in the colour of its status."""
    size = float(np.clip(100 / np.sqrt(len(scores)), 2, 9))
    for status, colour in (OK, BLUE), (UNFAMILIAR, RED):
        own = np.array([score.status == status for score in scores])
        if (ranged := own & np.isfinite(low + high)).any():
            axes.vlines(x[ranged], low[ranged], high[ranged], colour, linewidth=1, alpha=0.25)
        axes.plot(x[own], y[own], '.', color=colour, alpha=0.7, markersize=size, label=status)
    if any(score.status == UNFAMILIAR for score in scores):
        axes.legend(loc='lower center', bbox_to_anchor=(0.5, 1), ncol=2, frameon=False)
