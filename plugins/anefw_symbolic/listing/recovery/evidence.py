"""How sure it is, from a caller's code alone, that a register is an argument of one of its calls.

ldr  x2, [x19, #8]
str  x2, [x20]          x2 has a use already, so it is only possible
mov  w1, #5             nothing else can want w1, so it is certain, and x0 with it
bl   callee             x3 was lost in an earlier call, so it is none
"""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from anefw.arm64 import Flow
from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.operands import V0
from anefw_symbolic.listing.recovery.routine import Kind, Step

VECTOR_ARGUMENTS = range(V0, V0 + 8)
RESULT_ADDRESS = 8
"""The register that says where to put a result too large for registers."""
_CLANG_SCRATCH = 9
_KEEPS_POINTER = ("mov x, x", "cbz x, #", "cbnz x, #", "cmn x, #, lsl #", "cmp x, x")


class Chance(IntEnum):
    NONE = 0
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


class Counts(NamedTuple):
    """How many registers of one bank are arguments."""

    certain: int
    likely: int
    possible: int


class Evidence:
    """`given` is how many general registers the routine itself is known to be given."""

    def __init__(self, flow: Dataflow, given: int = 0) -> None:
        self.flow = flow
        self._given = given

    def counts(self, call: Step, bank: range) -> Counts:
        chances = []
        for register in bank:
            if not (chance := self.chance(call, register)):
                break
            chances.append(chance)

        def up_to_last(wanted: Chance) -> int:
            return max((position + 1 for position, chance in enumerate(chances) if chance >= wanted), default=0)

        likely = up_to_last(Chance.LIKELY)
        if bank is ARGUMENT_REGISTERS:
            likely = max(likely, self._skipped(call, len(chances)))
        return Counts(up_to_last(Chance.CERTAIN), likely, len(chances))

    def chance(self, call: Step, register: int) -> Chance:
        if call.operands.read(register):  # It holds the callee's address, or the key to that.
            return Chance.NONE
        chances = [self._of_source(source, register) for source in self.flow.sources(call, register)]
        if not all(chances):
            return Chance.NONE
        return max(chances, default=Chance.NONE)

    def _of_source(self, source: Step, register: int) -> Chance:
        uses = self.flow.uses(source, register)
        if source is self.flow.entry:
            return Chance.LIKELY if register < max(self._given, 1) and not uses.readers else Chance.POSSIBLE
        if source.kind is Kind.CALL:
            # A result may fill two registers, or be a float.
            return Chance.POSSIBLE if register in (0, V0) or (register == 1 and uses.readers) else Chance.NONE
        if _wipes_canary(source, register) or _compares_canary(source):
            return Chance.POSSIBLE
        if not uses.readers:
            has_one_end = len(uses.calls) == 1 and not (uses.returns and register in (0, V0))
            return Chance.CERTAIN if has_one_end else Chance.LIKELY
        if any(reader.instruction.flow is Flow.INDIRECT_JUMP or _takes_target(reader) for reader in uses.readers):
            return Chance.NONE if len(uses.calls) == 1 else Chance.POSSIBLE
        if register < V0 and self._has_high_scratch and len(uses.calls) == 1:
            return Chance.LIKELY
        return Chance.POSSIBLE

    def looks_passed(self, call: Step, register: int) -> bool:
        """For a register that has a use already. A value is often tested for zero and passed on, as is a pointer."""

        def is_tested(source: Step) -> bool:
            readers = (reader.instruction for reader in self.flow.uses(source, register).readers)
            return any(reader.mnemonic in ("cbz", "cbnz") and reader.distance for reader in readers)

        def is_pointer(source: Step) -> bool:
            readers = self.flow.uses(source, 0).readers
            is_kept = all(one.instruction.is_load_or_store or one.instruction.form in _KEEPS_POINTER for one in readers)
            return source is self.flow.entry or (is_kept and self.flow.uses(source, 0).bits(0) == 64)

        sources = self.flow.sources(call, register)
        if register == 0:
            return all(is_pointer(one) or (is_tested(one) and one.kind is not Kind.CALL) for one in sources)
        return all(is_tested(source) and source.kind is not Kind.CALL for source in sources)

    def _skipped(self, call: Step, possible: int) -> int:
        """A compiler takes the lowest free register for a temporary. One that it passed over must be in use."""
        count = 0
        is_indirect = call.target is None
        for register in range(min(possible, len(ARGUMENT_REGISTERS) - 1)):
            if self.flow.sources(call, register) == [self.flow.entry]:
                uses = self.flow.uses(self.flow.entry, register)
                is_unread = not uses.readers and uses.calls == [call]
                above = self.flow.sources(call, register + 1)
                is_passed_over = any(source.operands.written(register + 1) for source in above)
                if is_passed_over and (is_unread or is_indirect):
                    count = register + 1
        return count

    @cached_property
    def _has_high_scratch(self) -> bool:
        """Clang takes its temporaries from x8 on, so it writes a lower register only for a call or a result."""
        steps = self.flow.routine.steps
        named = {operand.number for step in steps for operand in (*step.operands.reads, *step.operands.writes)}
        return _CLANG_SCRATCH in named and not named >= set(ARGUMENT_REGISTERS)


def _wipes_canary(step: Step, register: int) -> bool:
    """GCC zeroes the register that held the stack's canary, right after it has stored or compared that."""
    if step.instruction.form != "mov x, #" or step.instruction.immediate or len(step.predecessors) != 1:
        return False
    (use,) = step.predecessors
    is_loaded = any(load.instruction.mnemonic == "ldr" and load.operands.written(register) for load in use.predecessors)
    is_used = use.instruction.mnemonic == "subs" or use.stack_offset(use.instruction.rn) is not None
    return is_loaded and is_used and use.operands.read(register) is not None


def _compares_canary(step: Step) -> bool:
    is_difference = step.instruction.mnemonic == "subs"
    return is_difference and any(_wipes_canary(following, step.instruction.rm) for following in step.successors)


def _takes_target(step: Step) -> bool:
    """GCC moves the target of a tail call to x16."""
    return step.instruction.form == "mov x, x" and step.instruction.rd == 16
