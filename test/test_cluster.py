import math
import os
import signal
import socket
import time
from functools import partial
from operator import methodcaller

import pytest
from cluster import end, running_cluster, wait_until

from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs

pytest.importorskip('distributed')


@pytest.fixture
def cluster(tmp_path):
    with running_cluster(tmp_path) as running:
        running.map = Jobs(scheduler=running.address).map
        yield running


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr('mesa_vision.cluster.CONNECT_SECONDS', 0.2)
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', 0))
        address = f'tcp://127.0.0.1:{closed.getsockname()[1]}'
        with pytest.raises(InputError, match=f'{address}: no Dask scheduler'):
            list(Jobs(scheduler=address).map(str, range(3)))


def test_results_keep_their_order_across_batches_and_errors_wait_their_turn(cluster):
    results = cluster.map(math.isqrt, [*range(500), -1])
    assert [next(results) for _ in range(500)] == list(map(math.isqrt, range(500)))
    with pytest.raises(ValueError, match='negative'):
        next(results)


def test_workers_that_cannot_load_the_function_are_named(cluster):
    with pytest.raises(InputError, match='its workers cannot load the model: No module named'):
        list(cluster.map(partial(wait_until, seconds=0), [True]))


def test_an_item_that_kills_its_worker_ends_in_a_message(tmp_path, monkeypatch):
    monkeypatch.setenv('DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES', '0')
    with running_cluster(tmp_path) as cluster:
        remote = Jobs(scheduler=cluster.address)
        with pytest.raises(InputError, match='the cluster failed'):
            list(remote.map(os._exit, [1]))
        assert list(remote.map(math.sqrt, [4, 9])) == [2, 3]  # On the one worker that is left.


def test_a_scheduler_lost_between_two_items_ends_in_a_message(cluster):
    def items():
        yield from range(20)
        end(cluster.scheduler)
        time.sleep(0.3)  # The client learns of it before it is given more to send.
        yield from range(20)

    with pytest.raises(InputError, match=f'{cluster.address}: .* the connection was lost'):
        list(cluster.map(math.sqrt, items()))


def test_a_scheduler_lost_while_a_result_is_fetched_ends_in_a_message(cluster):
    scheduler = cluster.scheduler.pid

    class Result:
        def __reduce__(self):  # A worker pickles a result when it is asked for it.
            os.kill(scheduler, signal.SIGKILL)
            return int, ()

    with pytest.raises(InputError, match=f'{cluster.address}: .* the connection was lost'):
        list(cluster.map(methodcaller('__call__'), [Result]))


def test_a_result_that_cannot_be_read_ends_in_a_message(cluster):
    class Result:
        def __reduce__(self):
            return int, ('garbled',)

    with pytest.raises(InputError, match='the cluster failed'):
        list(cluster.map(methodcaller('__call__'), [Result]))


def test_a_scheduler_lost_just_after_connecting_ends_in_a_message(cluster, monkeypatch):
    monkeypatch.setattr('mesa_vision.cluster.CONNECT_SECONDS', 2)

    class LastWords:
        def __reduce__(self):
            end(cluster.scheduler)
            return partial, (math.sqrt,)

    with pytest.raises(InputError, match=f'{cluster.address}: .* the connection was lost'):
        list(cluster.map(LastWords(), range(3)))


def test_losing_every_worker_ends_in_a_message(cluster, monkeypatch):
    monkeypatch.setattr('mesa_vision.cluster.RESTART_SECONDS', 0.2)

    def items():
        yield from range(20)
        end(*cluster.workers)
        yield from range(20)

    with pytest.raises(InputError, match='has no workers'):
        list(cluster.map(math.sqrt, items()))
