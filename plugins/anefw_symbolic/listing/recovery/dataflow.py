"""Where a register's value comes from, and where it goes."""

from dataclasses import dataclass, field

from anefw.code import CALLEE_SAVED
from anefw_symbolic.listing.recovery.operands import V0
from anefw_symbolic.listing.recovery.routine import Kind, Routine, Step

SAVED_VECTORS = range(V0 + 8, V0 + 16)


@dataclass
class ValueUses:
    readers: list[Step] = field(default_factory=list)
    """The instructions that name the register."""
    calls: list[Step] = field(default_factory=list)
    """The first calls that it reaches, which may take it as an argument."""
    returns: list[Step] = field(default_factory=list)

    def bits(self, register: int) -> int:
        """The most that an instruction reads."""
        return max((operand.bits for step in self.readers if (operand := step.operands.read(register))), default=0)


class Dataflow:
    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.entry = routine.steps[0]
        self._uses: dict[tuple[Step, int], ValueUses] = {}

    def survives(self, call: Step, register: int) -> bool:
        if register in CALLEE_SAVED or register in SAVED_VECTORS:
            return True
        changed = self.routine.program.changed_by(self.routine.callee(call))
        return changed is not None and register not in changed

    def sources(self, step: Step, register: int) -> list[Step]:
        """The last to set it before a step, on each path: instructions, calls, or the entry."""
        found = []
        seen = set()
        pending = list(step.predecessors)
        while pending:
            before = pending.pop()
            if before in seen:
                continue
            seen.add(before)
            is_lost = before.kind is Kind.CALL and not self.survives(before, register)
            if is_lost or before is self.entry or before.operands.written(register):
                found.append(before)
            else:
                pending += before.predecessors
        return found

    def uses(self, source: Step, register: int) -> ValueUses:
        """Of the value that it has after a step."""
        if (source, register) not in self._uses:
            self._uses[source, register] = self._follow(source, register)
        return self._uses[source, register]

    def _follow(self, source: Step, register: int) -> ValueUses:
        uses = ValueUses()
        seen = set()
        pending = [(step, False) for step in source.successors]
        while pending:
            step, is_past_call = pending.pop()
            if (step, is_past_call) in seen:
                continue
            seen.add((step, is_past_call))
            if step.operands.read(register):
                uses.readers.append(step)
            if step.kind in (Kind.CALL, Kind.RETURN) and not is_past_call:
                (uses.calls if step.kind is Kind.CALL else uses.returns).append(step)
            is_call = step.kind is Kind.CALL
            if self.survives(step, register) if is_call else not step.operands.written(register):
                pending += [(following, is_past_call or is_call) for following in step.successors]
        return uses
