"""Apply one instruction to a state. The survey and the analyses that share its engine do so through `Stepper`.

    ldr w9, [x8, #4]     with x8 = load(arg0 + 8)     leaves     x9 = load(load(arg0 + 8) + 4)

The stepper owns registers, flags and the stack. A subclass decides what other memory holds and where control goes.
"""

from abc import ABC, abstractmethod

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw_symbolic.engine.algebra import widened
from anefw_symbolic.engine.lifter import effects
from anefw_symbolic.engine.state import State, bounded, stack_offset
from anefw_symbolic.engine.terms import Value, term

# x0 to x7, and x8, which points to a result that is too large for registers.
_POINTER_ARGUMENTS = 9


class Stepper(ABC):
    def __init__(self, image: CodeImage) -> None:
        self.image = image

    @abstractmethod
    def load(self, site: int, address: Value, width: int) -> Value:
        """What the instruction at `site` reads from memory that is not a known stack slot."""

    @abstractmethod
    def store(self, site: int, address: Value, width: int, value: Value) -> None:
        """Told of each write that is not to the stack."""

    @abstractmethod
    def skipped(self, site: int) -> None:
        """Told of each instruction whose effect is not known."""

    def step(self, state: State, site: int, instruction: Instruction) -> Value | None:
        """Apply an instruction, but for its effect on control. Return the condition on which it branches or selects."""
        registers = state.registers
        pool = instruction.literal(site)
        named = self.image.read_integer(pool.start, len(pool)) if pool else instruction.named_address(site)
        does = None if pool or named is not None else effects(instruction.word)
        if does is None:
            if not pool and named is None:
                self.skipped(site)
            for output in instruction.outputs:
                registers[output] = term("unknown", info=site) if named is None else named
            return None
        slots = [*registers, term("unknown", info=site) if does.uses_unknown else 0]
        for formula, width in does.loads:
            address = formula(slots)
            offset = stack_offset(address)
            known = None if offset is None else state.load(offset, width)
            slots.append(self.load(site, address, width) if known is None else known)
        for formula, width, stored in does.stores:
            address = formula(slots)
            if (offset := stack_offset(address)) is None:
                self.store(site, address, width, stored(slots))
            else:
                state.store(offset, width, bounded(stored(slots), site))
        for slot, formula in does.puts:
            registers[slot] = bounded(widened(formula(slots)), site)
        return does.condition(slots) if does.condition else None

    def step_over_call(self, state: State, site: int, target: Value, result: Value | None = None) -> None:
        """Other registers are kept: correct code reads one only if it knows that the callee spares it."""
        for argument in state.registers[:_POINTER_ARGUMENTS]:
            if (offset := stack_offset(argument)) is not None:
                state.expose(offset)
        state.registers[0] = term("result", (target,), site) if result is None else result
