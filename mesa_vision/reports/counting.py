"""A counter's errors, for `count evaluate` and replay: as figures, in words, and as a page."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_vision.counting.count import NO_VIEW, OK, UNFAMILIAR
from mesa_vision.data.dotted import Dotted
from mesa_vision.evaluation.counting import ImageScore, summarise
from mesa_vision.reports.overlay import class_colour
from mesa_vision.reports.page import BLUE, GREY, RED, new_plot, report_files, save_plot, write_page
from mesa_vision.reports.pictures import Canvas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mesa_vision.counting.model import DensityModel

WORST_IMAGES, UNFAMILIAR_IMAGES = 8, 12
THUMBNAIL_SIDE = 480
STATUSES = OK, UNFAMILIAR, NO_VIEW, 'failed'
_TEMPLATE, _SCATTER, _ERRORS = 'counting.html', 'predicted_against_true.png', 'error_by_image.png'

_FIGURES = (
    ('images', 'd', ''),
    ('mae', '.2f', 'mean absolute error of the count'),
    ('rmse', '.2f', 'root-mean-square error'),
    ('bias', '.2f', 'mean of predicted minus true'),
    ('mesa', '.2f', 'mean error in the worst box of an image'),
    ('mean_count', '.2f', 'mean of the true counts'),
    ('constant_mae', '.2f', 'error of always guessing the mean count of training'),
    ('coverage', '.0%', 'of the ok frames have the truth inside their 90% interval'),
    ('interval_width', '.2f', 'mean width of those intervals'),
    ('precision', '.0%', "of the points lie within an object's size of a dot of their own"),
    ('recall', '.0%', 'of the dots have such a point'),
    ('ok', '.0%', 'of the frames are like those of training'),
    ('unfamiliar', '.0%', 'are not, and are scored all the same'),
    ('no_view', '.0%', 'show nothing to count, and are not scored'),
    ('failed', '.0%', 'could not be read, and are not scored'),
)
_CLASS_FIGURES = 'mean_count', 'mae', 'bias', 'constant_mae', 'coverage', 'precision', 'recall'


class Case(NamedTuple):
    """A scored image and, if it is to be drawn, its density and mask. The density may be coarse."""

    score: ImageScore
    density: NDArray[np.floating] = np.zeros((1, 1))
    """One map, or a stack with a map for each class."""
    mask: NDArray[np.bool_] | None = None


class CountingReport:
    """Takes the images one by one, and keeps the pixels of only those that it will show."""

    def __init__(self, model: DensityModel | None = None) -> None:
        self.scores: list[ImageScore] = []
        self._classes = model.classes if model else ()
        self._advice = model.training.get('advice') if model else None
        self._statuses = Counter[str]()
        self._unseen: list[str] = []
        self._worst: list[tuple[Case, Dotted]] = []
        self._unfamiliar: list[tuple[Case, Dotted]] = []

    @staticmethod
    def files(folder: Path | None) -> list[Path]:
        """What `write` will write, for `check_outputs`."""
        return report_files(folder, _SCATTER, _ERRORS)

    def add(self, image: Dotted, status: str, reason: str, case: Case | None) -> None:
        """Take the next image. One without a count has no case."""
        self._statuses[status] += 1
        if status == NO_VIEW:
            self._unseen.append(f'{image.frame.name} in {image.frame.source}: {reason}')
        if case is None or math.isnan(case.score.count):
            return
        self.scores.append(case.score)
        self._worst.append((case, image))
        self._worst.sort(key=lambda kept: -_badness(kept[0].score))
        del self._worst[WORST_IMAGES:]
        if status == UNFAMILIAR:
            self._unfamiliar.append((case, image))
            self._unfamiliar.sort(key=lambda kept: -kept[0].score.unlikeness)
            del self._unfamiliar[UNFAMILIAR_IMAGES:]

    def shares(self) -> dict[str, float]:
        """The share of the frames that has each status. Empty if there were no frames."""
        total = self._statuses.total()
        return {name: self._statuses[name] / total for name in STATUSES if total}

    def summary(self) -> dict[str, Any]:
        """The figures, under the keys of --json."""
        summary, classes = summarise(self.scores) | self.shares(), {}
        for name in self._classes:
            own = [score.classes[name] for score in self.scores if name in score.classes]
            if own := [score for score in own if not math.isnan(score.count)]:
                classes[name] = summarise(own) | self.shares()
        return summary | {'classes': classes} if classes else summary

    def describe(self) -> str:
        """The figures as tables for a person."""
        summary = self.summary()
        lines = [
            f'{key:<15}{summary[key]:>8{style}}  {meaning}'.rstrip()
            for key, style, meaning in _FIGURES
            if summary[key] is not None
        ]
        if rows := _class_rows(summary):
            rows.insert(0, ['class', *_CLASS_FIGURES])
            first, *widths = (max(map(len, column)) for column in zip(*rows))
            lines.append('')
            for name, *cells in rows:
                lines.append('  '.join([name.ljust(first), *map(str.rjust, cells, widths)]))
        return '\n'.join([*lines, *self.caveats()])

    def write(
        self, folder: Path, problems: Iterable[str] = (), template: str = _TEMPLATE, **values: Any
    ) -> Path:
        """Write the page and return its path. `problems` tell of images that could not be read.

        `values` hold its `title`, and whatever a template that extends ours may need.
        """
        summary, several = self.summary(), len(self._classes) > 1
        return write_page(
            folder,
            template,
            **values,
            summary=summary,
            caveats=self.caveats(),
            class_rows=_class_rows(summary),
            colours={name: class_colour(k) for k, name in enumerate(self._classes) if several},
            left_out=[*self._unseen, *problems],
            scatter=save_plot(_scatter(self.scores), folder / _SCATTER),
            errors=save_plot(_errors(self.scores), folder / _ERRORS),
            unfamiliar=[
                (case.score, Canvas(image.frame.left(), THUMBNAIL_SIDE).uri())
                for case, image in self._unfamiliar
                if image.frame.left
            ],
            worst=[
                (kept[0].score, *self._draw(*kept)) for kept in self._worst if kept[1].frame.left
            ],
            scores=sorted(self.scores, key=lambda score: -_badness(score)),
        )

    def caveats(self) -> list[str]:
        """What a reader of the figures must know."""
        summary = self.summary()
        said, classes = [], summary.get('classes', {})
        poor = ', '.join(name for name, own in classes.items() if _is_no_better(own))
        if poor or _is_no_better(summary):
            which = f' for {poor}' if poor and len(classes) > 1 else ''
            said.append(f'On these images the model is no better than a constant guess{which}.')
            said += [f'Training said: {self._advice}'] if self._advice else []
        images = f'of these {summary["images"]} images'
        if number := summary['model_labelled']:
            said.append(
                f'The dots of {number} {images} are model-labelled and not checked: there the '
                'figures show agreement with that model, not with the truth.'
            )
        if number := summary['partly_dotted']:
            said.append(
                f'In {number} {images} only the finished rectangle is scored, and has no interval.'
            )
        return said

    def _draw(self, case: Case, image: Dotted) -> list[str]:
        """The image with its dots, and with its density."""
        assert image.frame.left
        assert image.dots is not None
        pixels, score = image.frame.left(), case.score
        pictures = Canvas(pixels), Canvas(pixels).with_density(case.density)
        if image.labels and len(self._classes) > 1:
            for index, name in enumerate(self._classes):
                own = image.dots[[label == name for label in image.labels]]
                pictures[0].with_dots(own, class_colour(index))
        else:
            pictures[0].with_dots(image.dots)
        return [
            p.with_mask(case.mask).with_part(score.part).with_box(score.box).uri() for p in pictures
        ]


def _is_no_better(figures: Mapping[str, Any]) -> bool:
    return figures['constant_mae'] is not None and figures['mae'] >= figures['constant_mae']


def _badness(score: ImageScore) -> float:
    """The errors of all classes. A chair that is taken for a person leaves the total right."""
    return float(np.nansum([abs(each.error) for each in score.classes.values()])) or abs(
        score.error
    )


def _class_rows(summary: Mapping[str, Any]) -> list[list[str]]:
    """The name and the main figures of each class, if there are several."""
    styles, classes = {key: style for key, style, _ in _FIGURES}, summary.get('classes', {})
    return [
        [name, *('-' if own[k] is None else format(own[k], styles[k]) for k in _CLASS_FIGURES)]
        for name, own in classes.items()
        if len(classes) > 1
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
