"""Names for columns and files that must not hide one another."""

from collections.abc import Iterable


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
