"""Where results go: standard output, or files that appear whole or not at all."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any


def write_rows(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV table as its rows arrive, to the file or else to standard output."""
    from mesa_vision.data.tables import write_table

    def on_clear_lines() -> Iterator[Sequence[Any]]:
        for row in rows:
            clear_progress()
            yield row

    on_screen = path is None and sys.stdout.isatty()
    if on_screen:
        clear_progress()
    write_table(path or sys.stdout, header, on_clear_lines() if on_screen else rows)


def write_results(path: Path | None, header: Sequence[str], rows: Iterator[Sequence[Any]]) -> bool:
    """Write the rows if any ends in a value: a run without a result keeps an earlier table."""
    first = []
    for row in rows:
        first.append(row)
        if row[-1] is not None:
            write_rows(path, header, chain(first, rows))
            return True
    return False


def clear_progress() -> None:
    """Wipe any progress bar off the line that is about to be written. It draws itself again."""
    if sys.stderr.isatty():
        print('\r\x1b[K', end='', file=sys.stderr, flush=True)
