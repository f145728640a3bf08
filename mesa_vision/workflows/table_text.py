"""What the tables of results share: rounded numbers, and names that do not clash."""

import math
from collections.abc import Iterable


def number_cell(value: float | None) -> float | None:
    """To four decimals. NaN becomes None, which is an empty cell."""
    return None if value is None or math.isnan(value) else round(float(value), 4)


class UniqueNames:
    """Hands out a, then a-2, a-3, so that they differ even where letter case does not count."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(taken, 1)

    def take(self, wanted: str) -> str:
        """Return the name, with a number if it is taken."""
        name = wanted
        while name.casefold() in self._uses:
            self._uses[wanted.casefold()] += 1
            name = f'{wanted}-{self._uses[wanted.casefold()]}'
        self._uses[name.casefold()] = 1
        return name
