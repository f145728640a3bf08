"""`mesa-vision patrol`: from recordings to rooms, objects, visits and a report."""

from __future__ import annotations

import heapq
import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mesa_vision.camera.detections import Box
from mesa_vision.camera.frame import Frame, decoded_once
from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.camera.poses import NoPose, Pose, Poses
from mesa_vision.data.bags.bag import is_bag
from mesa_vision.data.bags.detections import detection_topic, with_detections
from mesa_vision.data.bags.poses import RecordedPoses, recorded_map
from mesa_vision.data.sources import read_frames
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.layout import Layout
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.results import RoomMap
from mesa_vision.mapping.sighting import Sighting, sight, sight_boxes
from mesa_vision.mapping.stay import Reading
from mesa_vision.mapping.visibility import RANGE
from mesa_vision.places.decision import UNKNOWN
from mesa_vision.workflows.patrol_files import SiteFolder, floor_layout
from mesa_vision.workflows.problems import Problems
from mesa_vision.workflows.runner import Result, Runner

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count
    from mesa_vision.counting.model import DensityModel
    from mesa_vision.places.model import PlaceModel

log = logging.getLogger(__name__)

NEWS = (0.39, 0.25, math.radians(15))
"""A frame adds something once this many seconds, metres or radians lie between it and the last."""
_CALENDAR_NS = 10**18
"""Stamps above this tell the date. A simulator's start from 0."""


_Extra = tuple[Pose | None, Sighting | None, int]
"""What goes with a frame through the models: its pose, a detector's sighting, and `frames`."""


class _Posed(NamedTuple):
    frame: Frame
    pose: Pose | None
    boxes: list[Box] | None
    frames: int = 1
    """How many frames it stands for: itself and those that were skipped before it."""


