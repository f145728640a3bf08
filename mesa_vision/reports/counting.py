"""The report of `count evaluate`: predicted against true counts, and the worst images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mesa_vision.camera.frame import View
from mesa_vision.evaluation.counting import ImageScore, summarise
from mesa_vision.reports.page import BLUE, GREY, new_plot, save_plot, write_page
from mesa_vision.reports.pictures import Picture

WORST_IMAGES = 8


class Case(NamedTuple):
    """A scored image, with all that it takes to draw it. The density may be coarse."""

    score: ImageScore
    view: View
    dots: NDArray[np.floating]
    density: NDArray[np.floating]
    mask: NDArray[np.bool_] | None = None


class CountingReport:
    """Takes the images one by one, and keeps the densities of the worst only."""

    def __init__(self) -> None:
        self.scores: list[ImageScore] = []
        self._worst: list[Case] = []

    def add(self, case: Case) -> None:
        """Take the next image."""
        self.scores.append(case.score)
        self._worst.append(case)
        self._worst.sort(key=lambda case: -abs(case.score.error))
        del self._worst[WORST_IMAGES:]

    def write(self, folder: Path, *, title: str, problems: Iterable[str] = ()) -> Path:
        """Write the page and return its path. `problems` tell of images left uncounted."""
        return write_page(
            folder,
            'counting.html',
            title=title,
            summary=summarise(self.scores),
            mean_truth=np.mean([score.truth for score in self.scores]),
            problems=list(problems),
            scatter=save_plot(_scatter(self.scores), folder / 'predicted_against_true.png'),
            errors=save_plot(_errors(self.scores), folder / 'error_by_image.png'),
            worst=[(case.score, *_draw(case)) for case in self._worst],
            scores=sorted(self.scores, key=lambda score: -abs(score.error)),
        )


def _draw(case: Case) -> list[str]:
    image = case.view()
    pictures = Picture(image).with_dots(case.dots), Picture(image).with_density(case.density)
    return [picture.with_mask(case.mask).with_box(case.score.box).uri() for picture in pictures]


def _scatter(scores: Sequence[ImageScore]) -> Figure:
    figure, (axes,) = new_plot(5, 4.2)
    pairs = np.array([(score.truth, score.count) for score in scores])
    margin = 1 + 0.05 * np.ptp(pairs)
    ends = pairs.min() - margin, pairs.max() + margin
    axes.plot(ends, ends, color=GREY)
    axes.plot(*pairs.T, '.', color=BLUE, alpha=0.7, markersize=_marker_size(scores))
    axes.set(xlabel='True count', ylabel='Predicted count', xlim=ends, ylim=ends)
    return figure


def _errors(scores: Sequence[ImageScore]) -> Figure:
    figure, (axes,) = new_plot(5, 4.2)
    axes.axhline(0, color=GREY)
    positions, errors = range(1, len(scores) + 1), [score.error for score in scores]
    axes.plot(positions, errors, '.', color=BLUE, alpha=0.7, markersize=_marker_size(scores))
    axes.set(xlabel='Image, in order', ylabel='Predicted − true count')
    axes.xaxis.set_major_locator(MaxNLocator('auto', integer=True, min_n_ticks=1))
    return figure


def _marker_size(scores: Sequence[ImageScore]) -> float:
    return float(np.clip(100 / np.sqrt(len(scores)), 2, 9))
