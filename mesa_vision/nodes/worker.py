"""A thread that works on a camera's frames, and drops those that it has no time for."""

from __future__ import annotations

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar('T')

LONGEST_DELAY = 1.0
"""Seconds of work that may wait in the queue."""

HIGHEST_LOAD = 0.85
"""A worker that needs more than this share of the time would not catch up with a queue."""


class FrameWorker(Generic[T]):
    """A worker slower than its source takes the newest item. A faster one takes them all.

    The queue is for bursts: DDS holds later images back while it resends a lost fragment, and
    then delivers several at once.
    """

    def __init__(self, work: Callable[[T], None], on_drop: Callable[[T], None]) -> None:
        self._work, self._on_drop = work, on_drop
        self._waiting: deque[T] = deque()
        self._arrivals: deque[float] = deque(maxlen=40)
        self._durations: deque[float] = deque(maxlen=10)
        self._stopping = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, item: T) -> None:
        """Queue an item, and drop the oldest ones if there is no room."""
        with self._changed:
            self._arrivals.append(time.monotonic())
            self._waiting.append(item)
            room = queue_length(list(self._arrivals), list(self._durations))
            dropped = [self._waiting.popleft() for _ in range(len(self._waiting) - room)]
            self._changed.notify()
        for old in dropped:
            self._on_drop(old)

    def clear(self) -> None:
        """Discard the items that wait."""
        with self._changed:
            self._waiting.clear()
            self._arrivals.clear()

    def stop(self) -> None:
        """Finish the item in hand, and end the thread."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._waiting)
                if self._stopping:
                    return
                item = self._waiting.popleft()
            start = time.monotonic()
            self._work(item)
            with self._changed:
                self._durations.append(time.monotonic() - start)


def queue_length(arrivals: list[float], durations: list[float]) -> int:
    """How many items may wait, given when the latest came and the seconds that each took."""
    if len(arrivals) < 2 or not durations:
        return 1
    period = (arrivals[-1] - arrivals[0]) / (len(arrivals) - 1)
    duration = max(statistics.median(durations), 0.01)
    return max(1, int(LONGEST_DELAY / duration)) if duration < HIGHEST_LOAD * period else 1
