"""Apply a function on a Dask cluster, and end with a message when the cluster breaks."""

from __future__ import annotations

import asyncio
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from mesa_vision.errors import InputError

CONNECT_SECONDS = 10
RESTART_SECONDS = 60  # How long a run that has lost every worker waits for one to come back.
CHECK_SECONDS = 1.0
BATCH_SECONDS = 0.2  # The work in one task: far more than the milliseconds that Dask adds.
LARGEST_BATCH = 32


@contextmanager
def connect(
    scheduler: str, function: Callable[[Any], Any], set_up: Callable[[], None] | None
) -> Iterator[Cluster]:
    """Send the function to the workers. It holds a model, so it travels only once."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'mesa_vision[cluster]'") from error
    for name in 'distributed.client', 'distributed.batched':  # They log tracebacks.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f'{scheduler}: no Dask scheduler answers there ({error})') from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Sending large graph')
        yield Cluster(client, scheduler, function, set_up)


class Cluster:
    """Runs batches on the workers, and fails if the cluster breaks while a result is awaited.

    Dask's own executor waits for ever if a result cannot be fetched or if no worker is left.
    """

    def __init__(
        self,
        client: Any,
        scheduler: str,
        function: Callable[[Any], Any],
        set_up: Callable[[], None] | None,
    ) -> None:
        self._client, self._scheduler = client, scheduler
        self._batch_size = 1
        with self._naming_failures():
            self._wait_for_a_worker(CONNECT_SECONDS)
            self.threads: int = max(1, sum(client.nthreads().values()))
            if set_up:
                client.run(set_up)
            # Unlike scattered data, a task's result is made again when its worker is lost.
            self._function = client.submit(pickle.loads, pickle.dumps(function), pure=False)
            if error := self._finished(self.submit([])).exception():
                raise InputError(f'its workers cannot load the model: {error}')

    def batches(self, items: Iterable[Any]) -> Iterator[list[Any]]:
        """Group the items by how long the last ones took. An error follows the items before it."""
        batch: list[Any] = []
        try:
            for item in items:
                batch.append(item)
                if len(batch) >= self._batch_size:
                    yield batch
                    batch = []
        except Exception:
            yield batch
            raise
        yield batch

    def submit(self, batch: list[Any]) -> Future[Any]:
        """Start work on a batch, and fetch its outcome as soon as there is one."""
        from distributed.protocol.pickle import dumps

        with self._naming_failures():
            # Dask would search a list for tasks, but leaves bytes alone.
            remote = self._client.submit(_work, self._function, dumps(batch), pure=False)
            fetch = self._client.gather(remote, asynchronous=True)
            return asyncio.run_coroutine_threadsafe(fetch, self._client.loop.asyncio_loop)

    def results(self, future: Future[Any]) -> Iterator[Any]:
        """Give a batch's results, and then raise the function's error if it had one."""
        with self._naming_failures():
            results, error, seconds = self._finished(future).result()
        if results:
            fitting = int(BATCH_SECONDS * len(results) / max(seconds, 1e-6))
            self._batch_size = max(1, min(fitting, 2 * len(results), LARGEST_BATCH))
        yield from results
        if error:
            raise error

    def _finished(self, future: Future[Any]) -> Future[Any]:
        while True:
            done, _ = wait([future], CHECK_SECONDS)
            if self._client.status != 'running':
                raise ConnectionError
            if done:
                return future
            self._wait_for_a_worker(RESTART_SECONDS)

    def _wait_for_a_worker(self, seconds: float) -> None:
        try:
            self._client.wait_for_workers(1, timeout=seconds)
        except (TimeoutError, asyncio.TimeoutError) as error:  # They differ before Python 3.11.
            raise InputError('the scheduler has no workers') from error

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            lost = self._client.status != 'running' or isinstance(error, OSError)
            cause = 'the connection was lost' if lost else str(error)
            failed = f'{self._scheduler}: the cluster failed: '
            raise InputError(failed + cause.removeprefix(failed)) from error


def _work(
    function: Callable[[Any], Any], batch: bytes
) -> tuple[list[Any], Exception | None, float]:
    """Return the results up to any error, that error, and the seconds taken."""
    items, results, start = pickle.loads(batch), [], time.monotonic()
    try:
        for item in items:
            results.append(function(item))
    except Exception as error:
        return results, error, time.monotonic() - start
    return results, None, time.monotonic() - start
