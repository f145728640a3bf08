"""Count all the frames of several sequences, so that one bad frame costs only its own result."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from mesa_vision.camera.frame import Frame
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs, read_ahead

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count
    from mesa_vision.counting.model import DensityModel

T = TypeVar('T')
R = TypeVar('R')

PIXELS_AT_ONCE = 200_000_000  # About 1.2 GB.


@dataclass(frozen=True)
class Uncounted:
    """Why a frame has no count. Without a name, it is why a sequence ended early."""

    cause: str
    name: str | None = None
    stamp_ns: int | None = None


@dataclass(frozen=True)
class Batch(Generic[T, R]):
    """A model, and what to make of each count on the worker that found it.

    Each frame comes with an extra, such as its dots, which is handed to `finish`.
    """

    model: DensityModel
    finish: Callable[[Frame, T, Count], R]

    def run(
        self, sequences: Sequence[Callable[[], Iterable[tuple[Frame, T]]]], jobs: Jobs
    ) -> Iterator[R | Uncounted]:
        """Open each sequence by calling it, and give one result a frame, in order."""
        if not self.model.settings.video:
            return self._count_stills(chain.from_iterable(map(_guarded, sequences)), jobs)
        # Motion needs the frames before, so only whole sequences can run side by side.
        if not jobs.scheduler and (len(sequences) == 1 or jobs.threads == 1):
            return chain.from_iterable(map(self._count_video, sequences))
        return chain.from_iterable(jobs.map(self._count_whole_video, sequences))

    def _count(self, task: tuple[Frame, T] | Uncounted, history: Any = None) -> R | Uncounted:
        if isinstance(task, Uncounted):
            return task
        frame, extra = task
        try:
            count = self.model.count(frame, history)
        except InputError as error:
            cause = str(error) if frame.name in str(error) else f'{frame.name}: {error}'
            return Uncounted(cause, frame.name, frame.stamp_ns)
        return self.finish(frame, extra, count)

    def _count_stills(
        self, tasks: Iterator[tuple[Frame, T] | Uncounted], jobs: Jobs
    ) -> Iterator[R | Uncounted]:
        """Unless the user has said otherwise, the first frame shows how many fit in memory."""
        pixels = 1

        def measuring(frame: Frame, extra: T, count: Count) -> R:
            nonlocal pixels
            pixels = math.prod(count.size)
            return self.finish(frame, extra, count)

        if jobs == Jobs():
            yield from map(replace(self, finish=measuring)._count, islice(tasks, 1))
            if (room := PIXELS_AT_ONCE // pixels) < (os.cpu_count() or 1):
                jobs = Jobs(max(1, room))
        yield from jobs.map(self._count, tasks)

    def _count_video(
        self, sequence: Callable[[], Iterable[tuple[Frame, T]]]
    ) -> Iterator[R | Uncounted]:
        history = self.model.history()
        for task in read_ahead(map(_decoded, _guarded(sequence))):
            yield self._count(task, history)

    def _count_whole_video(
        self, sequence: Callable[[], Iterable[tuple[Frame, T]]]
    ) -> list[R | Uncounted]:
        return list(self._count_video(sequence))


def _guarded(sequence: Callable[[], Iterable[T]]) -> Iterator[T | Uncounted]:
    try:
        yield from sequence()
    except InputError as error:
        yield Uncounted(str(error))


def _decoded(task: tuple[Frame, T] | Uncounted) -> tuple[Frame, T] | Uncounted:
    if isinstance(task, Uncounted) or task[0].left is None:
        return task
    frame, extra = task
    try:
        return replace(frame, left=Frame.of(task[0].left()).left), extra
    except InputError:
        return task  # Counting it will meet the same error, and report it.
