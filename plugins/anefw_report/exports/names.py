"""Identifiers from any text, no two the same."""

import re
from collections.abc import Iterable
from itertools import count


def identifier(*parts: str) -> str:
    """Upper-case letters, digits and `_`. No digit comes first."""
    return re.sub("[^A-Za-z0-9_]+|^(?=[0-9]|$)", "_", "_".join(parts)).upper()


class Names:
    """One scope. Earlier requests come first, so ask for the names that matter most before those made from them."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, wanted: str) -> str:
        return self.take_all([wanted])[0]

    def take_all(self, wanted: Iterable[str]) -> list[str]:
        """A name that is taken gets a number, but never so that it becomes another of these."""
        wanted = list(wanted)
        spoken_for, given = set(wanted), []
        for name in wanted:
            if name in self._taken:
                numbered = (f"{name}_{number}" for number in count(2))
                name = next(other for other in numbered if other not in self._taken and other not in spoken_for)
            self._taken.add(name)
            given.append(name)
        return given
