"""The arguments and the result of each call, and of the function itself.

A prototype settles them. Without one, there are as many arguments as the strongest evidence asks for: the callee's
C++ name, the registers that it reads, a format string, and what this call and a few others to the same callee set up.
"""

import operator
import re
import statistics
from functools import cache
from typing import NamedTuple

from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.listing.recovery import declarations
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.declarations import Declared
from anefw_symbolic.listing.recovery.evidence import RESULT_ADDRESS, VECTOR_ARGUMENTS, Chance, Counts, Evidence
from anefw_symbolic.listing.recovery.frame import SLOT, Frame, Transfer, stack_transfers
from anefw_symbolic.listing.recovery.operands import V0, Operand
from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.recovery.routine import Kind, Routine, Step
from anefw_symbolic.strings import string_at

_BANKS = (ARGUMENT_REGISTERS, VECTOR_ARGUMENTS)
_FREESTANDING = re.compile(r"mem(cpy|move|set|cmp|chr)|str(n?(len|cmp|cpy|cat)|r?chr|str)|__stack_chk_fail")
"""The parts of the C library that kernels and firmware have too, under the same names."""
_DEPTH = 3
"""How many calls deep an argument is followed that is only passed on."""
_OTHER_CALLERS = 8
_TELLING_CALLS = 3
"""So many calls outweigh one that seems to set up more."""
_LARGEST_CALLER = 2048
"""In bytes. Only a few small callers are read, so that the work does not grow with the image."""


class Reads(NamedTuple):
    """The registers of one bank that a function reads before it writes them."""

    count: int = 0
    is_open: bool = True
    """Whether it may pass more on to code that is out of sight."""
    is_variadic: bool = False


class Arguments(NamedTuple):
    registers: list[Operand]
    stack: list[Transfer]
    is_settled: bool
    """False if only the callers show how many there are, and they leave room for more."""


