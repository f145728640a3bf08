"""What the nodes published for each frame of a replay, and its scores."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mesa_vision.camera.frame import Frame, Image
from mesa_vision.counting.count import UNFAMILIAR
from mesa_vision.data.atomic import atomic_write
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
from mesa_vision.places.decision import Answer
from mesa_vision.reports.contact_sheet import ContactSheet
from mesa_vision.reports.overlay import count_text
from mesa_vision.reports.page import data_uri, report_files, write_page
from mesa_vision.workflows.unique_names import UniqueNames

if TYPE_CHECKING:
    from mesa_vision.counting.model import DensityModel

COLUMNS = 'image', 'stamp', 'label', 'confidence', 'true_label', 'count', 'true_count', 'problem'
AFTER_REGIONS = 'low', 'high', 'status'
_KINDS = {
    'frames.csv': 'the table of a replay',
    'scores.json': 'the scores of a replay',
    'picture.png': 'the picture of a replay',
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
    got: Published


class Scorecard:
    """Scores with the code that `count evaluate` and `place evaluate` use."""

    def __init__(self, counter: DensityModel | None, *, temporal: bool) -> None:
        self.counter = counter
        self.stopped = ''
        self._task = 'task2' if temporal else 'task1'
        self._categories: list[str] = []
        self._rows: list[_Row] = []
        self._counted: list[ImageScore] = []
        self._sheet = ContactSheet()

    @property
    def missing(self) -> int:
        """How many frames lack a result."""
        return sum(bool(row.got.problem) for row in self._rows)

    @staticmethod
    def files(folder: Path | None) -> list[tuple[Path, str]]:
        """What `write` will write, for `check_outputs`."""
        own = [(folder / name, kind) for name, kind in _KINDS.items()] if folder else []
        return own + report_files(folder, 'replay.html')

    def add(
        self, visit: LabelledFrame, dots: Any, got: Published, part: Part | None = None
    ) -> None:
        """Take the next frame. With `part`, its dots are those of that rectangle alone."""
        frame, truth = visit.frame, None
        if self.counter and not (dots is None or got.count is None or got.density is None):
            score = score_image(self.counter, frame.name, dots, got.count, got.density, part)
            low, high = (math.nan, math.nan) if part else (got.low, got.high)
            self._counted.append(replace(score, low=low, high=high, status=got.status))
            truth = None if part else score.truth
        self._categories = got.categories or self._categories
        without_pixels = replace(got, density=None, overlay=None)
        row = _Row(frame.name, frame.stamp_ns, visit.category, truth, without_pixels)
        self._rows.append(row)
        view = Frame.of(got.overlay).left or frame.left
        if view and not got.problem:
            self._sheet.add(view, self._caption(row))

    def scores(self) -> dict[str, Any]:
        """Under the keys of the command line's --json. A missing label counts as no answer."""
        scores: dict[str, Any] = {'frames': len(self._rows), 'missing': self.missing}
        if self.counter and self._counted:
            guess = constant_guess(self.counter)
            scores |= summarise(self._counted) | summarise_trust(self._counted, guess)
            del scores['model_labelled']  # A replay is not told who placed the dots.
        if statuses := Counter(row.got.status for row in self._rows if row.got.status):
            scores |= status_shares(statuses)
        truths = [row.category for row in self._rows]
        if self._categories and any(truths):
            silence = Answer('', 0.0, np.zeros(len(self._categories) + 1))
            answers = [row.got.answer or silence for row in self._rows]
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
        return '\n'.join(lines)

    def write(self, folder: Path, *, title: str) -> Path:
        """Write frames.csv, scores.json, picture.png and index.html, and return the last."""
        regions = list(dict.fromkeys(name for row in self._rows for name in row.got.regions))
        table = [_cells(row, regions) for row in self._rows]
        names = UniqueNames([*COLUMNS, *AFTER_REGIONS])
        header = [*COLUMNS, *map(names.take, regions), *AFTER_REGIONS]
        write_table(folder / 'frames.csv', header, table, kind=_KINDS['frames.csv'])
        scores = self.scores()
        write_json(folder / 'scores.json', scores, kind=_KINDS['scores.json'])
        picture = self._sheet.png()
        with atomic_write(folder / 'picture.png', kind=_KINDS['picture.png']) as file:
            file.write(picture)
        return write_page(
            folder,
            'replay.html',
            title=title,
            scores=scores,
            task=self._task,
            picture=data_uri('png', picture),
            header=header,
            table=table,
        )

    def _caption(self, row: _Row) -> str:
        lines = []
        if row.got.answer:
            said = f'{row.got.answer.label} {row.got.answer.confidence:.0%}'
            (expected,) = expected_labels([row.category], self._categories)
            untrained = ', not trained on' if expected == 'unknown' else ''
            truth = f' (true: {row.category}{untrained})' if row.category else ''
            lines.append((said if row.got.answer.label else 'no answer') + truth)
        if row.got.count is not None:
            truth = '' if row.true_count is None else f' (true: {row.true_count:.0f})'
            doubt = f', {UNFAMILIAR}' if row.got.status == UNFAMILIAR else ''
            lines.append(
                f'count {count_text(row.got.count, row.got.low, row.got.high)}{doubt}{truth}'
            )
        return '\n'.join(lines)


def _cells(row: _Row, regions: list[str]) -> list[Any]:
    def rounded(value: float | None) -> float | None:
        return None if value is None or math.isnan(value) else round(value, 4)

    got = row.got
    label, confidence = (got.answer.label, got.answer.confidence) if got.answer else (None, None)
    return [
        *(row.name, stamp_text(row.stamp_ns), label, rounded(confidence), row.category),
        *(rounded(got.count), rounded(row.true_count), got.problem),
        *(rounded(got.regions.get(name)) for name in regions),
        *(rounded(got.low), rounded(got.high), got.status),
    ]
