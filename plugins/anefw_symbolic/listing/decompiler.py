"""Decompile one function in bounded memory and time, and check the result."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from anefw import AnefwError, UnsupportedError
from anefw_symbolic.listing.check import CallMismatch, differences
from anefw_symbolic.listing.lifting.graph import Lifted
from anefw_symbolic.listing.lifting.ssa import in_ssa_form
from anefw_symbolic.listing.parameters import declared_parameters
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.recovery.routine import Routine
from anefw_symbolic.listing.recovery.signatures import Signatures
from anefw_symbolic.listing.source.function import c_function
from anefw_symbolic.listing.source.names import CParameter
from anefw_symbolic.listing.source.statements import CLine

_MOST_MEMORY = 700 << 20
"""What angr may add to the process."""
_MOST_SECONDS = 120
"""Of the processor's time."""
_DEEPEST_RECURSION = 10_000
"""Structuring goes a few calls deeper for each branch on a path."""
_LOOK_SECONDS = 0.1
_LONGEST_CAUSE = 120


class Decompiled(NamedTuple):
    """The C of a routine."""

    plan: Plan
    lines: list[CLine]
    differences: list[CallMismatch]


class _OverBudget(BaseException):
    """No `Exception`, since angr catches those and carries on."""


def decompile(
    program: Program, address: int, known: Mapping[int, CParameter], volatile: Container[int | None]
) -> list[Decompiled]:
    """The function, and then the code in it that its entry does not lead to, if that makes calls.

    `known` has some parameters by their position, and `volatile` the instructions that reach a device.
    """
    logging.getLogger("angr").setLevel(logging.CRITICAL)
    function = program.functions[address]
    try:
        with _watched(), _deep_recursion():
            signatures = Signatures(program)
            plan = Plan(signatures, signatures.flow(address))
            sources = [_run_angr(plan, known, volatile)]
            if (rest := Routine(program, function, main=plan.routine)).calls:
                sources.append(_run_angr(Plan(signatures, Dataflow(rest)), {}, volatile))
            return sources
    except AnefwError:
        raise
    except (_OverBudget, MemoryError) as error:
        cause = str(error) or "it runs out of memory"
    except Exception as error:  # angr's analyses raise errors of every kind.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_CAUSE]
    raise UnsupportedError(f"angr cannot decompile {function.name} ({cause}); `anefw disasm` lists it")


def _run_angr(plan: Plan, known: Mapping[int, CParameter], volatile: Container[int | None]) -> Decompiled:
    parameters = {**known, **declared_parameters(plan)}
    lifted = Lifted(plan)
    lines = c_function(plan, in_ssa_form(lifted), lifted.addresses, parameters, volatile)
    return Decompiled(plan, lines, list(differences(plan, lines)))


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _DEEPEST_RECURSION))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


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
