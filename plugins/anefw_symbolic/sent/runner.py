"""Run a function up to its calls of a sender, and see what the message holds at each.

The survey's engine merges all paths and follows only small callees. This one follows every helper that is given the
message, and keeps paths apart while their messages start differently:

    if (build(&message, session))       one path returns an error, with the message blank
        return;                         and ends here
    send(device, &message);             so only the other is seen here

Where the messages lie is known only after a first run. So runs are repeated until one learns nothing new.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from anefw import Function
from anefw.arm64 import CALLS, SP, Flow, Instruction
from anefw.code import ARGUMENT_REGISTERS, CALLEE_SAVED
from anefw_symbolic.engine.algebra import BINARY, binary, fold, linear
from anefw_symbolic.engine.budget import OutOfSteps
from anefw_symbolic.engine.graph import Block, Graph
from anefw_symbolic.engine.lifter import effects
from anefw_symbolic.engine.runs import straight_run
from anefw_symbolic.engine.state import State, stack_offset
from anefw_symbolic.engine.stepper import Stepper
from anefw_symbolic.engine.terms import STACK, Term, Value, load, options, term, walk
from anefw_symbolic.instructions import is_table_jump, read_code
from anefw_symbolic.sent.memory import MAX_LENGTH, UNKNOWN, BufferAddress, BufferMemory, Bytes
from anefw_symbolic.sent.outline import Parameter
from anefw_symbolic.sent.senders import MAX_WRAPPERS, CallGraph
from anefw_symbolic.sent.vectors import VectorMove, set_vector

# Venus's largest helper, a switch over a hundred properties, gives messages of about a dozen lengths.
_MAX_PATHS = 24
_MAX_RUNS = 6
_MAX_DEPTH = MAX_WRAPPERS + 3
# In bytes. A helper that fills in a global is given no pointer to it, and is seldom longer than this.
_SMALL_HELPER = 64 * 4
# Copying or merging so many bytes of memory costs about as much as one instruction.
_BYTES_PER_STEP = 64
# Such imports are given a finished message, to print it or to make it visible to a device.
_ONLY_READS = re.compile(r"print|dump|_dev_(err|warn|info|dbg)|dma_(map|sync)|cache|virt_to_phys")
# A wrapper often takes a lock first, while its message is still in an argument's register.
_LOCKS = re.compile(r"(mutex|spin)_(try|un)?lock")


class WrapperCall(NamedTuple):
    """A call on the way to the sender."""

    function: int
    site: int
    callee: int


class Send(NamedTuple):
    frames: tuple[WrapperCall, ...]
    """From the function that was run, down to the call of the sender."""
    pointer: Value
    arguments: tuple[Value, ...]
    data: Bytes
    given: int
    """How many of the arguments were set for this call. The others may be left over from an earlier one."""


@dataclass(slots=True)
class _SenderPath(State):
    """Its `stack` stays empty: all that is stored is in `memory`."""

    memory: BufferMemory
    arguments: frozenset[int]
    """The registers that were set since the last call. What the others hold is not meant for the next one."""

    def load(self, offset: int, width: int) -> Value | None:
        return self.memory.read(BufferAddress(STACK, offset), width)

    def store(self, offset: int, width: int, value: Value) -> None:
        self.memory.write(BufferAddress(STACK, offset), width, value)

    def given(self) -> list[Value]:
        count = next((number for number in ARGUMENT_REGISTERS[1:] if number not in self.arguments), None)
        return self.registers[: count or len(ARGUMENT_REGISTERS)]


class SenderCode:
    """The functions of an image, cut into blocks when they are first run."""

    def __init__(self, calls: CallGraph, functions: Mapping[int, Function], dead_ends: Container[int]) -> None:
        self.calls = calls
        self.image = calls.image
        self.functions = functions
        self._dead_ends = dead_ends
        self._graphs: dict[int, Graph] = {}
        self._outlined: dict[int, bool] = {}

    def graph(self, address: int) -> Graph:
        if address not in self._graphs:
            function = self.functions[address]
            code = read_code(self.image, address, function.size)
            jumps = [index for index, instruction in enumerate(code) if instruction.flow is Flow.INDIRECT_JUMP]
            graph = self._graphs[address] = Graph(self.image, function, {}, self._dead_ends)
            graph.connect_unreached({address + 4 * index for index in jumps if is_table_jump(code, index)})
        return self._graphs[address]

    def is_outlined(self, address: int) -> bool:
        if address not in self._outlined:
            run = straight_run(self.image, address, self.functions)
            self._outlined[address] = run is not None and run.is_outlined
        return self._outlined[address]


class SenderRunner(Stepper):
    """Runs one function. The `wrappers` are the functions on the way to the sender, which are always followed."""

    def __init__(self, code: SenderCode, message: Parameter, wrappers: Collection[int], max_steps: int) -> None:
        super().__init__(code.image)
        self._code = code
        self._message = message
        self._leading = {message.function, *wrappers}
        self._max_steps = max_steps
        self.steps = 0
        self._places: dict[BufferAddress, None] = {}
        """Where messages have been seen to lie."""
        self._makers: set[Value] = set()
        """The callees whose results the messages have been seen to depend on, as on an allocator's."""
        self._changing: dict[int, set[BufferAddress]] = defaultdict(set)
        """By the head of a loop, the bytes that it has been seen to change."""
        self._sends: list[Send] = []
        self._memory = BufferMemory()

    def sends(self, function: int) -> list[Send]:
        """Raises `OutOfSteps`."""
        self._spend(1)
        for _ in range(_MAX_RUNS):
            before = self._knowledge()
            self._sends = []
            entry = _SenderPath(State.on_entry().registers, {}, BufferMemory(), frozenset(ARGUMENT_REGISTERS))
            self._run(function, [entry], ())
            for send in self._sends:
                self._places[BufferAddress.of(send.pointer)] = None
                self._makers |= {inner.args[0] for inner in walk(send.pointer) if inner.op == "result"}
            if self._knowledge() == before:
                return self._sends
        raise OutOfSteps

    def _knowledge(self) -> int:
        return len(self._places) + len(self._makers) + sum(map(len, self._changing.values()))

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._max_steps:
            raise OutOfSteps

    def _run(self, function: int, paths: list[_SenderPath], frames: tuple[WrapperCall, ...]) -> list[_SenderPath]:
        """Each block once, in order. Gives the paths that return."""
        graph = self._code.graph(function)
        wanted = graph.blocks if frames else self._before_sends(graph)
        arriving: dict[int, list[_SenderPath]] = defaultdict(list, {function: paths})
        at_heads: dict[int, BufferMemory] = {}
        returning: list[_SenderPath] = []
        for address, block in graph.blocks.items():
            if address not in wanted or address not in arriving:
                continue
            paths = self._joined(arriving.pop(address), address)
            if address in graph.loops:
                for path in paths:
                    self._enter_loop(path, graph, address)
                at_heads[address] = BufferMemory.merged([path.memory for path in paths])
            for path, successors in self._run_block(function, block, paths, frames):
                if not block.successors and self._returns(block):
                    returning.append(path)
                for successor in successors:
                    if successor in at_heads:
                        self._changing[successor] |= at_heads[successor].differences(path.memory)
                    else:
                        arriving[successor].append(path)
        return self._joined(returning, function)

    @staticmethod
    def _returns(block: Block) -> bool:
        return block.code[-1].flow in (Flow.RETURN, Flow.JUMP, Flow.INDIRECT_JUMP)

    def _before_sends(self, graph: Graph) -> set[int]:
        """The blocks from which a send can be reached."""
        outline = self._code.calls.outlines[next(iter(graph.blocks))]
        sites = [site for site, callee in outline.calls if callee in self._leading]
        predecessors = defaultdict(list)
        for block in graph.blocks.values():
            for successor in block.successors:
                predecessors[successor].append(block.address)
        pending = [one.address for one in graph.blocks.values() if any(one.address <= at < one.end for at in sites)]
        found = set()
        while pending:
            if (address := pending.pop()) not in found:
                found.add(address)
                pending += predecessors[address]
        return found

    def _joined(self, paths: list[_SenderPath], address: int) -> list[_SenderPath]:
        """New paths, one for each way in which the messages start."""
        groups = defaultdict(list)
        for path in paths:
            self._spend(1 + len(path.memory) // _BYTES_PER_STEP)
            groups[tuple(map(path.memory.header_at, self._places))].append(path)
        return [
            _SenderPath(
                registers=State.merged(group, address).registers,
                stack={},
                memory=BufferMemory.merged([path.memory for path in group]),
                arguments=frozenset().union(*(path.arguments for path in group)),
            )
            for group in (groups.values() if len(groups) <= _MAX_PATHS else [paths])
        ]

    def _enter_loop(self, path: _SenderPath, graph: Graph, head: int) -> None:
        """Make a path stand for every round. A pointer keeps its start, so that stores through it can be placed."""
        code = (instruction for address in graph.loops[head] for instruction in graph.blocks[address].code)
        for register in {register for instruction in code for register in _written(instruction)} - {SP}:
            drift = term("varying", info=(head, register))
            path.registers[register] = binary("add", path.registers[register], drift, 64)
        for place in self._changing[head]:
            path.memory.blur(place)

    def _run_block(
        self, function: int, block: Block, paths: list[_SenderPath], frames: tuple[WrapperCall, ...]
    ) -> list[tuple[_SenderPath, list[int]]]:
        """Gives the paths that reach its end, each with the blocks that it may go on to."""
        conditions: list[Value | None] = [None] * len(paths)
        for site, instruction in zip(range(block.address, block.end, 4), block.code, strict=True):
            self._spend(len(paths))
            flow = instruction.flow
            if flow in (Flow.NEXT, Flow.BRANCH):
                conditions = [self._step(path, site, instruction) for path in paths]
            elif flow in CALLS or (flow in (Flow.JUMP, Flow.INDIRECT_JUMP) and not block.successors):
                paths = [after for path in paths for after in self._call(path, function, site, instruction, frames)]
                paths = self._joined(paths, site) if len(paths) > 1 else paths
        last = block.code[-1]
        if last.flow is not Flow.BRANCH or len(block.successors) != 2:
            return [(path, block.successors) for path in paths]
        taken, not_taken = block.successors
        return [
            (_assuming(path, condition, outcome), [taken if outcome else not_taken])
            for path, condition in zip(paths, conditions, strict=True)
            for outcome in _outcomes(condition)
        ]

    def _step(self, path: _SenderPath, site: int, instruction: Instruction) -> Value | None:
        self._memory = path.memory
        move = VectorMove.of(instruction, site, path.registers) if instruction.is_vector else None
        condition = self.step(path, site, instruction)
        if move:
            for source, target in move.parts:
                self._copy(path.memory, target, source, move.size)
        elif instruction.is_vector:
            set_vector(path.memory, instruction, path.registers)
        if isinstance(condition, Term):
            for register in instruction.outputs:
                path.registers[register] = _selected(path.registers[register])
        path.arguments |= _written(instruction)
        return condition

    def load(self, site: int, address: Value, width: int) -> Value:
        """Memory that this run has not written is taken not to change: `device->buffer` is always one buffer."""
        place = BufferAddress.of(address)
        for value in (self._memory.read(place, width), self._read_only(place, width)):
            if value is not None:
                return value
        return load(address, 0, width)

    def store(self, site: int, address: Value, width: int, value: Value) -> None:
        place = BufferAddress.of(address)
        self._memory.write(place, width, value)
        self._forget_array(self._memory, place)
        if len(pointers := options(place.base)) > 1:  # Each of them may be written, or not.
            for pointer in pointers:
                self._memory.write(BufferAddress.of(pointer).plus(place.offset), width, UNKNOWN)

    def skipped(self, site: int) -> None:
        """The survey has reported it."""

    def _read_only(self, place: BufferAddress, size: int) -> int | None:
        section = self.image.section_at(place.offset) if place.base == 0 else None
        return self.image.read_integer(place.offset, size) if section and not section.writable else None

    def _forget_array(self, memory: BufferMemory, place: BufferAddress) -> None:
        """A write at `message + 8 + index` may reach anything from offset 8 on."""
        atoms = linear(place.base)[0].items()
        for message in self._places:
            if linear(message.base)[0].items() < atoms and 0 <= place.offset - message.offset < MAX_LENGTH:
                memory.forget(BufferAddress(message.base, place.offset), self._places)

    def _copy(self, memory: BufferMemory, target: BufferAddress, source: BufferAddress, size: int) -> None:
        if (constant := self._read_only(source, size)) is not None:
            memory.write(target, size, constant)
        else:
            memory.write_bytes(target, size, memory.bytes_at(source, size))
        self._forget_array(memory, target)

    def _call(
        self, path: _SenderPath, function: int, site: int, instruction: Instruction, frames: tuple[WrapperCall, ...]
    ) -> list[_SenderPath]:
        """Gives the paths that come back."""
        is_direct = instruction.flow in (Flow.CALL, Flow.JUMP)
        callee = site + instruction.distance if is_direct else path.registers[instruction.rn]
        result: Value | None = None
        if isinstance(callee, int):
            callee = self.image.stubs.get(callee, callee)
            if frames and self._code.is_outlined(function):  # It is a part of its caller.
                frames = (*frames[:-1], frames[-1]._replace(callee=callee))
            else:
                frames = (*frames, WrapperCall(function, site, callee))
            if callee == self._message.function:
                self._note_send(path, frames)
            elif callee in self._code.calls.copiers or callee in self._code.calls.fillers:
                result = self._copy_or_fill(path, callee)
            elif self._follows(callee, path, frames):
                return self._follow(path, callee, frames)
            elif not any(kind.search(self.image.imports.get(callee, "")) for kind in (_ONLY_READS, _LOCKS)):
                self._expose(path)
        else:
            self._expose(path)
        path.registers[0] = term("result", (callee,), (site, frames)) if result is None else result
        path.arguments = frozenset()
        return [path]

    def _note_send(self, path: _SenderPath, frames: tuple[WrapperCall, ...]) -> None:
        arguments = tuple(path.registers[: len(ARGUMENT_REGISTERS)])
        for pointer in filter(None, options(arguments[self._message.position])):
            self._spend(MAX_LENGTH // _BYTES_PER_STEP)
            data = path.memory.bytes_at(BufferAddress.of(pointer), MAX_LENGTH)
            self._sends.append(Send(frames, pointer, arguments, data, len(path.given())))

    def _copy_or_fill(self, path: _SenderPath, callee: int) -> Value:
        target, source, size = path.registers[:3]
        place = BufferAddress.of(target)
        if not isinstance(size, int) or size > MAX_LENGTH:
            path.memory.forget(place, self._places)
            self._forget_array(path.memory, place)
        elif callee in self._code.calls.copiers:
            self._copy(path.memory, place, BufferAddress.of(source), size)
        else:
            value = int.from_bytes(bytes([source & 0xFF]) * size, "little") if isinstance(source, int) else UNKNOWN
            path.memory.write(place, size, value)
        return target

    def _expose(self, path: _SenderPath) -> None:
        """A callee that is not followed may write through any pointer that it is given."""
        for pointer in path.given():
            path.memory.forget(BufferAddress.of(pointer), self._places)

    def _follows(self, callee: int, path: _SenderPath, frames: tuple[WrapperCall, ...]) -> bool:
        function = self._code.functions.get(callee)
        if function is None or callee in self.image.imports:
            return False
        if len(frames) > _MAX_DEPTH or any(frame.function == callee for frame in frames):
            return False
        if callee in self._leading or callee in self._makers or self._code.is_outlined(callee):
            return True
        if function.size <= _SMALL_HELPER and any(place.base is not STACK for place in self._places):
            return True
        return any(self._leads_to_message(pointer) for pointer in path.given())

    def _leads_to_message(self, pointer: Value) -> bool:
        """Whether it points into a message, or to an object that holds one or points to one."""
        place = BufferAddress.of(pointer)
        for message in self._places:
            if place.base == message.base and 0 <= place.offset - message.offset < MAX_LENGTH:
                return True
            if isinstance(pointer, Term) and pointer is not STACK and pointer in walk(message.base):
                return True
        return False

    def _follow(self, path: _SenderPath, callee: int, frames: tuple[WrapperCall, ...]) -> list[_SenderPath]:
        before = path.registers.copy()
        paths = self._run(callee, [path], frames)
        if self._code.is_outlined(callee):
            return paths
        for after in paths:
            for register in (*CALLEE_SAVED, SP):
                after.registers[register] = before[register]
            if (top := stack_offset(before[SP])) is not None:
                after.memory.drop_stack_below(top)
            after.arguments = frozenset()
        return paths


@lru_cache(maxsize=1 << 14)
def _written(instruction: Instruction) -> frozenset[int]:
    """The registers that it sets, with the base that a load or store writes back."""
    does = effects(instruction.word) if instruction.is_load_or_store else None
    return frozenset([*instruction.outputs, *(slot for slot, _ in (does.puts if does else ()))])


def _outcomes(condition: Value | None) -> list[bool]:
    """A helper that returns one of several errors fails in each case, and an address on the stack is not null."""
    if isinstance(condition, int):
        return [bool(condition)]
    if condition is None or condition.op not in BINARY:
        return [True, False]
    outcomes = set()
    for left, right in product(*map(options, condition.args)):
        if isinstance(left, int) and isinstance(right, int):
            outcomes.add(bool(fold(condition.op, left, right, condition.info)))
        elif condition.op in ("eq", "ne") and stack_offset(left) is not None and right == 0:
            outcomes.add(condition.op == "ne")
        else:
            return [True, False]
    return sorted(outcomes)


def _assuming(path: _SenderPath, condition: Value | None, outcome: bool) -> _SenderPath:
    """Where an allocation is seen to have failed, its result is null, and so a caller's test of it is decided."""
    if not isinstance(condition, Term) or condition.op != ("eq" if outcome else "ne") or condition.args[1] != 0:
        return path
    return replace(path, registers=[0 if value is condition.args[0] else value for value in path.registers])


def _selected(value: Value) -> Value:
    """`message ? message : &blank` is the message, if that is on the stack."""
    if isinstance(value, Term) and value.op == "select":
        test, then, otherwise = value.args
        if len(outcomes := _outcomes(test)) == 1:
            return then if outcomes[0] else otherwise
    return value
