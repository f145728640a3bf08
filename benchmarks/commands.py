"""What a `mesa-vision` command costs, as a whole process."""

import resource
import statistics
import sys
import time
from typing import NamedTuple

import psutil

from benchmarks.browser import serving
from benchmarks.measure import run

MESA_VISION = sys.executable, '-m', 'mesa_vision'


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self):
        return f'{self.seconds:.2f} s, {self.megabytes:.0f} MB'


def cost(arguments, repeats=1, program=MESA_VISION):
    """Return the median cost of a command."""

    def once():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, megabytes, _ = run([*program, *arguments])
        return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes

    return Cost(*map(statistics.median, zip(*(once() for _ in range(repeats)))))


def cost_until_serving(arguments):
    """Return the cost of a labelling command until it prints its page's address."""
    start = time.perf_counter()
    with serving(*arguments) as (address, process):
        if not address:
            raise RuntimeError(f'{arguments} served no page')
        seconds, server = time.perf_counter() - start, psutil.Process(process.pid)
        return Cost(seconds, sum(server.cpu_times()[:2]), server.memory_info().rss / 2**20)
