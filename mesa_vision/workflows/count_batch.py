"""Count all the frames of several sequences, so that one bad frame costs only its own result."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Generic, TypeVar

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.count import NO_VIEW, UNFAMILIAR
from mesa_vision.errors import InputError
from mesa_vision.evaluation.counting import FAILED
from mesa_vision.jobs import Jobs, cores, read_ahead
from mesa_vision.progress import progress
from mesa_vision.workflows.problems import Problems

if TYPE_CHECKING:
    from mesa_vision.counting.count import Count
    from mesa_vision.counting.model import CountStream, DensityModel

T = TypeVar('T')
R = TypeVar('R')

PIXELS_AT_ONCE = 200_000_000  # About 1.2 GB.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counted(Generic[T, R]):
    """What became of a frame. It has a value unless its status is `no_view` or `failed`."""

    name: str
    source: str
    stamp_ns: int | None
    extra: T
    status: str
    reason: str = ''
    value: R | None = None
    pixels: int = 0
    """The size of the frame."""


def count_sequences(
    model: DensityModel,
    sequences: Sequence[Callable[[], Iterable[tuple[Frame, T]]]],
    finish: Callable[[Frame, T, Count], R],
    jobs: Jobs,
    problems: Problems,
) -> Iterator[Counted[T, R]]:
    """Open each sequence by calling it, and give one result a frame, in order.

    Each frame comes with an extra, such as its dots. `finish` makes the result's value from that
    and the count, on the worker that counted, so that no density need be kept or sent.
    """
    batch = _Batch(model, finish)
    run = batch.count_videos if model.needs_order else batch.count_stills
    try:
        for result in progress(run(sequences, jobs), 'counting'):
            if isinstance(result, InputError):  # It ended a sequence.
                problems.report(str(result))
                continue
            if result.status == FAILED:
                problems.report(result.reason)
            yield result
    finally:
        batch.wanted = False


def with_status_warning(results: Iterable[Counted[T, R]]) -> Iterator[Counted[T, R]]:
    """Pass the results on, and then sum up in one warning those that cannot be trusted."""
    total = 0
    reasons: dict[str, Counter[str]] = {UNFAMILIAR: Counter(), NO_VIEW: Counter()}
    first: dict[tuple[str, str], str] = {}
    for result in results:
        total += 1
        if result.status in reasons:
            reasons[result.status][result.reason] += 1
            first.setdefault((result.status, result.reason), result.name)
        yield result

    sentences = []
    for status, meaning in (
        (UNFAMILIAR, 'unlike the training frames, and may be miscounted'),
        (NO_VIEW, 'left without a count'),
    ):
        if number := reasons[status].total():
            causes = '; '.join(
                f'{reason or status}: {first[status, reason]}'
                + (f' and {times - 1} more' if times > 1 else '')
                for reason, times in reasons[status].most_common(5)
            )
            verb = 'is' if number == 1 else 'are'
            sentences.append(f'{number} of {total} frames {verb} {meaning} ({causes}).')
    if reasons[UNFAMILIAR]:
        sentences.append('Dot a few frames like the unfamiliar ones, and train again.')
    if sentences:
        log.warning('%s', ' '.join(sentences))


@dataclass
class _Batch(Generic[T, R]):
    """The part that runs on a worker."""

    model: DensityModel
    finish: Callable[[Frame, T, Count], R]
    wanted: bool = True
    """Once false, as after Ctrl-C, the threads leave their videos unfinished."""

    def count_stills(
        self, sequences: Sequence[Callable[[], Iterable[tuple[Frame, T]]]], jobs: Jobs
    ) -> Iterator[Counted[T, R] | InputError]:
        """Without --jobs, the size of the first frame decides how many are counted at once."""
        tasks = chain.from_iterable(map(_guarded, sequences))
        if jobs == Jobs():
            for result in map(self._count, tasks):
                yield result
                if isinstance(result, Counted) and result.pixels:
                    jobs = Jobs(max(1, min(cores(), PIXELS_AT_ONCE // result.pixels)))
                    break
        yield from jobs.map(self._count, tasks)

    def count_videos(
        self, sequences: Sequence[Callable[[], Iterable[tuple[Frame, T]]]], jobs: Jobs
    ) -> Iterator[Counted[T, R] | InputError]:
        """Motion needs the frames before, so only whole sequences can run side by side."""
        if not jobs.scheduler and (len(sequences) == 1 or jobs.threads == 1):
            return chain.from_iterable(map(self._count_video, sequences))
        return chain.from_iterable(jobs.map(self._count_whole_video, sequences))

    def _count_video(
        self, sequence: Callable[[], Iterable[tuple[Frame, T]]]
    ) -> Iterator[Counted[T, R] | InputError]:
        stream = self.model.stream()
        for task in read_ahead(map(_decoded, _guarded(sequence))):
            yield self._count(task, stream)

    def _count_whole_video(
        self, sequence: Callable[[], Iterable[tuple[Frame, T]]]
    ) -> list[Counted[T, R] | InputError]:
        return list(takewhile(lambda _: self.wanted, self._count_video(sequence)))

    def _count(
        self, task: tuple[Frame, T] | InputError, stream: CountStream | None = None
    ) -> Counted[T, R] | InputError:
        if isinstance(task, InputError):
            return task
        frame, extra = task
        which = frame.name, frame.source, frame.stamp_ns, extra
        try:
            count = (stream or self.model.stream()).update(frame)
        except InputError as error:
            cause = str(error) if frame.name in str(error) else f'{frame.name}: {error}'
            return Counted(*which, FAILED, cause)
        value = None if count.status == NO_VIEW else self.finish(frame, extra, count)
        return Counted(*which, count.status, count.reason, value, math.prod(count.size))


def _guarded(sequence: Callable[[], Iterable[T]]) -> Iterator[T | InputError]:
    """The items of a sequence and, if an error ends it early, that error as one more item."""
    try:
        yield from sequence()
    except InputError as error:
        yield error


def _decoded(task: tuple[Frame, T] | InputError) -> tuple[Frame, T] | InputError:
    """Decode the left view now, on the thread that reads ahead."""
    if isinstance(task, InputError) or task[0].left is None:
        return task
    frame, extra = task
    try:
        return replace(frame, left=Frame.of(task[0].left()).left), extra
    except InputError:
        return task  # Counting it will meet the same error, and report it.
