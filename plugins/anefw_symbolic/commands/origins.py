"""Follow an id back to where it comes from: through the callers that pass it, and the callees that fetch it.

vector:  stp x0, x1, [sp]            handle:  ldr w8, [x0]        In `handle` the id is load(arg0). In `vector` that
         mov x0, sp                           cmp w8, #3          is load(sp), which holds x0 as it was on entry,
         bl handle                                                and `vector` ends in `eret`: an exception's register.
         eret
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from anefw import RAW_IMAGE_MARGIN, Function
from anefw.arm64 import Flow
from anefw_symbolic.commands.code import MONITOR_CALLS, Code
from anefw_symbolic.commands.explorer import explore
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.commands.members import Members
from anefw_symbolic.commands.messages import HEADER_SIZE, distance
from anefw_symbolic.commands.paths import Event
from anefw_symbolic.engine.algebra import Substitution
from anefw_symbolic.engine.budget import OutOfSteps
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.state import bounded, stack_offset
from anefw_symbolic.engine.terms import ARGUMENTS, STACK, Term, Value, options, walk
from anefw_symbolic.engine.trace import Call, Trace
from anefw_symbolic.instructions import instruction_at

# OP-TEE's fast calls pass two functions between the vector and the dispatcher.
_MOST_HOPS = 4
# The work for one id, in instructions of the functions that are traced.
_MOST_INSTRUCTIONS = 4000
_MOST_VALUES = 200
_MOST_STEPS = 4000
# An index is cut to 32 bits for other reasons than to wrap round.
_MOST_SLOTS = 1 << 16
_RECEIVES = re.compile(r"recv|receive|msgrcv|copy_from_user|memcpy_fromio|^_*(p?read|readv|copyin)$", re.IGNORECASE)
_CALLS_MONITOR = re.compile(r"smccc\w*_(smc|hvc)")


class IdSource(Enum):
    """Those from outside the program come first."""

    EXCEPTION = "exception"
    """The registers of an exception, or the results of `smc` or `hvc`."""
    MAILBOX = "mailbox"
    """A device's register or shared memory: a fixed address outside the image, or a pointer that is read from one."""
    RING = "ring"
    """A slot of an array whose index advances and wraps round."""
    RECEIVED = "received"
    """A buffer that a call such as `recv` filled."""
    GLOBAL = "global"
    UNKNOWN = "unknown"
    CONSTANT = "constant"
    """A number in the code or in read-only data, or a loop's counter."""


OUTSIDE = frozenset({IdSource.EXCEPTION, IdSource.MAILBOX, IdSource.RING, IdSource.RECEIVED})


class Provenance(NamedTuple):
    origins: frozenset[IdSource]
    """One for each way that the id can come about."""
    stored: frozenset[int]
    """The constants that the function or its callers write where the id is."""

    @property
    def strongest(self) -> IdSource:
        return next((origin for origin in IdSource if origin in self.origins), IdSource.UNKNOWN)


class _Scope(NamedTuple):
    """A function in which a value is looked at."""

    function: Function
    trace: Trace
    earlier: Sequence[Call | Event]
    """The calls that it makes before it uses the value."""
    hops: int
    call: Call | None = None
    """The call that passes the value on, if this is a caller."""
    is_callee: bool = False
    """Then its arguments come from the function that was looked at before, and not from all its callers."""


def provenance(code: Code, function: Function, word: Term, earlier: Sequence[Event]) -> Provenance:
    """`word` holds the id, as a term of the function's trace. `earlier` are the calls before it is read."""
    search = _SourceSearch(code)
    trace = code.own_trace(function) if word.op == "load" else Trace()
    origins = frozenset(search.follow(_Scope(function, trace, earlier, 0), word))
    return Provenance(origins, frozenset(search.stored))


