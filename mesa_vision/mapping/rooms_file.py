"""rooms.json, which users may edit to rename rooms, and rooms.png with rooms.yaml."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import read_json, reading
from mesa_vision.data.images import write_image
from mesa_vision.data.sequences.categories import category_key, is_name
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.rooms import Room, RoomMap

ROOMS, PICTURE, GEOMETRY = 'rooms.json', 'rooms.png', 'rooms.yaml'


def read_rooms(folder: Path) -> list[Room]:
    """The rooms that were saved in a folder, for their names. There may be none."""
    path = folder / ROOMS
    if not path.exists():
        return []
    saved = read_json(path)
    with reading(path, 'list of rooms'):
        rooms = [_room(entry) for entry in (*saved['rooms'], *saved.get('absent', ()))]
        keys = [category_key(room.name) for room in rooms]
        if twice := [room.name for room, key in zip(rooms, keys) if keys.count(key) > 1]:
            raise ValueError(f'two rooms have the name {twice[0]!r}')
    return rooms


def write_rooms(folder: Path, found: RoomMap) -> None:
    """Replace rooms.json. Name the rooms from `read_rooms` first, or a user's names are lost."""
    document = {
        'world_frame': found.world_frame,
        'count': _rounded(found.count),
        'rooms': [_entry(room) for room in found.rooms],
        'absent': [_entry(room) for room in found.absent],
    }
    # A point on one line, so that the names are easy to find.
    text = re.sub(
        r'\[\n[-+\d.e,\s]+\]',
        lambda numbers: json.dumps(json.loads(numbers[0])),
        json.dumps(document, indent=2, ensure_ascii=False),
    )
    with atomic_write(folder / ROOMS, 'w', overwrite=True) as file:
        print(text, file=file)


def write_layout(folder: Path, layout: Layout) -> None:
    """Each pixel holds its room's number. Map tools read the pair like a map in `raw` mode."""
    depth = np.uint8 if layout.numbers.max() < 256 else np.uint16
    write_image(folder / PICTURE, layout.numbers[::-1].astype(depth))
    with atomic_write(folder / GEOMETRY, 'w', kind='the geometry of rooms.png') as file:
        file.write(
            f'image: {PICTURE}\nmode: raw\nresolution: {layout.grid.resolution}\n'
            f'origin: [{", ".join(f"{value:.9f}" for value in layout.grid.origin)}]\n'
            'negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n'
        )


def _entry(room: Room) -> dict[str, Any]:
    return {
        'name': room.name,
        'automatic_name': room.automatic_name,
        'number': room.number,
        'category': room.category,
        'confidence': _rounded(room.confidence),
        **{key: _rounded(value) for key, value in asdict(room.tally).items()},
        'goal': [_rounded(value) for value in room.goal],
        'polygon': room.polygon.round(3).tolist(),
    }


def _room(entry: dict[str, Any]) -> Room:
    name, category, confidence = entry['name'], entry['category'], entry['confidence']
    name = ' '.join(name.split()) if isinstance(name, str) else name
    for text in name, *filter(None, [category]):
        if not (isinstance(text, str) and is_name(text)):
            raise ValueError(f'a name must be text in quotes, and not empty: {text!r}')
    polygon, (x, y, yaw) = np.array(entry['polygon'], float), map(float, entry['goal'])
    if polygon.shape[1:] != (2,) or not np.isfinite(polygon).all():
        raise ValueError(f'the polygon of {name} is not a list of points')
    confidence = None if confidence is None else float(confidence)
    automatic = str(entry.get('automatic_name', ''))
    return Room(0, polygon, (x, y, yaw), category, confidence, name=name, automatic_name=automatic)


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value
