"""How training reports its progress. A listener cancels it by raising."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Event
from typing import TypeVar

from mesa_vision.jobs import cores

T = TypeVar('T')
R = TypeVar('R')
MOST_THREADS = 4


@dataclass(frozen=True)
class Round:
    """A step of a stage. Only the stage 'cuts' fills the three fields after `index`."""

    stage: str
    index: int
    regularisation: float = 0.0
    cuts: int = 0
    objective: float = 0.0
    total: int = 0
    """How many steps the stage has, or 0 if that is not known."""


OnRound = Callable[[Round], object]


def ignore(_: Round) -> None:
    """Stand in where nobody follows the progress."""


def in_threads(work: Callable[[T, OnRound], R], items: Sequence[T], on_round: OnRound) -> list[R]:
    """Run `work(item, report)` for each item on several cores, and return the results in order.

    The listener is called on this thread. If it raises, each item's next report stops its work.
    """
    if len(items) == 1:
        return [work(items[0], on_round)]
    rounds: SimpleQueue[Round | None] = SimpleQueue()
    stopped = Event()

    def report(step: Round) -> None:
        if stopped.is_set():
            raise CancelledError
        rounds.put(step)

    with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as threads:
        futures = [threads.submit(work, item, report) for item in items]
        try:
            for future in futures:
                future.add_done_callback(lambda _: rounds.put(None))
            for _ in futures:
                while step := rounds.get():
                    on_round(step)
        finally:
            stopped.set()
            threads.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
