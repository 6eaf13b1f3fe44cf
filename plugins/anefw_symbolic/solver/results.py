"""Tell the paths that return an error from those that accept the command.

A dispatcher that is a loop has no result for each message. Without a status, the open bounds of its fields are unknown.
"""

from collections.abc import Iterable

from anefw.code import error_results
from anefw_symbolic.solver.formulas import Formula, any_of, claripy, constant
from anefw_symbolic.solver.memory import joined
from anefw_symbolic.solver.paths import RETURN_ADDRESS, HandlerPath
from anefw_symbolic.solver.registers import REGISTER_SIZE

Status = tuple[int, int]
"""Its offset in the message, and its width."""

_FEWEST_COMMANDS = 2


def find_status(replies: Iterable[frozenset[Status]], id_offset: int | None) -> Status | None:
    """The first field that every command writes, given the writes of one path of each.

    What replaces the id is an answer, which need not be 0: a secure monitor's caller gets a version number there.
    """
    written: list[set[Status]] = []
    for fields in replies:
        written.append({field for field in fields if field[0] != id_offset})
        if not set.intersection(*written):  # Each further command would cost a search.
            return None
    return min(set.intersection(*written)) if len(written) >= _FEWEST_COMMANDS else None


def result_of(
    path: HandlerPath, message: int, status: Status | None, saved_registers: int | None
) -> tuple[Formula, Formula]:
    """The result of a path that has returned, and when that is an error."""
    if status is not None:
        result = _written(path, message + status[0], status[1])
        return result, result != 0
    if path.address != RETURN_ADDRESS:  # It waits for the next message.
        return constant(0), claripy.false()
    x0 = path.registers["x0"] if saved_registers is None else _written(path, saved_registers, REGISTER_SIZE)
    result = x0[31:0]
    return result, any_of([claripy.ULT(result - errors.start, len(errors)) for errors in error_results()])


def _written(path: HandlerPath, start: int, width: int) -> Formula:
    """0 unless the path has written all of it."""
    addresses = range(start, start + width)
    is_written = all(address in path.written for address in addresses)
    return joined([path.written[address] for address in addresses]) if is_written else constant(0)
