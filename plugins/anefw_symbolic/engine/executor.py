"""Run a function's blocks in order, merging states where paths meet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw.arm64 import SP, Flow, Instruction
from anefw.code import parse_accessor
from anefw_symbolic.engine.accessors import accesses_of
from anefw_symbolic.engine.algebra import Substitution, choice, negate
from anefw_symbolic.engine.budget import Budget, OutOfSteps
from anefw_symbolic.engine.graph import Block, Graph
from anefw_symbolic.engine.jumps import destinations
from anefw_symbolic.engine.loops import LoopVariables
from anefw_symbolic.engine.runs import Run, straight_run
from anefw_symbolic.engine.state import MAX_TERM_SIZE, State, stack_offset
from anefw_symbolic.engine.stepper import Stepper
from anefw_symbolic.engine.terms import STACK, Term, Value, load, term, walk
from anefw_symbolic.engine.trace import Access, Call, Condition, Trace
from anefw_symbolic.instructions import is_table_jump, read_code
from anefw_symbolic.parts import KeptBetweenParts

_FOLLOWED_SIZE = 80 * 4
_FOLLOWED_ACCESSES = 10
_FOLLOWED_DEPTH = 3


@dataclass
class _Depth:
    """How many calls deep a trace may follow, and how deep it tried to."""

    limit: int
    wanted: int = 0

    def allows(self, level: int) -> bool:
        self.wanted = max(self.wanted, level)
        return level <= self.limit

    def is_same_at(self, limit: int) -> bool:
        """A trace that never met its limit is the same under any other that it would not meet."""
        return limit == self.limit or self.wanted <= min(limit, self.limit)


class _Traced(NamedTuple):
    trace: Trace
    depth: _Depth


class Engine:
    """Traces the functions of one image. Calls to small functions are followed; others give a `result`."""

    def __init__(
        self, image: CodeImage, functions: Iterable[Function], dead_ends: Container[int], max_steps: int
    ) -> None:
        self.image = image
        self.dead_ends = dead_ends
        """The functions and imports that never return."""
        self.accessors = {address: parse_accessor(text) for address, text in image.notes.accessors.items()}
        """Those that the user declares. A call to one is not followed."""
        self._functions = {function.address: function for function in functions}
        self._max_steps = max_steps
        self._runs: dict[Value, Run | None] = {}
        self._small: dict[int, list[_Traced]] = defaultdict(list)
        """The traces of the functions that are small enough to follow."""

    def trace(self, function: Function, depth: int = _FOLLOWED_DEPTH) -> Trace:
        return self._traced(function, depth).trace

    def summary(self, target: Value, depth: _Depth, used: int) -> Trace | None:
        """The trace of a callee that is small enough to follow, from a call that has `used` some of the depth."""
        function = self._functions.get(target) if isinstance(target, int) else None
        if function is None or function.size > _FOLLOWED_SIZE or not depth.allows(used + 1):
            return None
        trace, inner = self._traced(function, depth.limit - used - 1)
        depth.allows(used + 1 + inner.wanted)
        return trace if trace.complete and len(trace.accesses) <= _FOLLOWED_ACCESSES else None

    def _traced(self, function: Function, limit: int) -> _Traced:
        known = self._small[function.address] if function.size <= _FOLLOWED_SIZE else []
        for traced in known:
            if traced.depth.is_same_at(limit):
                return traced
        depth = _Depth(limit)
        known.append(traced := _Traced(self._run(function, depth), depth))
        return traced

    def _run(self, function: Function, depth: _Depth) -> Trace:
        """Each run may show where more jumps go, and so more code to run."""
        jumps: dict[int, set[int]] = {}
        unresolved: set[int] = set()
        budget = Budget(self._max_steps)
        graph = Graph(self.image, function, jumps, self.dead_ends)
        trace = None
        while graph.has_indirect_jumps and trace is None:
            trace = _Pass(self, function, graph, depth).run(budget)
            found, unresolved = self._jumps(function, trace)
            if any(not targets <= jumps.get(site, set()) for site, targets in found.items()):
                jumps |= {site: targets | jumps.get(site, set()) for site, targets in found.items()}
                graph = Graph(self.image, function, jumps, self.dead_ends)
                trace = None
        reached = len(graph.blocks)
        graph.connect_unreached(unresolved)
        if trace is None or len(graph.blocks) > reached:
            trace = _Pass(self, function, graph, depth).run(budget)
        trace.unresolved, trace.tables = unresolved, set(jumps) - unresolved
        return trace

    def _jumps(self, function: Function, trace: Trace) -> tuple[dict[int, set[int]], set[int]]:
        """The destinations of the indirect jumps that have known ones, and the computed jumps that have none."""

        def is_code(address: int) -> bool:
            return address in self._functions or (0 <= address - function.address < function.size and not address % 4)

        code = read_code(self.image, function.address, function.size)
        found = {}
        unresolved = set()
        for call in trace.calls:
            index = (call.site - function.address) // 4
            if code[index].flow is Flow.INDIRECT_JUMP:
                if (targets := destinations(self.image, call, trace.conditions, is_code)) is not None:
                    found[call.site] = set(targets)
                elif is_table_jump(code, index):
                    unresolved.add(call.site)
        return found, unresolved

    def run_at(self, target: Value) -> Run | None:
        if isinstance(target, int) and target not in self._runs:
            self._runs[target] = straight_run(self.image, target, self._functions)
        return self._runs.get(target)

    def read(self, address: Value, site: int, width: int) -> Value:
        """What a load gives: a constant only from memory that cannot change."""
        if isinstance(address, int) and width <= 8:
            section = self.image.section_at(address)
            if section and not section.writable and (value := self.image.read_integer(address, width)) is not None:
                return value
        return load(address, site, width)


engine_for = KeptBetweenParts(Engine)
"""The survey and the search for commands share one, and with it the traces of small functions."""


class _Pass(Stepper):
    """One run through a function's blocks. Those of a loop are repeated until its variables have settled."""

    def __init__(self, engine: Engine, function: Function, graph: Graph, depth: _Depth) -> None:
        self._engine, self._function, self._graph, self._depth = engine, function, graph, depth
        super().__init__(engine.image)
        self._variables = LoopVariables()
        self._trace = Trace()
        self._block = function.address
        self._caller: int | None = None
        """The call that led to the instruction being run, if that is not the function's own."""

    def run(self, budget: Budget) -> Trace:
        whole = Trace()
        arriving = {self._function.address: [State.on_entry()]}
        for stretch in self._graph.stretches():
            entering = {block.address: arriving.pop(block.address, []) for block in stretch}
            while True:
                try:
                    budget.spend(sum(len(block.code) for block in stretch))
                except OutOfSteps:
                    return Trace(complete=False)
                leaving = self._run_stretch(stretch, entering)
                if self._variables.settled:
                    break
            whole.extend(self._trace)
            for address, states in leaving.items():
                arriving.setdefault(address, []).extend(states)
        return whole.rewritten(self._variables.resolve) if self._graph.loops else whole

    def _run_stretch(self, stretch: list[Block], entering: dict[int, list[State]]) -> dict[int, list[State]]:
        """Run each block once, and give the states that go on to later stretches."""
        self._variables.begin_pass()
        self._trace = Trace()
        arriving = {address: states.copy() for address, states in entering.items()}
        visited = set()
        for block in stretch:
            address = self._block = block.address
            state = State.merged(arriving.pop(address) or [State.blind(address)], address)
            if address in self._graph.loops:
                self._variables.enter(address, state)
            visited.add(address)
            for index, instruction in enumerate(block.code):
                self._run(state, block, address + 4 * index, instruction)
            for successor in block.successors:
                if successor in visited:
                    self._variables.go_round(successor, state)
                else:
                    arriving.setdefault(successor, []).append(state)
        return arriving

    def _run(self, state: State, block: Block, site: int, instruction: Instruction) -> None:
        kind, distance = instruction.flow, instruction.distance
        if kind is Flow.NEXT or kind is Flow.BRANCH:
            condition = self.step(state, site, instruction)
            if isinstance(condition, Term):
                self._note_condition(block, site, condition, site + distance if distance else None)
        elif kind is Flow.RETURN:
            self._trace.returned.append(state.registers[0])
        elif kind is Flow.INVALID:
            self._trace.undecodable.append(site)
        elif kind is not Flow.TRAP:
            target = site + distance if kind in (Flow.CALL, Flow.JUMP) else state.registers[instruction.rn]
            if kind in (Flow.CALL, Flow.INDIRECT_CALL):
                self._call(state, block, site, target)
            elif not block.successors:
                self._call(state, block, site, target)
                self._trace.returned.append(state.registers[0])
            elif kind is Flow.INDIRECT_JUMP:
                self._trace.calls.append(Call(site, block.address, target, tuple(state.registers[:8])))

    def load(self, site: int, address: Value, width: int) -> Value:
        value = self._engine.read(address, self._own_site(site), width)
        if stack_offset(address) is None:
            self._trace.accesses.append(Access(self._own_site(site), site, self._block, False, width, address, value))
        return value

    def store(self, site: int, address: Value, width: int, value: Value) -> None:
        self._trace.accesses.append(Access(self._own_site(site), site, self._block, True, width, address, value))

    def _own_site(self, instruction: int) -> int:
        return instruction if self._caller is None else self._caller

    def skipped(self, site: int) -> None:
        if self._caller is None:  # a callee reports its own
            self._trace.undecodable.append(site)

    def _note_condition(self, block: Block, site: int, condition: Term, target: int | None) -> None:
        left = [
            body
            for body in self._graph.loops.values()
            if target is not None and block.address in body and (target in body) != (site + 4 in body)
        ]
        if left:
            body = min(left, key=len)
            leaving = negate(condition) if target in body else condition
            self._trace.conditions.append(Condition(site, leaving, frozenset(body)))
        else:
            self._trace.conditions.append(Condition(site, condition))

    def _call(self, state: State, block: Block, site: int, target: Value, used: int = 0) -> None:
        """`used` counts the callees that are being run in place."""
        run = self._engine.run_at(target)
        others = state.registers[8:SP] if run and run.is_outlined else ()
        arguments = tuple(state.registers[:8])
        call = Call(site, block.address, target, arguments, tuple(others))
        self._trace.calls.append(call)
        if isinstance(target, int) and (accessor := self._engine.accessors.get(target)):
            self._trace.accesses += accesses_of(accessor, call, self._engine.read)
            self.step_over_call(state, site, target)
            return
        if run and self._depth.allows(used if run.is_outlined else used + 1):
            self._run_in_place(state, block, site, run, used + 1)
            return
        summary = self._engine.summary(target, self._depth, used)
        result = self._follow(summary, state.registers, block, site) if summary else None
        self.step_over_call(state, site, target, result)

    def _run_in_place(self, state: State, block: Block, site: int, run: Run, used: int) -> None:
        outer, self._caller, first = self._caller, site, len(self._trace.accesses)
        for address, instruction in zip(count(run.address, 4), run.code):
            if instruction.flow is Flow.NEXT:
                if isinstance(condition := self.step(state, address, instruction), Term):
                    self._trace.conditions.append(Condition(site, condition))
            elif instruction.flow in (Flow.CALL, Flow.JUMP):
                self._call(state, block, site, address + instruction.distance, used)
            elif instruction.flow is not Flow.RETURN:
                self._call(state, block, site, state.registers[instruction.rn], used)
        self._caller = outer
        if not run.is_outlined and _is_fresh(state.registers[0], self._trace.accesses[first:]):
            state.registers[0] = term("result", (run.address,), site)
        if len(self._trace.accesses) - first > _FOLLOWED_ACCESSES and not run.is_outlined:
            del self._trace.accesses[first:]  # it is no accessor, and reports them itself

    def _follow(self, callee: Trace, registers: list[Value], block: Block, site: int) -> Value | None:
        """Take a callee's accesses and conditions as made here, and return its result."""

        def as_seen_here(inner: Term) -> Value | None:
            if inner.op == "register":
                return term("unknown", info=site) if inner is STACK else registers[inner.info]
            if inner.op == "load":
                return self._engine.read(bind(inner.args[0]), site, inner.info[1])
            return term("result", (bind(inner.args[0]),), site) if inner.op == "result" else None

        bind = Substitution(as_seen_here)
        for access in callee.accesses:
            address = bind(access.address)
            if stack_offset(address) is None:
                self._trace.accesses.append(
                    access._replace(site=site, block=block.address, address=address, value=bind(access.value))
                )
        if callee.accesses:
            self._trace.conditions += [
                Condition(site, bind(inner.value), frozenset({site} if inner.leaves else ()))
                for inner in callee.conditions
            ]
        if not callee.returned or any(_is_fresh(value, callee.accesses) for value in callee.returned):
            return None
        result = bind(choice(callee.returned, site))
        return None if isinstance(result, Term) and result.size > MAX_TERM_SIZE else result


def _is_fresh(result: Value, accesses: Sequence[Access]) -> bool:
    """Whether a result comes from a pointer that the callee moves on, as an allocator's does: each is a new object."""
    written = {access.address for access in accesses if access.is_write and access.width == 8}
    return any(inner.op == "load" and inner.args[0] in written for inner in walk(result, into_loads=False))
