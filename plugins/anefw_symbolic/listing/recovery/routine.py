"""The code that runs for a function, as a graph of single instructions.

It holds all that control reaches before a return or a tail call: also cold parts that lie elsewhere, and outlined
pieces, once for each call to them. A tail call is a call and a return.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from anefw import Function
from anefw.arm64 import NOP, SP, Flow, Instruction, decode
from anefw_symbolic.index.effects import effect_of
from anefw_symbolic.index.registers import STEPS, Registers
from anefw_symbolic.index.values import STACK, Value
from anefw_symbolic.instructions import instruction_at, is_table_jump, read_code
from anefw_symbolic.listing.recovery.operands import Operands, operands_of
from anefw_symbolic.listing.recovery.program import Program

_FRAME_POINTER = 29


class Kind(Enum):
    PLAIN = auto()
    CALL = auto()
    RETURN = auto()
    BRANCH = auto()
    """Its first successor is for when the condition holds."""
    OUTSIDE_TEST = auto()
    """A branch on something that the code does not compute, such as a patch at boot."""
    SWITCH = auto()
    TRAP = auto()
    EXIT = auto()
    """A jump to code that is not in this routine, and is no call."""


class StepAddress(NamedTuple):
    """Places sort in the order of the code, with an outlined piece at the call to it."""

    site: int
    """The instruction itself, or the call to the outlined piece that holds it."""
    inner: int | None = None
    """The instruction in that piece."""
    part: int = 0
    """Tells apart the steps that one instruction makes."""

    def order(self) -> tuple[int, int, int]:
        return self.site, self.inner or 0, self.part

    @property
    def address(self) -> int:
        return self.site if self.inner is None else self.inner

    def at(self, address: int) -> StepAddress:
        return StepAddress(address) if self.inner is None else StepAddress(self.site, address)


_CALL, _RETURN, _ENTRY = 1, 2, -1


@dataclass(eq=False, repr=False)
class Step:
    place: StepAddress
    instruction: Instruction
    known: dict[int, Value]
    """The registers whose values are the same on every path here."""
    kind: Kind = Kind.PLAIN
    target: int | None = None
    """Of a direct call or an exit."""
    test: str = ""
    successors: list[Step] = field(default_factory=list)
    """A switch has one for each entry of its table."""
    predecessors: list[Step] = field(default_factory=list)

    @property
    def operands(self) -> Operands:
        return operands_of(self.instruction)

    def stack_offset(self, register: int = SP) -> int | None:
        """From the stack pointer at the function's entry."""
        value = self.known.get(register)
        return value.offset if value and value.base == STACK else None


