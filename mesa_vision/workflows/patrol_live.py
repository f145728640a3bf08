"""A patrol that is fed as the robot drives, and that goes on from its folder after a restart."""

from __future__ import annotations

import logging
import math
from collections.abc import Collection
from dataclasses import replace
from itertools import count
from pathlib import Path

from mesa_vision.camera.poses import NoPose, Pose, Poses
from mesa_vision.errors import InputError
from mesa_vision.mapping.findings import Findings
from mesa_vision.mapping.findings_file import FINDINGS, read_findings, write_findings
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.joining import Joiner
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.names import named
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.rooms import Room, RoomMap, room_map
from mesa_vision.mapping.rooms_file import ROOMS, read_rooms
from mesa_vision.workflows.patrol_files import check_folder, patrol_notes, write_folder

log = logging.getLogger(__name__)

IDLE = 3.0
"""Seconds without a frame after which those that wait for hindsight are mapped."""
KEPT_VISITS = 10_000
AT_ORIGIN = 1.0
"""Metres. Odometry that has just started puts the camera this close to its origin."""


class LivePatrol:
    """Feed `poses` and `results`, and call `work` often. It is not thread safe."""

    def __init__(
        self, folder: Path, poses: Poses, world_frame: str | None, farthest: float
    ) -> None:
        check_folder(folder)
        self.poses, self.results = poses, Joiner()
        self.changed = True
        """Set whenever `rooms` would say something new."""
        self.problem = ''
        """Why a frame last had no pose."""
        self.unposed = False
        """Whether the latest frame was mapped without one."""
        self.position: tuple[float, float] | None = None
        self.stamp_ns = 0
        self._folder, self._farthest, self._chosen = folder, farthest, bool(world_frame)
        self._layout: Layout | None = None
        self._names: list[Room] = []
        self._names_read: int | None = None
        self._last_frame = -math.inf
        findings, saved_in = read_findings(folder)
        self._patrol, self.world_frame = Patrol(findings, farthest), saved_in
        self._restored = findings
        if world_frame:
            self._use_world(world_frame)

    @property
    def has_mapped(self) -> bool:
        """Whether any frame has come since the start."""
        return bool(self._patrol.trace.frames)

    def use_floor(self, floor: FloorMap, frame: str) -> None:
        """Bound the rooms by this map from now on."""
        if self._chosen and frame != self.world_frame:
            raise InputError(f'it is in the frame {frame}, and not in {self.world_frame}')
        self._use_world(frame)
        driven = self._restored.track.points()
        if not self._layout and len(driven) and floor.grid.read(floor.free, driven).mean() < 0.5:
            self._start_afresh('the saved path does not lie on the free floor of this map')
        self._layout, self.changed = Layout.of(floor), True
        self._patrol.use_floor(self._layout)

    def work(self, expected: Collection[str], now: float) -> None:
        """Map the frames that are complete. `expected` names the results that are published."""
        for frame in self.results.due(expected, self._pose, now):
            self._patrol.add(frame)
            self.unposed = not frame.pose
            self.changed, self._last_frame, self.stamp_ns = True, now, frame.stamp_ns or 0
        if now - self._last_frame > IDLE or now == math.inf:
            self.changed |= self._patrol.catch_up()
        self.changed |= self._edited() != self._names_read

    def rooms(self) -> RoomMap:
        """The rooms as they stand, with the names that users have given them in rooms.json."""
        try:
            self._read_names()
        except InputError as error:
            log.warning('%s', error)
        return self._named(self._patrol.findings())

    def save(self) -> Path:
        """Write the folder, and return it. A rooms.json that cannot be read is left alone."""
        findings = self._patrol.findings()
        if self.world_frame and findings.visits:
            recent = replace(findings, visits=findings.visits[-KEPT_VISITS:])
            write_findings(self._folder, recent, self.world_frame)
        self._read_names()
        read_rooms(self._folder)  # Raises for as long as an edit leaves the file unreadable.
        trace = self._patrol.trace
        notes = list(patrol_notes(trace, self.problem))
        write_folder(self._folder, self._named(findings), trace, 'room_mapper', notes)
        self._names_read = self._edited()
        return self._folder

    def _named(self, findings: Findings) -> RoomMap:
        found = named(room_map(findings, self.world_frame), self._names)
        self._names = [*found.rooms, *found.absent]
        return found

    def _edited(self) -> int | None:
        path = self._folder / ROOMS
        return path.stat().st_mtime_ns if path.exists() else None

    def _read_names(self) -> None:
        if (edited := self._edited()) != self._names_read:
            self._names_read = edited
            self._names = read_rooms(self._folder)

    def _pose(self, frame_id: str, stamp_ns: int) -> Pose | None:
        settled = self._chosen or self._layout or self.world_frame == 'map'
        world = self.world_frame if settled and self.world_frame else self.poses.world_of(frame_id)
        try:
            pose = self.poses.pose(world, frame_id, stamp_ns)
        except NoPose as error:
            self.problem = str(error)
            return None
        self._use_world(world)
        x, y = pose.matrix[:2, 3].tolist()
        if 'odom' in world and not self.position and self._restored.visits:
            last = self._restored.visits[-1].position or (0, 0)
            if math.hypot(x, y) < AT_ORIGIN < math.hypot(*last) / 2:
                self._start_afresh(f'{world} has been reset since the last run')
        self.position = x, y
        return pose

    def _use_world(self, frame: str) -> None:
        if self.world_frame not in (None, frame):
            self._layout = None
            self._start_afresh(f'the world frame was {self.world_frame}, and is now {frame}')
        self.world_frame = frame

    def _start_afresh(self, why: str) -> None:
        """What was mapped does not fit the present world. Its files are kept in a subfolder."""
        saved = [path for name in (FINDINGS, ROOMS) if (path := self._folder / name).exists()]
        if saved:
            aside = next(p for n in count(1) if not (p := self._folder / f'earlier_{n}').exists())
            aside.mkdir()
            for path in saved:
                path.rename(aside / path.name)
            why += f'; the earlier map is in {aside}'
        log.warning('starting a new map: %s', why)
        self._restored, self._names = Findings(self._layout), []
        self._patrol, self.changed = Patrol(self._restored, self._farthest), True
