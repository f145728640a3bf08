"""Where results go: standard output, or files that appear whole or not at all."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

Row = Sequence[Any]


def write_rows(path: Path | None, header: Sequence[str], rows: Iterable[Row]) -> None:
    """Write a CSV table as its rows arrive, to the file or else to standard output."""
    from mesa_vision.data.tables import write_table

    def on_clear_lines() -> Iterator[Row]:
        for row in rows:
            clear_progress()
            yield row

    on_screen = path is None and sys.stdout.isatty()
    if on_screen:
        clear_progress()
    write_table(path or sys.stdout, header, on_clear_lines() if on_screen else rows)


def write_results(
    path: Path | None,
    header: Sequence[str],
    rows: Iterator[Row],
    was_read: Callable[[Row], bool],
) -> None:
    """Write a table with a row for each frame. If none could be read, an earlier table stays."""
    first = []
    for row in rows:
        first.append(row)
        if was_read(row):
            write_rows(path, header, chain(first, rows))
            return
    if first and not (path and path.is_file()):
        write_rows(path, header, first)


def clear_progress() -> None:
    """Wipe any progress bar off the line that is about to be written. It draws itself again."""
    if sys.stderr.isatty():
        print('\r\x1b[K', end='', file=sys.stderr, flush=True)
