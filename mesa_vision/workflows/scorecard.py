"""What the nodes published for each frame of a replay, and its scores."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.counting.count import UNFAMILIAR
from mesa_vision.data.outputs import write_json
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.data.tables import stamp_text, write_table
from mesa_vision.evaluation.counting import (
    ImageScore,
    Part,
    constant_guess,
    score_image,
    status_shares,
    summarise,
    summarise_trust,
)
from mesa_vision.evaluation.places import expected_labels, score_places
from mesa_vision.places.decision import UNKNOWN, Answer
from mesa_vision.reports.contact_sheet import ContactSheet
from mesa_vision.reports.counting_text import caveats
from mesa_vision.reports.overlay import count_text
from mesa_vision.reports.page import report_files, save_plot, write_page
from mesa_vision.workflows.table_text import UniqueNames, number_cell

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel

COLUMNS = 'image', 'stamp', 'label', 'confidence', 'true_label', 'count', 'true_count', 'problem'
AFTER_REGIONS = 'low', 'high', 'status'
_KINDS = {
    'frames.csv': 'the table of a replay',
    'scores.json': 'the scores of a replay',
}


@dataclass
class Published:
    """One frame's results. Those that never came are None, and `problem` says why."""

    answer: Answer | None = None
    categories: list[str] = field(default_factory=list)
    count: float | None = None
    low: float = math.nan
    high: float = math.nan
    status: str = ''
    regions: dict[str, float] = field(default_factory=dict)
    density: Image | None = None
    overlay: Image | None = None
    problem: str = ''


@dataclass(frozen=True)
class _Row:
    name: str
    stamp_ns: int | None
    category: str | None
    true_count: float | None
    published: Published


class Scorecard:
    """Scores with the code that `count evaluate` and `place evaluate` use."""

    def __init__(self, counter: DensityModel | None, *, temporal: bool) -> None:
        self.counter = counter
        self.stopped = ''
        """Why the replay ended early, if it did."""
        self._task = 'task2' if temporal else 'task1'
        self._categories: list[str] = []
        self._rows: list[_Row] = []
        self._counted: list[ImageScore] = []
        self._sheet = ContactSheet()

    @property
    def missing(self) -> int:
        """How many frames lack a result."""
        return sum(bool(row.published.problem) for row in self._rows)

    @staticmethod
    def files(folder: Path | None) -> list[tuple[Path, str]]:
        """What `write` will write, for `check_outputs`."""
        own = [(folder / name, kind) for name, kind in _KINDS.items()] if folder else []
        return own + report_files(folder, 'replay.html', 'picture.png')

    def add(
        self,
        labelled: LabelledFrame,
        dots: NDArray[np.float64] | None,
        published: Published,
        part: Part | None = None,
        model_labelled: bool = False,
    ) -> None:
        """Take the next frame. With `part`, its dots are those of that rectangle alone."""
        frame, count, density, truth = labelled.frame, published.count, published.density, None
        if self.counter and dots is not None and count is not None and density is not None:
            score = score_image(self.counter, frame.name, dots, count, density, part)
            low, high = (math.nan, math.nan) if part else (published.low, published.high)
            score = replace(score, low=low, high=high, status=published.status)
            self._counted.append(replace(score, model_labelled=model_labelled))
            truth = None if part else score.truth
        self._categories = published.categories or self._categories
        without_pixels = replace(published, density=None, overlay=None)
        row = _Row(frame.name, frame.stamp_ns, labelled.category, truth, without_pixels)
        self._rows.append(row)
        view = Frame.of(published.overlay).left or frame.left
        if view and not published.problem:
            self._sheet.add(view, self._caption(row))

    def scores(self) -> dict[str, Any]:
        """Under the keys of the command line's --json. A missing label counts as no answer."""
        scores: dict[str, Any] = {'frames': len(self._rows), 'missing': self.missing}
        if self.counter and self._counted:
            guess = constant_guess(self.counter)
            scores |= summarise(self._counted) | summarise_trust(self._counted, guess)
        if statuses := Counter(row.published.status for row in self._rows if row.published.status):
            scores |= status_shares(statuses)
        truths = [row.category for row in self._rows]
        if self._categories and any(truths):
            silence = Answer('', 0.0, np.zeros(len(self._categories) + 1))
            answers = [row.published.answer or silence for row in self._rows]
            stamps = [None if row.stamp_ns is None else row.stamp_ns / 1e9 for row in self._rows]
            scores[self._task] = score_places(self._categories, truths, answers, stamps)
        return scores

    def summary(self) -> str:
        """The scores for a person."""
        scores = self.scores()
        lines = ['frames    {frames} played, {missing} without a result'.format(**scores)]
        if self._task in scores:
            line = 'places    score {score} of {max_score} ({share:.0%}) in task '
            lines.append(line.format(**scores[self._task]) + self._task[-1])
        if 'mae' in scores:
            line = 'counting  mae {mae:.2f}, rmse {rmse:.2f}, bias {bias:+.2f} on {images} images'
            lines.append((line + ' of {mean_count:.1f} objects on average').format(**scores))
            lines += caveats(scores)
        return '\n'.join(lines)

    def write(self, folder: Path, *, title: str) -> Path:
        """Write frames.csv, scores.json, picture.png and index.html, and return the last."""
        regions = list(dict.fromkeys(name for row in self._rows for name in row.published.regions))
        table = [_cells(row, regions) for row in self._rows]
        names = UniqueNames([*COLUMNS, *AFTER_REGIONS])
        header = [*COLUMNS, *map(names.take, regions), *AFTER_REGIONS]
        write_table(folder / 'frames.csv', header, table, kind=_KINDS['frames.csv'])
        scores = self.scores()
        write_json(folder / 'scores.json', scores, kind=_KINDS['scores.json'])
        return write_page(
            folder,
            'replay.html',
            title=title,
            scores=scores,
            caveats=caveats(scores) if 'mae' in scores else [],
            task=self._task,
            picture=save_plot(self._sheet.figure(), folder / 'picture.png'),
            header=header,
            table=table,
        )

    def _caption(self, row: _Row) -> str:
        published, lines = row.published, []
        if answer := published.answer:
            said = f'{answer.label} {answer.confidence:.0%}' if answer.label else 'no answer'
            (expected,) = expected_labels([row.category], self._categories)
            untaught = ', not taught' if expected == UNKNOWN else ''
            lines.append(f'{said} (true: {row.category}{untaught})' if row.category else said)
        if published.count is not None:
            count = count_text(published.count, published.low, published.high)
            doubt = f', {UNFAMILIAR}' if published.status == UNFAMILIAR else ''
            truth = '' if row.true_count is None else f' (true: {row.true_count:.0f})'
            lines.append(f'count {count}{doubt}{truth}')
        return '\n'.join(lines)


def _cells(row: _Row, regions: list[str]) -> list[Any]:
    published, answer = row.published, row.published.answer
    return [
        row.name,
        stamp_text(row.stamp_ns),
        answer.label if answer else None,
        number_cell(answer.confidence) if answer else None,
        row.category,
        number_cell(published.count),
        number_cell(row.true_count),
        published.problem,
        *(number_cell(published.regions.get(name)) for name in regions),
        number_cell(published.low),
        number_cell(published.high),
        published.status,
    ]
