"""Reads the store out as rooms, objects and visits."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mesa_vision.data.dotted import UNNAMED
from mesa_vision.data.sequences.categories import category_key
from mesa_vision.errors import InputError
from mesa_vision.mapping.landmarks import confidence, heap_counts, in_heap
from mesa_vision.mapping.layout import Goal, Layout
from mesa_vision.mapping.path_rooms import path_layout
from mesa_vision.mapping.results import MappedObject, RoomMap, RoomVisit, Tally
from mesa_vision.mapping.site import Site, find_room
from mesa_vision.mapping.store import Store
from mesa_vision.mapping.tally import in_rooms, tallies
from mesa_vision.mapping.track import Votes, add_votes, winner

SAME_VISIT = 5.0
"""Stays in one room that lie at most this many seconds apart are one visit."""


def layout_of_path(store: Store) -> Layout | None:
    """Rooms without a floor map, if the robot has had a pose."""
    if not store.track.spots:
        return None
    points = store.floor.points
    return path_layout(store.track, points, points[store.floor.cells['wall'] > 0.5])


def room_map(store: Store, site: Site, divided: Layout | None) -> RoomMap:
    """What is known of a site whose floor is divided like this, before the owner's edits."""
    log = store.log
    visits = [visit for visit in store.visits if visit.start >= log.time]
    found = RoomMap(
        store.world_frame,
        visits=[(visit, 0) for visit in visits],
        path=np.array(log.path, float).reshape(-1, 4),
        start=log.start,
        end=log.end,
        title=log.title,
        counted_by=log.counted_by,
        notes=log.notes,
    )
    if not (layout := site.arrange(divided, store.world_frame)):
        return found

    votes: dict[int, Votes] = {}
    spots = store.track.spots.values()
    for spot, number in zip(spots, layout.rooms_at(store.track.points()).tolist()):
        add_votes(votes.setdefault(number, {}), spot.weighed())
    furniture = store.floor.points[store.floor.cells['furniture'] > 0.5]
    rooms = site.rooms({number: winner(each) for number, each in votes.items()}, furniture)

    counts = tallies(store, layout)
    objects = [each for each in _objects(store, layout) if _is_counted(each, counts)]
    heap = store.landmarks.rows[in_heap(store.landmarks.rows)]
    joined = whole_visits(in_rooms(visits, layout), counts)
    return replace(
        found,
        layout=layout,
        rooms=rooms,
        tallies=counts,
        count=_whole_count(
            counts, objects, layout.rooms_at(heap['point'][:, :2]), heap_counts(heap)
        ),
        objects=objects,
        dense=np.column_stack([heap['point'], heap_counts(heap)]),
        visits=joined,
        visited=frozenset(number for _, number in joined if number),
        before=tallies(store.before, layout) if store.before else {},
    )


def find(found: RoomMap, name: str, near: tuple[float, float] | None) -> tuple[str, Goal]:
    """What a name stands for, and where to drive to: a room, a category or a class."""
    try:
        room = find_room(found.rooms, name, near)
    except InputError as error:
        objects = [o for o in found.objects if category_key(o.label) == category_key(name)]
        if not objects:
            labels = ', '.join(sorted({each.label for each in found.objects})) or 'none yet'
            raise InputError(f'{error}; the classes of the objects are: {labels}') from None
        nearest = min(objects, key=lambda each: math.dist((each.x, each.y), near) if near else 0)
        rooms = [f' in {room.name}' for room in found.rooms if room.number == nearest.room]
        return nearest.label + ''.join(rooms), nearest.seen_from
    return room.name, room.goal


def _objects(store: Store, layout: Layout) -> Iterator[MappedObject]:
    rows = store.landmarks.rows
    rows = rows[~in_heap(rows) & (confidence(rows) >= 0.5)]
    rows = rows[np.argsort(rows['id'])]
    rooms = layout.rooms_at(rows['point'][:, :2]).tolist()
    for row, room, chance in zip(rows, rooms, confidence(rows).tolist()):
        (x, y, z), (from_x, from_y, yaw) = row['point'].tolist(), row['seen_from'].tolist()
        stamp = None if math.isnan(row['stamp']) else float(row['stamp'])
        picture = store.landmarks.pictures.get(int(row['id']), b'')
        label, moving = store.labels[row['label']], bool(row['moving'])
        yield MappedObject(
            label, x, y, z, room, chance, moving, stamp, (from_x, from_y, yaw), picture
        )


def _is_counted(each: MappedObject, counts: dict[int, Tally]) -> bool:
    """Whether it is not of a class that its room's count has dropped."""
    tally = counts.get(each.room)
    return each.label != UNNAMED or not (tally and tally.classes) or UNNAMED in tally.classes


def _whole_count(
    counts: dict[int, Tally], objects: list[MappedObject], heap_rooms: np.ndarray, heap: np.ndarray
) -> float | None:
    """The rooms' counts, and what was glimpsed in the rooms that have none."""
    known = {number: tally.count for number, tally in counts.items() if tally.count is not None}
    others = list(counts.keys() - known.keys())
    glimpsed = (
        sum(each.room in others for each in objects) + heap[np.isin(heap_rooms, others)].sum()
    )
    return float(sum(known.values()) + glimpsed) if known else None


def whole_visits(
    visits: list[tuple[RoomVisit, int]], counts: dict[int, Tally]
) -> list[tuple[RoomVisit, int]]:
    """Join the stays that a wrong category parted. A room's last visit shows its present count."""
    joined: list[tuple[RoomVisit, int]] = []
    for visit, number in visits:
        if (
            number
            and joined
            and joined[-1][1] == number
            and visit.start - joined[-1][0].end <= SAME_VISIT
        ):
            first = joined.pop()[0]
            frames = first.frames + visit.frames
            visit = replace(
                first, end_ns=visit.end_ns, end=visit.end, frames=frames, tally=visit.tally
            )
        joined.append((visit, number))
    for number, index in {number: index for index, (_, number) in enumerate(joined)}.items():
        if number in counts and not joined[index][0].tally.lower_bound:
            joined[index] = replace(joined[index][0], tally=counts[number]), number
    return joined
