"""How training reports its progress. A listener cancels it by raising."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Round:
    """A step of a stage. Only the stage 'cuts' fills the last three fields."""

    stage: str
    index: int
    regularisation: float = 0.0
    cuts: int = 0
    objective: float = 0.0


OnRound = Callable[[Round], object]


def ignore(_: Round) -> None:
    """Listen to nothing."""
