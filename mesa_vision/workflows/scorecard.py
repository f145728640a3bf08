"""What the nodes published for each frame of a replay, put through the commands' own scoring."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.counting.count import UNFAMILIAR, Count, Point
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.outputs import write_json
from mesa_vision.data.tables import write_table
from mesa_vision.evaluation.counting import score_count
from mesa_vision.evaluation.places import describe_scores, expected_labels, score_places
from mesa_vision.places.decision import UNKNOWN, Answer
from mesa_vision.reports.counting import Case, CountingReport
from mesa_vision.reports.overlay import count_text
from mesa_vision.reports.page import save_plot, write_page
from mesa_vision.reports.pictures import ContactSheet
from mesa_vision.workflows.count_predict import count_header, count_row, number_cell

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel

_TABLE, _SCORES, _PICTURE = 'frames.csv', 'scores.json', 'picture.png'
_PLACE_COLUMNS, _TRUTH_COLUMNS = ('label', 'confidence', 'true_label'), ('true_count', 'problem')


@dataclass
class Published:
    """One frame's results. Those that never came are None, and `problem` says why."""

    answer: Answer | None = None
    categories: list[str] = field(default_factory=list)
    count: Count | None = None
    status: str = ''
    """The count's, or empty if no counter runs."""
    points: Sequence[Point] = ()
    overlay: Image | None = None
    problem: str = ''


class _Row(NamedTuple):
    frame: Frame
    category: str | None
    true_count: float | None
    published: Published


class Scorecard:
    """Keeps a row for each frame. The counts are scored only if their model is given."""

    def __init__(self, counter: DensityModel | None, *, temporal: bool) -> None:
        self.stopped = ''
        """Why the replay ended early, if it did."""
        self.missing = 0
        """How many frames lack a result."""
        self._counter, self._counts = counter, CountingReport(counter)
        self._task = 'task2' if temporal else 'task1'
        self._categories: list[str] = []
        self._rows: list[_Row] = []
        self._sheet = ContactSheet()

    @staticmethod
    def files(folder: Path | None) -> list[Path]:
        """What `write` will write, for `check_outputs`."""
        own = [folder / name for name in (_TABLE, _SCORES, _PICTURE)] if folder else []
        return own + CountingReport.files(folder)

    def add(self, image: Dotted, category: str | None, published: Published) -> None:
        """Take the next frame, with its dots and its true kind of room where they are known."""
        frame, count, case, true_count = image.frame, published.count, None, None
        if self._counter and count and image.dots is not None:
            score = score_count(self._counter, image, count, published.points)
            case = Case(score, count.grid, count.mask)
            true_count = None if image.part else score.truth
        if published.status:
            self._counts.add(image, published.status, published.problem, case)
        self._categories = published.categories or self._categories
        self.missing += bool(published.problem)

        numbers = replace(count, grid=np.zeros((1, 1), np.float32), mask=None) if count else None
        row = _Row(
            Frame(None, name=frame.name, stamp_ns=frame.stamp_ns, source=frame.source),
            category,
            true_count,
            replace(published, count=numbers, points=(), overlay=None),
        )
        self._rows.append(row)
        view = Frame.of(published.overlay).left or frame.left
        if view and not published.problem:
            self._sheet.add(view, self._caption(row))

    def scores(self) -> dict[str, Any]:
        """Under the keys of the commands' --json. A missing label counts as no answer."""
        scores: dict[str, Any] = {'frames': len(self._rows), 'missing': self.missing}
        scores |= self._counts.summary() if self._counts.scores else self._counts.shares()
        truths = [row.category for row in self._rows]
        if self._categories and any(truths):
            silence = Answer('', 0.0, np.zeros(len(self._categories) + 1))
            answers = [row.published.answer or silence for row in self._rows]
            stamps = [row.frame.stamp for row in self._rows]
            scores[self._task] = score_places(self._categories, truths, answers, stamps)
        return scores

    def summary(self) -> str:
        """The main scores for a person."""
        scores = self.scores()
        lines = ['frames    {frames} played, {missing} without a result'.format(**scores)]
        if self._task in scores:
            line = 'places    score {score} of {max_score} ({share:.0%}) in task '
            lines.append(line.format(**scores[self._task]) + self._task[-1])
        if 'mae' in scores:
            line = 'counting  mae {mae:.2f}, rmse {rmse:.2f}, bias {bias:+.2f} on {images} images'
            lines.append((line + ' of {mean_count:.1f} objects on average').format(**scores))
            lines += self._counts.caveats()
        return '\n'.join(lines)

    def write(self, folder: Path, *, title: str) -> Path:
        """Write frames.csv, scores.json, picture.png and index.html, and return the last."""
        scores = self.scores()
        write_table(folder / _TABLE, *self._table())
        write_json(folder / _SCORES, scores)
        text = '{frames} frames played, {missing} without a result'.format(**scores)
        if self._task in scores:
            text += f'\n\n{describe_scores({self._task: scores[self._task]})}'
        picture = save_plot(self._sheet.figure(), folder / _PICTURE)
        values: dict[str, Any] = {'title': title, 'picture': picture, 'text': text}
        if self._counts.scores:
            return self._counts.write(folder, template='replay.html', **values)
        return write_page(folder, 'replay.html', **values)

    def _table(self) -> tuple[list[str], list[list[Any]]]:
        """The table of `count predict`, with the room and the truth around its `count`."""
        first = next((row.published.count for row in self._rows if row.published.count), None)
        regions, classes = (list(first.regions), list(first.classes)) if first else ([], [])
        columns = count_header(regions, classes, taken=[*_PLACE_COLUMNS, *_TRUTH_COLUMNS])
        table = []
        for frame, category, true_count, published in self._rows:
            cells = count_row(frame, published.status, regions, published.count)
            cells += [None] * (len(columns) - len(cells))
            answer = published.answer
            said = (answer.label, number_cell(answer.confidence)) if answer else (None, None)
            truth = number_cell(true_count), published.problem
            table.append([*cells[:2], *said, category, cells[2], *truth, *cells[3:]])
        return [*columns[:2], *_PLACE_COLUMNS, columns[2], *_TRUTH_COLUMNS, *columns[3:]], table

    def _caption(self, row: _Row) -> str:
        lines = []
        if answer := row.published.answer:
            said = f'{answer.label} {answer.confidence:.0%}' if answer.label else 'no answer'
            (expected,) = expected_labels([row.category], self._categories)
            untaught = ', not taught' if expected == UNKNOWN else ''
            lines.append(f'{said} (true: {row.category}{untaught})' if row.category else said)
        if count := row.published.count:
            doubt = f', {UNFAMILIAR}' if count.status == UNFAMILIAR else ''
            truth = '' if row.true_count is None else f' (true: {row.true_count:.0f})'
            lines.append(f'count {count_text(count.total, count.low, count.high)}{doubt}{truth}')
        return '\n'.join(lines)
