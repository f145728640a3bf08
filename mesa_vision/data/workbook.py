"""The sheets of an Excel workbook, as the text of CSV tables."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from mesa_vision.data.documents import check_values
from mesa_vision.data.limits import MAX_ANNOTATION_BYTES
from mesa_vision.errors import InputError


def read_sheets(path: Path, content: bytes) -> dict[str, str]:
    """Each sheet by its title. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_ANNOTATION_BYTES:
                limit = MAX_ANNOTATION_BYTES // 10**6
                raise InputError(f'{path}: unpacks to more than the limit of {limit} MB')
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # about styles and extensions that it would not save
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return {sheet.title: _as_csv(path, sheet) for sheet in book.worksheets}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no one class for a file that it cannot read.
        raise InputError(f'{path}: not a readable .xlsx workbook: {str(error)[:200]}') from error


def _as_csv(path: Path, sheet: Any) -> str:
    text, cells = io.StringIO(), 0
    writer = csv.writer(text, lineterminator='\n')
    sheet.reset_dimensions()  # Some programs declare too few rows.
    for row in sheet.iter_rows(values_only=True):
        cells += len(row) or 1
        check_values(path, cells)
        writer.writerow(map(_cell_text, row))
    return text.getvalue()


def _cell_text(value: Any) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f'{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}'
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return '' if value is None else str(value)
