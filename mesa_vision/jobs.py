"""Spread work over this machine's cores or a Dask cluster, in order and in constant memory."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

T = TypeVar('T')
R = TypeVar('R')

ROUND_SECONDS = 1.0
CLUSTER_ROUND_SECONDS = 10.0


@dataclass(frozen=True)
class Jobs:
    """Where work runs: on local threads (None: one a core), or on a Dask scheduler's workers.

    Threads are enough here, because decoding and the models release the GIL.
    """

    threads: int | None = None
    scheduler: str | None = None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Give what the built-in map gives, with any error raised at its own turn.

        Only a few items are held at a time, but seconds' worth of results: keep those small.
        For a cluster all three must pickle, and the function is sent once.
        """
        attempt = partial(_attempt, function)
        with closing(_until_error(items)) as rest:
            if self.scheduler:
                outcomes = _on_cluster(attempt, rest, self.scheduler)
            else:
                outcomes = _on_threads(attempt, rest, self.threads)
            with closing(outcomes):
                for outcome in outcomes:
                    if isinstance(outcome, _Failure):
                        raise outcome.error
                    yield outcome


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Fetch each item on a thread while the one before is in use: for work that is serial."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        following = reader.submit(list, itertools.islice(items, 1))
        while fetched := following.result():
            following = reader.submit(list, itertools.islice(items, 1))
            yield from fetched


@dataclass(frozen=True)
class _Failure:
    """An error that waits for its turn: joblib would drop the results before it."""

    error: Exception


def _until_error(items: Iterable[Any]) -> Generator[Any, None, None]:
    try:
        yield from items
    except Exception as error:
        yield _Failure(error)


def _attempt(function: Callable[[Any], Any], item: Any) -> Any:
    try:
        return item if isinstance(item, _Failure) else function(item)
    except Exception as error:
        return _Failure(error)


def _for_seconds(items: Iterator[T], seconds: float) -> Iterator[T]:
    deadline = time.monotonic() + seconds
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return


def _in_rounds(parallel: Any, function: Any, items: Iterator[Any], seconds: float) -> Iterator[Any]:
    """Stop feeding joblib now and then, since it would run ahead of a slow reader for ever."""
    from joblib import delayed

    with parallel:
        while outcomes := parallel(map(delayed(function), _for_seconds(items, seconds))):
            yield from outcomes


def _on_threads(
    function: Callable[[Any], Any], items: Iterator[Any], threads: int | None
) -> Generator[Any, None, None]:
    ahead = list(itertools.islice(items, 2))
    items = itertools.chain(ahead, items)
    if threads == 1 or len(ahead) < 2:  # Importing joblib takes longer than one image.
        yield from (function(item) for item in items)
        return

    from joblib import Parallel

    parallel = Parallel(threads or -1, backend='threading', batch_size=1)
    others = set(threading.enumerate())
    try:
        yield from _in_rounds(parallel, function, items, ROUND_SECONDS)
    except KeyboardInterrupt:  # joblib abandons its threads, perhaps halfway through a file.
        deadline = time.monotonic() + ROUND_SECONDS
        for thread in set(threading.enumerate()) - others:
            thread.join(max(0, deadline - time.monotonic()))
        raise


def _on_cluster(
    function: Callable[[Any], Any], items: Iterator[Any], scheduler: str
) -> Generator[Any, None, None]:
    from mesa_vision.cluster import on_workers

    with on_workers(function, scheduler) as parallel:
        yield from _in_rounds(parallel, _unchanged, items, CLUSTER_ROUND_SECONDS)


def _unchanged(item: T) -> T:
    return item
