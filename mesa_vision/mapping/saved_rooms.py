"""rooms.json, and how the owner's edits are told from what the program wrote.

The file ends with a record of each room as it was written, under `as_written`. Whatever differs
from that record is the owner's. Since the record travels in the same file, this also holds when
an editor saves a copy that it opened before the program's last save.
"""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_bytes, reading
from mesa_vision.data.sequences.categories import category_key, is_name
from mesa_vision.errors import InputError
from mesa_vision.mapping.grid import Array, Grid
from mesa_vision.mapping.polygons import one_polygon, signed_area

PRESENT, ABSENT, REMOVED, FORMER = 'rooms', 'absent', 'removed', 'former'
"""The first three are lists in the file. A former room is only remembered, in case it returns."""
FIGURES = ('count', 'low', 'high', 'seen', 'lower_bound', 'classes', 'last_seen')
_LISTS = (PRESENT, ABSENT, REMOVED)
_EDITABLE = ('category', 'goal', 'polygon')
_OURS = ('name', 'automatic_name', 'number', 'confidence', 'over_capacity', 'edited', *FIGURES)
_RECORD = 'as_written'


@dataclass(eq=False)
class SavedRoom:
    """All that a site remembers of one room."""

    number: int
    world_frame: str | None
    state: str = PRESENT
    automatic_name: str = ''
    former_names: list[str] = field(default_factory=list)
    outlines: list[Array] = field(default_factory=list)
    """Where it was found: one polygon, or one for each of the rooms that were joined into it."""
    found: dict[str, Any] = field(default_factory=dict)
    """The category, confidence, goal, polygon and figures that the program last gave it."""
    edits: dict[str, Any] = field(default_factory=dict)
    """The keys that the owner has set or added. They take the place of those in `found`."""

    @property
    def name(self) -> str:
        """The owner's name for it, or else the automatic one."""
        return str(self.edits.get('name', self.automatic_name))

    @property
    def is_owned(self) -> bool:
        """Whether the owner has changed it in any way."""
        return bool(self.edits) or len(self.outlines) > 1 or self.state == REMOVED

    def __getitem__(self, key: str) -> Any:
        return self.edits.get(key, self.found.get(key))

    def remember_name(self, name: str) -> None:
        """Keep a name that it has had, so that no other room is given that name."""
        if name and name not in self.former_names:
            self.former_names.append(name)


def name_stem(category: str | None) -> str:
    """The word with which automatic names of this category begin."""
    return 'Room' if category in (None, 'unknown') else str(category)


def is_over_capacity(capacity: Any, figures: Mapping[str, Any]) -> bool:
    """Whether a room's `low` is above its capacity, which may be one number for each class."""
    if isinstance(capacity, dict):
        classes = {category_key(k): v for k, v in (figures.get('classes') or {}).items()}
        return any(
            is_over_capacity(most, classes.get(category_key(label), {}))
            for label, most in capacity.items()
        )
    low = figures.get('low')
    return bool(capacity is not None and low is not None and round(low, 3) > capacity)


def read_saved_rooms(path: Path, grid: Grid | None) -> tuple[list[SavedRoom], dict[str, Any]]:
    """The rooms, of which those that the owner added have the number 0, and the other keys.

    `grid` is that of rooms.png. It is needed only for files without a record of what was written.
    """
    with reading(path, 'list of rooms'):
        document = json.loads(read_bytes(path), object_pairs_hook=_without_repeats)
        if not isinstance(document, dict) or PRESENT not in document:
            raise InputError(f'{path}: has no list "rooms": move it away, or choose another folder')
        taken = {'count', 'objects', 'warnings'} & set(document)
        if taken and 'world_frame' not in document:
            raise InputError(f'{path}: a patrol would replace its "{min(taken)}": rename that key')
        frame = document.get('world_frame')
        entries = [(state, _checked(e)) for state in _LISTS for e in document.pop(state, [])]
        records = document.pop(_RECORD, None)
        if records is None:
            originals = {e.get('automatic_name'): (state, e) for state, e in reversed(entries)}
            records = [
                _likely_record(number, state, entry, frame, grid)
                for number, (state, entry) in enumerate(originals.values(), start=1)
                if entry.get('automatic_name')
            ]
        return _joined(_with_edits(records, entries, frame)), document


