"""Take recorded frames through counters and a place model, in order and on several cores.

A frame that cannot be read costs only its own result, and a sequence that breaks off costs only
the rest of itself. The causes go to `Problems`.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from mesa_vision.camera.frame import Frame, decoded_once
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs, cores, read_ahead
from mesa_vision.progress import progress
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count
    from mesa_vision.counting.model import DensityModel
    from mesa_vision.places.classifier import Evidence
    from mesa_vision.places.model import PlaceModel
    from mesa_vision.places.stream import PlaceResult

T = TypeVar('T')

Opener = Callable[[], Iterable[tuple[Frame, T]]]
"""Opens one sequence. Each frame comes with an extra for the caller, such as its dots or pose."""

FAILED = 'failed'
"""The status of a frame that a counter could not read."""

PIXELS_AT_ONCE = 200_000_000
"""Frames of this many pixels in all take about 1.2 GB while they are counted."""

log = logging.getLogger(__name__)


class Counted(NamedTuple):
    """What one counter made of a frame."""

    status: str
    reason: str = ''
    value: Any = None
    """What `finish` returned. None if the status is `no_view` or `failed`."""


@dataclass(frozen=True)
class Result(Generic[T]):
    """What the models made of one frame."""

    sequence: int
    """The index of the frame's sequence."""
    frame: Frame
    """Without its pixels."""
    extra: T
    counts: Sequence[Counted] = ()
    """One for each counter."""
    place: PlaceResult | None = None
    readable: bool = True
    """False if no model could read the frame."""


class _Task(NamedTuple):
    sequence: int
    frame: Frame
    extra: Any


class _Done(NamedTuple):
    result: Result[Any]
    evidence: Evidence | None
    pixels: int


@dataclass
class Runner:
    """The models of one job. For a cluster, it and the sequences' openers must pickle."""

    counters: Sequence[DensityModel] = ()
    finish: Callable[[Frame, Any, Count], Any] | None = None
    """Makes the value that is kept of each count, from the frame, its extra and the count. It runs
    on the worker that counted, so that pixels and densities need not be kept or sent."""
    places: PlaceModel | None = None
    _running: bool = field(default=False, init=False)

    def run(
        self, sequences: Sequence[Opener[T]], jobs: Jobs, problems: Problems, activity: str
    ) -> Iterator[Result[T]]:
        """Give one result for each frame. `activity` names the progress bar."""
        in_order = any(counter.needs_order for counter in self.counters)
        work = self._sequence_by_sequence if in_order else self._frame_by_frame
        stream, present = self.places and self.places.stream(), 0
        self._running = True
        try:
            for done in progress(work(list(enumerate(sequences)), jobs), activity):
                if isinstance(done, InputError):
                    problems.report(str(done))
                    continue
                result, evidence, _ = done
                _report(result, evidence, problems)
                if stream and evidence:
                    if result.sequence != present:
                        stream.reset()
                        present = result.sequence
                    result = replace(result, place=stream.advance(evidence, result.frame.stamp_ns))
                yield result
        finally:
            self._running = False  # After Ctrl-C, the threads leave their sequences unfinished.

    def _frame_by_frame(
        self, sequences: list[tuple[int, Opener[Any]]], jobs: Jobs
    ) -> Iterator[_Done | InputError]:
        """Without --jobs, the size of the first frame decides how many are counted at once."""
        tasks = chain.from_iterable(map(_tasks, sequences))
        if self.counters and jobs == Jobs():
            for done in map(self._work, tasks):
                yield done
                if isinstance(done, _Done) and done.pixels:
                    jobs = Jobs(max(1, min(cores(), PIXELS_AT_ONCE // done.pixels)))
                    break
        yield from jobs.map(self._work, tasks)

    def _sequence_by_sequence(
        self, sequences: list[tuple[int, Opener[Any]]], jobs: Jobs
    ) -> Iterator[_Done | InputError]:
        """Motion needs the frames before, so only whole sequences can run side by side."""
        if not jobs.scheduler and (len(sequences) == 1 or jobs.threads == 1):
            return chain.from_iterable(map(self._in_order, sequences))
        return chain.from_iterable(jobs.map(self._whole, sequences))

    def _whole(self, sequence: tuple[int, Opener[Any]]) -> list[_Done | InputError]:
        return list(takewhile(lambda _: self._running, self._in_order(sequence)))

    def _in_order(self, sequence: tuple[int, Opener[Any]]) -> Iterator[_Done | InputError]:
        streams = [counter.stream() for counter in self.counters]
        for task in read_ahead(map(_with_left_decoded, _tasks(sequence))):
            yield self._work(task, streams)

    def _work(self, task: _Task | InputError, streams: Sequence[Any] = ()) -> _Done | InputError:
        """The costly step of each model. All of them share one decoding of the frame."""
        if isinstance(task, InputError):
            return task
        frame, counts, pixels = decoded_once(task.frame), [], 0
        for stream in streams or [counter.stream() for counter in self.counters]:
            try:
                count = stream.update(frame)
            except InputError as error:
                counts.append(Counted(FAILED, _naming(frame, error)))
                continue
            has_count, pixels = not math.isnan(count.total), math.prod(count.size)
            value = self.finish(frame, task.extra, count) if self.finish and has_count else None
            counts.append(Counted(count.status, count.reason, value))
        evidence = _evidence(self.places, frame) if self.places else None
        readable = bool(pixels or (evidence.readable if evidence else not counts))
        bare = replace(frame, left=None, right=None, depth=None)
        return _Done(
            Result(task.sequence, bare, task.extra, counts, None, readable), evidence, pixels
        )


def _tasks(sequence: tuple[int, Opener[Any]]) -> Iterator[_Task | InputError]:
    """The frames of a sequence and, if an error ends it early, that error as one more item."""
    number, opener = sequence
    try:
        for frame, extra in opener():
            yield _Task(number, frame, extra)
    except InputError as error:
        yield error


def _with_left_decoded(task: _Task | InputError) -> _Task | InputError:
    """Decode on the thread that reads ahead. Any error is met again when the frame is counted."""
    if isinstance(task, _Task):
        task = task._replace(frame=decoded_once(task.frame))
        if task.frame.left:
            with suppress(InputError):
                task.frame.left()
    return task


def _evidence(model: PlaceModel, frame: Frame) -> Evidence:
    from mesa_vision.places.classifier import Evidence  # Not loaded by a job that only counts.

    try:
        return model.evidence(frame)
    except InputError as error:
        return Evidence(problem=_naming(frame, error), readable=False)


def _naming(frame: Frame, error: InputError) -> str:
    return str(error) if frame.name in str(error) else f'{frame.name}: {error}'


def _report(result: Result[Any], evidence: Evidence | None, problems: Problems) -> None:
    causes = [count.reason for count in result.counts if count.status == FAILED]
    if evidence and not evidence.readable:
        causes.append(evidence.problem)
    elif evidence and evidence.problem:
        log.warning('%s: using the other camera', evidence.problem)
    for cause in dict.fromkeys(causes):
        problems.report(cause)
