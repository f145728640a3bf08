"""A site's page: what the latest patrol counted, where and when, for an owner to read."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mesa_vision.mapping.grid import Array, grown
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.results import Estimate, MappedObject, RoomMap, Tally
from mesa_vision.reports.page import TABLE_ROWS, data_uri, write_page

TEMPLATE = 'site.html'
PALETTE = ('#a9cdee', '#b4e0b0', '#f6e3a1', '#d9c2ec', '#9fdcd6', '#f4bfd0', '#d3dd9b', '#b9bff2')
UNKNOWN_COLOUR, NO_CATEGORY_COLOUR = '#d8d2c8', '#dde3ea'
CLASS_COLOURS = ('#e14614', '#8a4fe0', '#0a9460', '#d81b8c', '#a87900', '#0b8fc4')
WALL_BGR, DENSITY_BGR = (72, 60, 52), (20, 70, 225)
WALL, DOT = 0.25, 0.25
"""Metres of a wall's thickness that are drawn, and the width of an object's dot."""
BLUR = 0.09
"""Metres over which the density is smoothed."""
LONGEST_PAUSE = 2.0
"""Seconds between two visits on the timeline."""
FIRST_DATE, LAST_DATE = 1e9, 1e10
"""Stamps outside these seconds, the years 2001 to 2286, come from a clock that tells no date."""

# In pixels of the page.
WIDTH, MOST_HEIGHT, MOST_ZOOM = 1060, 820, 4000
LETTER, LINE, LONGEST_LABEL = 7.4, 15, 130
"""The width of a letter and the height of a line in a label on the map, and its greatest width."""


def write_site_report(folder: Path, found: RoomMap) -> Path:
    """Write index.html, and return its path."""
    classes = sorted(
        {label for tally in found.tallies.values() for label in tally.classes}
        | {each.label for each in found.objects}
    )
    objects: dict[int, list[MappedObject]] = {}
    for each in sorted(found.objects, key=lambda each: (each.label, -each.confidence)):
        objects.setdefault(each.room, []).append(each)
    rooms = list(_rooms(found, objects))
    visits = _latest_visits(found)
    return write_page(
        folder,
        TEMPLATE,
        title=found.title,
        folder_name=shlex.quote(str(folder)),
        found=found,
        rooms=rooms,
        totals=_totals(found, classes),
        classes={name: CLASS_COLOURS[n % len(CLASS_COLOURS)] for n, name in enumerate(classes)},
        objects=objects,
        most_objects=max(TABLE_ROWS // max(len(objects), 1), 12),
        map=_map(found, found.layout, rooms) if found.layout and rooms else None,
        visits=visits,
        timeline=_timeline(visits, found.path),
        colours=colours(found),
        number=_number,
        when=_when,
        duration=_duration,
        data_uri=data_uri,
    )


def colours(found: RoomMap) -> dict[str | None, str]:
    """The colour of each category that occurs."""
    kinds = {room.category for room in found.rooms} | {visit.category for visit, _ in found.visits}
    taught = sorted(kind for kind in kinds if kind and kind != 'unknown')
    chosen: dict[str | None, str] = {k: PALETTE[n % len(PALETTE)] for n, k in enumerate(taught)}
    return chosen | {'unknown': UNKNOWN_COLOUR, None: NO_CATEGORY_COLOUR}


def _rooms(found: RoomMap, objects: dict[int, list[MappedObject]]) -> Iterator[dict[str, Any]]:
    """What the page says of each room."""
    palette, any_category = colours(found), any(room.category for room in found.rooms)
    for room in found.rooms:
        tally, before = (each.get(room.number, Tally()) for each in (found.tallies, found.before))
        plain = PALETTE[room.number % len(PALETTE)]
        yield {
            **vars(room),
            'tally': tally,
            'figure': '≥ ' * (tally.lower_bound and bool(tally.low)) + _number(tally.count),
            'colour': palette[room.category] if any_category else plain,
            'missed': bool(found.visits) and room.number not in found.visited,
            'over': room.is_over_capacity(asdict(tally)),
            'changes': list(_changes(before, tally)),
            'objects': objects.get(room.number, []),
        }


def _changes(before: Tally, now: Tally) -> Iterator[tuple[str, Estimate, Estimate]]:
    """The classes whose counts differ by more than the intervals allow, each with both counts."""

    def is_above(one: Estimate, other: Estimate) -> bool:
        if one.count is None or other.count is None or one.count - other.count < 0.5:
            return False
        return (one.low is None or one.low > other.count) and one.count > (other.high or 0)

    pairs: list[tuple[str, Estimate, Estimate]] = [('', before, now)]
    if before.classes and now.classes:
        pairs = [(name, before.classes.get(name, Estimate()), n) for name, n in now.classes.items()]
    for label, old, new in pairs:
        # A lower bound says nothing of how many there were at most.
        rose, fell = is_above(new, old), is_above(old, new)
        if (rose and not before.lower_bound) or (fell and not now.lower_bound):
            yield label, old, new


def _totals(found: RoomMap, classes: Sequence[str]) -> dict[str, float]:
    """Each class's count in all rooms together."""
    return {
        label: sum(
            tally.classes.get(label, Estimate()).count or 0 for tally in found.tallies.values()
        )
        for label in classes
    }


