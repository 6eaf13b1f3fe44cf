"""Run a function for its effects: each call, store, test and result, with its values and what came before it.

Nothing says how many arguments a call has. A register that was set and never read is surely one, and the others
only may be: they could hold anything that is left over. So each effect is *sure* or merely possible.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator
from itertools import count
from typing import NamedTuple

from anefw import Function
from anefw.arm64 import CALLS, SP, Flow, Instruction
from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.diff.digests import IMAGE, SOURCE_FILE, Digests, digest_of, image_address, in_image
from anefw_symbolic.diff.paths import Frame, Merger, Point, Source
from anefw_symbolic.diff.side import Side
from anefw_symbolic.diff.tables import table_at
from anefw_symbolic.engine.algebra import Substitution
from anefw_symbolic.engine.graph import Block, Graph
from anefw_symbolic.engine.jumps import destinations
from anefw_symbolic.engine.runs import Run, inputs_of
from anefw_symbolic.engine.state import Location, State, stack_offset
from anefw_symbolic.engine.stepper import Stepper
from anefw_symbolic.engine.terms import ENTRY_REGISTERS, Term, Value, load, walk
from anefw_symbolic.engine.trace import Call, Condition

# Each pass may show more variables of loops, and more destinations of jumps. Few functions need over four.
_MOST_PASSES = 8
# In operations. A larger term is kept as its digest, well before the stepper would take it for an unknown.
_LARGEST_TERM = 24
_DEEPEST_RUN = 3
_WITHOUT_EFFECT = ("nop", "bti", "pac", "aut", "xpac", "hint", "prf")
_SIGNED_LOADS = ("ldrs", "ldurs")
_LINE_FORMAT = re.compile(r"%s\W{1,3}%[du]|\bline:? %[du]", re.IGNORECASE)


class Effect(NamedTuple):
    kind: str
    """`call`, `argument`, `result`, `store`, `load`, `local`, `test`, `round`, `table` or `instruction`."""
    history: bytes
    values: tuple[Value, ...]
    detail: Hashable = None
    is_sure: bool = True


class Runner(Stepper):
    """`run_at` gives the code of a callee that counts as a part of its callers."""

    def __init__(
        self,
        side: Side,
        function: Function,
        digests: Digests,
        run_at: Callable[[int], Run | None],
        device_sites: Container[int],
    ) -> None:
        super().__init__(side.image)
        self._side = side
        self._function = function
        self._digests = digests
        self._run_at = run_at
        self._device_sites = device_sites
        self._merger = Merger(digests)
        self._jumps: dict[int, list[int]] = {}
        self._varying: dict[int, set[Location]] = defaultdict(set)
        """For the head of each loop, what changes in it."""

    def effects(self) -> list[Effect]:
        for _ in range(_MOST_PASSES):
            known = len(self._jumps) + sum(map(len, self._varying.values()))
            self._pass()
            if known == len(self._jumps) + sum(map(len, self._varying.values())):
                break
        handed_over = (effect._replace(is_sure=not sources <= self._read) for effect, sources in self._handed_over)
        return [*self._effects, *handed_over, *self._locals(), *self._table_contents()]

    def _pass(self) -> None:
        jumps = {site: set(targets) for site, targets in self._jumps.items()}
        graph = Graph(self.image, self._function, jumps, self._side.dead_ends)
        graph.connect_unreached(set())
        self._effects: list[Effect] = []
        self._handed_over: list[tuple[Effect, frozenset[Source]]] = []
        """The arguments and results, each with what set its register."""
        self._read: set[Source] = set()
        self._conditions: list[Condition] = []
        self._frame = Frame()
        self._tables: dict[int, int] = {}
        """By the address of a load, that of the table which it indexes."""
        self._numbered: set[bytes] = set()
        """The histories that end in a call which is given a line number."""
        heads: dict[int, Point] = {}
        arriving: dict[int, list[Point]] = defaultdict(list)
        for address, block in graph.blocks.items():
            self._point = self._merger.merged(arriving.pop(address, []) or [self._entry()])
            if address in graph.loops:
                self._enter_loop(address)
                heads[address] = self._point.copy()
            for successor, point in self._block(block):
                if successor in heads:
                    self._go_round(successor, heads[successor], point)
                else:
                    arriving[successor].append(point)

    def _entry(self) -> Point:
        return Point(State.on_entry().registers, {}, self._frame, frozenset({b""}), {}, {})

    def _enter_loop(self, head: int) -> None:
        point = self._point
        for location in self._varying[head]:
            if (first := point.get(location)) is not None:
                digest = digest_of("varying", self._digests(first))
                point.put(location, self._digests.atom(digest, [first], apart=(head, location)))
            if isinstance(location, int):  # This stands for the round before.
                point.sources[location] = point.sources.get(location, frozenset()) | {(-head, location)}

    def _go_round(self, head: int, start: Point, point: Point) -> None:
        self._effects.append(Effect("round", point.history, (), start.history))
        for register, sources in point.sources.items():
            if (-head, register) in self._read:
                self._read |= sources
        for location, value in start.items():
            following = point.get(location)
            if following is not None and self._digests(following) != self._digests(value):
                self._varying[head].add(location)
                self._effects.append(Effect("round", point.history, (value, following), is_sure=False))

    def _block(self, block: Block) -> Iterator[tuple[int, Point]]:
        """Run it, and give the point at each successor."""
        condition = None
        for site, instruction in zip(count(block.address, 4), block.code):
            condition = self._instruction(site, instruction, leaves=not block.successors)
        last, site = block.code[-1], block.end - 4
        if last.flow is Flow.BRANCH and last.distance and isinstance(condition, Term):
            self._conditions.append(Condition(site, condition))
            test, holds = self._digests.of_test(condition)
            self._note("test", condition, detail=test)
            ways = [(site + last.distance, (test, holds)), (block.end, (test, not holds))]
            cases: dict[int, Hashable] = dict(ways)
        else:
            cases = defaultdict(tuple)
            for index, target in enumerate(self._jumps.get(site, ())):
                cases[target] = (cases[target], index)
        before = self._point
        for successor in dict.fromkeys((*block.successors, *cases)):
            self._point = before.copy()
            if successor in cases:
                self._point.after(cases[successor])
            if successor in block.successors:
                yield successor, self._point
            elif successor not in self._addresses:
                self._call(site, in_image(successor), is_last=True)

    @property
    def _addresses(self) -> range:
        return range(self._function.address, self._function.address + self._function.size, 4)

    def _instruction(self, site: int, instruction: Instruction, *, leaves: bool, depth: int = 0) -> Value | None:
        point, flow = self._point, instruction.flow
        if instruction.mnemonic.startswith(_WITHOUT_EFFECT):
            return None
        inputs = inputs_of(instruction)
        self._read.update(source for register in inputs for source in point.sources.get(register, ()))
        if flow in (Flow.NEXT, Flow.BRANCH):
            return self._compute(site, instruction, [point.registers[one] for one in sorted(inputs) if one >= 0])
        target = point.registers[instruction.rn]
        if flow in (Flow.CALL, Flow.JUMP):
            target = in_image(site + instruction.distance)
        if flow is Flow.RETURN:
            self._return()
        elif flow in (Flow.TRAP, Flow.INVALID):
            self._note("instruction", detail=flow.name)
        elif flow in CALLS:
            self._call(site, target, depth=depth)
        elif flow is Flow.INDIRECT_JUMP and self._is_switch(site, target):
            pass
        elif leaves:
            self._call(site, target, is_last=True, depth=depth)
        return None

    def _compute(self, site: int, instruction: Instruction, inputs: list[Value]) -> Value | None:
        point = self._point
        self._is_vector = instruction.is_vector
        if instruction.is_system:
            self._note("instruction", *inputs, detail=(instruction.form, instruction.system_register))
            point.after(instruction.form)
        elif instruction.is_vector and not instruction.is_load_or_store and not instruction.form.startswith("mov v"):
            self._effects.append(Effect("instruction", b"", tuple(inputs), (instruction.form, instruction.immediate)))
        elif instruction.mnemonic.startswith(_SIGNED_LOADS):  # Terms do not record that a sign is extended.
            self._effects.append(Effect("instruction", b"", (), "signed load"))
        condition = self.step(point, site, instruction)
        named = instruction.named_address(site)
        if pool := instruction.literal(site):
            loaded = self.load(site, in_image(pool.start), len(pool))
        for output in instruction.outputs:
            value = in_image(named) if named is not None else loaded if pool else point.registers[output]
            if isinstance(value, Term) and value.size > _LARGEST_TERM:
                value = self._digests.atom(self._digests(value), [value])
            point.registers[output] = value
            point.sources[output] = point.fresh[output] = frozenset({(site, output)})
        return condition

    def load(self, site: int, address: Value, width: int) -> Value:
        place = image_address(address)
        section = None if place is None else self.image.section_at(place)
        if place is None or section is None or section.writable:
            if stack_offset(address) is None:
                self._access("load", site, width, address)
            if place is None and (table := self._digests.table_under(address)) is not None:
                self._tables[site] = table
            return load(address, site, width)
        content = self.image.read_integer(place, width) or 0
        is_pointer = width == 8 and (place in self.image.pointers or (content and content in self.image.imports))
        value = in_image(content) if is_pointer else content
        if self._is_vector:  # Vector registers are not followed.
            self._effects.append(Effect("instruction", b"", (value,), "constant"))
        return value

    def store(self, site: int, address: Value, width: int, value: Value) -> None:
        self._access("store", site, width, address, value)

    def skipped(self, site: int) -> None:
        self._note("instruction", detail="unknown")

    def _access(self, kind: str, site: int, width: int, *values: Value) -> None:
        """A compiler may reorder accesses to memory, but not those to a device."""
        self._note(kind, *values, detail=width)
        if site in self._device_sites:
            self._point.after(kind, self._digests(values[0]))

    def _note(self, kind: str, *values: Value, detail: Hashable = None) -> None:
        self._effects += (Effect(kind, history, values, detail) for history in self._point.histories)

    def _is_switch(self, site: int, target: Value) -> bool:
        for inner in walk(target, into_loads=False):
            if inner.op == "load":  # The entries of a jump table change whenever code moves.
                self._tables.pop(inner.info[0], None)
        plain = Substitution(lambda one: 0 if one is IMAGE else None)
        conditions = [one._replace(value=plain(one.value)) for one in self._conditions]

        def is_code(address: int) -> bool:
            return address in self._addresses or address in self._side.functions

        is_open = site not in self._jumps and image_address(target) is None
        if is_open and (found := destinations(self.image, Call(site, site, plain(target), ()), conditions, is_code)):
            self._jumps[site] = found
        return site in self._jumps

    def _call(self, site: int, target: Value, *, is_last: bool = False, depth: int = 0) -> None:
        address = image_address(target)
        if address is not None and depth < _DEEPEST_RUN and (run := self._run_at(address)):
            self._run_in_place(run, depth + 1)
        else:
            self._step_over(site, target)
        if is_last:
            self._return()

    def _run_in_place(self, run: Run, depth: int) -> None:
        for site, instruction in zip(count(run.address, 4), run.code):
            if instruction.flow is Flow.JUMP:
                self._call(site, in_image(site + instruction.distance), depth=depth)
            elif instruction.flow is Flow.INDIRECT_JUMP:
                self._call(site, self._point.registers[instruction.rn], depth=depth)
            elif instruction.flow is not Flow.RETURN:
                self._instruction(site, instruction, leaves=False, depth=depth)

    def _step_over(self, site: int, target: Value) -> None:
        point = self._point
        self._note("call", target)
        arguments = [point.registers[number] for number in ARGUMENT_REGISTERS]
        stored = [value for _, history, value in self._frame.stored[-len(arguments) :] if history == point.history]
        if is_numbered := any(map(self._tells_of_lines, (*arguments, *stored))):
            self._numbered.add(point.history)
        for number, argument in enumerate(arguments):
            for history, value in self._merger.options(point, argument).items():
                if not (is_numbered and all(isinstance(one, int) for one in self._merger.values(value))):
                    self._hand_over(number, Effect("argument", history, (value, target), number))
        point.after("call", self._digests(target))
        self.step_over_call(point, site, target, self._digests.atom(point.history))
        point.fresh.clear()
        point.sources.pop(0, None)

    def _hand_over(self, register: int, effect: Effect) -> None:
        self._handed_over.append((effect, self._point.fresh.get(register, frozenset())))

    def _tells_of_lines(self, argument: Value) -> bool:
        """An assertion or a log is given the number of its line, which changes when the source above it does."""
        addresses = (image_address(value) for value in self._merger.values(argument))
        places = (self._digests.place(address) for address in addresses if address is not None)
        texts = (str(place.identity) for place in places if place.kind == "string")
        return any(SOURCE_FILE.fullmatch(text) or _LINE_FORMAT.search(text) for text in texts)

    def _return(self) -> None:
        point = self._point
        self._note("result")
        for history, value in self._merger.options(point, point.registers[0]).items():
            self._hand_over(0, Effect("result", history, (value,)))

    def _locals(self) -> Iterator[Effect]:
        """What is stored on the stack and never loaded is there for a callee, unless it is a saved register."""
        for offset, history, value in self._frame.stored:
            is_line = history in self._numbered and isinstance(value, int)
            if not is_line and value not in ENTRY_REGISTERS[len(ARGUMENT_REGISTERS) : SP]:
                yield Effect("local", history, (value,), is_sure=offset not in self._frame.loaded)

    def _table_contents(self) -> Iterator[Effect]:
        for address in sorted(set(self._tables.values())):
            if content := table_at(self._side, address):
                yield Effect("table", b"", (), content)
