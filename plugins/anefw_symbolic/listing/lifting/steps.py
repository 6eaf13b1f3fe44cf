"""The statements of one step, apart from where control goes after it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from anefw.arm64 import Flow, decode, plain_equivalent, without_protection
from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.index.effects import effect_of
from anefw_symbolic.index.values import IMAGE, PAGE, STACK
from anefw_symbolic.instructions import SYSTEM_CALLS
from anefw_symbolic.listing.lifting import conditions
from anefw_symbolic.listing.lifting.ail import STACK_ARGUMENTS, SWITCH_INDEX, Ail, Expression, Statement
from anefw_symbolic.listing.lifting.intrinsics import further_results, intrinsic
from anefw_symbolic.listing.lifting.plain import is_plain, lifted, shifted
from anefw_symbolic.listing.recovery.evidence import RESULT_ADDRESS, Evidence
from anefw_symbolic.listing.recovery.frame import StackTransfer, stack_transfers
from anefw_symbolic.listing.recovery.operands import ZERO, Operand
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.routine import Kind, Step

_HAVE_PLAIN_TWINS = ("ldraa", "ldrab", "ldnp", "stnp", "prf")
_SILENT = ("nop", "bti", "hint", "csdb")


class StepLifter:
    def __init__(self, ail: Ail, plan: Plan) -> None:
        self._ail, self._plan = ail, plan
        self._positions = {step: position for position, step in enumerate(plan.routine.steps)}
        self._flow, self._image = plan.flow, plan.flow.routine.program.image
        self.addresses: set[int] = set()
        """The constants that are known to be addresses."""

    def statements(self, step: Step) -> list[Statement]:
        return [*self._before(step), *self._own(step)]

    def _own(self, step: Step) -> list[Statement]:
        instruction = step.instruction
        if step.kind is Kind.CALL:
            return list(self._call(step))
        if step.kind is Kind.TRAP:
            return list(intrinsic(self._ail, instruction))
        as_plain = plain_equivalent if instruction.mnemonic.startswith(_HAVE_PLAIN_TWINS) else without_protection
        instruction = decode(as_plain(instruction.word))
        if step.kind is not Kind.PLAIN or instruction.flow is not Flow.NEXT or instruction.mnemonic in _SILENT:
            return []
        if self._plan.frame.is_save(step) or self._only_passes_arguments(step):
            return list(self._constants(step, step.operands.writes))
        if step in self._plan.switch_indexes.values():  # The switch stands for what it reads.
            return [self._ail.put(step.operands.writes[0].number, self._ail.number(0))]
        results = [result for result in step.operands.writes if result.number != ZERO]
        self.addresses.update(self._accessed(step))
        constants = [] if effect_of(instruction).action == "store" else list(self._constants(step, results))
        if constants and len(constants) == len(results):
            return constants
        if conditions.is_conditional(instruction):
            return list(conditions.conditional(self._ail, step))
        if results and (value := shifted(self._ail, instruction)) is not None:
            return [self._ail.put(results[0].number, value)]
        if is_plain(instruction):
            return [*lifted(self._ail, instruction), *conditions.after_arithmetic(self._ail, step)]
        is_call = instruction.mnemonic in SYSTEM_CALLS
        unnamed = Evidence(self._flow).counts(step, ARGUMENT_REGISTERS).likely if is_call else 0
        return list(intrinsic(self._ail, instruction, [Operand(number) for number in range(unnamed)]))

    def _before(self, step: Step) -> Iterator[Statement]:
        """angr is told each address on the stack where it is used, and need not follow the stack pointer."""
        ail = self._ail
        for operand in dict.fromkeys(step.operands.reads):
            if (offset := step.stack_offset(operand.number)) is not None:
                yield ail.put(operand.number, ail.stack_address(offset))
        for store in stack_transfers(step, stores=True):
            if store.offset in self._argument_slots:
                yield ail.put(self._argument_slots[store.offset], ail.get(_as_passed(store)))
        if step in self._plan.switch_indexes.values():
            yield ail.put(SWITCH_INDEX, ail.get(step.operands.reads[-1]))

    def _constants(self, step: Step, results: Sequence[Operand]) -> Iterator[Statement]:
        """Of the results, those that are addresses, or are read from memory that cannot change."""
        known = self._flow.routine.known_after(step)
        for result in results:
            value = known.get(result.number)
            if value and value.base == STACK:
                yield self._ail.put(result.number, self._ail.stack_address(value.offset))
            elif value and value.base in (IMAGE, PAGE):
                self.addresses.update([value.offset] if value.base == IMAGE else [])
                yield self._ail.put(result.number, self._ail.number(value.offset))
            elif len(results) == 1 and (read := self._fixed_read(step, result)) is not None:
                yield self._ail.put(result.number, read)

    def _accessed(self, step: Step) -> list[int]:
        """The fixed address of each register that it loads or stores."""
        effect = effect_of(step.instruction)
        base = step.known.get(effect.source)
        if effect.action == "literal":
            return [step.place.address + effect.amount]
        if effect.action in ("load", "store") and base and base.base in (IMAGE, PAGE):
            count = len(effect.stored or effect.results)
            return [base.offset + effect.amount + position * effect.width for position in range(count)]
        return []

    def _fixed_read(self, step: Step, result: Operand) -> Expression | None:
        """The value of a constant in the image. A literal that may change is a load, whose address VEX cannot know."""
        ail = self._ail
        effect = effect_of(step.instruction)
        if effect.index is not None or not step.instruction.mnemonic.startswith(("ldr", "ldur")):
            return None
        for address in self._accessed(step):
            section = self._image.section_at(address)
            value = self._image.read_integer(address, effect.width)
            if section and not section.writable and value is not None:
                read = ail.number(value, 8 * effect.width)
                if address in self._image.pointers or value in self._image.imports:
                    self.addresses.add(value)
            elif effect.action == "literal":
                read = ail.call("load", [ail.number(address)], 8 * effect.width)
            else:
                break
            return ail.resized(read, result.bits, signed=step.instruction.mnemonic.startswith(("ldrs", "ldurs")))
        return None

    def _only_passes_arguments(self, step: Step) -> bool:
        stores = list(stack_transfers(step, stores=True))
        return bool(stores) and all(store.offset in self._argument_slots for store in stores)

    @cached_property
    def _argument_slots(self) -> dict[int, int]:
        """The spare register that stands for each place on the stack where an argument is passed."""
        offsets = sorted({store.offset for call in self._plan.calls.values() for store in call.stack})
        return {offset: STACK_ARGUMENTS + position for position, offset in enumerate(offsets)}

    def _call(self, step: Step) -> Iterator[Statement]:
        ail, planned = self._ail, self._plan.calls[step]
        arguments = [self._argument(step, register) for register in planned.registers]
        arguments += [ail.get(Operand(self._argument_slots[one.offset], _as_passed(one).bits)) for one in planned.stack]
        if self._flow.routine.callee(step) is None:
            arguments.insert(0, ail.whole(step.instruction.rn))
        results = self._plan.results(step)
        yield ail.effect(f"call {self._positions[step]}", arguments, results[0] if results else None)
        yield from further_results(ail, results[1:])

    def _argument(self, call: Step, register: Operand) -> Expression:
        offset = call.stack_offset(register.number)
        value = self._ail.get(register) if offset is None else self._ail.stack_address(offset)
        return self._ail.pure("result_in", [value], 64) if register.number == RESULT_ADDRESS else value


def _as_passed(store: StackTransfer) -> Operand:
    return store.register._replace(bits=min(store.register.bits, 64))