def _number(count: float | None) -> str:
    return '' if count is None else f'{count:.1f}'.removesuffix('.0')


def _when(stamp: float, date: bool = True) -> str:
    """A stamp as a time of day in this machine's zone, or as a reading of a simulator's clock."""
    if not FIRST_DATE < stamp < LAST_DATE:
        return f"{stamp:.0f} s on the recording's clock" if date else f'{stamp:.0f} s'
    time = datetime.fromtimestamp(stamp).astimezone()
    return f'{time:%a} {time.day} {time:%b %Y, %H:%M %Z}' if date else f'{time:%H:%M:%S}'


def _duration(seconds: float) -> str:
    for unit, length in ('days', 86400), ('hours', 3600), ('minutes', 60):
        if seconds >= 2 * length:
            return f'{seconds / length:.0f} {unit}'
    return f'{seconds:.0f} s'


def _map(found: RoomMap, layout: Layout, rooms: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What the template draws as the map, in pixels of the drawing, whose y runs down."""
    grid, margin = layout.grid, round(0.4 / layout.grid.resolution)
    # The map also shows the path where it leaves the rooms.
    shown = layout.numbers > 0
    shown[grid.cells(found.path[np.isfinite(found.path[:, 1]), 1:3])[0]] = True
    left, top, width, height = cv2.boundingRect(shown.view(np.uint8))
    box = np.s_[
        max(top - margin, 0) : min(top + height + margin, grid.shape[0]),
        max(left - margin, 0) : min(left + width + margin, grid.shape[1]),
    ]
    height, width = layout.numbers[box].shape
    scale = min(WIDTH / width, MOST_HEIGHT / height)
    size = np.rint([width * scale, height * scale]).clip(1)

    def drawn(points: Any) -> Array:
        pixels = grid.to_pixels(np.reshape(points, (-1, 2))) + 0.5 - (box[1].start, box[0].stop)
        return np.asarray(pixels * (scale, -scale))

    def picture(colour: Sequence[int], opacity: Array) -> str:
        pixels = np.full((height, width, 4), (*colour, 0), np.uint8)
        pixels[..., 3] = 255 * opacity[box][::-1]
        return data_uri('png', cv2.imencode('.png', pixels)[1].tobytes())

    # Some maps are black everywhere outside the building, so only walls near the floor are drawn.
    walls = np.zeros(grid.shape, bool)
    if layout.floor:
        walls = layout.floor.occupied & grown(layout.floor.free, WALL / grid.resolution)
    centres = drawn([layout.goals[room['number']][:2] for room in rooms])
    labels = _labels(rooms, centres, size)
    metres = 10 ** math.floor(math.log10(width * grid.resolution / 4))
    return {
        'size': size.astype(int).tolist(),
        'outlines': [
            ''.join(f'{_line(drawn(ring))}Z' for ring in layout.outlines[room['number']])
            for room in rooms
        ],
        'labels': labels,
        'steps': sorted({label[key] for label in labels for key in ('name_from', 'count_from')}),
        'zoom': min(max(2 * size[0], *(label['name_from'] for label in labels)), MOST_ZOOM),
        'walls': picture(WALL_BGR, walls * 0.9) if walls.any() else '',
        'density': picture(DENSITY_BGR, _heat(found.dense, layout)) if len(found.dense) else '',
        'objects': list(
            zip(
                found.objects, drawn([(each.x, each.y) for each in found.objects]).round(1).tolist()
            )
        ),
        'path': _line(drawn(found.path[:, 1:3]), longest=3 / grid.resolution * scale),
        'dot': round(100 * DOT / grid.resolution / width, 2),
        'ruler': (metres, round(100 * metres / grid.resolution / width, 2)),
    }


def _labels(rooms: Sequence[dict[str, Any]], centres: Array, size: Array) -> list[dict[str, Any]]:
    """Where each room's label stands, and from which width of the map each of its lines shows.

    Labels keep their size when the map shrinks. Each pair of neighbours shares out the space
    between them, sideways or up and down, so no two labels can ever overlap.
    """
    across, down = np.abs(centres[:, None] - centres).transpose(2, 0, 1) / size[0]
    sideways = across > 2 * down
    np.fill_diagonal(down, np.inf)
    edges = np.minimum(centres[:, 0], size[0] - centres[:, 0]) / size[0]
    spare_widths = np.minimum(np.where(sideways, across, np.inf).min(axis=1), 2 * edges + 0.04)
    spare_heights = np.where(sideways, np.inf, down).min(axis=1)
    labels = []
    for room, at, *spare in zip(rooms, 100 * centres / size, spare_widths, spare_heights):
        name, count = (
            min(LETTER * sum(1 + (letter > '\u2e7f') for letter in text) + 6, LONGEST_LABEL)
            for text in (room['name'], room['figure'])
        )
        needs = np.array([(max(name, count), LINE * (1 + bool(room['figure']))), (count, LINE)])
        widths = np.ceil((needs / np.maximum(spare, 1e-6)).max(axis=1) / 20).astype(int) * 20
        name_from, count_from = widths.tolist()
        labels.append(
            {
                'at': at.round(2).tolist(),
                'width': math.ceil(needs[0, 0]),
                'name_from': name_from,
                'count_from': count_from,
            }
        )
    return labels


def _heat(dense: Array, layout: Layout) -> Array:
    """The density's opacity, from 0 to 1. One object is nearly opaque, unless there are crowds."""
    density = np.zeros(layout.grid.shape, np.float32)
    index, inside = layout.grid.cells(dense[:, :2])
    np.add.at(density, index, dense[inside, 3])
    sigma = max(BLUR / layout.grid.resolution, 0.8)
    objects = cv2.GaussianBlur(density, (0, 0), sigma) * 2 * np.pi * sigma**2
    return np.asarray(np.clip(objects / max(0.4, objects.max() / 2), 0, 1))


def _latest_visits(found: RoomMap) -> list[dict[str, Any]]:
    """The visits of the latest patrol, each with the name and the category of its room."""
    rooms = {room.number: room for room in found.rooms}
    since = found.path[0, 0] if len(found.path) else -math.inf
    return [
        {**vars(visit), 'room': rooms[number].name, 'category': rooms[number].category}
        if number in rooms
        else {**vars(visit), 'room': ''}
        for visit, number in found.visits
        if visit.end >= since
    ]


def _timeline(visits: Sequence[dict[str, Any]], path: Array) -> dict[str, Any] | None:
    """Visits lie end to end, so that a pause between two recordings takes no room."""
    if not visits:
        return None
    times = np.array([(visit['start'], visit['end']) for visit in visits])
    steps = np.diff(times.ravel(), prepend=times[0, 0])
    steps[::2] = np.minimum(steps[::2], LONGEST_PAUSE)
    seconds = np.cumsum(steps)
    places = (seconds / max(seconds[-1], 1e-9) * WIDTH).round(1)
    tallies = [visit['tally'].count or 0 for visit in visits]
    highest = math.ceil(max(1, *tallies, np.nan_to_num(path[:, 3]).max(initial=0)))
    frames = np.column_stack([np.interp(path[:, 0], times.ravel(), places), path[:, 3]])
    frames[:, 1] = 190 - 150 * frames[:, 1] / highest
    starts = places[::2].tolist()
    return {
        'width': WIDTH,
        'seconds': seconds[-1],
        'highest': highest,
        'bars': list(zip(visits, starts, np.diff([*starts, WIDTH]).round(1).tolist())),
        'frames': _line(frames),
    }


def _line(points: Array, longest: float = math.inf) -> str:
    """An SVG path through (n, 2) points, broken at NaN and at steps longer than `longest`."""
    joined = np.linalg.norm(np.diff(points, axis=0, prepend=np.nan), axis=1) < longest
    return ''.join(
        f'{"L" if goes_on else "M"}{x:.1f} {y:.1f}'
        for (x, y), goes_on in zip(points.tolist(), joined)
        if math.isfinite(x + y)
    )
