"""Joins the live results about one camera into frames, in the order of their stamps."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from mesa_vision.camera.poses import Pose
from mesa_vision.mapping.sighting import Sighting
from mesa_vision.mapping.stay import Reading

PATIENCE = 10.0
"""Seconds that a frame waits for the slower node."""
POSE_PATIENCE = 2.0
"""Seconds that it waits for its pose."""
LATE_NS = 10**9
"""A stamp that goes back by more than this shows that the clock has restarted."""

_Moment = tuple[int, int]
"""How often the clock has gone back, and the stamp."""


@dataclass
class _Parts:
    frame_id: str
    arrived: float
    parts: dict[str, Any] = field(default_factory=dict)
    sightings: list[Sighting] = field(default_factory=list)
    pose: Pose | None = None
    given_up: bool = False


class Joiner:
    """Each node gives some fields of an Reading, for the frames that it did not drop."""

    def __init__(self) -> None:
        self._waiting: dict[_Moment, _Parts] = {}
        self._newest: dict[tuple[str, str], tuple[_Moment, float]] = {}
        """For each topic and counter: its latest moment, and when that arrived."""
        self._released: _Moment = (0, -1)
        self._first_heard = math.inf

    def add(
        self,
        topic: str,
        result: Sighting | Mapping[str, Any],
        frame_id: str,
        stamp_ns: int,
        now: float,
    ) -> None:
        """Take a sighting, or other fields, that arrived at `now` seconds of a steady clock."""
        node = topic, result.counter if isinstance(result, Sighting) else ''
        (restarts, last), heard = self._newest.get(node, ((0, -1), -math.inf))
        restarts += stamp_ns < last - LATE_NS
        if now - heard > PATIENCE:  # A node that has been silent may have missed a restart.
            present = max((moment[0] for moment, _ in self._newest.values()), default=0)
            same_frame = (n for n, stamp in self._waiting if stamp == stamp_ns)
            restarts = next(same_frame, max(restarts, present))
        moment = restarts, stamp_ns
        self._newest[node], self._first_heard = (moment, now), min(self._first_heard, now)
        if moment > self._released:
            frame = self._waiting.setdefault(moment, _Parts(frame_id, now))
            if isinstance(result, Sighting):
                frame.sightings.append(result)
            else:
                frame.parts.update(result)

    def due(
        self, expected: Collection[str], pose_of: Callable[[str, int], Pose | None], now: float
    ) -> Iterator[Reading]:
        """The frames for which nothing more will come. With `now` infinite, that is all."""
        # Poses are looked up at once: a bag that plays fast soon pushes them out of the buffer.
        for (_, stamp_ns), frame in self._waiting.items():
            if not (frame.pose or frame.given_up):
                frame.pose = pose_of(frame.frame_id, stamp_ns)
                frame.given_up = now - frame.arrived >= POSE_PATIENCE
        nodes = [latest for (topic, _), latest in self._newest.items() if topic in expected]
        if set(expected) - {topic for topic, _ in self._newest}:
            nodes.append(((0, -1), self._first_heard))
        for moment, frame in sorted(self._waiting.items()):
            for newest, heard in nodes:
                if newest < moment and now - min(heard, frame.arrived) < PATIENCE:
                    return
            if not (frame.pose or frame.given_up):
                return
            del self._waiting[moment]
            self._released = moment
            others: dict[str, Any] = {'sightings': tuple(frame.sightings), 'camera': frame.frame_id}
            yield Reading(moment[1], frame.pose, **dict(frame.parts, **others))
