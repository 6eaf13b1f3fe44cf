"""Find the device whose address an object keeps in a member.

mailbox = new Mailbox(0x26b408000);     The id is at load(load(&mailbox) + 8) + 0x830. The function that sets
...                                     `mailbox` also stores 0x26b408000 at 8 in the same object, so the id is
switch (mailbox->base[0x20c])           at 0x26b408830.
"""

from __future__ import annotations

from collections import defaultdict

from anefw_symbolic.commands.code import Code
from anefw_symbolic.engine.algebra import Substitution
from anefw_symbolic.engine.terms import ENTRY_REGISTERS, Term, Value, walk
from anefw_symbolic.engine.trace import Trace

_POINTER_SIZE = 8
# Code that sets a member of a static object may name only the object's start, this many bytes before it at most.
_FARTHEST_MEMBER = 0x40
# The work for one id, in instructions of the functions that may set a global.
_MOST_INSTRUCTIONS = 4000
# Linux stores numbers above this in the pointers that it has finished with.
_PHYSICAL_ADDRESSES = 1 << 48


class Members:
    """Use one for each id."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._instructions_left = _MOST_INSTRUCTIONS
        self._searched: set[int] = set()
        self._stored: dict[Value, set[Value]] = defaultdict(set)
        """By address, the pointers that the users of globals store."""

    def fixed_address(self, address: Value, trace: Trace) -> int | None:
        """The number that an address in a traced function comes to, if each pointer on the way has one known value."""
        if self._code.image.is_hosted:
            return None
        local = _stored_pointers(trace)

        def contents(term: Term) -> Value | None:
            if term.op != "load" or term.info[1] != _POINTER_SIZE:
                return None
            place = resolve(term.args[0])
            initial = self._look_at_global(place) if isinstance(place, int) else None
            values = {value for value in (initial, *self._stored.get(place, ()), *local.get(place, ())) if value}
            return values.pop() if len(values) == 1 else None

        resolve = Substitution(contents)
        fixed = resolve(address)
        return fixed if isinstance(fixed, int) and fixed < _PHYSICAL_ADDRESSES else None

    def _look_at_global(self, address: int) -> int | None:
        """Note what the functions that use a global store, and return what it holds at first."""
        starts = range(address, address - _FARTHEST_MEMBER - 1, -_POINTER_SIZE)
        users = [user for start in starts for user in self._code.users.get(start, ())]
        for function in (*self._code.setters.get(address, ()), *users):
            if function.address in self._searched or function.size // 4 > self._instructions_left:
                continue
            self._searched.add(function.address)
            self._instructions_left -= function.size // 4
            for place, values in _stored_pointers(self._code.trace(function)).items():
                if not _is_of_arguments(place):
                    self._stored[place].update(value for value in values if not _is_of_arguments(value))
        return self._code.constant(address, _POINTER_SIZE, indexed=True)


def _stored_pointers(trace: Trace) -> dict[Value, set[Value]]:
    stored: dict[Value, set[Value]] = defaultdict(set)
    for access in trace.accesses:
        if access.is_write and access.width == _POINTER_SIZE:
            stored[access.address].add(access.value)
    return stored


def _is_of_arguments(value: Value) -> bool:
    """Then it means something else in another function."""
    return any(term in ENTRY_REGISTERS for term in walk(value))