@dataclass
class PatrolJob:
    """One run over some recordings. Any of the models and the detections may be missing."""

    places: PlaceModel | None = None
    counters: Mapping[str, DensityModel] = field(default_factory=dict)
    detections: Sequence[str] = ()
    """A topic for each camera."""
    classes: Sequence[str] = ()
    """The only classes to map, if any are given."""
    temporal: bool = False
    floor: Path | None = None
    world_frame: str | None = None
    mount: Sequence[float] = ()
    pose_topic: str | None = None
    clock_offset: float = 0.0
    farthest: float = RANGE
    cameras: Sequence[FrameOptions] = (DEFAULT_OPTIONS,)
    jobs: Jobs = field(default_factory=Jobs)
    problems: Problems = field(default_factory=Problems)
    _no_pose: Counter[str] = field(default_factory=Counter, init=False)
    _details: dict[str, str] = field(default_factory=dict, init=False)
    _detected: Counter[str] = field(default_factory=Counter, init=False)
    _described: int = field(default=0, init=False)

    def run(self, inputs: Sequence[Path], output: Path) -> RoomMap:
        """Map the inputs into the site's folder, and return what it then says."""
        folder = SiteFolder(output, [*inputs, self.floor])
        for path in inputs:
            for topic in self.detections:
                detection_topic(path, topic)
        inputs, world_given = self._in_order(inputs), bool(self.world_frame)
        layout = self._layout(inputs)
        poses = [Poses(self.mount, clock_offset=self.clock_offset) for _ in self.cameras]
        self._choose_world(inputs, folder, layout)

        patrol = Patrol(folder.store, self.farthest)
        if edited := folder.floor_layout():
            patrol.use_floor(edited)
        runner = Runner(list(self.counters.values()), self._sight, self.places)
        for path in inputs:
            frames = partial(self._frames, path, poses)
            for result in runner.run([frames], self.jobs, self.problems, 'mapping'):
                patrol.add(self._reading(result))
            if not is_bag(path):  # The next bag may be the rest of this recording.
                patrol.end_recording()
        patrol.end_recording()
        if not patrol.frames:
            raise InputError(f'{inputs[0]}: no frame could be read')
        if world_given and not patrol.frames['posed']:
            raise InputError(f'{inputs[0]}: {self._why_no_pose()}')
        if self.detections and not self._described:
            raise InputError(
                f'{inputs[0]}: no message on {", ".join(self.detections)} has the stamp of an '
                'image: the detector must copy the header of the image that it looked at'
            )

        record = patrol.store.log
        record.title, record.notes = ', '.join(map(str, inputs)), tuple(self._notes(patrol, inputs))
        record.counted_by = (*self.counters, *self.detections)
        for note in record.notes:
            log.warning('%s', note)
        return folder.save(patrol.store, patrolled=True)

    def _in_order(self, inputs: Sequence[Path]) -> Sequence[Path]:
        """By date if all tell theirs, so that the latest visit is the last, and else as given."""
        if len(inputs) == 1:
            return inputs
        starts = {}
        for path in inputs:
            first = next(read_frames(path, self.cameras[0]), None)
            starts[path] = (first and first.stamp_ns) or 0
        dated = min(starts.values()) > _CALENDAR_NS
        return sorted(inputs, key=starts.__getitem__) if dated else inputs

    def _layout(self, inputs: Sequence[Path]) -> Layout | None:
        """The rooms of the floor map that was given, or else of the last one recorded."""
        if self.floor:
            self.world_frame = self.world_frame or 'map'
            return floor_layout(self.floor)
        for path in filter(is_bag, reversed(inputs)):
            first = next(read_frames(path, self.cameras[0]), None)
            if msg := recorded_map(path, first.topic if first else ''):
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

    def _choose_world(
        self, inputs: Sequence[Path], folder: SiteFolder, layout: Layout | None
    ) -> None:
        """Take the world frame of the first pose, and see whether the saved store is in it."""
        for path in filter(is_bag, inputs):
            poses = Poses(self.mount, clock_offset=self.clock_offset)
            recorded = RecordedPoses(path, poses, self.pose_topic)
            for frame in read_frames(path, self.cameras[0]):
                try:
                    self.world_frame = recorded.pose(frame, self.world_frame)[0]
                except NoPose:
                    continue
                if layout:
                    folder.use_floor(layout, self.world_frame)
                elif 'odom' in self.world_frame and folder.store.world_frame == self.world_frame:
                    folder.start_afresh(f'{self.world_frame} may have been reset since')
                else:
                    folder.use_world(self.world_frame)
                return
        if layout and self.world_frame:  # No frame has a pose, but the rooms are known.
            folder.use_floor(layout, self.world_frame)

    def _frames(self, path: Path, poses: Sequence[Poses]) -> Iterator[tuple[Frame, _Extra]]:
        """The cameras' frames in the order of recording, each with what `_reading` needs."""
        each = [self._camera(path, number, own) for number, own in enumerate(poses)]
        if not any(counter.needs_order for counter in self.counters.values()):
            each = [_with_news(frames) for frames in each]
        for frame, pose, boxes, frames in heapq.merge(
            *each, key=lambda p: p.frame.recorded_ns or 0
        ):
            frame, detected = decoded_once(frame), None
            if boxes is not None:
                self._described += 1
                self._detected.update(box.label for box in boxes)
                try:
                    detected = sight_boxes(frame, boxes, self.classes, with_depth=bool(pose))
                except InputError as error:
                    self.problems.report(f'{path}: {error}')
            yield frame, (pose, detected, frames)

    def _camera(self, path: Path, number: int, poses: Poses) -> Iterator[_Posed]:
        recorded = RecordedPoses(path, poses, self.pose_topic)
        frames = read_frames(path, self.cameras[number])
        described: Iterable[tuple[Frame, list[Box] | None]] = ((frame, None) for frame in frames)
        if self.detections:
            described = with_detections(path, self.detections[number], frames)
        for frame, boxes in described:
            pose = None
            try:
                pose = recorded.pose(frame, self.world_frame)[1]
            except NoPose as error:
                self._no_pose[error.kind] += 1
                self._details.setdefault(error.kind, str(error))
            yield _Posed(frame, pose, boxes)

    def _sight(self, frame: Frame, extra: _Extra, count: Count) -> Sighting:
        return sight(frame, count, classes=self.classes, with_depth=bool(extra[0]))

    def _reading(self, result: Result[_Extra]) -> Reading:
        (pose, detected, frames), frame = result.extra, result.frame
        sightings = [
            replace(
                counted.value or Sighting({}, familiar=False),
                counter=name,
                advice=counter.training.get('advice', ''),
            )
            for (name, counter), counted in zip(self.counters.items(), result.counts)
        ]
        sightings += [detected] if detected else []
        seen = Reading(frame.stamp_ns, pose, None, tuple(sightings), frame.source)
        seen = replace(seen, camera=frame.frame_id, frames=frames)
        if self.places and result.place and result.place.observation.probabilities is not None:
            shares = result.place.answer(self.temporal).probabilities.tolist()
            probabilities = dict(zip([*self.places.categories, UNKNOWN], shares))
            seconds = result.place.observation.seconds
            return replace(seen, probabilities=probabilities, evidence_seconds=seconds)
        return seen

    def _why_no_pose(self) -> str:
        return next((self._details[kind] for kind, _ in self._no_pose.most_common(1)), '')

    def _notes(self, patrol: Patrol, inputs: Sequence[Path]) -> Iterator[str]:
        """What the reader must know to trust the result."""
        yield from patrol.notes(self._why_no_pose())
        known = [*self._detected, *(name for c in self.counters.values() for name in c.classes)]
        for name in self.classes:
            if name.casefold() not in map(str.casefold, known):
                found = ', '.join(sorted(set(known))) or 'none'
                yield f'Nothing of the class {name} was detected. The classes found are: {found}.'
        if len(inputs) > 1 and 'odom' in (self.world_frame or ''):
            yield f'These recordings fit together only if {self.world_frame} was never reset.'


def _with_news(frames: Iterable[_Posed]) -> Iterator[_Posed]:
    """Skip the frames that show what the last one taken showed. The very last is always taken."""
    taken = skipped = None
    for posed in frames:
        posed = posed._replace(frames=1 + (skipped.frames if skipped else 0))
        if taken is None or _is_news(posed, taken):
            yield posed
            taken, skipped = posed, None
        else:
            skipped = posed
    if skipped:
        yield skipped


def _is_news(posed: _Posed, last: _Posed) -> bool:
    if posed.frame.stamp is None or last.frame.stamp is None:
        return True
    seconds = abs(posed.frame.stamp - last.frame.stamp)
    # A detector's frames cost little, and it may have looked at only a few of them.
    if posed.boxes is not None and (last.boxes is None or seconds >= NEWS[0] / 2):
        return True
    if seconds >= NEWS[0] or not (posed.pose and last.pose):
        return seconds >= NEWS[0]
    step = np.linalg.inv(last.pose.matrix) @ posed.pose.matrix
    return bool(np.linalg.norm(step[:3, 3]) >= NEWS[1] or step[2, 2] <= math.cos(NEWS[2]))
