"""Finds a site's saved rooms again in a new division of its floor, by where they lay."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mesa_vision.mapping.grid import Array, boxes, nearest_numbers, opened
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.polygons import cells_inside, signed_area
from mesa_vision.mapping.saved_rooms import PRESENT, REMOVED, SavedRoom

SAME_ROOM = 0.5
"""A room lies in a region if this share of the smaller of the two lies in the other."""
SLIVER = 0.5
"""Metres. A thinner strip beside an outline that the owner drew is a slip of the hand."""
AROUND_GOAL = 0.4 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


@dataclass(frozen=True)
class _Claim:
    room: SavedRoom
    cells: tuple[Array, Array]
    fit: float
    """The share of the larger of the room and the region that lies in the other."""


def matched(
    divided: Layout, rooms: Sequence[SavedRoom], new_room: Callable[[], SavedRoom]
) -> Layout:
    """Number each region as its saved room or as a new one, and apply the owner's edits."""
    claims = _claims(divided, rooms)
    numbers = np.zeros_like(divided.numbers, np.int32)
    for region, box in boxes(divided.numbers):
        own, rivals = divided.numbers[box] == region, _rivals(claims.get(region, []))
        if len(rivals) > 1:  # Each keeps the part that is nearest to where it lay.
            before = np.zeros_like(numbers)
            for claim in rivals:
                before[claim.cells] = claim.room.number
            numbers[box][own] = nearest_numbers(before[box])[0][own]
        else:
            numbers[box][own] = (rivals[0].room if rivals else new_room()).number

    drawn = [room for room in rooms if 'polygon' in room.edits and room.state != REMOVED]
    given_up = [room.number for room in rooms if room in drawn or room.state == REMOVED]
    if not given_up:
        return divided.redivided(numbers)
    left_out, sliver = np.isin(numbers, given_up), SLIVER / divided.grid.resolution
    numbers[left_out] = 0
    outlines = {room.number: np.array(room['polygon'], float) for room in drawn}
    cut: set[int] = set()
    for number in sorted(outlines, key=lambda number: -abs(signed_area(outlines[number]))):
        cells = cells_inside(divided.grid, outlines[number])
        cut.update(np.unique(numbers[cells]).tolist())
        numbers[cells], left_out[cells] = number, False
    for number in cut - {0, *outlines}:
        own = numbers == number
        numbers[own & ~opened(own, sliver)] = 0
    return divided.redivided(numbers, opened(left_out, sliver))


def _claims(divided: Layout, rooms: Sequence[SavedRoom]) -> dict[int, list[_Claim]]:
    """For each region, the saved rooms that lie in it."""
    grid, areas = divided.grid, np.bincount(divided.numbers.ravel())
    claims: dict[int, list[_Claim]] = {}
    for room in rooms:
        # Without a floor map, a room takes in what was seen through its doors until the robot goes
        # there. Its own goal is then a pose that the robot had, and shows which part is the room.
        chosen = room.edits.get('goal') if divided.floor else room['goal']
        goal = np.reshape((chosen or [])[:2], (-1, 2))
        outlines = room.outlines
        if not outlines and 'polygon' not in room.edits:  # The owner gave only a name and a goal.
            outlines = [point + AROUND_GOAL for point in goal]
        for outline in outlines:
            cells, area = (
                cells_inside(grid, outline),
                abs(signed_area(outline)) / grid.resolution**2,
            )
            shared = np.bincount(divided.numbers[cells], minlength=len(areas))
            fits = shared / np.maximum(areas, max(area, 1))
            inside = (shared > 0) & (shared >= SAME_ROOM * np.minimum(areas, area))
            regions = (np.flatnonzero(inside[1:]) + 1).tolist()
            # A new wall makes a new room, unless the owner has decided how far this one reaches.
            if not (len(room.outlines) > 1 or 'polygon' in room.edits or room.state == REMOVED):
                at_goal = grid.read(divided.numbers, goal)
                regions = sorted(regions, key=lambda n: (n in at_goal, fits[n]))[-1:]
            for region in regions:
                claims.setdefault(region, []).append(_Claim(room, cells, fits[region]))
    return claims


def _rivals(claims: list[_Claim]) -> list[_Claim]:
    """The rooms that share a region: the one that fits best, unless the owner's would be lost."""
    owned = [claim for claim in claims if claim.room.is_owned]
    if not owned:
        return sorted(claims, key=lambda claim: (claim.room.state == PRESENT, claim.fit))[-1:]
    if not all(claim.room.outlines for claim in owned):
        return sorted(owned, key=lambda claim: -claim.fit)
    others = [c for c in claims if c.room.state == PRESENT and not c.room.is_owned]
    return others + sorted(owned, key=lambda claim: -claim.fit)
