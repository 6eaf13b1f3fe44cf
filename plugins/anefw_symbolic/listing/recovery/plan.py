"""All that is decided about a routine before angr sees it."""

from collections.abc import Iterator
from functools import cached_property

from angr import sim_type

from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.index.effects import effect_of
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.evidence import VECTOR_ARGUMENTS
from anefw_symbolic.listing.recovery.formats import is_apples
from anefw_symbolic.listing.recovery.frame import SLOT, StackTransfer
from anefw_symbolic.listing.recovery.operands import V0, Operand
from anefw_symbolic.listing.recovery.results import further_results_of, result_of
from anefw_symbolic.listing.recovery.routine import Kind, Step
from anefw_symbolic.listing.recovery.signatures import Signatures

_FRAME_POINTER = 29
_RESULT_REGISTERS = (0, 1, *range(V0, V0 + 4))


class Plan:
    def __init__(self, signatures: Signatures, flow: Dataflow) -> None:
        self.signatures, self.flow = signatures, flow
        self.routine = flow.routine
        self.frame = signatures.frame(flow)
        self.calls = {call: signatures.arguments(flow, call) for call in flow.routine.calls}
        address = flow.routine.function.address
        self.declared = signatures.declared(address)
        self.is_whole = flow is signatures.flow(address)
        """False for the code that the function's entry does not lead to."""
        self.result = (
            self._declared_result() if self.declared and self.declared.prototype else result_of(signatures, address)
        )
        self.further_results = further_results_of(signatures, flow, self.result) if self.is_whole else []
        self.parameters = signatures.parameters(address) if self.is_whole else self._left_in_registers()

    def stack_parameters(self) -> Iterator[tuple[StackTransfer, int | None]]:
        """Each with its position among all parameters, or None if unread ones before it cannot be counted."""
        numbers = {one.number for one in self.parameters}
        is_counted = numbers >= set(ARGUMENT_REGISTERS) or numbers >= set(VECTOR_ARGUMENTS)
        is_packed = is_apples(self.routine.program.image)  # Others give each argument a whole slot.
        end = 0
        for rank, load in enumerate(self.frame.incoming if self.is_whole else ()):
            if is_packed:
                is_counted &= load.offset == end + -end % load.width
            else:
                is_counted &= load.offset % SLOT == 0
            end = load.offset + load.width
            before = rank if is_packed else load.offset // SLOT
            yield load, len(self.parameters) + before if is_counted else None

    def results(self, call: Step) -> list[Operand]:
        """The registers that a call sets, and that something then uses."""
        changed = (number for number in _RESULT_REGISTERS if not self.flow.survives(call, number))
        return [Operand(number, bits) for number in changed if (bits := self._bits_used(call, number))]

    def _bits_used(self, source: Step, register: int) -> int:
        uses = self.flow.uses(source, register)
        taken = [one for call in uses.calls for one in self.calls[call].registers]
        taken += [self.result, *self.further_results] if self.result and uses.returns else []
        return max([uses.bits(register), *(one.bits for one in taken if one.number == register)])

    @cached_property
    def switch_indexes(self) -> dict[Step, Step]:
        """For each switch, the load from its table. A switch whose cases are evenly spaced has none."""
        found = {}
        for switch in (step for step in self.routine.steps if step.kind is Kind.SWITCH):
            step = switch
            while len(step.predecessors) == 1 and (step := step.predecessors[0]).kind is Kind.PLAIN:
                effect = effect_of(step.instruction)
                if effect.action == "load" and effect.index is not None and _leads_to(step, switch):
                    found[switch] = step
                    break
        return found

    def case_values(self, switch: Step) -> list[int]:
        """Indexes into its table. With no table, it switches on the address itself."""
        if switch in self.switch_indexes:
            return list(range(len(switch.successors)))
        return [case.place.address for case in switch.successors]

    def _left_in_registers(self) -> list[Operand]:
        return [
            Operand(number, bits)
            for number in range(_FRAME_POINTER)
            if (bits := self._bits_used(self.flow.entry, number))
        ]

    def _declared_result(self) -> Operand | None:
        kind = self.declared.prototype.returnty if self.declared else None
        if kind is None or isinstance(kind, sim_type.SimTypeBottom):
            return None
        return Operand(V0 if isinstance(kind, sim_type.SimTypeFloat) else 0, min(kind.size or 64, 64))


def _leads_to(load: Step, switch: Step) -> bool:
    """Whether the jump's target is computed from what it loads."""
    carried = {load.operands.writes[0].number}
    step = load
    while (step := step.successors[0]) is not switch:
        written = {operand.number for operand in step.operands.writes}
        is_derived = any(operand.number in carried for operand in step.operands.reads)
        carried = carried | written if is_derived else carried - written
    return switch.instruction.rn in carried
