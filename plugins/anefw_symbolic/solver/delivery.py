"""Where a message lies, and which of a path's writes only brought it there.

A dispatcher may fetch its message itself: it calls `receive(&message)`, or copies a mailbox into a ring's slot. The
message is therefore handed over at the instructions that first read it. What the fetching wrote is then forgotten,
so that the id is the command's and the fields are unknowns.
"""

from collections.abc import Iterator

from anefw import Command
from anefw_symbolic.solver.formulas import known
from anefw_symbolic.solver.paths import RETURN_ADDRESS, Byte, HandlerPath
from anefw_symbolic.solver.snapshot import Snapshot
from anefw_symbolic.solver.unknowns import Unknown, Unknowns

LONGEST_MESSAGE = 0x1000
CALLERS_VALUE = RETURN_ADDRESS + 0x100
"""What the callee-saved registers hold on entry, where the message is on the stack. It shows where they are saved."""
_WORD = 8
_SMALLEST_SLOT = 16
"""A ring with a smaller stride is one of bytes or words, and a message takes several."""


def extent(snapshot: Snapshot, command: Command, start: int, path: HandlerPath | None = None) -> range:
    """The addresses that may belong to a message. It ends with its frame, its slot or its variable."""
    end = start + LONGEST_MESSAGE
    if snapshot.is_own_stack(start):
        end = min(end, snapshot.stack_pointer)
        written = path.written if path else {}
        saved = (at for at in range(start, end) if at in written and _is_saved_register(written[at]))
        return range(start, next(saved, end))
    slot = max(command.message_path.strides, default=0) if command.message_path else 0
    if slot >= _SMALLEST_SLOT:
        return range(start, min(end, start + slot))
    variable = snapshot.variable_at(start)
    if variable and variable.size:
        end = min(end, variable.address + variable.size)
    return range(start, end)


def fetched(path: HandlerPath, unknowns: Unknowns, message: range, id_address: int) -> Iterator[int]:
    """The written addresses around the id that were cleared, or filled from outside or from where the id was.

    The rest are the dispatcher's own variables, such as a stack canary right behind the message.
    """
    if id_address not in path.written:
        return
    start = id_address
    while start > message.start and start - 1 in path.written:
        start -= 1
    places = [place for source in _sources(path.written[id_address], unknowns) for place in source.places]
    for address in range(start, message.stop):
        if address not in path.written:
            return
        byte = path.written[address]
        sources = _sources(byte, unknowns)
        is_from_outside = any(not source.places for source in sources)
        expected = [place + address - id_address for place in places[:1]]
        is_copied = any(abs(s.places[0] - at) < _WORD for s in sources if s.places for at in expected)
        if address == id_address or known(byte.value) == 0 or is_from_outside or is_copied:
            yield address


def _sources(byte: Byte, unknowns: Unknowns) -> list[Unknown]:
    return unknowns.of(byte.value[8 * byte.position + 7 : 8 * byte.position])


def _is_saved_register(byte: Byte) -> bool:
    return known(byte.value) in (CALLERS_VALUE, RETURN_ADDRESS)
