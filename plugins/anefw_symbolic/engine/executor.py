"""Run a function's blocks in order, merging states where paths meet."""

from __future__ import annotations

from collections.abc import Iterable

from anefw import CodeImage, Function
from anefw_symbolic.arm64 import Flow, flow, literal, named_address
from anefw_symbolic.engine.algebra import Substitution, choice, negate
from anefw_symbolic.engine.graph import Block, Graph
from anefw_symbolic.engine.lifter import effects
from anefw_symbolic.engine.loops import LoopVariables
from anefw_symbolic.engine.state import MAX_TERM_SIZE, State, bounded, stack_offset
from anefw_symbolic.engine.terms import STACK, Term, Value, load, term
from anefw_symbolic.engine.trace import Access, Call, Condition, Trace

_FOLLOWED_SIZE = 80 * 4
_FOLLOWED_ACCESSES = 10
_FOLLOWED_DEPTH = 3


class Engine:
    """Traces the functions of one image. Calls to small functions are followed; others give a `result`."""

    def __init__(self, image: CodeImage, functions: Iterable[Function], max_steps: int) -> None:
        self.image = image
        self._functions = {function.address: function for function in functions}
        self._max_steps = max_steps
        self._summaries: dict[tuple[int, int], Trace | None] = {}

    def trace(self, function: Function, depth: int = _FOLLOWED_DEPTH) -> Trace:
        graph, variables = Graph(self.image, function), LoopVariables()
        steps_left = self._max_steps
        while True:
            steps_left -= function.size // 4
            if steps_left < 0:
                return Trace(complete=False)
            trace = _Pass(self, function, graph, depth).run(variables)
            if variables.settled:
                return trace.rewritten(variables.resolve) if graph.loops else trace

    def summary(self, target: Value, depth: int) -> Trace | None:
        """The trace of a callee that is small enough to follow."""
        function = self._functions.get(target) if isinstance(target, int) else None
        if function is None or function.size > _FOLLOWED_SIZE or depth < 0:
            return None
        if (function.address, depth) not in self._summaries:
            trace = self.trace(function, depth)
            is_small = trace.complete and len(trace.accesses) <= _FOLLOWED_ACCESSES
            self._summaries[function.address, depth] = trace if is_small else None
        return self._summaries[function.address, depth]

    def read(self, address: Value, site: int, width: int) -> Value:
        """What a load gives: a constant only from memory that cannot change."""
        if isinstance(address, int) and width <= 8:
            section = self.image.section_at(address)
            if section and not section.writable and (value := self.image.read_integer(address, width)) is not None:
                return value
        return load(address, site, width)


class _Pass:
    """One run through every block."""

    def __init__(self, engine: Engine, function: Function, graph: Graph, depth: int) -> None:
        self._engine, self._function, self._graph, self._depth = engine, function, graph, depth
        self._trace = Trace()

    def run(self, variables: LoopVariables) -> Trace:
        variables.begin_pass()
        arriving = {self._function.address: [State.on_entry()]}
        visited = set()
        for address, block in self._graph.blocks.items():
            state = State.merged(arriving.pop(address, []) or [State.blind(address)], address)
            if address in self._graph.loops:
                variables.enter(address, state)
            visited.add(address)
            for index, word in enumerate(block.words):
                self._step(state, block, address + 4 * index, word)
            for successor in block.successors:
                if successor in visited:
                    variables.go_round(successor, state)
                else:
                    arriving.setdefault(successor, []).append(state)
        return self._trace

    def _step(self, state: State, block: Block, site: int, word: int) -> None:
        kind, distance = flow(word)
        if kind is Flow.NEXT or kind is Flow.BRANCH:
            condition = self._execute(state, block, site, word)
            if isinstance(condition, Term):
                self._note_condition(block, site, condition, site + distance if distance else None)
        elif kind is Flow.RETURN:
            self._trace.returned.append(state.registers[0])
        elif kind is Flow.INVALID:
            self._trace.undecodable.append(site)
        elif kind is not Flow.TRAP:
            target = site + distance if kind in (Flow.CALL, Flow.JUMP) else state.registers[word >> 5 & 31]
            if kind in (Flow.CALL, Flow.INDIRECT_CALL):
                self._call(state, block, site, target)
            elif not block.successors:
                self._call(state, block, site, target)
                self._trace.returned.append(state.registers[0])
            elif kind is Flow.INDIRECT_JUMP:
                self._trace.calls.append(Call(site, block.address, target, tuple(state.registers[:8])))

    def _execute(self, state: State, block: Block, site: int, word: int) -> Value | None:
        """Apply an instruction, and return its condition if it has one."""
        registers = state.registers
        if (named := self._named_value(site, word)) is not None:
            if word & 31 != 31 and not word >> 26 & 1:  # neither the zero register nor a vector
                registers[word & 31] = named
            return None
        does = effects(word)
        if does is None:
            self._trace.undecodable.append(site)
            if word & 31 != 31:
                registers[word & 31] = term("unknown", info=site)
            return None
        slots = [*registers, term("unknown", info=site) if does.uses_unknown else 0]
        for address, width in does.loads:
            slots.append(self._load(state, block, site, address(slots), width))
        for address, width, stored in does.stores:
            self._store(state, block, site, address(slots), width, stored(slots))
        for slot, formula in does.puts:
            registers[slot] = bounded(formula(slots), site)
        return does.condition(slots) if does.condition else None

    def _named_value(self, site: int, word: int) -> Value | None:
        """The result of an instruction that depends on its own address."""
        pool = literal(word, site)
        if pool is None:
            return named_address(word, site)
        value = self._engine.image.read_integer(pool.start, len(pool))
        return term("unknown", info=site) if value is None else value

    def _load(self, state: State, block: Block, site: int, address: Value, width: int) -> Value:
        offset = stack_offset(address)
        if offset is not None:
            known = state.stack.get((offset, width))
            return load(address, site, width) if known is None else known
        value = self._engine.read(address, site, width)
        self._trace.accesses.append(Access(site, site, block.address, False, width, address, value))
        return value

    def _store(self, state: State, block: Block, site: int, address: Value, width: int, value: Value) -> None:
        offset = stack_offset(address)
        if offset is None:
            self._trace.accesses.append(Access(site, site, block.address, True, width, address, value))
        else:
            state.store(offset, width, bounded(value, site))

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

    def _call(self, state: State, block: Block, site: int, target: Value) -> None:
        # Other registers are kept: correct code reads one only if it knows that the callee spares it.
        registers = state.registers
        self._trace.calls.append(Call(site, block.address, target, tuple(registers[:8])))
        for argument in registers[:9]:
            if (offset := stack_offset(argument)) is not None:
                state.expose(offset)
        summary = self._engine.summary(target, self._depth - 1)
        result = self._follow(summary, registers, block, site) if summary else None
        registers[0] = term("result", (target,), site) if result is None else result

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
        if not callee.returned:
            return None
        result = bind(choice(callee.returned, site))
        return None if isinstance(result, Term) and result.size > MAX_TERM_SIZE else result
