"""A routine's stack frame: saved registers, the arguments that it is given there, and those that it passes there."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from anefw.code import ARGUMENT_REGISTERS, CALLEE_SAVED, LINK
from anefw_symbolic.index.effects import effect_of
from anefw_symbolic.listing.recovery.dataflow import SAVED_VECTORS, Dataflow
from anefw_symbolic.listing.recovery.operands import Operand, registers_in
from anefw_symbolic.listing.recovery.routine import Kind, Step

SLOT = 8
_MOST_SLOTS = 32
_FRAME_POINTER = 29
_KEPT = (*CALLEE_SAVED, LINK, *SAVED_VECTORS)


class StackTransfer(NamedTuple):
    """A register on its way to or from the stack. The offset is from the stack pointer at the entry."""

    step: Step
    offset: int
    width: int
    register: Operand


def stack_transfers(step: Step, *, stores: bool) -> Iterator[StackTransfer]:
    effect = effect_of(step.instruction)
    base = step.stack_offset(effect.source)
    if effect.action == ("store" if stores else "load") and effect.index is None and base is not None:
        for position, register in enumerate(registers_in(step.instruction.operands.partition("[")[0])):
            yield StackTransfer(step, base + effect.amount + position * effect.width, effect.width, register)


class Frame:
    def __init__(self, flow: Dataflow) -> None:
        self._flow = flow
        self._steps = flow.routine.steps

    def is_save(self, step: Step) -> bool:
        """Whether it only stores registers that the caller expects back, or loads them again."""
        if effect_of(step.instruction).stored == (LINK,) and self._is_callers(step, LINK):
            return True  # Perhaps on a shadow stack.
        moved = [*stack_transfers(step, stores=True), *stack_transfers(step, stores=False)]
        return bool(moved) and all((one.offset, one.register.number) in self._saved for one in moved)

    def _is_callers(self, step: Step, register: int) -> bool:
        """In a loop, it may have been saved and loaded again before."""
        if register not in _KEPT:
            return False
        slots = {store.offset for store in stack_transfers(step, stores=True) if store.register.number == register}
        sources = self._flow.sources(step, register)
        reloads = [one for one in sources if any(load.offset in slots for load in stack_transfers(one, stores=False))]
        return [source for source in sources if source not in reloads] == [self._flow.entry]

    @cached_property
    def _saved(self) -> set[tuple[int, int]]:
        stores = (store for step in self._steps for store in stack_transfers(step, stores=True))
        return {(one.offset, one.register.number) for one in stores if self._is_callers(one.step, one.register.number)}

    @cached_property
    def incoming(self) -> list[StackTransfer]:
        """The first load of each argument that it is given on the stack."""
        loads = {load.offset: load for load in reversed(self._loads) if 0 <= load.offset < SLOT * _MOST_SLOTS}
        return [loads[offset] for offset in sorted(loads)]

    @cached_property
    def allocations(self) -> list[Step]:
        """The steps that move the stack pointer by an amount that is known only at run time, as `alloca` does."""
        return [step for step in self._steps if _allocates(step)]

    @property
    def has_variable_arguments(self) -> bool:
        return before_variable_arguments(self._flow, ARGUMENT_REGISTERS) < len(ARGUMENT_REGISTERS)

    def outgoing(self, call: Step) -> list[StackTransfer]:
        """The stores before a call that fill the bottom of the stack, and that nothing here reads back."""
        end = call.stack_offset()
        if end is None:
            return []
        stores = self._stores_before(call)
        found: list[StackTransfer] = []
        limit = min((offset for offset in self._local if offset >= end), default=0)
        while len(found) < _MOST_SLOTS:
            aligned = (end + -end % alignment for alignment in (1, 4, SLOT))
            store = next((stores[offset] for offset in aligned if offset in stores and offset < limit), None)
            if store is None:
                break
            found.append(store)
            end = store.offset + store.width
        return found

    def _stores_before(self, call: Step) -> dict[int, StackTransfer]:
        stores: dict[int, StackTransfer] = {}
        seen = set()
        pending = list(call.predecessors)
        while pending:
            step = pending.pop()
            if step not in seen and step.kind is not Kind.CALL:
                seen.add(step)
                pending += step.predecessors
                for store in stack_transfers(step, stores=True):
                    if not self.is_save(step):
                        stores.setdefault(store.offset, store)
        return stores

    @cached_property
    def _loads(self) -> list[StackTransfer]:
        return [load for step in self._steps for load in stack_transfers(step, stores=False)]

    @cached_property
    def _local(self) -> set[int]:
        """The offsets of what it reads, or gives the address of."""
        offsets = {load.offset for load in self._loads}
        for step in self._steps:
            effect = effect_of(step.instruction)
            given = [*(ARGUMENT_REGISTERS if step.kind is Kind.CALL else effect.stored)]
            if effect.action == "clobber" or effect.index is not None:
                given += [operand.number for operand in step.operands.reads]
            found = (step.stack_offset(number) for number in given if number != _FRAME_POINTER)
            offsets.update(offset for offset in found if offset is not None)
        return offsets


def _allocates(step: Step) -> bool:
    instruction = step.instruction
    if instruction.text.startswith("sub sp, sp, x"):
        return instruction.rm not in step.known
    is_move = instruction.text.startswith("mov sp, x") and instruction.rn != _FRAME_POINTER
    return is_move and step.stack_offset() is not None and instruction.rn not in step.known


def before_variable_arguments(flow: Dataflow, bank: range) -> int:
    """How many registers hold named arguments. `va_start` stores the others side by side, up to the last."""
    count = len(bank)
    expected = None
    for register in reversed(bank):
        readers = flow.uses(flow.entry, register).readers
        stores = stack_transfers(readers[0], stores=True) if len(readers) == 1 else ()
        store = next((one for one in stores if one.register.number == register), None)
        if store is None or store.width < SLOT or expected not in (None, store.offset):
            break
        count, expected = count - 1, store.offset - store.width
    # One register alone is more often the eighth argument, kept for later.
    return count if count < len(bank) - 1 else len(bank)
