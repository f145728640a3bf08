"""The report of a patrol: its map, its timeline and its tables, drawn as SVG inside the page."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.rooms import RoomMap
from mesa_vision.mapping.trace import Trace
from mesa_vision.reports.page import data_uri, write_page

TEMPLATE = 'patrol.html'
PALETTE = ('#a9cdee', '#b4e0b0', '#f6e3a1', '#d9c2ec', '#9fdcd6', '#f4bfd0', '#d3dd9b', '#b9bff2')
UNKNOWN_COLOUR, NO_CATEGORY_COLOUR = '#d8d2c8', '#eef0f3'
WALL_BGR, DENSITY_BGR = (72, 60, 52), (20, 70, 225)
WIDTH, MOST_HEIGHT = 1060, 820
BLUR = 0.09
"""Metres over which the density is smoothed."""
LONGEST_PAUSE = 2.0
"""Seconds between two visits on the timeline."""


def write_patrol_report(
    folder: Path, found: RoomMap, trace: Trace, title: str, notes: Sequence[str] = ()
) -> Path:
    """Write index.html, and return its path."""
    rows = np.array(trace.rows).reshape(-1, 4)
    rooms = {room.number: room for room in found.rooms}
    visits = [
        {**vars(visit), 'room': rooms[number].name, 'category': rooms[number].category}
        if number in rooms
        else {**vars(visit), 'room': ''}
        for visit, number in found.visits
    ]
    return write_page(
        folder,
        TEMPLATE,
        title=title,
        notes=notes,
        found=found,
        trace=trace,
        visits=visits,
        colours=colours(found),
        map=_map(found, found.layout, rows) if found.layout and found.rooms else None,
        timeline=_timeline(visits, rows),
    )


def colours(found: RoomMap) -> dict[str | None, str]:
    """The colour of each category that occurs."""
    kinds = {room.category for room in found.rooms} | {visit.category for visit, _ in found.visits}
    taught = sorted(kind for kind in kinds if kind and kind != 'unknown')
    chosen: dict[str | None, str] = {k: PALETTE[n % len(PALETTE)] for n, k in enumerate(taught)}
    return chosen | {'unknown': UNKNOWN_COLOUR, None: NO_CATEGORY_COLOUR}


def _map(found: RoomMap, layout: Layout, rows: Array) -> dict[str, Any]:
    """What the template draws as the map, in pixels of the drawing, whose y runs down."""
    grid, margin = layout.grid, round(0.4 / layout.grid.resolution)
    left, top, width, height = cv2.boundingRect((layout.numbers > 0).view(np.uint8))
    box = np.s_[
        max(top - margin, 0) : min(top + height + margin, grid.shape[0]),
        max(left - margin, 0) : min(left + width + margin, grid.shape[1]),
    ]
    height, width = layout.numbers[box].shape
    scale = min(WIDTH / width, MOST_HEIGHT / height)

    def drawn(points: Any) -> Array:
        pixels = grid.to_pixels(points) + 0.5 - (box[1].start, box[0].stop)
        return np.asarray(pixels * (scale, -scale))

    def picture(colour: Sequence[int], opacity: Array) -> str:
        pixels = np.full((height, width, 4), (*colour, 0), np.uint8)
        pixels[..., 3] = 255 * opacity[box][::-1]
        return data_uri('png', cv2.imencode('.png', pixels)[1].tobytes())

    rooms, palette = [], colours(found)
    for room in found.rooms:
        rings = [drawn(ring) for ring in layout.outlines[room.number]]
        plain = PALETTE[room.number % len(PALETTE)] if not found.visits else NO_CATEGORY_COLOUR
        size = np.ptp(rings[0], axis=0)
        rooms.append(
            {
                'room': room,
                'outline': ''.join(f'{_line(ring)}Z' for ring in rings),
                'colour': palette[room.category] if room.category else plain,
                'at': drawn(room.goal[:2]).round(1).tolist(),
                'font': round(min(19, 1.5 * size[0] / max(len(room.name), 6), size[1] / 2.5), 1),
            }
        )
    metres = 10 ** math.floor(math.log10(width * grid.resolution / 4))
    return {
        'size': [round(width * scale), round(height * scale)],
        'rooms': rooms,
        'walls': picture(WALL_BGR, layout.floor.occupied * 0.9) if layout.floor else '',
        'density': picture(DENSITY_BGR, _heat(found, layout)) if found.shown.objects.size else '',
        'path': _line(drawn(rows[:, 1:3]), longest=3 / grid.resolution * scale),
        'ruler': (metres, round(metres / grid.resolution * scale)),
    }


def _heat(found: RoomMap, layout: Layout) -> Array:
    """From 0 to 1. A lone object is nearly opaque, unless a crowd sets the scale."""
    density = np.zeros(layout.grid.shape, np.float32)
    index, inside = layout.grid.cells(found.shown.object_points)
    np.add.at(density, index, found.shown.objects['count'][inside])
    sigma = max(BLUR / layout.grid.resolution, 0.8)
    objects = cv2.GaussianBlur(density, (0, 0), sigma) * 2 * np.pi * sigma**2
    return np.asarray(np.clip(objects / max(0.4, objects.max() / 2), 0, 1))


def _timeline(visits: Sequence[dict[str, Any]], rows: Array) -> dict[str, Any] | None:
    """Visits lie end to end, so that a pause between two recordings takes no room."""
    if not visits:
        return None
    times = np.array([(visit['start'], visit['end']) for visit in visits])
    steps = np.diff(times.ravel(), prepend=times[0, 0])
    steps[::2] = np.minimum(steps[::2], LONGEST_PAUSE)
    seconds = np.cumsum(steps)
    places = (seconds / max(seconds[-1], 1e-9) * WIDTH).round(1)
    tallies = [visit['tally'].count or 0 for visit in visits]
    highest = math.ceil(max(1, *tallies, np.nan_to_num(rows[:, 3]).max(initial=0)))
    frames = np.column_stack([np.interp(rows[:, 0], times.ravel(), places), rows[:, 3]])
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
