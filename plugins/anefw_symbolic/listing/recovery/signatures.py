"""The arguments of each call, and the parameters of the function itself.

A prototype settles them. Without one, there are as many arguments as the strongest evidence asks for: the callee's
C++ name, the registers that it reads, a format string, and what this call and a few others to the same callee set up.
"""

import statistics
from functools import cache
from typing import NamedTuple

from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.declarations import Declared, declaration_of
from anefw_symbolic.listing.recovery.evidence import RESULT_ADDRESS, VECTOR_ARGUMENTS, Chance, Counts, Evidence
from anefw_symbolic.listing.recovery.formats import Format, evident_format, floats_in, format_in, is_apples
from anefw_symbolic.listing.recovery.frame import Frame, StackTransfer, before_variable_arguments
from anefw_symbolic.listing.recovery.operands import Operand
from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.recovery.routine import Routine, Step

_BANKS = (ARGUMENT_REGISTERS, VECTOR_ARGUMENTS)
_DEPTH = 3
"""How many calls deep an argument is followed that is only passed on. Other callers are asked only at the top."""
_OTHER_CALLERS = 8
_LARGEST_CALLER = 2048
"""In bytes. Only a few small callers are read, so that the work does not grow with the image."""
_TELLING_CALLS = 3
"""So many calls outweigh one that seems to set up more."""


class Reads(NamedTuple):
    """The registers of one bank that a function reads before it writes them."""

    registers: int = 0
    is_open: bool = True
    """Whether it may pass more on to code that is out of sight."""
    is_variadic: bool = False


class Arguments(NamedTuple):
    registers: list[Operand]
    stack: list[StackTransfer]
    is_settled: bool
    """False if only the callers show how many there are, and they leave room for more."""


class CallEvidence(NamedTuple):
    evidence: Evidence
    call: Step


class Signatures:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.flow = cache(lambda address: Dataflow(Routine(program, program.functions[address])))
        self.declared = cache(lambda address: declaration_of(program, address))
        self.frame = cache(Frame)
        self._evidence = cache(Evidence)
        self._given = cache(self._find_given)
        self._reads = cache(self._find_reads)
        self._sites = cache(self._find_sites)

    def arguments(self, flow: Dataflow, call: Step) -> Arguments:
        callee = flow.routine.reached_by(call)
        site = CallEvidence(self._evidence(flow, self._given(flow.routine.function.address)), call)
        (general, is_settled), (vectors, _) = (self._count(site, bank, _DEPTH) for bank in _BANKS)
        declared = self.declared(callee)
        may_interleave = vectors and (declared is None or (declared.is_variadic and not declared.vectors))
        if may_interleave and (found := self._format([site])):
            declared = Declared(floats_in(self._program.image, call, found))
        numbers = _in_order(declared, general, vectors)
        chance = site.evidence.chance(call, RESULT_ADDRESS)
        if chance is Chance.CERTAIN or (chance and self._reads_result_address(callee)):
            numbers.append(RESULT_ADDRESS)
        registers = [Operand(number, _bits_passed(flow, call, number)) for number in numbers]
        may_use_stack = len(ARGUMENT_REGISTERS) in (general, vectors) or (is_apples(self._program.image) and general)
        return Arguments(registers, self.frame(flow).outgoing(call) if may_use_stack else [], is_settled)

    def parameters(self, address: int) -> list[Operand]:
        """The registers that a function is given."""
        flow = self.flow(address)
        declared = self.declared(address)
        if declared and not declared.doubtful:
            general, vectors = declared.general, declared.vectors
        else:
            general, vectors = (self._reads(address, bank, _DEPTH + 1).registers for bank in _BANKS)
            general, vectors = max(general, self._given(address)), max(vectors, declared.vectors if declared else 0)
        numbers = _in_order(declared, general, vectors)
        if self._reads_result_address(address):
            numbers.append(RESULT_ADDRESS)
        return [Operand(number, min(flow.uses(flow.entry, number).bits(number) or 64, 64)) for number in numbers]

    def result_is_used(self, address: int) -> bool | None:
        """Whether some caller reads what a function returns. None if no caller tells."""
        uses = [evidence.flow.uses(call, 0) for evidence, call in self._sites(address)]
        # A result that is only left in x0 for a call or a return may be meant for that, or not.
        telling = [use for use in uses if use.readers or not (use.calls or use.returns)]
        return any(use.readers for use in telling) if telling else None

    def result_is_read(self, address: int, register: int) -> bool:
        """Whether some caller reads what a function has put in this register."""
        sites = (site for site in self._sites(address) if not site.evidence.flow.survives(site.call, register))
        return any(evidence.flow.uses(call, register).readers for evidence, call in sites)

    def _find_given(self, address: int) -> int:
        """How many general registers a function is sure to be given, whether or not it reads them."""
        declared = self.declared(address)
        sites = [] if self._reads(address, ARGUMENT_REGISTERS, 0).is_variadic else self._sites(address)
        counts = [evidence.counts(call, ARGUMENT_REGISTERS) for evidence, call in sites]
        return max(declared.general if declared else 0, _agreed(counts, trusts_likely=False) if counts else 0)

    def _count(self, site: CallEvidence, bank: range, depth: int) -> tuple[int, bool]:
        """How many registers of a bank a call takes, and whether that is settled."""
        callee = site.evidence.flow.routine.reached_by(site.call)
        declared = self.declared(callee)
        here = site.evidence.counts(site.call, bank)
        is_general = bank is ARGUMENT_REGISTERS
        named, most = 0, here.possible
        if declared:
            named = min(declared.general if is_general else declared.vectors, len(bank))
        if declared and not declared.is_variadic:
            if not declared.doubtful:
                return named, True
            most = min(most, named + declared.doubtful)
        reads = self._reads(callee, bank, depth)
        is_open = reads.is_open or reads.is_variadic
        least = max(named, min(reads.registers, here.possible), here.certain)
        if least >= most:
            return least, True
        others = [other for other in self._sites(callee) if other.call is not site.call] if depth >= _DEPTH else []
        if is_open and (found := self._format([site, *others])):
            own = format_in(self._program.image, site.call, found.register)
            asked = own or Format(found.register, found.register + 1, 0)
            return max(least, min(asked.general if is_general else asked.vectors, most)), own is not None
        counts = [here, *(evidence.counts(call, bank) for evidence, call in others)]
        count = max(least, _agreed(counts, trusts_likely=is_open))
        if is_general and is_open and count < most:
            takes_object = callee is None and not count
            if declared and declared.is_in_class and 0 < count == named:
                takes_object = all(one.possible > named for one in counts) and not self._starts_with_constant(site.call)
            count += takes_object or _looks_passed([site, *others], count)
        count = max(least, min(count, most))
        return count, not is_open or count >= min(most, *(one.possible for one in counts))

    def _starts_with_constant(self, call: Step) -> bool:
        """An object is neither a number nor read-only."""
        first = call.known.get(0)
        section = self._program.image.section_at(first.address) if first and first.address is not None else None
        return bool(first and (first.number is not None or (section and not section.writable)))

    def _format(self, sites: list[CallEvidence]) -> Format | None:
        """Other calls show where the format is, for one whose own has no `%` or is not known."""
        return next(filter(None, (evident_format(self._program.image, *site) for site in sites)), None)

    def _find_reads(self, address: int | None, bank: range, depth: int) -> Reads:
        if not self._is_in_sight(address):
            return Reads()
        flow = self.flow(address)
        fixed = before_variable_arguments(flow, bank)
        uses = [flow.uses(flow.entry, register) for register in bank[:fixed]]
        count = max((position + 1 for position, use in enumerate(uses) if use.readers), default=0)
        evidence = self._evidence(flow, self._given(address) if depth > _DEPTH else 0)
        open_from = []
        for call in dict.fromkeys(call for use in uses[count:] for call in use.calls):
            taken, is_settled = self._count(CallEvidence(evidence, call), bank, depth - 1) if depth else (0, False)
            count = max([count, *(position + 1 for position, use in enumerate(uses[:taken]) if call in use.calls)])
            if not is_settled:
                open_from.append(taken)
        return Reads(count, is_open=count < len(uses) and count in open_from, is_variadic=fixed < len(bank))

    def _find_sites(self, callee: int | None) -> list[CallEvidence]:
        callers = sorted(self._program.callers(callee), key=lambda one: (one.size, one.address))[:_OTHER_CALLERS]
        flows = [self.flow(caller.address) for caller in callers if caller.size <= _LARGEST_CALLER]
        calls = ((flow, call) for flow in flows for call in flow.routine.calls)
        return [
            CallEvidence(self._evidence(flow), call) for flow, call in calls if flow.routine.reached_by(call) == callee
        ]

    def _is_in_sight(self, address: int | None) -> bool:
        return address in self._program.functions and address not in self._program.image.imports

    def _reads_result_address(self, address: int | None) -> bool:
        flow = self.flow(address) if self._is_in_sight(address) else None
        return bool(flow and flow.uses(flow.entry, RESULT_ADDRESS).readers)