class Signatures:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.flow = cache(self._flow)
        self.declared = cache(self._declared)
        self.frame = cache(Frame)
        self._evidence = cache(Evidence)
        self._reads = cache(self._find_reads)
        self._other_calls = cache(self._find_other_calls)

    def _flow(self, address: int) -> Dataflow:
        return Dataflow(Routine(self._program, self._program.functions[address]))

    def _declared(self, address: int | None) -> Declared | None:
        if address is None:
            return None
        note, symbol = self._program.notes.get(address), self._program.symbol(address)
        if note and note.prototype:
            return declarations.from_note(note)
        is_library = address in self._program.image.imports and self._program.image.is_hosted
        if symbol and (is_library or _FREESTANDING.fullmatch(symbol)):
            return declarations.from_mangled(symbol) or declarations.from_library(symbol)
        return declarations.from_mangled(symbol) if symbol else None

    def arguments(self, flow: Dataflow, call: Step) -> Arguments:
        callee = flow.routine.callee(call)
        declared = self.declared(callee)
        evidence = self._evidence(flow, self._given(flow.routine.function.address))
        (general, is_settled), (vectors, _) = (self._count(evidence, flow, call, bank, _DEPTH) for bank in _BANKS)
        numbers = _in_order(declared, general, vectors)
        if self._takes_result_address(evidence, call, callee):
            numbers.append(RESULT_ADDRESS)
        registers = [Operand(number, _bits_passed(flow, call, number)) for number in numbers]
        # Apple passes all variable arguments on the stack. Others use it only once the registers are full.
        may_use_stack = len(ARGUMENT_REGISTERS) in (general, vectors) or (self._is_apple and general > 0)
        return Arguments(registers, self.frame(flow).outgoing(call) if may_use_stack else [], is_settled)

    def parameters(self, address: int) -> list[Operand]:
        """The registers that a function is given."""
        flow, declared = self.flow(address), self.declared(address)
        general, vectors = (self._reads(address, bank, _DEPTH + 1).count for bank in _BANKS)
        if declared and declared.prototype and not declared.doubtful:
            general, vectors = declared.general, declared.vectors
        elif declared:
            general, vectors = max(general, declared.general), max(vectors, declared.vectors)
        if not (declared and declared.prototype):
            general = max(general, self._given(address))
        numbers = _in_order(declared, general, vectors)
        if flow.uses(flow.entry, RESULT_ADDRESS).readers:
            numbers.append(RESULT_ADDRESS)
        uses = ((number, flow.uses(flow.entry, number)) for number in numbers)
        return [Operand(number, 64 if use.calls and number < V0 and use.bits(number) != 32 else use.bits(number) or 64) for number, use in uses]

    def result_is_used(self, address: int) -> bool | None:
        """Whether some caller reads what a function returns. None if no caller is in sight."""
        uses = [flow.uses(call, 0) for flow, call in self._other_calls(address)]
        return any(use.readers for use in uses) if uses else None

    @property
    def _is_apple(self) -> bool:
        return self._program.image.format == "macho"

    def _given(self, address: int) -> int:
        declared = self.declared(address)
        certain = [self._evidence(flow).counts(call, _BANKS[0]).certain for flow, call in self._other_calls(address)]
        if self._reads(address, _BANKS[0], 0).is_variadic:
            certain = []
        return max([declared.general if declared else 0, *certain])

    def _count(self, evidence: Evidence, flow: Dataflow, call: Step, bank: range, depth: int) -> tuple[int, bool]:
        """How many registers of a bank a call takes, and whether that is settled."""
        callee = flow.routine.callee(call)
        declared, here = self.declared(callee), evidence.counts(call, bank)
        is_general = bank is ARGUMENT_REGISTERS
        named = 0 if declared is None else min(declared.general if is_general else declared.vectors, len(bank))
        doubtful = declared.doubtful if declared else 0
        if declared and not declared.is_variadic and not doubtful:
            return named, True
        reads = self._reads(callee, bank, depth)
        least = max(named, min(reads.count, here.possible), here.certain)
        others = self._other_calls(callee) if depth == _DEPTH and (reads.is_open or reads.is_variadic) else []
        if (formatted := self._by_format(evidence, call, others)) and formatted[not is_general] >= least:
            return formatted[not is_general], True
        most = min(here.possible, named + doubtful) if declared and not declared.is_variadic else here.possible
        if least >= most or (depth < _DEPTH and not reads.is_open):
            return least, True
        sites = [(self._evidence(other), step) for other, step in self._other_calls(callee) if step is not call] if depth == _DEPTH else []
        counts = [here, *(other.counts(step, bank) for other, step in sites)]
        if places := [place for other, step in sites if (place := self._format_register(other, step)) is not None]:
            return max(least, min(places[0] + 1, most) if is_general else 0), False
        is_open = reads.is_open or reads.is_variadic
        count = max(least, _agreed(counts, trusts_likely=is_open))
        if is_general and is_open and count < most:
            is_first = count == 0 and callee is None
            count += is_first or all(other.looks_passed(step, count) for other, step in [(evidence, call), *sites])
        count = max(least, min(count, most))
        return count, not reads.is_open or count >= min(most, *(one.possible for one in counts))

    def _by_format(self, evidence: Evidence, call: Step, others: list[tuple[Dataflow, Step]]) -> list[int] | None:
        """The registers of each bank that a call with a format takes. Other calls show one that has no `%`."""
        registers = (self._format_register(self._evidence(flow), step) for flow, step in others if self._has_text(call))
        register = self._format_register(evidence, call)
        if register is None:
            register = next((one for one in registers if one is not None), None)
        text = None if register is None else self._text_in(call, register)
        return None if register is None or text is None else self._asked_by(text, register)

    def _format_register(self, evidence: Evidence, call: Step) -> int | None:
        """A string is a format if it asks for arguments, and the call has them all."""
        if not self._has_text(call):
            return None
        possible = [evidence.counts(call, bank).possible for bank in _BANKS]
        for register in range(possible[0]):
            text = self._text_in(call, register)
            if text and declarations.from_format(text) and all(map(operator.le, self._asked_by(text, register), possible)):
                return register
        return None

    def _asked_by(self, text: str, register: int) -> list[int]:
        asked = Declared(() if self._is_apple else declarations.from_format(text))
        return [min(count, len(ARGUMENT_REGISTERS)) for count in (register + 1 + asked.general, asked.vectors)]

    def _has_text(self, call: Step) -> bool:
        return any(self._text_in(call, register) for register in ARGUMENT_REGISTERS)

    def _text_in(self, call: Step, register: int) -> str | None:
        address = call.known[register].address if register in call.known else None
        return None if address is None else string_at(self._program.image, address)

    def _find_reads(self, address: int | None, bank: range, depth: int) -> Reads:
        if address not in self._program.functions or address in self._program.image.imports:
            return Reads()
        flow = self.flow(address)
        fixed = _before_variable_arguments(flow, bank)
        uses = [flow.uses(flow.entry, register) for register in bank[:fixed]]
        count = max((position + 1 for position, use in enumerate(uses) if use.readers), default=0)
        open_from = []
        for call in dict.fromkeys(call for use in uses[count:] for call in use.calls):
            reached = [position + 1 for position, use in enumerate(uses) if call in use.calls]
            if max(reached) <= count:
                continue
            given = self._given(address) if depth > _DEPTH else 0
            taken, is_settled = self._count(self._evidence(flow, given), flow, call, bank, depth - 1) if depth else (0, False)
            count = max([count, *(number for number in reached if number <= taken)])
            if not is_settled:
                open_from.append(taken)
        is_open = count < len(uses) and count in open_from and not uses[count].readers
        return Reads(count, is_open, fixed < len(bank))

    def _find_other_calls(self, callee: int | None) -> list[tuple[Dataflow, Step]]:
        holders = set() if callee is None else set(map(self._program.function_at, self._program.calls_to(callee)))
        small = sorted((one.size, one.address) for one in holders if one and one.size <= _LARGEST_CALLER)
        callers = [address for _, address in small if address not in self._program.image.stubs]
        flows = [self.flow(address) for address in callers[:_OTHER_CALLERS]]
        return [(flow, call) for flow in flows for call in flow.routine.calls if flow.routine.callee(call) == callee]

    def _takes_result_address(self, evidence: Evidence, call: Step, callee: int | None) -> bool:
        chance = evidence.chance(call, RESULT_ADDRESS)
        if chance and callee in self._program.functions and callee not in self._program.image.imports:
            flow = self.flow(callee)
            if flow.uses(flow.entry, RESULT_ADDRESS).readers:
                return True
        return chance is Chance.CERTAIN


