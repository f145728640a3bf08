"""The folder that `rooms`, `patrol` and room_mapper write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mesa_vision.data.outputs import Output, check_outputs
from mesa_vision.data.provenance import check_replaceable
from mesa_vision.data.tables import stamp_text, write_table
from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import read_floor_map
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.names import named
from mesa_vision.mapping.rooms import RoomMap, bare_rooms
from mesa_vision.mapping.rooms_file import GEOMETRY, PICTURE, read_rooms, write_layout, write_rooms
from mesa_vision.mapping.trace import Trace
from mesa_vision.reports.page import report_files
from mesa_vision.reports.patrol import TEMPLATE, write_patrol_report

VISITS = 'visits.csv'
COLUMNS = (
    'start',
    'end',
    'category',
    'room',
    'count',
    'low',
    'high',
    'seen',
    'lower_bound',
    'frames',
    'source',
)
_VISITS_KIND = 'the visits of a patrol'


def check_folder(folder: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any long work, a folder whose files must not be replaced."""
    files: list[Output] = [folder / PICTURE, folder / GEOMETRY, (folder / VISITS, _VISITS_KIND)]
    check_outputs([*files, *report_files(folder, TEMPLATE)], [folder], inputs)
    read_rooms(folder)


def floor_layout(path: Path) -> Layout:
    """The rooms of a floor map's file."""
    layout = Layout.of(read_floor_map(path))
    if not layout.goals:
        raise InputError(f'{path}: no free space is large enough for a room: check its resolution')
    return layout


def divide_floor(path: Path, folder: Path) -> RoomMap:
    """`mesa-vision rooms`."""
    check_folder(folder, [path])
    layout = floor_layout(path)
    if (folder / VISITS).exists() and len((folder / VISITS).read_bytes().splitlines()) > 1:
        raise InputError(f"{folder}: holds a patrol's counts, which would be lost: choose another")
    found = named(RoomMap('map', layout, bare_rooms(layout)), read_rooms(folder))
    write_folder(folder, found, Trace(), str(path))
    return found


def write_folder(
    folder: Path, found: RoomMap, trace: Trace, title: str, notes: Sequence[str] = ()
) -> None:
    """Write all files. The rooms must have been named from the rooms.json that they replace."""
    write_rooms(folder, found)
    if found.layout:
        write_layout(folder, found.layout)
    else:  # An earlier patrol's picture would pass for this one's.
        for path in folder / PICTURE, folder / GEOMETRY:
            check_replaceable(path, None)
            path.unlink(missing_ok=True)
    write_table(folder / VISITS, COLUMNS, _visit_rows(found), kind=_VISITS_KIND)
    write_patrol_report(folder, found, trace, title, notes)


def patrol_notes(trace: Trace, no_pose: str) -> Iterator[str]:
    """What a reader must know to trust the result. `no_pose` is why frames lacked a pose."""
    if trace.posed < trace.frames:
        yield f'{trace.frames - trace.posed} of {trace.frames} frames have no pose: {no_pose}.'
    if trace.counted < trace.sighted:
        yield (
            f'{trace.sighted - trace.counted} of {trace.frames} frames are left out of the counts: '
            'they are unfamiliar to the counter, or show nothing.'
        )
    if trace.without_depth:
        yield f'{trace.without_depth} of {trace.frames} frames have no depth: {trace.why_no_depth}.'
    if trace.counted and not trace.fused:
        lacking = 'depth and a calibration' if trace.posed else 'poses'
        yield (
            f'Without {lacking}, each count is a lower bound: '
            'the highest that two of three frames in a row reached.'
        )


def summary(found: RoomMap) -> str:
    """A line for each room or, where there are none, for each visit."""
    rows = [(room.name, room.category, room.tally) for room in found.rooms] or [
        (f'visit {number}', visit.category, visit.tally)
        for number, (visit, _) in enumerate(found.visits, start=1)
    ]
    lines = []
    for name, category, tally in rows:
        line = f'{name:<19} {category or "":<15}'
        if tally.count is not None:
            line += f' {"at least " * tally.lower_bound}{tally.count:.1f}'
        if tally.high is not None:
            line += f' ({tally.low:.1f} to {tally.high:.1f})'
        lines.append((line if tally.seen is None else f'{line} {tally.seen:.0%} seen').rstrip())
    return '\n'.join(lines)


def _visit_rows(found: RoomMap) -> Iterator[Sequence[Any]]:
    rooms = {room.number: room for room in found.rooms}
    for visit, number in found.visits:
        room, tally = rooms.get(number), visit.tally
        figures = tally.count, tally.low, tally.high, tally.seen
        yield (
            *(stamp_text(stamp) for stamp in (visit.start_ns, visit.end_ns)),
            *((room.category, room.name) if room else (visit.category, None)),
            *(None if figure is None else round(figure, 2) for figure in figures),
            None if tally.count is None else str(tally.lower_bound).lower(),
            visit.frames,
            visit.source,
        )