def _agreed(counts: list[Counts], *, trusts_likely: bool) -> int:
    """What all calls to one function have in common. More than that is a variable argument."""
    possible = min(one.possible for one in counts)
    found = sorted(one.certain for one in counts if 0 < one.certain <= possible)
    # A value that is computed and never used, as by a read that only flushes writes, looks like an argument.
    certain = found[-2] if len(found) > _TELLING_CALLS else max(found, default=0)
    likely = min(statistics.median_high(one.likely for one in counts), possible)
    return max(certain, likely) if trusts_likely else certain


def _looks_passed(sites: list[CallEvidence], register: int) -> bool:
    """Beyond x0, it must also lead to no other call, at one of them at least."""
    if not all(evidence.looks_passed(call, register) for evidence, call in sites):
        return False
    uses = (
        evidence.flow.uses(one, register) for evidence, call in sites for one in evidence.flow.sources(call, register)
    )
    return register == 0 or any(len(use.calls) == 1 for use in uses)


def _in_order(declared: Declared | None, general: int, vectors: int) -> list[int]:
    """The registers, in the order of the declaration as far as there is one."""
    remaining = [list(ARGUMENT_REGISTERS[:general]), list(VECTOR_ARGUMENTS[:vectors])]
    floats = declared.floats if declared else ()
    if declared and declared.doubtful and general > declared.general:
        floats = (False, *floats)
    ordered = [remaining[is_float].pop(0) for is_float in floats if remaining[is_float]]
    return [*ordered, *remaining[0], *remaining[1]]


def _bits_passed(flow: Dataflow, call: Step, register: int) -> int:
    """The widest that it is set, or else read."""
    widths = []
    for source in flow.sources(call, register):
        written = source.operands.written(register)
        widths.append(written.bits if written else flow.uses(source, register).bits(register) or 64)
    return min(max(widths, default=64), 64)
