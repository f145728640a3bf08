"""A real Dask scheduler and two workers on loopback, each a process of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest


@contextmanager
def running_cluster(folder):
    distributed = pytest.importorskip('distributed')
    contact = folder / 'scheduler.json'
    options = ['--host', '127.0.0.1', '--no-dashboard', '--dashboard-address', '127.0.0.1:0']
    options += ['--scheduler-file', str(contact)]
    environment = {**os.environ, 'PYTHONPATH': os.pathsep.join([str(Path(__file__).parents[1])])}

    def start(role, *more):
        command = [sys.executable, '-m', f'distributed.cli.dask_{role}', *options, *more]
        return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)

    scheduler = start('scheduler', '--port', '0')
    workers = [start('worker', '--no-nanny', '--nthreads', '1') for _ in range(2)]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith('}'))
        address = json.loads(contact.read_text())['address']
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)
    finally:
        end(*workers, scheduler)


def end(*processes):
    for process in processes:
        process.kill()
        process.wait()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