class _SourceSearch:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._places = Places(code.image)
        self._members = Members(code)
        self._instructions_left = _MOST_INSTRUCTIONS
        self._values_left = _MOST_VALUES
        self._traces: dict[int, Trace] = {}
        self.stored: set[int] = set()

    def follow(self, scope: _Scope, value: Value) -> Iterator[IdSource]:
        self._values_left -= 1
        if self._values_left < 0:
            yield IdSource.UNKNOWN
        elif isinstance(value, int) or value.op == "counter":
            yield IdSource.CONSTANT
        elif value.op == "register":
            yield from self._from_callers(scope, value)
        elif value.op == "result":
            yield from self._from_callee(scope, value, value)
        elif value.op == "load":
            yield from self._from_memory(scope, value)
        elif value.op in ("choice", "select"):
            for option in options(value):
                yield from self.follow(scope, option)
        elif atoms(value) == {value}:
            yield IdSource.UNKNOWN
        else:
            for part in value.args:
                if isinstance(part, Term):
                    yield from self.follow(scope, part)

    def _from_memory(self, scope: _Scope, word: Term) -> Iterator[IdSource]:
        address = word.args[0]
        writes = (access for access in scope.trace.accesses if access.is_write and access.address == address)
        self.stored.update(one for access in writes for one in options(access.value) if isinstance(one, int))
        yield from self._filled_by_call(scope, address)
        places = self._places.of(address)
        if not places:
            yield IdSource.UNKNOWN
        for place in places:
            if _is_ring(place, scope.trace):
                yield IdSource.RING
            elif isinstance(place.base, int):
                yield self._at_address(place.base + place.offset)
            elif self._is_in_device(scope, address):
                yield IdSource.MAILBOX
            else:
                yield from self._through_pointer(scope, word, place.base)

    def _is_in_device(self, scope: _Scope, address: Value) -> bool:
        """`owned`: the device's address is in an object's member."""
        fixed = self._members.fixed_address(address, scope.trace)
        return fixed is not None and self._at_address(fixed) is IdSource.MAILBOX

    def _at_address(self, address: int) -> IdSource:
        image = self._code.image
        if section := image.section_at(address):
            # A raw image is all one section, and its variables lie among its code.
            return IdSource.GLOBAL if section.writable or section.executable else IdSource.CONSTANT
        end = max(section.end for section in image.sections)
        if image.base <= address < end + RAW_IMAGE_MARGIN or address in image.imports or image.linked_in is not None:
            return IdSource.GLOBAL
        return IdSource.UNKNOWN if image.is_module else IdSource.MAILBOX

    def _through_pointer(self, scope: _Scope, word: Term, pointer: Term) -> Iterator[IdSource]:
        if pointer.op == "result":
            yield from self._from_callee(scope, word, pointer)
        elif _is_exception_entry(self._code, scope.function):
            yield IdSource.EXCEPTION
        elif pointer is STACK:
            yield from self._from_stack(scope, word)
        elif any(term in ARGUMENTS for term in walk(pointer)):
            yield from self._from_callers(scope, word)
        else:
            # What a pointer from outside leads to is from outside too. Other pointers say nothing of their contents.
            yield from (origin if origin in OUTSIDE else IdSource.UNKNOWN for origin in self.follow(scope, pointer))

    def _from_stack(self, scope: _Scope, word: Term) -> Iterator[IdSource]:
        """What a caller has put in a variable of its own. A trace does not say, so its paths are run."""
        offset = stack_offset(word.args[0])
        values: list[Value | None] = []
        if scope.call and offset is not None and not any(_calls_pointed_at(scope, word.args[0])):
            with suppress(OutOfSteps):
                stacks = explore(self._code, scope.function, None, _MOST_STEPS).stacks
                values = [stack.load(offset, word.info[1]) for stack in stacks.get(scope.call.site, ())]
        for value in dict.fromkeys(values or [None]):
            if value is None:
                yield IdSource.UNKNOWN
            else:
                yield from self.follow(scope._replace(call=None), value)

    def _from_callers(self, scope: _Scope, value: Term) -> Iterator[IdSource]:
        function = scope.function
        if scope.is_callee:
            yield IdSource.UNKNOWN
            return
        if _is_exception_entry(self._code, function):
            yield IdSource.EXCEPTION
            return
        callers = [caller for caller in self._code.callers(function) if caller.address != function.address]
        if not callers or function.address in self._code.taken:
            yield IdSource.UNKNOWN
        for caller in callers:
            trace = self._trace(scope, caller)
            calls = trace.calls if trace else []
            positions = [position for position, call in enumerate(calls) if call.target == function.address]
            if trace is None or not positions:
                yield IdSource.UNKNOWN
                continue
            for position in positions:
                outer = _Scope(caller, trace, calls[:position], scope.hops + 1, calls[position])
                yield from self.follow(outer, _as_passed(value, calls[position]))

    def _from_callee(self, scope: _Scope, value: Term, result: Term) -> Iterator[IdSource]:
        """`value` is a call's result, or is loaded through it."""
        callee = result.args[0]
        if origin := self._by_kind_of_call(callee):
            yield origin
        elif (inner := self._enter(scope, callee)) and inner.trace.returned:
            for returned in dict.fromkeys(inner.trace.returned):
                word = Substitution({result: returned}.get)(value)
                if value is result and self._is_read_from_given_device(scope, result, word):
                    yield IdSource.MAILBOX
                origins = self.follow(inner, word)
                # A constant may be only a callee's way to fail.
                yield from (origin if origin in OUTSIDE else IdSource.UNKNOWN for origin in origins)
        else:
            yield IdSource.UNKNOWN

    def _is_read_from_given_device(self, scope: _Scope, result: Term, returned: Value) -> bool:
        """`asked`: a method returns a register of the device that its object stands for."""
        if isinstance(returned, int) or returned.op != "load":
            return False
        trace = self._code.own_trace(scope.function)
        calls = (call for call in trace.calls if call.site == result.info)
        return any(
            self._is_in_device(scope._replace(trace=trace), _as_passed(returned.args[0], call)) for call in calls
        )

    def _filled_by_call(self, scope: _Scope, address: Value) -> Iterator[IdSource]:
        """What earlier calls that were pointed to a buffer may have put there, if that is from outside."""
        for call, parameter, offset in _calls_pointed_at(scope, address):
            if origin := self._by_kind_of_call(call.target):
                yield origin
            elif inner := self._enter(scope, call.target):
                yield from OUTSIDE.intersection(self._written_by(inner, parameter, offset))

    def _written_by(self, scope: _Scope, parameter: Term, offset: int) -> Iterator[IdSource]:
        for access in scope.trace.accesses:
            if not access.is_write:
                continue
            for place in self._places.of(access.address):
                if place.base is parameter and (place.indices or 0 <= offset - place.offset < access.width):
                    yield from self.follow(scope, access.value)

    def _by_kind_of_call(self, callee: Value) -> IdSource | None:
        if not isinstance(callee, int):
            return None
        function = self._code.functions.get(callee)
        listing = self._code.instructions(function) if function else (instruction_at(self._code.image, callee),)
        name = self._code.name(callee).partition("(")[0]
        if _CALLS_MONITOR.search(name) or any(instruction.mnemonic in MONITOR_CALLS for instruction in listing):
            return IdSource.EXCEPTION
        return IdSource.RECEIVED if _RECEIVES.search(name) else None

    def _enter(self, scope: _Scope, callee: Value) -> _Scope | None:
        function = self._code.functions.get(callee) if isinstance(callee, int) else None
        trace = self._trace(scope, function) if function else None
        return _Scope(function, trace, (), scope.hops + 1, is_callee=True) if function and trace else None

    def _trace(self, scope: _Scope, function: Function) -> Trace | None:
        """None if it is too far away, or too much work."""
        if scope.hops == _MOST_HOPS:
            return None
        if function.address not in self._traces and function.size // 4 <= self._instructions_left:
            self._instructions_left -= function.size // 4
            self._traces[function.address] = self._code.own_trace(function)
        return self._traces.get(function.address)