def write_saved_rooms(path: Path, rooms: Sequence[SavedRoom], others: Mapping[str, Any]) -> None:
    """Replace the file. What the owner is likely to edit comes first, and long lists come last."""
    document = {key: value for key, value in others.items() if key != 'objects'}
    for state in _LISTS:
        document[state] = [_entry(room) for room in rooms if room.state == state]
    # Each point stands on one line, so that the names are easy to find.
    text = re.sub(
        r'\[\n[-+\d.e,\s]+\]',
        lambda numbers: json.dumps(json.loads(numbers[0])),
        json.dumps(document, indent=2, ensure_ascii=False),
    ).removesuffix('\n}')
    for key, items in ('objects', others.get('objects', [])), (_RECORD, map(_record, rooms)):
        lines = ','.join(f'\n    {json.dumps(item, ensure_ascii=False)}' for item in items)
        text += f',\n  "{key}": [{lines}\n  ]'
    with atomic_write(path, overwrite=True) as file:
        file.write(f'{text}\n}}\n'.encode(errors='backslashreplace'))


def rounded(value: Any) -> Any:
    """The program's values as plain JSON, with three decimals and with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    if isinstance(value, float):
        return round(value, 3) if math.isfinite(value) else None
    return value


def _entry(room: SavedRoom) -> dict[str, Any]:
    entry = {'name': room.name, 'automatic_name': room.automatic_name, 'number': room.number}
    entry |= {'category': room['category']}
    entry |= {'confidence': None if 'category' in room.edits else room['confidence']}
    entry |= {key: value for key, value in room.edits.items() if key not in _EDITABLE}
    entry |= {key: room[key] for key in FIGURES}
    entry |= {'lower_bound': bool(room['lower_bound']), 'classes': room['classes'] or {}}
    entry['over_capacity'] = is_over_capacity(room['capacity'], entry)
    entry['edited'] = [key for key in _EDITABLE if key in room.edits]
    return entry | {'goal': room['goal'], 'polygon': room['polygon']}


def _record(room: SavedRoom) -> dict[str, Any]:
    outlines = [outline.round(3).tolist() for outline in room.outlines]
    return {
        'number': room.number,
        'world_frame': room.world_frame,
        'state': room.state,
        # In two parts, so that it outlasts an editor's "replace all" of the name.
        'automatic_name': room.automatic_name.rpartition(' ')[::2],
        'former_names': list(dict.fromkeys([*room.former_names, room.name])),
        **{key: room[key] for key in _EDITABLE},
        'outlines': None if outlines == [room['polygon']] else outlines,
    }


def _likely_record(
    number: int, state: str, entry: dict[str, Any], frame: str | None, grid: Grid | None
) -> dict[str, Any]:
    """Make up the record that files of earlier versions lack, from how those wrote their values."""

    def lies_on_cells(points: Any, offset: float) -> bool:
        if grid is None or state == ABSENT:
            return True
        pixels = grid.to_pixels(points)
        off = np.abs(np.abs(pixels - pixels.round()) - offset)
        return bool(off.max() * grid.resolution < 0.001)

    stem, _, index = str(entry['automatic_name']).rpartition(' ')
    category, goal, polygon = (entry.get(key) for key in _EDITABLE)
    renamed = entry['name'] != entry['automatic_name']
    judged = entry.get('confidence') is not None and (renamed or stem == name_stem(category))
    return {
        'number': entry.get('number') or -number,
        'world_frame': frame,
        'state': state,
        'automatic_name': [stem, index],
        'former_names': [entry['name']],
        'category': category if judged else None,
        'goal': goal if goal and lies_on_cells(goal[:2], 0) else None,
        'polygon': polygon if polygon and lies_on_cells(polygon, 0.25) else None,
        'outlines': [polygon] if polygon else [],
    }


def _with_edits(
    records: list[dict[str, Any]], entries: list[tuple[str, dict[str, Any]]], frame: str | None
) -> list[SavedRoom]:
    """Pair each entry with its record, and note how they differ."""
    unpaired = [_recorded(record) for record in records]
    by_name = {room.automatic_name: room for room in unpaired if room.automatic_name}
    by_number = {room.number: room for room in unpaired}

    def recorded(entry: dict[str, Any]) -> SavedRoom | None:
        return by_name.get(entry.get('automatic_name', '')) or by_number.get(entry.get('number', 0))

    def changes(item: tuple[str, dict[str, Any]]) -> tuple[bool, bool]:
        room, entry = recorded(item[1]), item[1]
        if room is None:
            return True, True
        return entry.get('polygon') != room['polygon'], entry['name'] not in room.former_names

    rooms = []
    # Of an entry and its copies, the one that has changed least is the original.
    for state, entry in sorted(entries, key=changes):
        room = recorded(entry)
        if room is None or room not in unpaired:
            copied = room.found if room else {}
            entry = {k: v for k, v in entry.items() if k != 'goal' or v != copied.get('goal')}
            room = SavedRoom(0, frame, found={'category': copied.get('category')})
        else:
            unpaired.remove(room)
            room.found |= {key: entry.get(key) for key in ('confidence', *FIGURES)}
        room.state = state
        for key, value in entry.items():
            if key in _EDITABLE:
                changed = value != room.found.get(key) or key in entry.get('edited', [])
                if changed and (value is not None or key == 'category'):
                    room.edits[key] = value
            elif key not in _OURS or (key == 'name' and value != room.automatic_name):
                room.edits[key] = value
        rooms.append(room)
    for room in unpaired:  # The owner has deleted these entries.
        room.state = REMOVED if room.state == PRESENT else FORMER
        if room.state == FORMER:
            del room.outlines[1:]
        elif room.former_names and room.former_names[-1] != room.automatic_name:
            room.edits['name'] = room.former_names[-1]
    return rooms + unpaired


def _recorded(record: dict[str, Any]) -> SavedRoom:
    outlines = [record['polygon']] if record['outlines'] is None else record['outlines']
    return SavedRoom(
        int(record['number']),
        record['world_frame'],
        record['state'],
        ' '.join(record['automatic_name']).strip(),
        list(map(str, record['former_names'])),
        [np.array(outline, float).reshape(-1, 2) for outline in outlines],
        {key: record[key] for key in _EDITABLE},
    )


def _joined(rooms: list[SavedRoom]) -> list[SavedRoom]:
    """Make one room of those that have one name. The others become former rooms."""
    namesakes: dict[tuple[str | None, str], list[SavedRoom]] = {}
    for room in rooms:
        if room.state in (PRESENT, ABSENT):
            namesakes.setdefault((room.world_frame, category_key(room.name)), []).append(room)
    for whole, *parts in namesakes.values():
        if parts and any('polygon' in room.edits for room in (whole, *parts)):
            drawn = [np.array(r['polygon'], float) for r in (whole, *parts) if r['polygon']]
            rings = [ring if signed_area(ring) > 0 else ring[::-1] for ring in drawn]
            whole.edits['polygon'] = one_polygon(rings).tolist()
        for part in parts:
            whole.outlines = [*whole.outlines, *part.outlines]
            whole.former_names = list(dict.fromkeys([*part.former_names, *whole.former_names]))
            _take_edits(whole.edits, part.edits)
            part.state, part.edits, part.outlines = FORMER, {}, part.outlines[:1]
    return [room for room in rooms if room.number or room.state != FORMER]


def _take_edits(whole: dict[str, Any], part: dict[str, Any]) -> None:
    """Capacities add up. Of two values for another key, the second is kept under `joined`."""
    for key, value in part.items():
        if key == 'capacity' and _is_number(value) and _is_number(whole.get(key)):
            whole[key] += value
        elif key not in ('name', 'polygon') and whole.setdefault(key, value) != value:
            whole['joined'] = [*whole.get('joined', []), {key: value}]


def _checked(entry: Any) -> dict[str, Any]:
    """An entry with tidy names. A value that cannot be used is refused."""
    if not isinstance(entry, dict) or 'name' not in entry:
        raise ValueError(f'each room must look like {{"name": "Kitchen", ...}}, not {entry!r:.60}')
    for key in 'name', 'category':
        if key == 'name' or entry.get(key) is not None:
            if not (isinstance(entry[key], str) and is_name(' '.join(entry[key].split()))):
                raise ValueError(f'a {key} must be text in quotes, and not empty: {entry[key]!r}')
            entry[key] = ' '.join(entry[key].split())
    name, goal, polygon, capacity = map(entry.get, ('name', 'goal', 'polygon', 'capacity'))
    if goal is not None and not _are_numbers(goal, 2, 3):
        raise ValueError(f'the goal of {name} must be [x, y, yaw], not {goal!r:.60}')
    if polygon is not None and not (
        isinstance(polygon, list) and len(polygon) > 2 and all(_are_numbers(p, 2) for p in polygon)
    ):
        raise ValueError(f'the polygon of {name} must be a list of three or more points [x, y]')
    limits = capacity.values() if isinstance(capacity, dict) else [capacity or 0]
    if capacity in ('', []) or not all(_is_number(limit) and limit >= 0 for limit in limits):
        raise ValueError(f'the capacity of {name} must be a number, without quotes: {capacity!r}')
    return entry


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e9


def _are_numbers(values: Any, *lengths: int) -> bool:
    return isinstance(values, list) and len(values) in lengths and all(map(_is_number, values))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own rule, that the last value wins, would drop a key that the owner has just typed."""
    values = dict(pairs)
    if len(values) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f'"{key}" is there twice in {values.get("name", "one entry")}')
    return values