def _agreed(counts: list[Counts], *, trusts_likely: bool) -> int:
    """What all calls to one function have in common. More than that is a variable argument."""
    possible = min(one.possible for one in counts)
    found = sorted(one.certain for one in counts if 0 < one.certain <= possible)
    # A value that is computed and never used, as by a read that only flushes writes, looks like an argument.
    certain = found[-2] if len(found) > _TELLING_CALLS else max(found, default=0)
    likely = min(statistics.median_high(one.likely for one in counts), possible)
    return max(certain, likely) if trusts_likely else certain


def _before_variable_arguments(flow: Dataflow, bank: range) -> int:
    """`va_start` stores the remaining argument registers side by side, up to the last."""
    count, expected = len(bank), None
    for register in reversed(bank):
        readers = flow.uses(flow.entry, register).readers
        stores = [one for step in readers for one in stack_transfers(step, stores=True) if one.register.number == register]
        if len(readers) != 1 or len(stores) != 1 or stores[0].width < SLOT or expected not in (None, stores[0].offset):
            break
        count, expected = count - 1, stores[0].offset - stores[0].width
    # One register alone is more often the eighth argument, kept for later.
    return count if count < len(bank) - 1 else len(bank)


def _in_order(declared: Declared | None, general: int, vectors: int) -> list[int]:
    """The registers, in the order of the declaration as far as there is one."""
    remaining = [list(ARGUMENT_REGISTERS[:general]), list(VECTOR_ARGUMENTS[:vectors])]
    floats = declared.floats if declared else ()
    if declared and declared.doubtful and general > declared.general:
        floats = (0, *floats)
    ordered = [remaining[bool(bits)].pop(0) for bits in floats if remaining[bool(bits)]]
    return [*ordered, *remaining[0], *remaining[1]]


def _bits_passed(flow: Dataflow, call: Step, register: int) -> int:
    """The widest that it is set, or read."""
    widths = []
    for source in flow.sources(call, register):
        written = source.operands.written(register)
        widths.append(written.bits if written else flow.uses(source, register).bits(register) or 64)
    return min(max(widths, default=64), 64)
