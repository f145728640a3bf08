"""A patrol that is fed as the robot drives, and that goes on from its folder after a restart."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from mesa_vision.camera.poses import NoPose, Pose, Poses
from mesa_vision.errors import InputError
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.joining import Joiner
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.results import RoomMap
from mesa_vision.mapping.stay import Reading
from mesa_vision.mapping.store import Store
from mesa_vision.workflows.patrol_files import SiteFolder

log = logging.getLogger(__name__)

# In seconds.
IDLE = 3.0
"""After this long without a frame, those that wait are mapped."""
BREAK, LONGEST_PATROL = 600.0, 3600.0
"""A new patrol begins, in the history and the report, after such a pause or such a long one."""
AT_ORIGIN = 1.0
"""Metres. Odometry that has just started puts the camera this close to its origin."""


class LivePatrol:
    """Feed `poses` and `results`, and call `work` often. It is not thread safe."""

    def __init__(self, path: Path, poses: Poses, world_frame: str | None, farthest: float) -> None:
        self.poses = poses
        self.results: defaultdict[str, Joiner] = defaultdict(Joiner)
        """For each camera, by the name of its optical frame."""
        self.changed = True
        """Set whenever `rooms` would say something new."""
        self.problem = ''
        """Why a frame last had no pose."""
        self.unposed = False
        """Whether the latest frame was mapped without one."""
        self.position: tuple[float, float] | None = None
        self.stamp_ns = 0
        self._folder, self._farthest = SiteFolder(path), farthest
        self._chosen, self._has_map = bool(world_frame), False
        self._last_frame, self._has_detector = -math.inf, False
        if world_frame:
            self._folder.use_world(world_frame)
        self.patrol = Patrol(self._folder.store, farthest)
        self._follow_folder()

    def use_floor(self, floor: FloorMap, frame: str) -> None:
        """Bound the rooms by this map from now on."""
        if self._chosen and frame != (world := self._folder.store.world_frame):
            raise InputError(f'it is in the frame {frame}, and not in {world}')
        self._folder.use_floor(Layout.of(floor), frame)
        self._has_map = True
        self._follow_folder()

    def work(self, expected: Collection[str], now: float) -> None:
        """Map the frames that are complete. `expected` names the topics that are published."""
        frames = [f for each in self.results.values() for f in each.due(expected, self._pose, now)]
        for frame in frames:
            self._add(frame)
            self.unposed = not frame.pose
            self.changed, self._last_frame, self.stamp_ns = True, now, frame.stamp_ns or 0
        if now - self._last_frame > IDLE or now == math.inf:
            self.changed |= self.patrol.catch_up()
        self._take_edits()

    def rooms(self) -> RoomMap:
        """The rooms as they stand, with the owner's edits of rooms.json."""
        self._take_edits()
        return self._folder.rooms(self._snapshot())

    def warnings(self) -> list[str]:
        """What is wrong now."""
        faults = [fault.text for fault in self.patrol.faults if fault.active]
        return [*faults, *self.patrol.advice, *[f'no pose: {self.problem}'] * self.unposed]

    def save(self) -> Path:
        """Write the folder, and return it. A rooms.json that cannot be read is left alone."""
        self._folder.save(self._snapshot(), patrolled=bool(self.patrol.frames))
        return self._folder.path

    def _add(self, frame: Reading) -> None:
        start, stamp = self.patrol.store.log.start, (frame.stamp_ns or 0) / 1e9
        paused = abs(stamp - self.stamp_ns / 1e9) > BREAK
        if self.patrol.frames and (paused or stamp - (start or 0) > LONGEST_PATROL):
            self._next_patrol()
        self._has_detector |= any(not sighting.counter for sighting in frame.sightings)
        self.patrol.add(frame)

    def _next_patrol(self) -> None:
        self.patrol.end_recording()
        try:
            self.save()
        except (InputError, OSError) as error:
            log.error('could not save: %s', error)
        self.patrol = Patrol(self._folder.store, self._farthest)
        self._follow_folder()

    def _snapshot(self) -> Store:
        if self.patrol.frames:
            record = self.patrol.store.log
            record.live, record.title = True, 'room_mapper'
            record.counted_by = (*self.patrol.counters, *['detections'] * self._has_detector)
            record.notes = tuple(self.patrol.notes(self.problem))
        return self.patrol.snapshot()

    def _take_edits(self) -> None:
        try:
            if self._folder.site.refresh():
                self._follow_folder()
        except InputError as error:
            log.warning('%s', error)

    def _follow_folder(self) -> None:
        """Go on with the folder's store, which may be a new one, and with its rooms."""
        if self.patrol.store is not self._folder.store:
            self.patrol = Patrol(self._folder.store, self._farthest)
        if layout := self._folder.floor_layout():
            self.patrol.use_floor(layout)
        self.changed = True

    def _pose(self, frame_id: str, stamp_ns: int) -> Pose | None:
        store = self._folder.store
        world = saved = store.world_frame
        if not (saved and (self._chosen or self._has_map)):
            world = self.poses.world_of(frame_id)
            # The camera often starts before the localiser. The site then waits for it.
            world = saved if saved and 'odom' in world and 'odom' not in saved else world
        assert world
        try:
            pose = self.poses.pose(world, frame_id, stamp_ns)
        except NoPose as error:
            self.problem = str(error)
            return None
        x, y = pose.matrix[:2, 3].tolist()
        if 'odom' in world and world == saved and not self.position and store.visits:
            last = store.visits[-1].position or (0, 0)
            if math.hypot(x, y) < AT_ORIGIN < math.hypot(*last) / 2:
                self._folder.start_afresh(f'{world} has been reset since the last run')
        self._folder.use_world(world)
        if self._folder.store is not store:
            self._follow_folder()
        self.position = x, y
        return pose
