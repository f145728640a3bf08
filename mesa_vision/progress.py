"""Progress of long work, shown only on a terminal."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar('T')


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Pass the items through, with a bar on standard error once the work takes a second."""
    bar: Iterable[T] = tqdm(items, desc=what, total=total, disable=None, leave=False, delay=1)
    return bar
