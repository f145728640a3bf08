"""Times as people write them in a table of labels."""

from __future__ import annotations

import math
import re
from decimal import Decimal

from mesa_vision.data.tables import Table

_SECONDS_UP_TO, _NANOSECONDS_FROM = 1e11, 1e14
"""No date in seconds is larger than the first, and none in milliseconds reaches the second."""
_CLOCK = re.compile(r'(?:(\d+):)?(\d+):([0-5]\d(?:\.\d*)?)')


def nanoseconds(table: Table, *columns: str) -> list[list[int | None]]:
    """Columns of times, given as seconds, nanoseconds or [h:]mm:ss. None for an empty cell."""
    if any(':' in cell for column in columns for cell in table.texts(column)):
        return [
            [_clock(table, row, cell) for row, cell in enumerate(table.texts(column))]
            for column in columns
        ]
    return [
        [_number(table, row, number) for row, number in enumerate(numbers)]
        for numbers in table.numbers(*columns)
    ]


def _number(table: Table, row: int, number: float) -> int | None:
    if math.isnan(number):
        return None
    if _SECONDS_UP_TO < number < _NANOSECONDS_FROM:
        raise table.error(row, f'{number:.0f} looks like milliseconds: write times as seconds')
    exact = Decimal(repr(number))
    return int(exact if number >= _NANOSECONDS_FROM else exact.scaleb(9))


def _clock(table: Table, row: int, cell: str) -> int | None:
    if cell in ('', '0'):
        return 0 if cell else None
    if not (match := _CLOCK.fullmatch(cell)):
        raise table.error(row, f'{cell[:40]!r}: write all times as seconds, or all as mm:ss')
    hours, minutes, seconds = map(Decimal, match.groups('0'))
    return int((3600 * hours + 60 * minutes + seconds).scaleb(9))