def _calls_pointed_at(scope: _Scope, address: Value) -> Iterator[tuple[Call | Event, Term, int]]:
    """The earlier calls that are given the structure around an address, with the parameter and the offset."""
    for call in scope.earlier:
        for argument, parameter in zip(call.arguments, ARGUMENTS, strict=True):
            offset = distance(argument, address)
            if offset is not None and 0 <= offset < HEADER_SIZE:
                yield call, parameter, offset


def _as_passed(value: Value, call: Call) -> Value:
    """A callee's value in its caller's terms."""
    passed = Substitution(dict(zip(ARGUMENTS, call.arguments, strict=True)).get)
    return bounded(passed(value), call.site)


def _is_exception_entry(code: Code, function: Function) -> bool:
    """Whether nothing calls a function, and it leaves by `eret`, or by `smc` as a trusted OS does."""
    listing = code.instructions(function)
    if function.found_by == "call" or any(instruction.mnemonic.startswith("ret") for instruction in listing):
        return False
    leaves = (instruction for instruction in listing if instruction.flow in (Flow.RETURN, Flow.NEXT))
    return any(one.mnemonic.startswith("eret") or one.mnemonic in MONITOR_CALLS for one in leaves)


def _is_ring(place: Place, trace: Trace) -> bool:
    """As in `slots[tail++ % 16]`, or `slots[tail]` followed by `tail = (tail + 1) % 16`."""
    for index in place.indices:
        if index.op in ("counter", "varying") and _wraps(place.displacement):
            return True
        if index.op == "varying" and isinstance(place.base, int) and not trace.returned:
            return True  # A loop that never ends must come round. It wraps the index for the next round.
        if index.op != "load":
            continue
        address = index.args[0]
        written = (access.value for access in trace.accesses if access.is_write and access.address == address)
        advanced = [value for value in written if _is_advanced(value, address)]
        if advanced and any(map(_wraps, (place.displacement, *advanced))):
            return True
    return False


def _is_advanced(value: Value, address: Value) -> bool:
    """Whether a value is computed from one more than what an address holds."""
    sums = (term for term in walk(value, into_loads=False) if term.op == "sum" and term.info[1] == 1)
    return any(
        isinstance(part, Term) and part.op == "load" and part.args[0] == address for term in sums for part in term.args
    )


def _wraps(value: Value) -> bool:
    terms = walk(value, into_loads=False)
    return any(term.op in ("udiv", "select") or (term.op == "and" and term.ones < _MOST_SLOTS) for term in terms)
