"""Run joblib's batches on a Dask cluster, and end with a message when the cluster breaks."""

from __future__ import annotations

import asyncio
import logging
import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any

from joblib.parallel import AutoBatchingMixin, Parallel, ParallelBackendBase

from mesa_vision.errors import InputError

CONNECT_SECONDS = 10
RESTART_SECONDS = 60  # How long a run that has lost every worker waits for one to come back.
CHECK_SECONDS = 1.0


@contextmanager
def on_workers(function: Callable[[Any], Any], scheduler: str) -> Iterator[Parallel]:
    """Give a Parallel whose workers pass each task's value through `function`.

    The function holds a model, so it travels once and not with every task. It must not raise:
    any error here is taken for the cluster's.
    """
    with _connect(scheduler) as client, warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Sending large graph')
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            backend = _Backend(client, function)
            if error := backend.load_error():
                raise InputError(f'its workers cannot load the model: {error}')
            # Told of one thread, joblib would do the work here.
            yield Parallel(max(2, sum(client.nthreads().values())), backend=backend)
        except Exception as error:
            raise InputError(f'{scheduler}: the cluster failed: {_cause(error, client)}') from error


class _Backend(AutoBatchingMixin, ParallelBackendBase):
    """Watches the cluster while it waits for a result.

    joblib's own Dask backend, like Dask's executor, waits for ever if a result cannot be fetched
    or if no worker is left.
    """

    def __init__(self, client: Any, function: Callable[[Any], Any]) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        # Unlike scattered data, a task's result is made again when its worker is lost.
        self._function = client.submit(pickle.loads, pickle.dumps(function), pure=False)
        self._running: dict[Future[Any], Callable[[], Any]] = {}

    def load_error(self) -> BaseException | None:
        probe = self._start(callable, callback=lambda: None)
        self._wait_for(probe)
        return probe.exception()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, batch: Callable[[], list[Any]], callback: Callable[[], Any]) -> Future[Any]:
        return self._start(_work, batch, callback=callback)

    def retrieve_result(self, future: Future[Any], timeout: float | None = None) -> Any:
        self._wait_for(future)
        return future.result()

    def _start(self, task: Any, *args: Any, callback: Callable[[], Any]) -> Future[Any]:
        remote = self._client.submit(task, self._function, *args, pure=False)
        fetch = self._client.gather(remote, asynchronous=True)
        future = asyncio.run_coroutine_threadsafe(fetch, self._client.loop.asyncio_loop)
        self._running[future] = callback
        return future

    def _wait_for(self, future: Future[Any]) -> None:
        while future in self._running:
            done, _ = wait(self._running, CHECK_SECONDS, FIRST_COMPLETED)
            if self._client.status != 'running':
                raise ConnectionError
            if not done:
                self._client.wait_for_workers(1, timeout=RESTART_SECONDS)
            for finished in done:
                self._running.pop(finished)()  # joblib answers by submitting another batch.


def _work(function: Callable[[Any], Any], batch: Callable[[], list[Any]]) -> list[Any]:
    return [function(item) for item in batch()]


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'mesa_vision[cluster]'") from error
    for name in 'distributed.client', 'distributed.batched':  # They log tracebacks.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f'{scheduler}: no Dask scheduler answers there ({error})') from error


def _cause(error: Exception, client: Any) -> str:
    from distributed.exceptions import WorkerStartTimeoutError

    if isinstance(error, WorkerStartTimeoutError):
        return 'the scheduler has no workers'
    if client.status != 'running' or isinstance(error, OSError):
        return 'the connection was lost'
    return str(error)
