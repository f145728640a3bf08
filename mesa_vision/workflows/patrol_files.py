"""The folder of a site, which `rooms`, `patrol` and room_mapper read and write."""

from __future__ import annotations

import io
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_json
from mesa_vision.data.dotted import UNNAMED
from mesa_vision.data.outputs import adopt_outputs, check_outputs, record_outputs
from mesa_vision.data.provenance import ADVICE, may_overwrite
from mesa_vision.data.tables import stamp_text, write_table
from mesa_vision.errors import InputError
from mesa_vision.mapping.alignment import move_between
from mesa_vision.mapping.floor_map import read_floor_map
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.results import Estimate, RoomMap, RoomVisit, Tally
from mesa_vision.mapping.room_map import layout_of_path, room_map, whole_visits
from mesa_vision.mapping.site import OUTPUTS, ROOMS, Site
from mesa_vision.mapping.store import Store
from mesa_vision.mapping.store_file import STORE, read_store, write_store
from mesa_vision.mapping.tally import in_rooms
from mesa_vision.reports.site import write_site_report

log = logging.getLogger(__name__)

VISITS, HISTORY = 'visits.csv', 'history.csv'
VISIT_COLUMNS = 'start,end,category,room,count,low,high,seen,lower_bound,frames,source'
HISTORY_COLUMNS = 'stamp,room,label,count,low,high,seen'


