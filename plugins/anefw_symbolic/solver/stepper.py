"""Take a path one block further, and follow its calls."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from anefw import CodeImage
from anefw.arm64 import CALLS, NOP, SP, Flow, Instruction, SystemRegister, plain_equivalent, without_authentication
from anefw.code import CALLEE_SAVED, LINK, PointerPath
from anefw_symbolic.instructions import instruction_at
from anefw_symbolic.solver.engine import Successor, shared_engine
from anefw_symbolic.solver.formulas import UNDEFINED, Formula, angr, claripy, constant, known
from anefw_symbolic.solver.memory import SymbolicMemory
from anefw_symbolic.solver.paths import HandlerPath, SolverFrame
from anefw_symbolic.solver.questions import solutions
from anefw_symbolic.solver.registers import SymbolicRegisters
from anefw_symbolic.solver.unknowns import ValuePath
from anefw_symbolic.strings import string_at

_LONGEST_BLOCK = 64
_MOST_TARGETS = 64
_DEEPEST_CALL = 32
_DEEPEST_RECURSION = 3
"""In firmware that has not booted, an assertion may fail in the code that reports assertions, for ever."""
_LONGEST_COPY = 0x1000
_PRESERVED = (*(f"x{number}" for number in CALLEE_SAVED), "sp")
_LEAVES_THE_CODE = ("svc", "hvc", "smc", "eret", "eretaa", "eretab")
_SP_EL0 = SystemRegister(3, 0, 4, 1, 0)
_TIMERS = 14
"""The CRn of the system registers that count time."""
_FORMAT = re.compile(r"%[-#0-9.lhz]*[diuxXscp]|\n$")
_COPIES = re.compile(r"_*mem(cpy|move|set)(_chk)?")


class Exit(NamedTuple):
    path: HandlerPath
    condition: Formula


class _Logging(Exception):
    """A function has begun to read the format that it was given."""

    def __init__(self, depth: int) -> None:
        self.depth = depth


class LiftedCode:
    """An image's blocks, as angr lifts them."""

    def __init__(self, image: CodeImage, dead_ends: frozenset[int]) -> None:
        self.image = image
        self.dead_ends = dead_ends
        self.engine = shared_engine()
        self._blocks: dict[int, tuple[list[Instruction], Any]] = {}

    def block(self, address: int) -> tuple[list[Instruction], Any]:
        """It ends before an instruction that `BlockStepper` runs itself, and so may be empty."""
        if address not in self._blocks:
            code: list[Instruction] = []
            while len(code) < _LONGEST_BLOCK and (not code or code[-1].flow is Flow.NEXT):
                if _is_special(instruction := instruction_at(self.image, address + 4 * len(code))):
                    break
                code.append(instruction)
            data = b"".join(_liftable(one).to_bytes(4, "little") for one in code)
            lifted = self.engine.lift_vex(addr=address, arch=self.engine.arch, insn_bytes=data) if code else None
            self._blocks[address] = code[: lifted.size // 4] if lifted else [], lifted
        return self._blocks[address]


class BlockStepper:
    def __init__(self, code: LiftedCode, memory: SymbolicMemory) -> None:
        self._code, self._image, self._memory = code, code.image, memory

    def step(self, path: HandlerPath) -> list[Exit]:
        """Where it can go, each with its condition. A path that has ended has an `ending`."""
        address = self._memory.snapshot.physical(path.address)
        if path.frames and path.frames[-1].returns_to == address:
            path.frames = path.frames[:-1]
        section = self._image.section_at(address)
        if address in self._image.imports and address in self._code.dead_ends:
            path.end("stopped")
        elif address in self._image.imports or address in self._memory.snapshot.fresh:
            self._call_outside(path, address)
        elif _is_too_deep(path.frames):
            path.end("lost", f"its calls nest too deep at {address:#x}")
        elif section is None or not section.executable:
            path.end("lost", f"it goes to {address:#x}, where the analysis cannot follow")
        elif path.site(address) in path.unbranched:
            path.end("stopped")
        else:
            path.unbranched |= {path.site(address)}
            code, block = self._code.block(address)
            if code:
                return self._run_block(path, address, code, block)
            self._run_special(path, address)
        return [Exit(path, claripy.true())]

    def _run_block(self, path: HandlerPath, address: int, code: list[Instruction], block: Any) -> list[Exit]:
        engine, last = self._code.engine, address + 4 * len(code) - 4
        engine.load, engine.store = partial(self._load, path, Counter()), partial(self._memory.store, path)
        try:
            successors = engine.run(block, path.registers)
        except _Logging as logging:
            self._return_from(path, logging.depth)
            return [Exit(path, claripy.true())]
        except (angr.errors.SimError, *UNDEFINED) as error:
            return [Exit(path.end("lost", f"angr cannot run the block at {address:#x}: {error}"), claripy.true())]
        if code[-1].flow is Flow.BRANCH:
            path.unbranched = frozenset()
        else:  # An alignment check adds its own condition to the one way out of a block that does not branch.
            successors = [successor._replace(guard=claripy.true()) for successor in successors]
        exits = [way for successor in successors for way in self._targets(path, successor)]
        paths = [path.branch(registers) for registers, _, _ in exits[1:]]
        for one, (registers, target, _) in zip([path, *paths], exits, strict=False):
            one.registers = registers
            one.address = target
            if code[-1].flow in CALLS:
                self._enter(one, last + 4)
            elif code[-1].flow is Flow.JUMP and one.frames and (texts := self._texts(one)):
                # A tail call. Outlined code often puts the arguments in place, and then jumps.
                one.frames = (*one.frames[:-1], one.frames[-1]._replace(texts=texts))
        return [Exit(one, condition) for one, (_, _, condition) in zip([path, *paths], exits, strict=False)]

    def _targets(self, path: HandlerPath, successor: Successor) -> Iterator[tuple[SymbolicRegisters, int, Formula]]:
        registers, target, guard = successor
        target = self._memory.resolved(path, target)
        if (address := known(target)) is not None:
            yield registers, address, guard
            return
        addresses = solutions(target, path.constraints, _MOST_TARGETS)
        if addresses is None:
            yield registers, -1 % (1 << 64), guard
            return
        for address in addresses:
            yield registers.copy(), address, target == address

    def _load(self, path: HandlerPath, turns: Counter[int], pc: int, address: Formula, width: int) -> Formula:
        """Logging changes nothing that the host sees, and costs steps for each letter. So it is skipped."""
        place = known(address)
        for depth in reversed(range(len(path.frames))):
            if place in path.frames[depth].texts and _FORMAT.search(string_at(self._image, place or 0) or ""):
                raise _Logging(depth)
        turns[pc] += 1
        return self._memory.load(path, pc, address, width, turns[pc] - 1)

    def _enter(self, path: HandlerPath, returns_to: int) -> None:
        saved = {name: path.registers[name] for name in _PRESERVED}
        path.frames += (SolverFrame(returns_to, self._texts(path), saved),)

    def _texts(self, path: HandlerPath) -> tuple[int, ...]:
        """Note the strings among the first arguments, and give their addresses."""
        arguments = (known(path.registers[f"x{number}"]) for number in range(4))
        constants = (at for at in arguments if at and self._is_data(at))
        found = {at: text for at in constants if (text := string_at(self._image, at))}
        path.texts += tuple(found.values())
        return tuple(found)

    def _is_data(self, address: int) -> bool:
        """A small number can be the address of two printable bytes of an instruction."""
        section = self._image.section_at(address)
        is_inside_code = section and section.executable and self._image.read_integer(address - 1, 1)
        return self._memory.snapshot.is_constant(address) and not is_inside_code

    def _return_from(self, path: HandlerPath, depth: int) -> None:
        frame, path.frames = path.frames[depth], path.frames[:depth]
        for name, value in {**frame.saved, "x0": constant(0)}.items():
            path.registers[name] = value
        path.address = frame.returns_to

    def _run_special(self, path: HandlerPath, address: int) -> None:
        instruction = instruction_at(self._image, address)
        path.address += 4
        if instruction.flow is Flow.TRAP:
            path.end("stopped")
        elif not instruction.reads_system_register:
            path.end("lost", f"it reaches `{instruction.text or f'{instruction.word:#010x}'}` at {address:#x}")
        elif instruction.rd != SP:
            path.registers[f"x{instruction.rd}"] = self._system_register(path, instruction)

    def _system_register(self, path: HandlerPath, instruction: Instruction) -> Formula:
        register, name = instruction.system_register, instruction.operands.partition(", ")[2]
        if register.crn == _TIMERS:
            return self._memory.unknowns.get("device", path.next_from(name), 8, name).symbol
        return constant(self._memory.snapshot.registers.get("sp_el0" if register == _SP_EL0 else str(register), 0))

    def _call_outside(self, path: HandlerPath, address: int) -> None:
        """Its result is an unknown that holds what the emulator would give: a fresh pointer, which as an int is 0."""
        registers = path.registers
        unknowns = self._memory.unknowns
        name = self._image.imports.get(address)
        if name and (copying := _COPIES.fullmatch(name)):
            self._copy(path, fills=copying[1] == "set")
        else:
            callee = None if name else unknowns.pointer_origin(address)
            origin = ValuePath(PointerPath.result(name or ""), callee)
            pointer = constant(unknowns.fresh_pointer(origin))
            registers["x0"] = unknowns.get("state", path.next_from(f"{address:x}"), 8, origin, pointer).symbol
        path.address = known(registers[f"x{LINK}"]) or 0

    def _copy(self, path: HandlerPath, *, fills: bool) -> None:
        registers = path.registers
        size = min(known(self._memory.resolved(path, registers["x2"])) or 0, _LONGEST_COPY)
        for start in range(0, size, 8):
            width = min(size - start, 8)
            if fills:
                value = claripy.Concat(*[registers["x1"][7:0]] * width)
            else:
                value = self._memory.load(path, -1, registers["x1"] + start, width, turn=start)
            self._memory.store(path, -1, registers["x0"] + start, value)


def _is_too_deep(frames: tuple[SolverFrame, ...]) -> bool:
    recursion = sum(frame.returns_to == frames[-1].returns_to for frame in frames)
    return len(frames) > _DEEPEST_CALL or recursion > _DEEPEST_RECURSION


def _is_special(instruction: Instruction) -> bool:
    is_unknown = instruction.flow in (Flow.TRAP, Flow.INVALID) or instruction.mnemonic in _LEAVES_THE_CODE
    return is_unknown or instruction.reads_system_register


def _liftable(instruction: Instruction) -> int:
    """Barriers, hints and writes to system registers do nothing here, and an atomic access only loads."""
    if instruction.is_system:
        return NOP
    word = without_authentication(instruction.word)
    return plain_equivalent(word) if instruction.flow is Flow.NEXT else word
