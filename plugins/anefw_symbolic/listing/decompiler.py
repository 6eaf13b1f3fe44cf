"""Run angr's decompiler on one function, in bounded memory."""

import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from anefw import CommandField, Function, UnsupportedError, angr_project
from anefw.code import without_parameters
from anefw_symbolic.instructions import read_code
from anefw_symbolic.listing.exclusives import plain_words
from anefw_symbolic.listing.notes import field_name
from anefw_symbolic.listing.subject import Subject

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
_MOST_MEMORY = 700 << 20
"""What angr may add to the process."""
_LOOK_SECONDS = 0.1
_LONGEST_CAUSE = 120


class _TooMuchMemory(BaseException):
    """No `Exception`, since angr catches those and carries on."""


def decompile(subject: Subject, fields: Sequence[CommandField], argument: int | None) -> Any:
    """angr's code generator. `argument` is the number of the one that is the message, which has these fields."""
    project = angr_project(subject.image)
    logging.getLogger("angr").setLevel(logging.CRITICAL)
    try:
        with _memory_watched():
            if code := _run_angr(project, subject, fields, argument):
                return code
        cause = "it gives no code"
    except (_TooMuchMemory, MemoryError):
        cause = f"it needs over {_MOST_MEMORY >> 20} MiB"
    except Exception as error:  # angr's analyses raise errors of every kind.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_CAUSE]
    raise UnsupportedError(f"angr cannot decompile {subject.function.name} ({cause}); `anefw disasm` lists it")


def _run_angr(project: Any, subject: Subject, fields: Sequence[CommandField], argument: int | None) -> Any:
    functions = {function.address: function for function in subject.findings(Function)}
    # angr must see the callees to know their arguments, and which of them never return.
    callees = [functions[address] for address in _callees(subject) if address in functions]
    regions = sorted({(one.address, one.address + one.size) for one in (subject.function, *callees)})
    for function in (subject.function, *callees):
        for address, word in plain_words(subject.image, function).items():
            project.loader.memory.store(address, word.to_bytes(4, "little"))
    graph = project.analyses.CFGFast(
        regions=regions,
        function_starts=[start for start, _ in regions],
        start_at_entry=False,
        symbols=False,
        function_prologues=False,
        force_smart_scan=False,
        force_complete_scan=False,
        normalize=True,
        data_references=True,
    )
    for address, function in project.kb.functions.items():
        if name := functions[address].name if address in functions else subject.image.imports.get(address):
            function.name = without_parameters(name)
    project.analyses.CompleteCallingConventions(recover_variables=True, cfg=graph.model)
    function = project.kb.functions[subject.function.address]
    _declare_message(project, function, fields, argument)
    return project.analyses.Decompiler(function, cfg=graph.model).codegen


def _callees(subject: Subject) -> set[int]:
    start = subject.function.address
    code = read_code(subject.image, start, subject.function.size)
    return {start + 4 * index + one.distance for index, one in enumerate(code) if one.distance}


def _declare_message(project: Any, function: Any, fields: Sequence[CommandField], argument: int | None) -> None:
    from angr import sim_type

    prototype = function.prototype
    if argument is None or prototype is None or argument >= len(prototype.args):
        return
    message = sim_type.parse_type(f"struct message {{ {' '.join(_members(fields))} }} *")
    kinds = [message if position == argument else kind for position, kind in enumerate(prototype.args)]
    names = ["message" if kind is message else f"arg{position}" for position, kind in enumerate(kinds)]
    function.prototype = sim_type.SimTypeFunction(kinds, prototype.returnty, arg_names=names).with_arch(project.arch)
    if hasattr(function, "prototype_source"):
        function.prototype_source = type(function.prototype_source).USER
    else:
        function.is_prototype_guessed = False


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
def _memory_watched() -> Iterator[None]:
    """angr has no budget of its own, so a timer interrupts it to look. Only the main thread can have one."""
    import psutil

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    process = psutil.Process()
    limit = process.memory_info().rss + _MOST_MEMORY

    def look(*_: object) -> None:
        if process.memory_info().rss > limit:
            raise _TooMuchMemory

    usual = signal.signal(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, _LOOK_SECONDS, _LOOK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
