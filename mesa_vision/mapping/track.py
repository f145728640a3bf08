"""Where the robot has driven, and which kind of room its camera saw from there."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mesa_vision.mapping.grid import Array

Votes = dict[str, float]
"""Each category's probability, summed over seconds."""

CELL = 0.25
MOST_SECONDS = 10.0
"""One cell's votes weigh at most this much, so that a long stop does not outvote a room."""
LONGEST_STRIDE = 2.5
"""Metres. Frames farther apart than this say nothing of the way between them."""


@dataclass
class Spot:
    """A pose that the robot had in one cell, and the votes cast there."""

    x: float
    y: float
    yaw: float
    votes: Votes = field(default_factory=dict)

    def weighed(self) -> Votes:
        """The votes, limited to MOST_SECONDS."""
        scale = MOST_SECONDS / max(sum(self.votes.values()), MOST_SECONDS)
        return {category: scale * seconds for category, seconds in self.votes.items()}


class Track:
    """One spot for each cell, so its size follows the area and not the time."""

    def __init__(self, spots: Iterable[Spot] = ()) -> None:
        self.spots: dict[tuple[int, int], Spot] = {}
        for spot in spots:
            self._add(spot)

    def drive(self, start: Array | None, end: Array, votes: Votes) -> None:
        """Add the way between two camera poses. The votes go to the half nearer its end."""
        if start is None or math.dist(start[:2, 3], end[:2, 3]) > LONGEST_STRIDE:
            start = end
        steps = 1 + int(2 * math.dist(start[:2, 3], end[:2, 3]) / CELL)
        yaw, voting = math.atan2(end[1, 2], end[0, 2]), (steps + 1) // 2
        share = {category: seconds / voting for category, seconds in votes.items()}
        for step in range(steps):
            x, y = (end[:2, 3] + (start[:2, 3] - end[:2, 3]) * step / steps).tolist()
            self._add(Spot(x, y, yaw, share if step < voting else {}))

    def joined(self, other: Track) -> Track:
        """Both tracks as one. It shares spots with this one, so neither may be driven on."""
        both = Track(self.spots[cell] for cell in other.spots if cell in self.spots)
        for spot in other.spots.values():
            both._add(spot)
        both.spots = self.spots | both.spots
        return both

    def moved(self, motion: Array) -> Track:
        """The track after a 4×4 motion of the world."""
        turn = math.atan2(motion[1, 0], motion[0, 0])
        places = self.points() @ motion[:2, :2].T + motion[:2, 3]
        pairs = zip(places.tolist(), self.spots.values())
        return Track(Spot(x, y, spot.yaw + turn, spot.votes) for (x, y), spot in pairs)

    def points(self) -> Array:
        """The (n, 2) positions of the spots."""
        return np.array([(spot.x, spot.y) for spot in self.spots.values()]).reshape(-1, 2)

    def _add(self, spot: Spot) -> None:
        cell = math.floor(spot.x / CELL), math.floor(spot.y / CELL)
        add_votes(self.spots.setdefault(cell, Spot(spot.x, spot.y, spot.yaw)).votes, spot.votes)


def add_votes(total: Votes, votes: Mapping[str, float]) -> None:
    """Add in place."""
    for category, seconds in votes.items():
        total[category] = total.get(category, 0.0) + seconds


def winner(votes: Votes) -> tuple[str | None, float | None]:
    """The category that has over half the votes and its share, if there is one."""
    total, best = sum(votes.values()), max(votes, key=votes.__getitem__, default=None)
    return (best, votes[best] / total) if best and votes[best] > total / 2 else (None, None)
