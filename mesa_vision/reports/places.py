"""The report of `place evaluate`: a time line, confusion matrices and confident mistakes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mesa_vision.camera.frame import Frame
from mesa_vision.errors import InputError
from mesa_vision.evaluation.places import expected_labels
from mesa_vision.places.decision import UNKNOWN, Answer
from mesa_vision.reports.page import (
    BLUE,
    GREY,
    RED,
    new_plot,
    plot_label,
    save_plot,
    write_page,
)
from mesa_vision.reports.pictures import Picture

MISTAKES = 8
PICTURE_SIDE = 480
NO_ANSWER = 'no answer'
TASKS = {'task1': 'Task 1: each frame alone', 'task2': 'Task 2: with the frames before'}


def write_place_report(
    folder: Path,
    *,
    title: str,
    categories: Sequence[str],
    truths: Sequence[str | None],
    task1: Sequence[Answer],
    task2: Sequence[Answer],
    scores: Mapping[str, Any],
    frames: Iterable[Frame],
) -> Path:
    """Write the page and return its path. Of `frames`, only the mistakes shown are decoded."""
    expected = expected_labels(truths, categories)
    answers = {'task1': task1, 'task2': task2}
    mistakes = {task: _confident_mistakes(expected, answers[task]) for task in TASKS}
    labels = [*categories, UNKNOWN, '']
    confusions = [scores[task]['confusion'] for task in TASKS]
    return write_page(
        folder,
        'places.html',
        title=title,
        tasks=TASKS,
        scores=scores,
        truths=truths,
        expected=expected,
        answers=answers,
        mistakes=mistakes,
        pictures=_pictures(frames, {index for found in mistakes.values() for index in found}),
        time_line=save_plot(_time_line(labels, expected, answers), folder / 'time_line.png'),
        confusion=save_plot(_confusion(labels, confusions), folder / 'confusion.png'),
    )


def _confident_mistakes(expected: Sequence[str | None], answers: Sequence[Answer]) -> list[int]:
    """One frame for each run of the same mistake, or a single room would fill the page."""

    def confidence(index: int) -> float:
        return answers[index].confidence

    runs = groupby(range(len(answers)), lambda index: (expected[index], answers[index].label))
    peaks = [max(run, key=confidence) for (truth, said), run in runs if truth and truth != said]
    answered = [index for index in peaks if answers[index].label]
    return sorted(answered, key=confidence, reverse=True)[:MISTAKES]


def _pictures(frames: Iterable[Frame], wanted: set[int]) -> dict[int, tuple[str, str]]:
    """The name and the picture of each wanted frame."""
    pictures = {}
    for index, frame in enumerate(islice(frames, max(wanted, default=-1) + 1)):
        if index in wanted:
            view = frame.left or frame.right
            try:
                pictures[index] = frame.name, Picture(view(), PICTURE_SIDE).uri() if view else ''
            except InputError:  # It was answered from its other view, or from the frames before.
                pictures[index] = frame.name, ''
    return pictures


def _time_line(
    labels: list[str], expected: Sequence[str | None], answers: Mapping[str, Sequence[Answer]]
) -> Figure:
    figure, panels = new_plot(10, min(30, 1.6 + 0.48 * len(labels)), rows=2)
    rows = {label: row for row, label in enumerate(labels)}
    truth = np.array([rows[label] if label else -1 for label in expected])
    ticks = [plot_label(label or NO_ANSWER) for label in labels]

    def bars(where: Any, row: Any, colour: str, height: float, name: str) -> None:
        """One bar for each run of frames in the same row."""
        row = np.where(where, row, -1)
        edges = np.flatnonzero(np.diff(row, prepend=-2, append=-2))
        runs = np.column_stack([edges[:-1], np.diff(edges)]) + np.array([0.5, 0])
        for index in range(len(labels)):
            spans = runs[row[edges[:-1]] == index]
            label = None if index else name
            axes.broken_barh(spans, (index - height / 2, height), color=colour, lw=0.3, label=label)

    for axes, task in zip(panels, TASKS):
        said = np.array([rows[answer.label] for answer in answers[task]])
        scored = (truth >= 0) & (said != rows[''])
        bars(truth >= 0, truth, GREY, 0.9, 'truth')
        bars(said == truth, said, BLUE, 0.45, 'right')
        bars(scored & (said != truth), said, RED, 0.45, 'wrong')
        bars(~scored, said, 'dimgrey', 0.45, 'no points')
        axes.set_title(TASKS[task], loc='left', fontsize='medium', fontweight='bold')
        axes.set_yticks(range(len(labels)), ticks)
        axes.set(xlim=(0.5, len(truth) + 0.5), ylim=(len(labels) - 0.5, -0.5))
    panels[0].legend(loc='lower right', bbox_to_anchor=(1, 0.98), ncol=4, frameon=False)
    panels[1].set_xlabel('Frame')
    panels[1].xaxis.set_major_locator(MaxNLocator('auto', integer=True, min_n_ticks=1))
    return figure


def _confusion(labels: list[str], confusions: Sequence[Mapping[str, Mapping[str, int]]]) -> Figure:
    side = min(16, max(4, 2 + 0.3 * len(labels)))
    figure, panels = new_plot(2 * side + 2, side, columns=2)
    ticks = [plot_label(label or NO_ANSWER) for label in labels]
    for axes, task, confusion in zip(panels, TASKS, confusions):
        counts = np.array([[confusion[truth][said] for said in labels] for truth in labels[:-1]])
        shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
        axes.imshow(shares, cmap='Blues', vmin=0, vmax=1, aspect='auto')
        for row, column in np.argwhere(counts) if len(labels) <= 40 else ():
            colour = 'white' if shares[row, column] > 0.55 else 'black'
            axes.text(column, row, counts[row, column], ha='center', va='center', color=colour)
        axes.set_title(TASKS[task], loc='left', fontsize='medium', fontweight='bold')
        axes.set_xticks(range(len(labels)), ticks, rotation=40, ha='right', rotation_mode='anchor')
        axes.set_yticks(range(len(labels) - 1), ticks[:-1])
        axes.set(xlabel='Answer', ylabel='Truth')
    return figure
