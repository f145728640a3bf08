"""The report of `count evaluate`: predicted against true counts, and the worst images."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mesa_vision.camera.frame import View
from mesa_vision.evaluation.counting import ImageScore, summarise
from mesa_vision.evaluation.reports.page import BLUE, GREY, new_plot, save_plot, write_page
from mesa_vision.evaluation.reports.pictures import Picture

WORST_IMAGES = 8


class _Case(NamedTuple):
    badness: tuple[float, int]
    score: ImageScore
    view: View
    dots: NDArray[np.floating]
    density: NDArray[np.floating]


class CountingReport:
    """Takes the images one by one, and keeps the densities of the worst only."""

    def __init__(self) -> None:
        self.scores: list[ImageScore] = []
        self._worst: list[_Case] = []

    def add(
        self,
        score: ImageScore,
        view: View,
        dots: NDArray[np.floating],
        density: NDArray[np.floating],
    ) -> None:
        """The density may be coarse."""
        self.scores.append(score)
        badness = abs(score.error), -len(self.scores)
        heapq.heappush(self._worst, _Case(badness, score, view, dots, density))
        if len(self._worst) > WORST_IMAGES:
            heapq.heappop(self._worst)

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
            worst=[(case.score, *_draw(case)) for case in sorted(self._worst, reverse=True)],
            scores=sorted(self.scores, key=lambda score: -abs(score.error)),
        )


def _draw(case: _Case) -> tuple[str, str]:
    image = case.view()
    return (
        Picture(image).with_dots(case.dots).with_box(case.score.box).uri(),
        Picture(image).with_density(case.density).with_box(case.score.box).uri(),
    )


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
