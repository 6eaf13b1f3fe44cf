"""Run a function's blocks in order, for their effects. Loops are run until it is known what changes in them."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from itertools import count

from anefw import Function
from anefw.arm64 import CALLS, Flow, Instruction
from anefw_symbolic.diff.digests import IMAGE, Digests, digest_of, image_address, in_image
from anefw_symbolic.diff.effects import ObservedEffect, Recorder
from anefw_symbolic.diff.paths import Merger, Point
from anefw_symbolic.diff.side import Side
from anefw_symbolic.diff.tables import table_at
from anefw_symbolic.engine.algebra import Substitution
from anefw_symbolic.engine.graph import Block, Graph
from anefw_symbolic.engine.jumps import destinations
from anefw_symbolic.engine.runs import Run
from anefw_symbolic.engine.state import Location
from anefw_symbolic.engine.terms import Term, Value, walk
from anefw_symbolic.engine.trace import Call, Condition

# Each pass may show more variables of loops, and more destinations of jumps. Few functions need over four.
_MOST_PASSES = 8
_DEEPEST_RUN = 3
_WITHOUT_EFFECT = ("nop", "bti", "pac", "aut", "xpac", "hint", "prf")


class EffectRunner:
    """`run_at` gives the code of a callee that counts as a part of its callers."""

    def __init__(
        self,
        side: Side,
        function: Function,
        digests: Digests,
        run_at: Callable[[int], Run | None],
        device_sites: Container[int],
    ) -> None:
        self._side = side
        self._function = function
        self._digests = digests
        self._run_at = run_at
        self._device_sites = device_sites
        self._merger = Merger(digests)
        self._jumps: dict[int, list[int]] = {}
        self._varying: dict[int, set[Location]] = defaultdict(set)
        """For the head of each loop, what changes in it."""

    def effects(self) -> list[ObservedEffect]:
        for _ in range(_MOST_PASSES):
            known = len(self._jumps) + sum(map(len, self._varying.values()))
            self._pass()
            if known == len(self._jumps) + sum(map(len, self._varying.values())):
                break
        return self._recorder.finished()

    def _pass(self) -> None:
        jumps = {site: set(targets) for site, targets in self._jumps.items()}
        graph = Graph(self._side.image, self._function, jumps, self._side.dead_ends)
        graph.connect_unreached(set())
        self._recorder = Recorder(self._side, self._digests, self._merger, self._device_sites)
        self._conditions: list[Condition] = []
        heads: dict[int, Point] = {}
        arriving: dict[int, list[Point]] = defaultdict(list)
        for address, block in graph.blocks.items():
            self._recorder.point = self._merger.merged(arriving.pop(address, []) or [self._recorder.entry()])
            if address in graph.loops:
                self._enter_loop(address)
                heads[address] = self._recorder.point.copy()
            for successor, point in self._block(block):
                if successor in heads:
                    self._go_round(successor, heads[successor], point)
                else:
                    arriving[successor].append(point)

    def _enter_loop(self, head: int) -> None:
        point = self._recorder.point
        for location in self._varying[head]:
            if (first := point.get(location)) is not None:
                digest = digest_of("varying", self._digests(first))
                point.put(location, self._digests.atom(digest, [first], apart=(head, location)))
            if isinstance(location, int):  # This stands for the round before.
                point.sources[location] = point.sources.get(location, frozenset()) | {(-head, location)}

    def _go_round(self, head: int, start: Point, point: Point) -> None:
        self._recorder.effects.append(ObservedEffect("round", point.history, (), start.history))
        for register, sources in point.sources.items():
            if (-head, register) in self._recorder.read:
                self._recorder.read |= sources
        for location, value in start.items():
            following = point.get(location)
            if following is not None and self._digests(following) != self._digests(value):
                self._varying[head].add(location)
                self._recorder.effects.append(ObservedEffect("round", point.history, (value, following), is_sure=False))

    def _block(self, block: Block) -> Iterator[tuple[int, Point]]:
        """Run it, and give the point at each successor."""
        condition = None
        for site, instruction in zip(count(block.address, 4), block.code):
            condition = self._instruction(site, instruction, leaves=not block.successors)
        last = block.code[-1]
        site = block.end - 4
        cases: dict[int, list[object]] = defaultdict(list)
        if last.flow is Flow.BRANCH and last.distance and isinstance(condition, Term):
            self._conditions.append(Condition(site, condition))
            test, holds = self._digests.of_test(condition)
            self._recorder.note("test", condition, detail=test)
            cases[site + last.distance] += (test, holds)
            cases[block.end] += (test, not holds)
        for index, target in enumerate(self._jumps.get(site, ())):
            cases[target].append(index)
        before = self._recorder.point
        for successor in dict.fromkeys((*block.successors, *cases)):
            self._recorder.point = before.copy()
            if successor in cases:
                self._recorder.point.after(cases[successor])
            if successor in block.successors:
                yield successor, self._recorder.point
            elif successor not in self._addresses:
                self._call(site, in_image(successor), is_last=True)

    @property
    def _addresses(self) -> range:
        return range(self._function.address, self._function.address + self._function.size, 4)

    def _instruction(self, site: int, instruction: Instruction, *, leaves: bool, depth: int = 0) -> Value | None:
        flow = instruction.flow
        if instruction.mnemonic.startswith(_WITHOUT_EFFECT):
            return None
        inputs = self._recorder.read_inputs(instruction)
        if flow in (Flow.NEXT, Flow.BRANCH):
            return self._recorder.compute(site, instruction, inputs)
        target = self._recorder.point.registers[instruction.rn]
        if flow in (Flow.CALL, Flow.JUMP):
            target = in_image(site + instruction.distance)
        if flow is Flow.RETURN:
            self._recorder.leave()
        elif flow in (Flow.TRAP, Flow.INVALID):
            self._recorder.note("instruction", detail=flow.name)
        elif flow in CALLS:
            self._call(site, target, depth=depth)
        elif not (flow is Flow.INDIRECT_JUMP and self._is_switch(site, target)) and leaves:
            self._call(site, target, is_last=True, depth=depth)
        return None

    def _is_switch(self, site: int, target: Value) -> bool:
        length = None
        for inner in walk(target, into_loads=False):
            # A jump table is no table of values, since its entries change whenever code moves.
            if inner.op == "load" and (table := self._recorder.tables.pop(inner.info[0], None)) is not None:
                # With no test of its index, only the next object shows where it ends.
                length = math.ceil(len(table_at(self._side, table)) / inner.info[1]) or None
        plain = Substitution(lambda one: 0 if one is IMAGE else None)
        conditions = [one._replace(value=plain(one.value)) for one in self._conditions]

        def is_code(address: int) -> bool:
            return address in self._addresses or address in self._side.functions

        is_open = site not in self._jumps and image_address(target) is None
        if is_open and (
            found := destinations(self._side.image, Call(site, site, plain(target), ()), conditions, is_code)
        ):
            self._jumps[site] = found[:length]
        return site in self._jumps

    def _call(self, site: int, target: Value, *, is_last: bool = False, depth: int = 0) -> None:
        address = image_address(target)
        if address is not None and depth < _DEEPEST_RUN and (run := self._run_at(address)):
            self._run_in_place(run, depth + 1)
        else:
            self._recorder.call(site, target)
        if is_last:
            self._recorder.leave()

    def _run_in_place(self, run: Run, depth: int) -> None:
        for site, instruction in zip(count(run.address, 4), run.code):
            if instruction.flow is Flow.JUMP:
                self._call(site, in_image(site + instruction.distance), depth=depth)
            elif instruction.flow is Flow.INDIRECT_JUMP:
                self._call(site, self._recorder.point.registers[instruction.rn], depth=depth)
            elif instruction.flow is not Flow.RETURN:
                self._instruction(site, instruction, leaves=False, depth=depth)
