"""Spread work over this machine's cores or a Dask cluster, in order and in constant memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

T = TypeVar('T')
R = TypeVar('R')

ITEMS_PER_THREAD = 3  # In flight, so that one slow item does not leave the other threads idle.


@dataclass(frozen=True)
class Jobs:
    """Where work runs: on local threads (None: one a core), or on a Dask scheduler's workers.

    Threads are enough here, because decoding and the models release the GIL.
    """

    threads: int | None = None
    scheduler: str | None = None
    set_up: Callable[[], None] | None = field(default=None, compare=False)
    """Gives each of a cluster's workers the settings that this process has."""

    @property
    def working_folder(self) -> Path:
        """What to put before a relative path: a cluster's workers have folders of their own."""
        return Path.cwd() if self.scheduler else Path()

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Give what the built-in map gives, with any error raised at its own turn.

        For a cluster, the function, the items and the results must pickle.
        """
        if self.scheduler:
            return _on_cluster(function, items, self.scheduler, self.set_up)
        threads = self.threads or cores()
        return map(function, items) if threads == 1 else _on_threads(function, items, threads)


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Fetch each item on a thread while the one before is in use: for work that is serial."""
    with ThreadPoolExecutor(1) as reader:
        following = reader.submit(list, islice(items, 1))
        while fetched := following.result():
            following = reader.submit(list, islice(items, 1))
            yield from fetched


def _on_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    pool = ThreadPoolExecutor(threads)
    try:
        started = (pool.submit(function, item) for item in items)
        for future in _ahead(started, ITEMS_PER_THREAD * threads):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster(
    function: Callable[[T], R],
    items: Iterable[T],
    scheduler: str,
    set_up: Callable[[], None] | None,
) -> Iterator[R]:
    from mesa_vision.cluster import connect

    with connect(scheduler, function, set_up) as cluster:
        started = (cluster.submit(batch) for batch in cluster.batches(items))
        for future in _ahead(started, ITEMS_PER_THREAD * cluster.threads):
            yield from cluster.results(future)


def _ahead(items: Iterator[T], window: int) -> Iterator[T]:
    """Pass the items on, having taken up to `window` of them. An error keeps its turn."""
    taken: deque[T] = deque()
    try:
        for item in items:
            taken.append(item)
            if len(taken) == window:
                yield taken.popleft()
    except Exception:
        yield from taken
        raise
    yield from taken
