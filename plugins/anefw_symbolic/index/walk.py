"""Follow constants and pointers through one function's blocks.

A register is known at a block only if it has the same value on every path there. So what a walk finds holds however
the function runs, and each block is visited a few times at most.
"""

from collections.abc import Container, Iterator, Sequence
from heapq import heappop, heappush

from anefw import CodeImage, Function
from anefw.arm64 import SP, Flow, Instruction
from anefw_symbolic.engine.graph import Block, Graph
from anefw_symbolic.index.effects import Effect, effect_of
from anefw_symbolic.index.registers import STEPS, Registers
from anefw_symbolic.index.values import (
    IMAGE,
    PAGE,
    POINTER_SIZE,
    STACK,
    THIS,
    Event,
    Return,
    Seen,
    Transfer,
    Value,
    Walk,
)
from anefw_symbolic.instructions import instruction_at, is_table_jump, read_code

# In instructions. A compiler outlines only what repeats, and longer runs seldom do.
_LONGEST_RUN = 24
_MOST_PATHS = 64
_FRAME_POINTER = 29


def graph_of(image: CodeImage, function: Function, dead_ends: Container[int]) -> Graph:
    """With the cases of its switches, and its landing pads."""
    graph = Graph(image, function, {}, dead_ends)
    code = read_code(image, function.address, function.size) if graph.has_indirect_jumps else ()
    jumps = (index for index, instruction in enumerate(code) if instruction.flow is Flow.INDIRECT_JUMP)
    graph.connect_unreached({function.address + 4 * index for index in jumps if is_table_jump(code, index)})
    return graph


def blocks_after(graph: Graph, address: int) -> list[Block]:
    """The block that holds an address, and those that it leads to without going round a loop."""
    found: list[Block] = []
    successors: set[int] = set()
    for block in graph.blocks.values():
        if block.address in successors or block.address <= address < block.end:
            found.append(block)
            successors.update(block.successors)
    return found


class Walker:
    """Walks the functions of one image."""

    def __init__(self, image: CodeImage, dead_ends: Container[int] = ()) -> None:
        self.image = image
        self.dead_ends = dead_ends
        self._runs: dict[int, Sequence[Instruction]] = {}

    def walk(self, function: Function) -> Walk:
        return _FunctionWalk(self, function).finish()

    def run_at(self, address: int) -> Sequence[Instruction]:
        """The code of a short callee that goes straight to a return or a jump. For any other it is empty.

        Such code is applied to the caller's own registers, since an outlined function keeps no calling convention.
        """
        if address not in self._runs:
            run = [instruction_at(self.image, address)]
            while run[-1].flow is Flow.NEXT and len(run) < _LONGEST_RUN:
                run.append(instruction_at(self.image, address + 4 * len(run)))
            is_straight = run[-1].flow in (Flow.RETURN, Flow.JUMP) and address not in self.image.stubs
            self._runs[address] = run if is_straight else ()
        return self._runs[address]


