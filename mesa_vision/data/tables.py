"""Tables, read as spreadsheets save them and written so that text stays text."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.documents import check_values, decode, read_bytes
from mesa_vision.data.limits import MAX_DOTS
from mesa_vision.data.workbook import read_sheets
from mesa_vision.errors import InputError

_DELIMITERS = ',;\t| '
_TITLE_ROWS = 50
_FORMULA = ('=', '+', '-', '@', '\t', '\r')
_ESCAPED_FORMULA = tuple(f"'{start}" for start in _FORMULA)
_SPACES = str.maketrans('\u2212', '-', " '\u2019\u00a0\u202f")
_SPACED_THOUSANDS = re.compile(r"[-+\u2212]?\d{1,3}([ '\u2019\u00a0\u202f]\d{3})+([.,]\d*)?")
_THOUSANDS = {mark: re.compile(rf'[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+') for mark in '.,'}


class MissingColumnsError(InputError):
    """The file is not the table that was asked for."""


@dataclass(frozen=True)
class Table:
    """The rows below a header. Column names are in lower case, with `_` between words."""

    path: Path
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str
    header: list[str]
    """The header's cells as they were typed."""

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def texts(self, column: str) -> list[str]:
        """One cell a row, without the space around it. A column that is absent is empty."""
        if column not in self:
            return [''] * len(self.rows)
        if self.columns.count(column) > 1:
            raise InputError(f'{self.path}: more than one column could be {column!r}')
        index = self.columns.index(column)
        cells = [row[index].strip() if index < len(row) else '' for row in self.rows]
        for row, cell in enumerate(cells):
            if '\ufffd' in cell:
                raise self.error(row, f'{cell!r} is not UTF-8: save the table as "CSV UTF-8"')
        return [cell[1:] if cell.startswith(_ESCAPED_FORMULA) else cell for cell in cells]

    def numbers(self, *columns: str) -> list[list[float]]:
        """One list of numbers a column, NaN for an empty cell. They share one decimal mark."""
        texts = [[_without_spaces(cell) for cell in self.texts(column)] for column in columns]
        decimal = self._decimal_mark(texts)
        return [
            [self._number(row, column, cell, decimal) for row, cell in enumerate(cells)]
            for column, cells in zip(columns, texts)
        ]

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the line of the row with this index."""
        return InputError(f'{self.path}, line {self.lines[row]}: {cause}')

    def _decimal_mark(self, texts: list[list[str]]) -> str:
        """A point or a comma. One value with a single reading, such as 1,5, settles it."""
        doubtful, whole = None, False
        for row, cell in chain.from_iterable(map(enumerate, texts)):
            mark = max('.,', key=cell.rfind)
            if mark not in cell:
                whole = whole or bool(cell)
            elif not _THOUSANDS[mark].fullmatch(cell):
                return mark
            elif doubtful is None:
                doubtful = row, cell, mark
        if doubtful is None:
            return '.'
        row, cell, mark = doubtful
        if mark == '.' and self.delimiter != ';':
            return mark
        if not whole and self.delimiter != ',':  # Fixed to three decimals, as ImageJ writes them.
            return mark
        raise self.error(
            row,
            f'{cell!r} may be {cell.replace(mark, "")} or {cell.replace(mark, ".")}: save the '
            'table with commas between cells, decimal points and no thousands separators',
        )

    def _number(self, row: int, column: str, cell: str, decimal: str) -> float:
        if not cell:
            return math.nan
        thousands = ',' if decimal == '.' else '.'
        whole, _, fraction = cell.partition(decimal)
        if thousands in whole and _THOUSANDS[thousands].fullmatch(whole):
            whole = whole.replace(thousands, '')
        try:
            value = float(f'{whole}.{fraction}' if decimal in cell else whole)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(row, f'{column} is {cell[:40]!r}, which is not a number')
        return value


def read_table(
    path: str | Path, *headers: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Table:
    """Read the rows below the first line that has all the columns of one of the `headers`.

    The file is CSV, or an .xlsx workbook with one such sheet. `aliases` maps other names of a
    column to ours, and applies where ours is absent.
    """
    path = Path(path)
    content = read_bytes(path)
    if not content.startswith(b'PK\3\4'):
        return _parse(path, decode(content), headers, aliases or {})
    tables, failures = {}, []
    for title, text in read_sheets(path, content).items():
        try:
            tables[title] = _parse(path, text, headers, aliases or {})
        except MissingColumnsError as error:
            failures.append(error)
    if len(tables) > 1:
        raise InputError(f'{path}: the sheets {", ".join(tables)} each hold a table: keep one')
    if not tables:
        raise failures[0] if failures else MissingColumnsError(f'{path}: has no sheets')
    return next(iter(tables.values()))


def read_headless(path: Path, columns: Sequence[str], delimiter: str) -> Table:
    """Read a CSV file that has no header, as having these columns."""
    text = decode(read_bytes(path))
    _check_size(path, text)
    return _table(path, text, delimiter, 0, list(columns))


def _check_size(path: Path, text: str) -> None:
    if max(text.count('\n'), text.count('\r')) > MAX_DOTS + 1:
        raise InputError(f'{path}: holds more than the limit of {MAX_DOTS:,} rows')
    check_values(path, max(map(text.count, ',;\t|')))


def _parse(
    path: Path, text: str, headers: Sequence[Sequence[str]], aliases: Mapping[str, str]
) -> Table:
    if '\0' in text:
        raise MissingColumnsError(f'{path}: not UTF-8 text: save the table as "CSV UTF-8"')
    _check_size(path, text)
    for delimiter in _DELIMITERS:
        rows = _rows(path, text[:100_000], delimiter, strict=False)
        for line, cells in islice(rows, _TITLE_ROWS):
            columns = _column_names(cells, aliases)
            if delimiter == ' ' and len(columns) > max(map(len, headers)):
                continue  # A sentence, not a header.
            if any(set(header) <= set(columns) for header in headers):
                return _table(path, text, delimiter, line, columns)
    first = text.lstrip()[:80].splitlines()
    raise MissingColumnsError(
        f'{path}: no header with the columns {",".join(headers[0])}; '
        + (f'the first line is {first[0]!r}' if first else 'the file is empty')
    )


def write_table(
    file: IO[str] | str | Path,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
) -> None:
    """Write to an open text file row by row, or to a path atomically. None is an empty cell.

    A string that a spreadsheet would run as a formula gets a leading apostrophe, so pass numbers
    as numbers.
    """
    if isinstance(file, str | Path):
        with atomic_write(file, 'w') as opened:
            return write_table(opened, header, rows)
    writer = csv.writer(file, lineterminator='\n')
    quoting_writer = csv.writer(file, lineterminator='\n', quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        # A spreadsheet may split unquoted text at any of these, and run what follows.
        splits = any(isinstance(cell, str) and re.search('[;\t\r]', cell) for cell in row)
        (quoting_writer if splits else writer).writerow(map(_as_text, row))


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = isinstance(cell, str) and cell.lstrip(' \n').startswith(_FORMULA)
    return f"'{cell}" if formula else cell


def _rows(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of the line on which it ends."""
    reader = csv.reader(io.StringIO(text, newline=''), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if ''.join(cells).strip():
                yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise InputError(f'{path}, line {reader.line_num}: {error}') from error


def _table(path: Path, text: str, delimiter: str, header_line: int, columns: list[str]) -> Table:
    table = Table(path, columns, [], [], delimiter, [])
    width = max(index for index, name in enumerate(columns) if name) + 1
    for line, cells in _rows(path, text, delimiter, strict=True):
        if line == header_line:
            table.header.extend(cells)
        if line <= header_line or cells == table.header:  # Joined tables repeat the header.
            continue
        table.rows.append(cells)
        table.lines.append(line)
        if len(cells) > len(columns) and ''.join(cells[width:]).strip():
            advice = f'quote cells that hold {delimiter!r}'
            raise table.error(-1, f'{len(cells)} cells under {width} columns: {advice}')
        if any(cell.count('\n') > 1 and cell.count(delimiter) > 1 for cell in cells):
            raise table.error(-1, 'a quote that was opened above swallows the rows up to here')
    return table


def _column_names(cells: list[str], aliases: Mapping[str, str]) -> list[str]:
    unit = r'[(\[](px|pixels?|s|sec|seconds)[)\]]'
    names = ['_'.join(re.findall(r'[^\W_]+', re.sub(unit, '', cell.lower()))) for cell in cells]
    for alias, name in aliases.items():
        if alias in names and name not in names:
            names[names.index(alias)] = name
    return names


def _without_spaces(cell: str) -> str:
    if _SPACED_THOUSANDS.fullmatch(cell):
        return cell.translate(_SPACES)
    return cell.lstrip("'").replace('\u2212', '-')


def stamp_text(stamp_ns: int | None) -> str:
    """A stamp in seconds with every digit kept, which a float would not do."""
    return '' if stamp_ns is None else f'{Decimal(stamp_ns).scaleb(-9):f}'
