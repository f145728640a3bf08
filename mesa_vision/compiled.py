"""How the inner loops are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(*, fastmath: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile on first use, keep the code on disk, and release the GIL while it runs."""
    options: dict[str, Any] = {'nogil': True, 'fastmath': fastmath, 'error_model': 'numpy'}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the package nor the user's cache folder is writable.
            return njit(**options)(function)

    return decorate