class SiteFolder:
    """A folder's saved rooms and store. Files that must not be replaced are refused at once."""

    def __init__(self, path: Path, inputs: Iterable[Path | None] = ()) -> None:
        self.path, self.site, self.store = path, Site(path), read_store(path)
        files = [path / name for name in (*OUTPUTS, VISITS, 'index.html')]
        self._saved_layout = self.site.saved_layout()
        if self._saved_layout:
            adopt_outputs(files)
        check_outputs(files, [path], inputs)
        self._earlier_history()
        self.store.world_frame = self.store.world_frame or self.site.world_frame
        if self._saved_layout and not (self.store.counters or self.store.inherited):
            self.store.inherited = list(_counts_of_version_0_1(path))
        self.floor = self._saved_layout if self._saved_layout and self._saved_layout.floor else None
        """The rooms of the floor map, before the owner's edits."""
        self._outdated = ''
        self._appended: tuple[float | None, bytes] = None, b''

    def use_world(self, frame: str) -> None:
        """Map in this frame from now on."""
        if self.store.world_frame not in (None, frame):
            self.floor = None
            self.start_afresh(f'the world frame was {self.store.world_frame}, and is now {frame}')
        self.store.world_frame = frame

    def use_floor(self, layout: Layout, frame: str) -> None:
        """Bound the rooms by a floor map in this frame from now on."""
        self.use_world(frame)
        assert layout.floor
        if (
            self.floor
            and self.floor.floor
            and (move := move_between(self.floor.floor, layout.floor))
        ):
            motion, (turn, shift) = np.eye(4), (complex(move.turn), complex(move.shift))
            motion[:2] = (
                (turn.real, -turn.imag, 0, shift.real),
                (turn.imag, turn.real, 0, shift.imag),
            )
            self.store = self.store.moved(motion)
        driven = self.store.track.points()
        if len(driven) and layout.grid.read(layout.floor.free, driven).mean() < 0.5:
            self.start_afresh('the saved path does not lie on the free floor of this map')
        self.floor = layout

    def start_afresh(self, why: str) -> None:
        """What was seen does not fit the present world. The next save keeps it in a subfolder."""
        if self.store.visits or self.store.inherited:
            self._outdated = why
        self.store, self._saved_layout = Store(self.store.world_frame), None

    def floor_layout(self) -> Layout | None:
        """The rooms of the floor map, if there is one, with the owner's edits."""
        return self.floor and self.site.arrange(self.floor, self.store.world_frame)

    def rooms(self, store: Store) -> RoomMap:
        """What a store says of this site's rooms."""
        # Until something new is seen, rooms without a floor map stay as they were saved.
        unchanged = self._saved_layout if not store.counters and store.log.start is None else None
        divided = self.floor or unchanged or layout_of_path(store) or self._saved_layout
        return room_map(store, self.site, divided)

    def save(self, store: Store, *, patrolled: bool) -> RoomMap:
        """Write all files. After a patrol, that includes the store and its rows of the history."""
        self._keep_outdated()
        if patrolled or store.visits or store.inherited:
            write_store(self.path, store)
        self.site.refresh()
        found = self.rooms(store)
        names = {room.number: room.name for room in found.rooms}
        objects = [
            {key: getattr(each, key) for key in ('label', 'x', 'y', 'z')}
            | {'room': names.get(each.room), 'confidence': each.confidence}
            | {'moving': each.moving, 'last_seen': each.last_seen}
            for each in found.objects
        ]
        figures = {number: asdict(tally) for number, tally in found.tallies.items()}
        others = {'count': found.count, 'warnings': list(found.notes), 'objects': objects}
        self.site.save(found.rooms, figures, **others)
        if patrolled:
            self._add_to_history(found, store.log.time)
        # The mapper begins new patrols by itself, so its table keeps the earlier ones too.
        earlier = [v for v in store.visits if store.log.live and v.start < store.log.time]
        numbered = in_rooms(earlier, found.layout) if found.layout else [(v, 0) for v in earlier]
        rows = _visit_rows(found, [*whole_visits(numbered, {}), *found.visits])
        write_table(self.path / VISITS, VISIT_COLUMNS.split(','), rows)
        write_site_report(self.path, found)
        record_outputs(self.path)
        return found

    def _keep_outdated(self) -> None:
        if self._outdated and (self.path / ROOMS).exists():
            aside = self._unused('earlier_{}')
            aside.mkdir()
            for name in ROOMS, *OUTPUTS, STORE:
                if (self.path / name).exists():
                    shutil.copy2(self.path / name, aside)
            (self.path / STORE).unlink(missing_ok=True)
            log.warning('starting a new map: %s; the earlier map is in %s', self._outdated, aside)
        self._outdated = ''

    def _unused(self, pattern: str) -> Path:
        return next(p for n in count(1) if not (p := self.path / pattern.format(n)).exists())

    def _earlier_history(self) -> bytes:
        """The file's content, to which rows are only ever added."""
        path = self.path / HISTORY
        content = path.read_bytes() if path.exists() else b''
        header = content.decode('utf-8-sig', 'replace').replace('"', '').lstrip().lower()
        if header and not header.startswith(HISTORY_COLUMNS):
            if may_overwrite():
                path.rename(self._unused('history_{}.csv'))
                return b''
            raise InputError(f'{path}: its first line is not {HISTORY_COLUMNS}: {ADVICE}')
        return content if header else b''

    def _add_to_history(self, found: RoomMap, patrol: float) -> None:
        """Add a patrol's rows. When a patrol that still lasts is saved again, they are replaced."""
        earlier, (last_patrol, last_rows) = self._earlier_history(), self._appended
        if patrol == last_patrol:
            earlier = earlier.removesuffix(last_rows)
        text = io.StringIO()
        write_table(text, HISTORY_COLUMNS.split(','), _history_rows(found))
        header, _, rows = text.getvalue().encode().partition(b'\n')
        with atomic_write(self.path / HISTORY, overwrite=True) as file:
            file.write((earlier or header).removesuffix(b'\n') + b'\n' + rows)
        self._appended = patrol, rows


def floor_layout(path: Path) -> Layout:
    """The rooms of a floor map's file."""
    layout = Layout.of(read_floor_map(path))
    if not layout.goals:
        raise InputError(f'{path}: no free space is large enough for a room: check its resolution')
    return layout


def divide_floor(path: Path, folder: Path) -> RoomMap:
    """Divide a floor map into a site's rooms, and count in them what patrols have seen."""
    saved = SiteFolder(folder, [path])
    saved.use_floor(floor_layout(path), (saved.floor and saved.store.world_frame) or 'map')
    saved.store.log.title = saved.store.log.title or str(path)
    return saved.save(saved.store, patrolled=False)


