"""Place labels for stretches of a sequence: a table of start, end and category, or a topic."""

from __future__ import annotations

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mesa_vision.data.bags.bag import read_strings
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.data.sequences.labels import FrameNames, Label
from mesa_vision.data.sequences.times import nanoseconds
from mesa_vision.data.tables import Table
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

SECOND = 10**9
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
    row: int


def topic_labels(bag: Path, topic: str, recorded_ns: Sequence[int]) -> list[Label]:
    """Each text holds until the next, by the recorder's clock. An empty one means no label."""
    messages = sorted(read_strings(bag, topic), key=lambda message: message[0])
    spans = [Span(time, FOREVER, Label.of(text), 0) for time, text in messages]
    labels = [_label_at(spans, time) for time in recorded_ns]
    used = {label.category for label in labels}
    if used <= {None}:
        raise InputError(f'{bag}: no frame was recorded after a label on {topic}')
    if unused := {span.label.category or '' for span in spans} - used - {''}:
        log.warning('%s: no frame was recorded in %s', bag, ', '.join(sorted(unused)))
    return labels


def span_labels(table: Table, names: Sequence[str], stamps: Sequence[int | None]) -> list[Label]:
    """Each frame's label. `start` and `end` are times, or else the names of frames."""
    column = next(name for name in ('start_stamp', 'start_offset', 'start') if name in table)
    if not table.rows:
        raise InputError(f'{table.path}: there are no labels below the header')
    if set(names).isdisjoint(table.texts(column)):
        times = _times(table, names, stamps)
        spans = _spans(table, *nanoseconds(table, column, 'end'))
        if column == 'start_offset' or (column == 'start' and not _are_stamps(table, spans, times)):
            spans = [replace(s, start=s.start + times[0], end=s.end + times[0]) for s in spans]
        _check_rows(table, spans, sorted(times))
    else:
        times, frames = [index * SECOND for index in range(len(names))], FrameNames(names)
        spans = _spans(table, *(_positions(table, each, frames) for each in (column, 'end')))
    spans = _without_overlaps(table, spans)
    return [_label_at(spans, time) for time in times]


def restart(stamps: Sequence[int]) -> int | None:
    """The index at which the stamps start again. Two neighbours in the wrong order do not count."""
    latest, step = stamps[0] if stamps else 0, 0
    for index, stamp in enumerate(stamps):
        if stamp > latest:
            latest, step = stamp, stamp - latest
        elif stamp < latest and latest - stamp >= min(step, SECOND):
            return index
    return None


def _label_at(spans: list[Span], time: int) -> Label:
    """Look a time up in sorted spans. Where one ends and the next starts, the next holds."""
    index = bisect_right(spans, time + ROUNDING_NS, key=lambda span: span.start) - 1
    inside = index >= 0 and time - ROUNDING_NS <= spans[index].end
    return spans[index].label if inside else Label()


def _times(table: Table, names: Sequence[str], stamps: Sequence[int | None]) -> list[int]:
    times = [stamp for stamp in stamps if stamp is not None]
    if not stamps:
        raise InputError(f'{table.path}: there are no frames to label')
    if len(times) < len(stamps):
        cause = f'{names[stamps.index(None)]} has no stamp'
    elif (index := restart(times)) is not None:
        cause = f'the stamps start again at {names[index]}, so one time may mean two frames'
    else:
        return times
    raise InputError(
        f'{table.path}: labels by time, but {cause}: give the names of frames as start and end'
    )


def _positions(table: Table, column: str, frames: FrameNames) -> list[int | None]:
    """Named frames as times, as if one were taken every second."""
    positions: list[int | None] = []
    for row, name in enumerate(table.texts(column)):
        index = frames.find(table.path, name) if name else None
        if name and index is None:
            raise table.error(row, f'there is no frame {name}')
        positions.append(None if index is None else index * SECOND)
    return positions


def _spans(table: Table, starts: list[int | None], ends: list[int | None]) -> list[Span]:
    spans = []
    cells = zip(starts, ends, table.texts('category'), table.texts('area'))
    for row, (start, end, category, area) in enumerate(cells):
        if start is None:
            raise table.error(row, 'the start is missing')
        if end is not None and end < start:
            raise table.error(row, 'the end is before the start')
        spans.append(Span(start, FOREVER if end is None else end, Label.of(category, area), row))
    return sorted(spans, key=lambda span: (span.start, span.end))


def _without_overlaps(table: Table, spans: list[Span]) -> list[Span]:
    """Refuse rows of two categories that overlap. A row without an end holds until the next."""
    joined = spans[:1]
    for span in spans[1:]:
        last = joined[-1]
        if span.start < last.end and (last.end < FOREVER or span.start == last.start):
            earlier, later = last.label.category or '', span.label.category or ''
            if category_key(earlier) != category_key(later):
                raise table.error(span.row, f'{later!r} starts before {earlier!r} ends')
            span = replace(span, end=max(span.end, last.end))
        joined.append(span)
    return joined


def _check_rows(table: Table, spans: list[Span], times: list[int]) -> None:
    """Refuse rows outside the recording: the table has another unit, or is another bag's."""

    def lines(found: list[Span]) -> str:
        numbers = sorted(table.lines[span.row] for span in found)
        more = f' and {len(numbers) - 5} more' if len(numbers) > 5 else ''
        return f'line{"s" * (len(numbers) > 1)} {", ".join(map(str, numbers[:5]))}{more}'

    def holds_a_frame(span: Span) -> bool:
        first = bisect_left(times, span.start - ROUNDING_NS)
        return first < bisect_right(times, span.end + ROUNDING_NS)

    empty = [span for span in spans if not holds_a_frame(span)]
    first, last = times[0], times[-1]
    outside = [span for span in empty if span.start > last + SECOND or span.end < first - SECOND]
    if outside or len(empty) == len(spans):
        raise InputError(
            f'{table.path}: the labels match no frame in {lines(empty)}: the frames are stamped '
            f'{first / SECOND:.3f} to {last / SECOND:.3f} s, which is {(last - first) / SECOND:.3f}'
            ' s. Are the times in seconds or [h:]mm:ss, and those of this recording?'
        )
    if empty:
        log.warning('%s: no frame was taken in the time of %s', table.path, lines(empty))


def _are_stamps(table: Table, spans: list[Span], times: list[int]) -> bool:
    """Whether the times are stamps, and not seconds from the first frame.

    In simulated time both may be possible: take the one that fits the recording.
    """
    first = times[0]
    if 'confidence' in table:  # The visits that `place predict` writes.
        return True
    if max(first, spans[0].start) >= WALL_CLOCK_NS or abs(first) <= ROUNDING_NS:
        return spans[-1].start >= WALL_CLOCK_NS
    length = max(times) - first
    start = spans[0].start
    end = spans[-1].end if spans[-1].end < FOREVER else spans[-1].start

    def outside(origin: int) -> int:
        return max(origin - start, 0) + max(end - origin - length, 0)

    if abs(outside(first) - outside(0)) < first / 2:
        raise InputError(
            f'{table.path}: the first frame is stamped {first / SECOND:g} s, so these times may be '
            'stamps or seconds from that frame: rename the column start to start_stamp or '
            'start_offset'
        )
    return outside(first) < outside(0)
