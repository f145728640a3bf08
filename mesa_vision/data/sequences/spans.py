"""Place labels by time: a table of start, end and category, or a recorded topic."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from mesa_vision.data.bags.bag import read_strings
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sequences.labels import Label, nanoseconds
from mesa_vision.data.tables import Table
from mesa_vision.errors import InputError

FOREVER = 2**80
ROUNDING_NS = 10**4
"""A spreadsheet keeps 15 digits of a stamp."""
WALL_CLOCK_NS = 10**17
"""Stamps from here on are dates, and cannot be mistaken for seconds from the first frame."""


@dataclass(frozen=True)
class Span:
    """A label that holds from one time to another, both included."""

    start: int
    end: int
    label: Label


def label_at(spans: list[Span], stamp_ns: int) -> Label:
    """Look a stamp up in sorted spans. Where one ends and the next starts, the next holds."""
    index = bisect_right(spans, stamp_ns + ROUNDING_NS, key=lambda span: span.start) - 1
    inside = index >= 0 and stamp_ns - ROUNDING_NS <= spans[index].end
    return spans[index].label if inside else Label()


def topic_spans(bag: Path, topic: str, first_ns: int) -> list[Span]:
    """Each text holds until the next. An empty one leaves the frames after it without a label."""
    messages = sorted(read_strings(bag, topic), key=lambda message: message[0])
    if len({text for _, text in messages}) > 1 and messages[-1][0] < first_ns:
        raise InputError(
            f'{bag}: every label on {topic} was recorded before the stamp of the first frame: if '
            "the camera's clock was not the recorder's, give a table of labels"
        )
    return [Span(time, FOREVER, Label.of(text)) for time, text in messages]


def table_spans(table: Table, first_ns: int, stamps: Callable[[], Iterable[int]]) -> list[Span]:
    """The rows as spans of header stamps. `stamps` lists the frames', should that be needed."""
    column = next(name for name in ('start_stamp', 'start_offset', 'start') if name in table)
    spans = _rows(table, column)
    if column == 'start_stamp' or (
        column == 'start' and _are_stamps(table, spans, first_ns, stamps)
    ):
        return spans
    return [Span(span.start + first_ns, span.end + first_ns, span.label) for span in spans]


def _rows(table: Table, column: str) -> list[Span]:
    rows = []
    cells = zip(*nanoseconds(table, column, 'end'), table.texts('category'), table.texts('area'))
    for row, (start, end, category, area) in enumerate(cells):
        if start is None:
            raise table.error(row, 'the start is missing')
        if end is not None and end < start:
            raise table.error(row, 'the end is before the start')
        rows.append((Span(start, FOREVER if end is None else end, Label.of(category, area)), row))
    if not rows:
        raise InputError(f'{table.path}: there are no labels below the header')
    spans: list[Span] = []
    for span, row in sorted(rows, key=lambda pair: (pair[0].start, pair[0].end)):
        if spans and span.start < spans[-1].end < FOREVER:
            both = spans[-1].label.category or '', span.label.category or ''
            if category_key(both[0]) != category_key(both[1]):
                raise table.error(row, f'{both[1]!r} starts before {both[0]!r} ends')
            span = replace(span, end=max(span.end, spans[-1].end))
        spans.append(span)
    return spans


def _are_stamps(
    table: Table, spans: list[Span], first_ns: int, stamps: Callable[[], Iterable[int]]
) -> bool:
    """In simulated time both readings may be possible: take the one that fits the recording."""
    if max(first_ns, spans[0].start) >= WALL_CLOCK_NS or abs(first_ns) <= ROUNDING_NS:
        return spans[-1].start >= WALL_CLOCK_NS
    length = max(stamps()) - first_ns
    start, end = spans[0].start, spans[-1].end if spans[-1].end < FOREVER else spans[-1].start

    def outside(origin: int) -> int:
        return max(origin - start, 0) + max(end - origin - length, 0)

    if abs(outside(first_ns) - outside(0)) < first_ns / 2:
        raise InputError(
            f'{table.path}: the first frame is stamped {first_ns / 1e9:g} s, so these times may be '
            'stamps or seconds from that frame: rename the column start to start_stamp or '
            'start_offset'
        )
    return outside(first_ns) < outside(0)