def redraw(folder: Path) -> RoomMap:
    """Write a site's files again, with the owner's edits of rooms.json."""
    if not (folder / ROOMS).exists():
        raise InputError(f'{folder}: is no site, since it has no {ROOMS}')
    saved = SiteFolder(folder)
    return saved.save(saved.store, patrolled=False)


def summary(found: RoomMap) -> str:
    """A line for each room and for each of its classes or, without rooms, for each visit."""
    rows = [(room.name, room.category, found.tallies[room.number]) for room in found.rooms] or [
        (f'visit {number}', visit.category, visit.tally)
        for number, (visit, _) in enumerate(found.visits, start=1)
    ]
    lines = []
    for name, category, tally in rows:
        seen = '' if tally.seen is None else f' {tally.seen:.0%} seen'
        lines.append(f'{name:<19} {category or "":<15}{count_text(tally)}{seen}'.rstrip())
        if len(tally.classes) > 1 or tally.classes.keys() - {UNNAMED}:
            present = {label: each for label, each in tally.classes.items() if each.count}
            lines += [f'  {label:<33}{count_text(each)}' for label, each in present.items()]
    return '\n'.join(lines)


def count_text(estimate: Estimate) -> str:
    """A count with its interval, after a space. Without an upper end it is a lower bound."""
    if estimate.count is None:
        return ''
    if estimate.high is not None:
        return f' {estimate.count:.1f} ({estimate.low:.1f} to {estimate.high:.1f})'
    in_room = estimate.low or not estimate.count
    return f' at least {estimate.count:.1f}' if in_room else f' {estimate.count:.1f} in view'


def _counts_of_version_0_1(folder: Path) -> Iterator[RoomVisit]:
    """Such a rooms.json lists no objects. Each room's count is placed at its goal."""
    document = read_json(folder / ROOMS) if (folder / ROOMS).exists() else {}
    for room in () if 'objects' in document else document.get('rooms', ()):
        if isinstance(room.get('count'), int | float) and room.get('goal'):
            figures = {key: room.get(key) for key in ('count', 'low', 'high', 'seen')}
            figures = {k: n if isinstance(n, int | float) else None for k, n in figures.items()}
            tally = Tally(**figures, lower_bound=bool(room.get('lower_bound')))
            tally = replace(tally, classes={UNNAMED: Estimate(tally.count, tally.low, tally.high)})
            x, y = map(float, room['goal'][:2])
            yield RoomVisit('', None, None, 0.0, 0.0, 0, (x, y), None, None, tally)


def _figures(estimate: Estimate, seen: float | None) -> list[float | None]:
    figures = estimate.count, estimate.low, estimate.high, seen
    return [None if figure is None else round(figure, 2) for figure in figures]


def _history_rows(found: RoomMap) -> Iterator[Sequence[Any]]:
    stamp = stamp_text(None if found.start is None else round(found.start * 1e3) * 10**6)
    for room in found.rooms:
        tally = found.tallies[room.number]
        carried_over = found.start is not None and not (
            found.start <= (tally.last_seen or 0) <= (found.end or 0)
        )
        for label, estimate in tally.classes.items():
            yield stamp, room.name, label, *_figures(estimate, 0.0 if carried_over else tally.seen)


def _visit_rows(found: RoomMap, visits: Iterable[tuple[RoomVisit, int]]) -> Iterator[Sequence[Any]]:
    rooms = {room.number: room for room in found.rooms}
    for visit, number in visits:
        room, tally = rooms.get(number), visit.tally
        yield (
            *(stamp_text(stamp) for stamp in (visit.start_ns, visit.end_ns)),
            *((room.category, room.name) if room else (visit.category, None)),
            *_figures(tally, tally.seen),
            None if tally.count is None else str(tally.lower_bound).lower(),
            visit.frames,
            visit.source,
        )
