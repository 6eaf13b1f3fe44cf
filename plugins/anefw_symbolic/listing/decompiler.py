"""Run angr's decompiler on one function, in bounded memory and time, and check what it gives."""

import logging
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from anefw import CommandField, UnsupportedError
from anefw_symbolic.listing.check import Difference, differences
from anefw_symbolic.listing.lifting.graph import Lifted
from anefw_symbolic.listing.lifting.project import generated
from anefw_symbolic.listing.comments import field_name
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.recovery.routine import Routine
from anefw_symbolic.listing.recovery.signatures import Signatures
from anefw_symbolic.listing.rendering import CLine, Renderer, function_name

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
_MOST_MEMORY = 700 << 20
"""What angr may add to the process."""
_MOST_SECONDS = 120
"""Of the processor's time, for each attempt."""
_LOOK_SECONDS = 0.1
_LONGEST_CAUSE = 120

Typed = Mapping[int, tuple[str, Any]]


class Source(NamedTuple):
    """The C of a routine."""

    plan: Plan
    lines: list[CLine]
    differences: list[Difference]


class _OverBudget(BaseException):
    """No `Exception`, since angr catches those and carries on."""


def decompile(
    program: Program, address: int, fields: Sequence[CommandField] = (), argument: int | None = None
) -> list[Source]:
    """The function, and then the code in it that its entry does not lead to, if that makes calls.

    `argument` is the number of the one that is the message, which has these fields.
    """
    logging.getLogger("angr").setLevel(logging.CRITICAL)
    signatures = Signatures(program)
    flow, name = signatures.flow(address), function_name(program, address)
    typed = {} if argument is None else {argument: ("message", _message_type(fields))}
    sources = [_best(Plan(signatures, flow), name, typed)]
    rest = Routine(program, program.functions[address], main=flow.routine)
    if rest.calls:
        plan = Plan(signatures, Dataflow(rest))
        try:
            sources.append(_best(plan, f"{name}.unreached", {}))
        except UnsupportedError as error:
            sources.append(Source(plan, [], [Difference(str(error))]))
    return sources


def _best(plan: Plan, name: str, typed: Typed) -> Source:
    """angr's ways to better C may lose or double a call. Each attempt does without one more, until none differs."""
    attempts = [(True, True), (False, True), *([(False, False)] if plan.switch_indexes else [])]
    sources, cause = [], ""
    for tidies, keeps_tables in attempts:
        try:
            with _watched():
                sources.append(_run_angr(plan, name, typed, tidies=tidies, keeps_tables=keeps_tables))
        except (_OverBudget, MemoryError) as error:
            cause = str(error) or "it runs out of memory"
            break
        except Exception as error:  # angr's analyses raise errors of every kind.
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_CAUSE]
            continue
        if not sources[-1].differences:
            break
    if not sources:
        raise UnsupportedError(f"angr cannot decompile {plan.routine.function.name} ({cause}); `anefw disasm` lists it")
    return min(sources, key=lambda source: len(source.differences))


def _run_angr(plan: Plan, name: str, typed: Typed, *, tidies: bool, keeps_tables: bool) -> Source:
    lifted = Lifted(plan, keeps_tables=keeps_tables)
    lines = Renderer(lifted, generated(lifted, typed, tidies=tidies), name).lines()
    return Source(plan, lines, list(differences(lifted, lines)))


def _message_type(fields: Sequence[CommandField]) -> Any:
    from angr import sim_type

    return sim_type.parse_type(f"struct message {{ {' '.join(_members(fields))} }} *")


def _members(fields: Sequence[CommandField]) -> Iterator[str]:
    """Where a field of the message and one of the reply overlap, the message's is kept."""
    end = 0
    for field in sorted(fields, key=lambda field: (field.offset, field.direction == "out")):
        if field.offset < end or field.width not in _INTEGERS:
            continue
        if field.offset > end:
            yield f"char unused_{end:x}[{field.offset - end}];"
        yield f"unsigned {_INTEGERS[field.width]} {field_name(field)};"
        end = field.offset + field.width


@contextmanager
def _watched() -> Iterator[None]:
    """angr has no budget of its own, so a timer interrupts it to look. Only the main thread can have one."""
    import psutil

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    process = psutil.Process()
    limit = process.memory_info().rss + _MOST_MEMORY
    deadline = time.process_time() + _MOST_SECONDS

    def look(*_: object) -> None:
        if process.memory_info().rss > limit:
            raise _OverBudget(f"it needs over {_MOST_MEMORY >> 20} MiB")
        if time.process_time() > deadline:
            raise _OverBudget(f"it needs over {_MOST_SECONDS} seconds")

    usual = signal.signal(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, _LOOK_SECONDS, _LOOK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
