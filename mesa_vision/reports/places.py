"""The report of `place evaluate`: how the drive went, in words and pictures, then the points."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mesa_vision.camera.frame import Frame
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.errors import InputError
from mesa_vision.evaluation.places import expected_labels
from mesa_vision.places.decision import UNKNOWN, Answer
from mesa_vision.places.explanation import Explanation, TaughtView
from mesa_vision.places.visits import Visit
from mesa_vision.reports.page import report_files, save_plot, write_page
from mesa_vision.reports.pictures import Canvas
from mesa_vision.reports.place_plots import TASKS, confusion_plot, time_line

MISTAKES = 8
THUMBNAILS = 8
MOST_VISITS = 60
PICTURE_SIDE = 400
NEW_COLOUR = 255, 0, 255
_TEMPLATE, _TIME_LINE, _CONFUSION = 'places.html', 'time_line.png', 'confusion.png'


@dataclass
class _Shown:
    """A frame on the page, and why it got its answer."""

    name: str = ''
    picture: Canvas | None = None
    nearest: Sequence[TaughtView] = ()
    new_share: float | None = None


def place_report_files(folder: Path | None) -> list[Path]:
    """What `write_place_report` will write, for `check_outputs`."""
    return report_files(folder, _TEMPLATE, _TIME_LINE, _CONFUSION)


def write_place_report(
    folder: Path,
    *,
    title: str,
    categories: Sequence[str],
    truths: Sequence[str | None],
    task1: Sequence[Answer],
    task2: Sequence[Answer],
    scores: Mapping[str, Any],
    frames: Iterable[LabelledFrame],
    explain: Callable[[Frame], Explanation],
    seconds: Sequence[float],
    visits: Sequence[Visit],
) -> Path:
    """Write the page and return its path. Of `frames`, only those shown are decoded."""
    expected, labels = expected_labels(truths, categories), [*categories, UNKNOWN, '']
    times = np.array(seconds)
    answers = {'task1': task1, 'task2': task2}
    mistakes = {task: _confident_mistakes(expected, answers[task]) for task in TASKS}
    cards = [_card(visit, truths, expected) for visit in visits[:MOST_VISITS]]
    strip = times.searchsorted((np.arange(THUMBNAILS) + 0.5) / THUMBNAILS * times[-1]).tolist()
    wanted = {*strip, *mistakes['task1'], *mistakes['task2'], *(card['frame'] for card in cards)}
    shown = dict.fromkeys(wanted, _Shown()) | _look_at(frames, wanted, explain)

    in_visit = [''] * len(truths)
    for visit in visits:
        in_visit[visit.first : visit.last + 1] = [visit.category] * (visit.last + 1 - visit.first)
    lanes = {'Visits, from the whole recording': in_visit} if visits else {}
    lanes |= {TASKS[task]: [a.label for a in answers[task]] for task in ('task2', 'task1')}
    thumbnails = [picture.pixels if (picture := shown[i].picture) else None for i in strip]
    line = time_line(labels, times, expected, lanes, thumbnails)
    matrices = confusion_plot(labels, [scores[task]['confusion'] for task in TASKS])
    return write_page(
        folder,
        _TEMPLATE,
        title=title,
        tasks=TASKS,
        scores=scores,
        truths=truths,
        expected=expected,
        answers=answers,
        seconds=times,
        rooms=_rooms(scores['task2']['confusion']),
        cards=cards,
        visits=len(visits),
        mistakes=mistakes,
        shown=shown,
        time_line=save_plot(line, folder / _TIME_LINE),
        confusion=save_plot(matrices, folder / _CONFUSION),
    )


def _rooms(confusion: Mapping[str, Mapping[str, int]]) -> list[dict[str, Any]]:
    """For each kind of room that was entered, the shares of its frames by outcome."""
    rooms = []
    for truth, row in confusion.items():
        if frames := sum(row.values()):
            wrong = Counter({said: n for said, n in row.items() if n and said not in (truth, '')})
            shares = {'right': row[truth] / frames, 'silent': row[''] / frames}
            taken_for = [(said, n / frames) for said, n in wrong.most_common(3)]
            rooms.append({'name': truth, 'frames': frames, 'taken_for': taken_for, **shares})
    return rooms


def _card(
    visit: Visit, truths: Sequence[str | None], expected: Sequence[str | None]
) -> dict[str, Any]:
    """A visit, its middle frame, and what most of its frames are labelled."""
    inside = range(visit.first, visit.last + 1)
    commonest = Counter((truths[i], expected[i]) for i in inside if truths[i]).most_common(1)
    truth, answer = commonest[0][0] if commonest else (None, None)
    right = answer == visit.category
    return {'visit': visit, 'frame': inside[len(inside) // 2], 'truth': truth, 'right': right}


def _confident_mistakes(expected: Sequence[str | None], answers: Sequence[Answer]) -> list[int]:
    """One frame for each run of the same mistake, or a single room would fill the page."""

    def confidence(index: int) -> float:
        return answers[index].confidence

    runs = groupby(range(len(answers)), lambda index: (expected[index], answers[index].label))
    peaks = [max(run, key=confidence) for (truth, said), run in runs if truth and truth != said]
    answered = [index for index in peaks if answers[index].label]
    return sorted(answered, key=confidence, reverse=True)[:MISTAKES]


def _look_at(
    frames: Iterable[LabelledFrame], wanted: set[int], explain: Callable[[Frame], Explanation]
) -> dict[int, _Shown]:
    """Decode and explain the wanted frames."""
    shown = {}
    # A recording that breaks off has already been reported, when it was classified.
    with suppress(InputError):
        for index, labelled in enumerate(islice(frames, max(wanted) + 1)):
            if index in wanted:
                shown[index] = _show(labelled, explain)
    return shown


def _show(labelled: LabelledFrame, explain: Callable[[Frame], Explanation]) -> _Shown:
    shown = _Shown(' '.join(filter(None, (labelled.sequence, labelled.name))))
    if view := labelled.frame.left or labelled.frame.right:
        with suppress(InputError):
            image = view()
            shown.picture, explanation = Canvas(image, PICTURE_SIDE), explain(Frame.of(image))
            shown.nearest = explanation.nearest
            if explanation.novelty is not None:
                pixels = shown.picture.pixels
                new = cv2.resize(explanation.novelty, pixels.shape[1::-1]) > 1
                outlines = cv2.findContours(
                    new.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
                )
                cv2.drawContours(pixels, outlines[0], -1, NEW_COLOUR, 2)
                shown.new_share = float(new.mean())
    return shown
