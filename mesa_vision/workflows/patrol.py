"""`mesa-vision patrol`: from recordings to rooms, visits and a report."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.camera.poses import NoPose, Pose, Poses
from mesa_vision.camera.shared_views import decoded_once
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.bags.poses import RecordedPoses, recorded_map
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.mapping.findings import Findings
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.fusion import RANGE
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.names import named
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.rooms import RoomMap, room_map
from mesa_vision.mapping.rooms_file import read_rooms
from mesa_vision.mapping.sighting import sight
from mesa_vision.mapping.stay import Observation
from mesa_vision.places.decision import UNKNOWN
from mesa_vision.progress import progress
from mesa_vision.workflows.patrol_files import (
    check_folder,
    floor_layout,
    patrol_notes,
    write_folder,
)
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.counting.model import CountStream, DensityModel
    from mesa_vision.places.model import Evidence, PlaceModel

log = logging.getLogger(__name__)

_CALENDAR_NS = 10**18
"""Stamps above this tell the date. A simulator's start from 0."""


@dataclass
class PatrolJob:
    """One run over some recordings. Either model may be missing."""

    places: PlaceModel | None = None
    counter: DensityModel | None = None
    floor: Path | None = None
    world_frame: str | None = None
    mount: Sequence[float] = ()
    pose_topic: str | None = None
    farthest: float = RANGE
    options: FrameOptions = DEFAULT_OPTIONS
    jobs: Jobs = field(default_factory=Jobs)
    problems: Problems = field(default_factory=Problems)
    _no_pose: Counter[str] = field(default_factory=Counter, init=False)
    _looking_up: int = field(default=0, init=False)

    def run(self, inputs: Sequence[Path], folder: Path) -> RoomMap:
        """Map the inputs, write the folder, and return what it says."""
        check_folder(folder, [*inputs, self.floor])
        inputs, world_given = self._in_order(inputs), bool(self.world_frame)
        patrol = Patrol(Findings(self._layout(inputs)), self.farthest)
        poses = Poses(self.mount, prefer_topic=bool(self.pose_topic))
        for path in inputs:
            for observation in progress(self._observations(path, poses), 'mapping'):
                patrol.add(observation)
            if is_bag(path):  # The next bag may be the rest of this recording.
                patrol.catch_up()
            else:
                patrol.end_recording()
        if not patrol.trace.frames:
            raise InputError(f'{inputs[0]}: no frame could be read')
        if world_given and not patrol.trace.posed:
            raise InputError(f'{inputs[0]}: {self._why_no_pose()}')

        notes = list(self._notes(patrol, len(inputs)))
        for note in notes:
            log.warning('%s', note)
        patrol.end_recording()
        found = named(room_map(patrol.findings(), self.world_frame), read_rooms(folder))
        write_folder(folder, found, patrol.trace, ', '.join(map(str, inputs)), notes)
        return found

    def _in_order(self, inputs: Sequence[Path]) -> Sequence[Path]:
        """By date if all tell theirs, so that the latest visit is the last, and else as given."""
        if len(inputs) == 1:
            return inputs
        starts = {}
        for path in inputs:
            first = next(read_frames(path, self.options), None)
            starts[path] = (first and first.stamp_ns) or 0
        dated = min(starts.values()) > _CALENDAR_NS
        return sorted(inputs, key=starts.__getitem__) if dated else inputs

    def _layout(self, inputs: Sequence[Path]) -> Layout | None:
        """The rooms of the floor map that was given, or else of the last one recorded."""
        if self.floor:
            self.world_frame = self.world_frame or 'map'
            return floor_layout(self.floor)
        for path in reversed(inputs):
            if msg := recorded_map(path):
                frame = msg.header.frame_id.lstrip('/') or 'map'
                if self.world_frame in (None, frame):
                    try:
                        layout = Layout.of(FloorMap.from_message(msg))
                    except InputError as error:
                        log.warning('%s: its floor map is left out: %s', path, error)
                        continue
                    self.world_frame = frame
                    return layout
        return None

    def _observations(self, path: Path, poses: Poses) -> Iterator[Observation]:
        """The models' costly steps run side by side, unless the counter needs frames in order."""
        counts = self.counter.stream() if self.counter else None
        places = self.places.stream() if self.places else None
        jobs = Jobs(1) if self.counter and self.counter.needs_order else self.jobs
        results = jobs.map(partial(self._run_models, counts), self._posed_frames(path, poses))
        for seen, evidence, causes in results:
            for cause in causes:
                self.problems.report(cause)
            if places and evidence:
                said = places.advance(evidence, seen.stamp_ns).observation
                if said.probabilities is not None:
                    shares = zip([*places.model.categories, UNKNOWN], said.probabilities.tolist())
                    seen = replace(seen, probabilities=dict(shares), evidence_seconds=said.seconds)
            yield seen

    def _posed_frames(self, path: Path, poses: Poses) -> Iterator[tuple[Frame, Pose | None]]:
        recorded = RecordedPoses(path, poses, self.pose_topic)
        for frame in read_frames(path, self.options):
            pose = None
            try:
                self.world_frame, pose = recorded.pose(frame, self.world_frame)
                self._looking_up += bool(pose.matrix[2, 2] > 0.9)
            except NoPose as error:
                self._no_pose[str(error)] += 1
            yield frame, pose

    def _run_models(
        self, stream: CountStream | None, task: tuple[Frame, Pose | None]
    ) -> tuple[Observation, Evidence | None, list[str]]:
        """A failure costs only that model's result, and its cause is returned."""
        frame, pose = task
        frame, causes = decoded_once(frame), []
        evidence = sighting = None
        try:
            evidence = self.places.evidence(frame) if self.places else None
        except InputError as error:
            causes.append(str(error))
        try:
            if stream:
                sighting = sight(frame, stream.update(frame), with_depth=bool(pose))
        except InputError as error:
            causes.append(str(error))
        causes = [c if frame.name in c else f'{frame.name}: {c}' for c in dict.fromkeys(causes)]
        return Observation(frame.stamp_ns, pose, None, sighting, frame.source), evidence, causes

    def _why_no_pose(self) -> str:
        return max(self._no_pose, key=self._no_pose.__getitem__, default='')

    def _notes(self, patrol: Patrol, recordings: int) -> Iterator[str]:
        """What the reader must know to trust the result."""
        trace = patrol.trace
        yield from patrol_notes(trace, self._why_no_pose())
        if self._looking_up > trace.posed / 2:
            yield (
                "The camera looks straight up. If it does not, its images' frame is no optical "
                'frame (z forward, x right): give --mount.'
            )
        if recordings > 1 and 'odom' in (self.world_frame or ''):
            yield f'These recordings fit together only if {self.world_frame} was never reset.'