class Routine:
    """`steps` are in the order of the code, and the first is the entry."""

    def __init__(self, program: Program, function: Function, main: Routine | None = None) -> None:
        """With `main`, it is the rest of the function: the code that `main` does not reach."""
        self.program, self.function = program, function
        self.outlined: set[int] = set()
        self._taken: Container[int] = {step.place.address for step in main.steps} if main else ()
        self._steps: dict[StepAddress, Step] = {}
        self._exits: dict[Step, list[StepAddress]] = {}
        self._registers = Registers(program.image, {}, has_private_frame=False)
        entry = Step(StepAddress(function.address, part=_ENTRY), decode(NOP), {})
        roots = self._explore_rest(main) if main else [self._explore(StepAddress(function.address), {SP: Value(STACK)})]
        for step, places in self._exits.items():
            step.successors = [self._steps[place] for place in places]
        opening = [entry, *map(_entered_at, roots[:-1])]
        for step, following in pairwise([*opening, *roots[-1:]]):
            step.successors.append(following)
        own = sorted(self._steps.values(), key=lambda step: (step.place.site < function.address, step.place.order()))
        self.steps: list[Step] = opening + own
        for step in self.steps:
            for successor in dict.fromkeys(step.successors):
                successor.predecessors.append(step)

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind is Kind.CALL]

    def callee(self, call: Step) -> int | None:
        """Past any stub. That of an indirect call is known if its register holds a constant."""
        value = call.known.get(call.instruction.rn)
        address = value.address if call.target is None and value else call.target
        return None if address is None else self.program.target(address)

    def reached_by(self, call: Step) -> int | None:
        """The callee, or else what the index finds in the vtable or the table that the call goes through."""
        callee = self.callee(call)
        resolved = self.program.resolved.get(call.place.address)
        return resolved.callee if callee is None and resolved else callee

    def known_after(self, step: Step) -> dict[int, Value]:
        self._registers.start(step.known, path=0)
        if step.kind is Kind.CALL:
            self._registers.after_call(step.place.address)
        elif step.instruction.flow is Flow.NEXT:
            effect = effect_of(step.instruction)
            STEPS[effect.action](self._registers, effect, step.place.address)
        # Bases from 0 on stand for unknown pointers, which are of no use here.
        return {register: value for register, value in self._registers.values.items() if value.base < 0}

    def _explore_rest(self, main: Routine) -> list[Step]:
        """Such code, a landing pad for one, runs in the frame that the function has at its calls."""
        deepest = min(main.calls or main.steps, key=lambda step: step.stack_offset() or 0)
        frame = {number: deepest.known[number] for number in (SP, _FRAME_POINTER) if number in deepest.known}
        start = self.function.address
        roots = []
        code = read_code(self.program.image, start, self.function.size)
        pools = (instruction.literal(start + 4 * index) for index, instruction in enumerate(code))
        data = {address for pool in pools if pool for address in pool}
        for address, instruction in zip(range(start, start + 4 * len(code), 4), code, strict=True):
            is_filler = instruction.word == NOP or instruction.flow in (Flow.INVALID, Flow.TRAP) or address in data
            if not is_filler and address not in self._taken and StepAddress(address) not in self._steps:
                roots.append(self._explore(StepAddress(address), frame))
        return roots

    def _explore(self, root: StepAddress, known: dict[int, Value]) -> Step:
        pending: list[tuple[tuple[int, int, int], int, Step]] = []

        def reach(place: StepAddress, known: dict[int, Value]) -> None:
            step = self._steps.get(place)
            if step is None:
                step = self._steps[place] = Step(place, instruction_at(self.program.image, place.address), known)
                self._exits[step] = list(self._classify(step))
            elif step.known.items() <= known.items():
                return
            step.known = dict(step.known.items() & known.items())
            heappush(pending, (place.order(), id(step), step))

        reach(root, known)
        while pending:
            step = heappop(pending)[-1]
            after = self.known_after(step)
            for place in self._exits[step]:
                reach(place, after)
        return self._steps[root]

    def _classify(self, step: Step) -> Iterator[StepAddress]:
        """Give a new step its kind, and say where control goes from it."""
        place, flow = step.place, step.instruction.flow
        target = place.address + step.instruction.distance
        following = place.at(place.address + 4)
        if place.part == _RETURN:
            step.kind, step.instruction = Kind.RETURN, decode(NOP)
        elif place.part == _CALL:
            step.instruction = decode(NOP)
            yield from self._tail_call(step, following.address if flow is Flow.NEXT else target)
        elif place.inner is None and place.address in self._taken:
            step.kind, step.target, step.instruction = Kind.EXIT, place.address, decode(NOP)
        elif patch := self.program.patched_branches.get(place.address):
            step.kind, step.test = Kind.OUTSIDE_TEST, patch[1]
            yield from (place.at(patch[0]), following)
        elif flow is Flow.NEXT:
            yield place._replace(part=_CALL) if self._is_tail_call(step, following.address) else following
        elif flow is Flow.BRANCH and target == place.address:  # `readl` ends in such a branch, which is never taken.
            yield following
        elif flow is Flow.BRANCH:
            step.kind = Kind.BRANCH
            yield from (self._jump(step, target), following)
        elif flow is Flow.JUMP:
            yield self._jump(step, target)
        elif flow is Flow.CALL and place.inner is None and self.program.is_outlined(target):
            self.outlined.add(target)
            yield StepAddress(place.site, target)
        elif flow in (Flow.CALL, Flow.INDIRECT_CALL):
            step.kind, step.target = Kind.CALL, target if flow is Flow.CALL else None
            is_leaf = self.program.changed_by(self.callee(step)) is not None
            if self._comes_back(step) and (is_leaf or not self._ends_function(place.address)):
                yield following
        elif flow is Flow.INDIRECT_JUMP:
            yield from self._indirect_jump(step)
        elif flow is Flow.RETURN and place.inner is not None:
            yield StepAddress(place.site + 4)
        elif flow is Flow.RETURN:
            step.kind = Kind.RETURN
        else:
            step.kind = Kind.TRAP
            if self.program.traps.get(place.address):
                yield following

    def _jump(self, step: Step, target: int) -> StepAddress:
        if target in self.program.functions and target != self.function.address and self._is_outlined_tail(target):
            self.outlined.add(target)
        elif self._is_tail_call(step, target):
            return step.place._replace(part=_CALL)
        return step.place.at(target)

    def _is_outlined_tail(self, target: int) -> bool:
        return self.program.functions[target].found_by != "gap" and self.program.is_outlined(target)

    def _is_tail_call(self, step: Step, target: int) -> bool:
        """A jump with the frame still in place goes to a cold part of the same function."""
        if not self._starts_function(target) or target == self.function.address:
            return False
        function = self.program.functions.get(target)
        if function is None or target in self.program.image.stubs or step.place.inner is not None:
            return True
        return not step.stack_offset() and not function.name.endswith(".cold") and function.found_by != "gap"

    def _ends_function(self, address: int) -> bool:
        """Whether only padding lies between it and the next function."""
        address += 4
        while not self._starts_function(address) and instruction_at(self.program.image, address).word == NOP:
            address += 4
        return self._starts_function(address)

    def _starts_function(self, address: int) -> bool:
        """Or is no code of this image."""
        section = self.program.image.section_at(address)
        return address in self.program.functions or section is None or not section.executable

    def _tail_call(self, step: Step, target: int | None) -> Iterator[StepAddress]:
        step.kind, step.target = Kind.CALL, target
        if self._comes_back(step):
            yield step.place._replace(part=_RETURN) if step.place.inner is None else StepAddress(step.place.site + 4)

    def _comes_back(self, call: Step) -> bool:
        return call.target is None or self.program.target(call.target) not in self.program.dead_ends

    def _indirect_jump(self, step: Step) -> Iterator[StepAddress]:
        address = step.place.address
        holder = self.program.function_at(address)
        code = read_code(self.program.image, holder.address, holder.size) if holder else ()
        is_computed = holder is not None and is_table_jump(code, (address - holder.address) // 4)
        if step.place.inner is not None or not (is_computed or step.stack_offset()):
            yield from self._tail_call(step, None)
        elif holder and (entries := self.program.tables(holder).get(address)):
            step.kind = Kind.SWITCH
            yield from map(StepAddress, entries)
        else:
            step.kind = Kind.EXIT


def _entered_at(root: Step) -> Step:
    return Step(
        root.place._replace(part=_ENTRY), decode(NOP), {}, Kind.OUTSIDE_TEST, test="entered_at", successors=[root]
    )
