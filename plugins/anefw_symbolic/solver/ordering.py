"""Find the commands that must be sent before one that needs another state.

Each try is a search, which is left to a job of its own. So the order is worked out in rounds: each starts over with the
outcomes known so far, and lists the tries that it lacks. The first round that lacks none has the answer.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from anefw_symbolic.solver.examples import Example
from anefw_symbolic.solver.snapshot import Snapshot

_MOST_TRIES = 8
"""How many other commands are tried before each."""
_POINTER = 8


class Attempt(NamedTuple):
    """To solve a command once others have written some bytes."""

    id: int
    effects: tuple[tuple[int, int], ...]
    """Each address with its byte, in order."""


class Ordering:
    """Of one dispatcher's commands, by id. An attempt that failed has no example."""

    def __init__(
        self,
        examples: Mapping[int, Example],
        snapshot: Snapshot,
        outcomes: Mapping[Attempt, Example | None],
    ) -> None:
        self.lacking: dict[int, Attempt] = {}
        """By id, the attempt that a command waits for."""
        self._examples = dict(examples)
        self._snapshot = snapshot
        self._outcomes = outcomes
        self._tried: set[tuple[int, int]] = set()
        self._tries: Counter[int] = Counter()
        self._buffers: dict[int, int] = {}

    def ordered(self) -> dict[int, Example]:
        """A command that becomes ready may be what another waits for."""
        has_changed = True
        while has_changed:
            improved = [
                number for number in sorted(self._examples.keys() - self.lacking.keys()) if self._improve(number)
            ]
            has_changed = bool(improved)
        return self._examples

    def _improve(self, number: int) -> bool:
        """Put one more command first that writes what it tests, if that leaves fewer obstacles."""
        own = self._examples[number]
        for other, first in sorted(self._examples.items()):
            is_useful = own.obstacles and first.is_solved and not first.obstacles and own.wanted & first.effects.keys()
            if not is_useful or (number, other) in self._tried or self._tries[number] >= _MOST_TRIES:
                continue
            self._tried.add((number, other))
            self._tries[number] += 1
            order = tuple(dict.fromkeys((*own.after, *first.after, other)))
            earlier = {one: self._with_buffers(self._examples[one], own.pointers) for one in order}
            effects = {at: byte for one in earlier.values() for at, byte in one.effects.items()}
            attempt = Attempt(number, tuple(sorted(effects.items())))
            if attempt not in self._outcomes:
                self.lacking[number] = attempt
                return False
            then = self._outcomes[attempt]
            if then and then.is_solved and then.obstacles < own.obstacles:
                self._examples |= earlier
                self._examples[number] = replace(then, after=order, effects=effects | then.effects)
                return True
        return False

    def _with_buffers(self, example: Example, pointers: set[int]) -> Example:
        """A field that is only kept may turn out to be a pointer, which a later command follows. It is given one."""
        message = bytearray(example.message)
        effects = dict(example.effects)
        for address in sorted(pointers & example.kept.keys()):
            buffer = self._buffers.setdefault(address, self._snapshot.host_buffer(len(self._buffers)))
            data = buffer.to_bytes(_POINTER, "little")
            offset = example.kept[address]
            message[offset : offset + _POINTER] = data
            effects |= dict(enumerate(data, address))
        return replace(example, message=bytes(message), effects=effects)
