"""The visits in classified sequences, and their table, which is also a file of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from mesa_vision.data.sequences.spans import restart
from mesa_vision.data.tables import stamp_text, write_table
from mesa_vision.places.visits import Visit, find_visits
from mesa_vision.workflows.place_batch import Classified

VISITS_KIND = 'a table of visits'


def visits_in(categories: Sequence[str], frames: Sequence[Classified]) -> list[Visit]:
    """The visits of each sequence in turn. Their indices are those of `frames`."""
    visits, start = [], 0
    for _, sequence in groupby(frames, lambda frame: frame.sequence):
        observations = [frame.result.observation for frame in sequence]
        for visit in find_visits(categories, observations):
            visits.append(replace(visit, first=start + visit.first, last=start + visit.last))
        start += len(observations)
    return visits


def write_visits(
    path: Path, categories: Sequence[str], frames: Sequence[Classified], sources: Sequence[Path]
) -> None:
    """A row a visit. Where stamps cannot tell frames apart, `start` and `end` are their names."""
    timed = {}
    for number, sequence in groupby(frames, lambda frame: frame.sequence):
        stamps = [frame.stamp_ns for frame in sequence]
        known = [stamp for stamp in stamps if stamp is not None]
        timed[number] = len(known) == len(stamps) and restart(known) is None
    rows: list[list[Any]] = []
    for visit in visits_in(categories, frames):
        ends, number = (frames[visit.first], frames[visit.last]), frames[visit.first].sequence
        times = [stamp_text(end.stamp_ns) if timed[number] else end.unique_name for end in ends]
        rows.append([*times, visit.category, round(visit.confidence, 4), str(sources[number])])
    width = 5 if len(sources) > 1 else 4
    header = ('start', 'end', 'category', 'confidence', 'source')[:width]
    write_table(path, header, (row[:width] for row in rows), kind=VISITS_KIND)