class _FunctionWalk:
    """The work on one function."""

    def __init__(self, walker: Walker, function: Function) -> None:
        self._walker = walker
        self._function = function
        self._code = read_code(walker.image, function.address, function.size)
        self._effects = list(map(effect_of, self._code))
        self._walk = Walk(walker.image, function, Seen(), {})
        self._registers = Registers(walker.image, self._walk.loads, has_private_frame=self._has_private_frame())

    def finish(self) -> Walk:
        graph = graph_of(self._walker.image, self._function, self._walker.dead_ends)
        for event in self._settle(list(graph.blocks.values())):
            self._walk.seen.add(event)
        self._walk.forget_unused_loads()
        return self._walk

    def _settle(self, blocks: list[Block]) -> Iterator[Event]:
        """Visit the blocks in order until what is known at each stays the same. Blocks go by their positions."""
        rank = {block.address: position for position, block in enumerate(blocks)}
        predecessors: list[list[int]] = [[] for _ in blocks]
        for position, block in enumerate(blocks):
            for successor in block.successors:
                predecessors[rank[successor]].append(position)
        entering: dict[int, dict[int, Value]] = {}
        leaving: dict[int, dict[int, Value]] = {}
        events: dict[int, list[Event]] = {}
        for root in range(len(blocks)):
            if root in entering:
                continue
            entering[root] = {} if root else {0: THIS, SP: Value(STACK)}
            pending, is_pending = [root], {root}
            while pending:
                position = heappop(pending)
                is_pending.remove(position)
                events[position], leaving[position] = self._apply(blocks[position], entering[position])
                for successor in map(rank.__getitem__, blocks[position].successors):
                    before, common = entering.get(successor), leaving[position]
                    if before is not None and (len(predecessors[successor]) > 1 or successor == root):
                        common = {place: value for place, value in before.items() if common.get(place) == value}
                    if common != before:
                        entering[successor] = common
                        if successor not in is_pending:
                            is_pending.add(successor)
                            heappush(pending, successor)
        for position, block in enumerate(blocks):
            for event in events[position]:
                if isinstance(event, Transfer) and event.target is None and position and predecessors[position]:
                    yield from self._by_path(block, event, [leaving[before] for before in predecessors[position]])
                else:
                    yield event

    def _by_path(self, block: Block, call: Transfer, paths: list[dict[int, Value]]) -> Iterator[Transfer]:
        """A compiler merges calls that differ only in the target that each path has loaded. This gives one for each."""
        if not 1 < len(paths) <= _MOST_PATHS or call.instruction - block.address > 4 * _LONGEST_RUN:
            yield call
            return
        for path, values in enumerate(paths, start=1):
            events, _ = self._apply(block, values, path)
            transfers = (event for event in events if isinstance(event, Transfer))
            yield next((one for one in transfers if one.instruction == call.instruction), call)

    def _has_private_frame(self) -> bool:
        """Whether it gives no address in its stack frame away, so that only its own stores change what lies there."""
        return not any(map(_takes_stack_address, self._effects))

    def _apply(self, block: Block, values: dict[int, Value], path: int = 0) -> tuple[list[Event], dict[int, Value]]:
        """What a block does, and what is known after it."""
        registers = self._registers
        registers.start(values, path)
        first = (block.address - self._function.address) // 4
        address = block.address
        for effect in self._effects[first : first + len(block.code)]:
            if effect.action == "branch":
                self._branch(address, block.code[(address - block.address) // 4], registers)
            else:
                STEPS[effect.action](registers, effect, address)
            address += 4
        return registers.events, registers.values

    def _branch(self, address: int, instruction: Instruction, registers: Registers) -> None:
        flow, destination = instruction.flow, address + instruction.distance
        if flow is Flow.RETURN:
            registers.events.append(Return(registers.values.get(0)))
        elif flow is Flow.CALL:
            registers.transfer(address, Value(IMAGE, destination), "call")
            self._enter(destination, address, registers)
        elif flow in (Flow.JUMP, Flow.BRANCH):
            if not 0 <= destination - self._function.address < self._function.size:
                registers.transfer(address, Value(IMAGE, destination), "jump")
        elif flow is Flow.INDIRECT_CALL:
            registers.transfer(address, registers.values.get(instruction.rn), "indirect call")
            registers.after_call(address)
        elif flow is Flow.INDIRECT_JUMP and not self._stays_inside(address, instruction, registers):
            registers.transfer(address, registers.values.get(instruction.rn), "indirect jump")

    def _enter(self, callee: int, call: int, registers: Registers) -> None:
        run = self._walker.run_at(callee)
        if run:
            registers.apply_run(run[:-1], callee, call)
            if run[-1].flow is Flow.RETURN:
                registers.values.setdefault(0, registers.result_of(call))
                return
            onward = callee + 4 * (len(run) - 1) + run[-1].distance
            registers.transfer(call, Value(IMAGE, onward), "onward")
        registers.after_call(call)

    def _stays_inside(self, address: int, jump: Instruction, registers: Registers) -> bool:
        """Whether a jump through a register is that of a switch, or of a computed `goto`."""
        stack = registers.values.get(SP)
        if stack is not None and stack.base == STACK and stack.offset < 0:  # A tail call undoes its frame first.
            return True
        target = registers.values.get(jump.rn)
        if (load := self._walk.load_of(target)) and load.is_indexed and load.source.base == IMAGE:
            first = self._walker.image.read_integer(load.source.offset, POINTER_SIZE) or 0
            return 0 < first - self._function.address < self._function.size
        if target is not None and target.base in (IMAGE, PAGE):
            return 0 < target.offset - self._function.address < self._function.size
        return is_table_jump(self._code, (address - self._function.address) // 4)


def _takes_stack_address(effect: Effect) -> bool:
    frame = (SP, _FRAME_POINTER)
    return effect.source in frame and effect.action in ("copy", "add") and effect.results[0] not in frame
