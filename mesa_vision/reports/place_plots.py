"""The plots of the place report: a time line with thumbnails, and confusion matrices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mesa_vision.camera.frame import Image
from mesa_vision.places.chain import PERIOD
from mesa_vision.reports.page import BLUE, GREY, RED, new_plot, plot_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NO_ANSWER = 'no answer'
TASKS = {'task1': 'Each frame alone (task 1)', 'task2': 'With the frames before (task 2)'}


def time_line(
    labels: list[str],
    seconds: NDArray[Any],
    expected: Sequence[str | None],
    lanes: Mapping[str, Sequence[str]],
    thumbnails: Sequence[Image | None],
) -> Figure:
    """A strip of evenly timed thumbnails, above a panel for each lane of answers."""
    shown = {*expected, *(label for lane in lanes.values() for label in lane)}
    labels = [label for label in labels if label in shown]
    height = min(10, 0.7 + 0.22 * len(labels))
    figure, (strip, *panels) = new_plot(10, 1.4 + height * len(lanes), rows=1 + len(lanes))
    if grid := strip.get_gridspec():
        grid.set_height_ratios([1.4, *[height] * len(lanes)])
    strip.set_axis_off()
    for place, thumbnail in enumerate(thumbnails):
        if thumbnail is not None:
            inset = strip.inset_axes((place / len(thumbnails), 0, 0.98 / len(thumbnails), 1))
            inset.imshow(thumbnail[..., ::-1])
            inset.set_axis_off()

    ends = np.append(
        seconds, seconds[-1] + (np.median(np.diff(seconds)) if seconds[-1] else PERIOD)
    )
    rows = {label: row for row, label in enumerate(labels)}
    truth = np.array([rows[label] if label else -1 for label in expected])

    def bars(axes: Axes, row: NDArray[Any], colour: str, height: float, name: str) -> None:
        """One bar for each run of frames in the same row. Row -1 gets none."""
        edges = np.flatnonzero(np.diff(row, prepend=-2, append=-2))
        runs = np.column_stack([ends[edges[:-1]], np.diff(ends[edges])])
        for index in range(len(labels)):
            spans, label = runs[row[edges[:-1]] == index].tolist(), None if index else name
            axes.broken_barh(spans, (index - height / 2, height), color=colour, lw=0.3, label=label)

    for axes, (title, lane) in zip(panels, lanes.items()):
        said = np.array([rows[label] for label in lane])
        scored = (truth >= 0) & (said != rows.get('', -1))
        bars(axes, truth, GREY, 0.9, 'where it was')
        bars(axes, np.where(said == truth, said, -1), BLUE, 0.45, 'right')
        bars(axes, np.where(scored & (said != truth), said, -1), RED, 0.45, 'wrong')
        bars(axes, np.where(scored, -1, said), 'dimgrey', 0.45, 'not scored')
        axes.set_title(title, loc='left', fontsize='medium', fontweight='bold')
        axes.set_yticks(range(len(labels)), [plot_label(label or NO_ANSWER) for label in labels])
        axes.set(xlim=(0, ends[-1]), ylim=(len(labels) - 0.5, -0.5))
    panels[0].legend(loc='lower right', bbox_to_anchor=(1, 0.98), ncol=4, frameon=False)
    panels[-1].set_xlabel('Seconds from the first frame')
    return figure


def confusion_plot(
    labels: list[str], confusions: Sequence[Mapping[str, Mapping[str, int]]]
) -> Figure:
    """A matrix for each task."""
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
