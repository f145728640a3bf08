"""Timing, tables and resumable results for the benchmarks."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from mesa_vision.data.atomic import atomic_write

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get('MESA_VISION_DATA', ROOT.parent / 'shared' / 'data'))
OUT = ROOT / 'out' / 'benchmarks'


def seconds(call, repeats=5):
    """Return the median time of a call, after one that is not counted."""
    call()
    return statistics.median(timed(call)[0] for _ in range(repeats))


def timed(call):
    """Return the time of one call, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def run(argv):
    """Run a command. Return its seconds, its peak memory in megabytes and its output."""
    # GNU time reports the child's own peak; one forked from here would inherit ours.
    with tempfile.NamedTemporaryFile('r') as peak:
        command = ['time', '--format=%M', f'--output={peak.name}', *map(str, argv)]
        elapsed, done = timed(lambda: subprocess.run(command, capture_output=True, text=True))
        if done.returncode:
            raise RuntimeError(f'{argv} failed:\n{done.stderr}')
        return elapsed, int(peak.read()) / 1024, done.stdout


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is known."""
    print('\n| ' + ' | '.join(map(str, header)) + ' |\n' + '|---' * len(header) + '|')
    for row in rows:
        print('| ' + ' | '.join(map(str, row)) + ' |', flush=True)


def remembered(name, key, compute):
    """Return compute(), from an earlier run if one got this far. Delete OUT to start afresh."""
    path = OUT / name / f'{key}.json'
    if not path.exists():
        result = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(result.encode())
    return json.loads(path.read_text())
