"""Run a function path by path, keeping apart the values of one unknown: the selector.

A branch on the selector divides its values. Any other branch is taken both ways, but only once for each set of
values, so the work grows with the number of commands and not with the number of paths.
"""

from collections import Counter
from typing import NamedTuple

from anefw import Function
from anefw.arm64 import Flow, Instruction
from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.commands.code import MONITOR_CALLS, Code
from anefw_symbolic.commands.ids import Ids, atoms
from anefw_symbolic.commands.paths import CallFrame, Ending, Event, SwitchPath
from anefw_symbolic.engine.algebra import Substitution, negate
from anefw_symbolic.engine.budget import Budget
from anefw_symbolic.engine.state import State, stack_offset
from anefw_symbolic.engine.stepper import Stepper
from anefw_symbolic.engine.terms import Term, Value, load, term
from anefw_symbolic.instructions import instruction_at

_LARGEST_TABLE = 1024
_SHORTEST_TABLE = 3
"""In slots. Ids that start at 1 or 2 put these before the table's own address."""
_LONGEST_COUNT = 16
"""Of a loop that searches no table, and so only counts."""
# Outlined functions call each other, but not so deeply.
_DEEPEST = 8


class Selector(NamedTuple):
    term: Term
    is_index: bool
    """Whether a jump's target is looked up by it. Only then is it worth following each of its values alone."""
    conditions: tuple[Term, ...] = ()
    """Those that test it. Their constants say where among 2^32 values the ids lie."""


class Exploration(NamedTuple):
    endings: list[Ending]
    """One for each path, if there is a selector."""
    conditions: dict[Term, int]
    """Each with an instruction that tests it."""
    keys: set[int]
    """The numbers read from records that hold a function."""
    jumps: dict[int, Term]
    """The unknown targets of indirect jumps and calls."""
    stacks: dict[int, list[State]]
    """With no selector: for each call that is pointed to the stack, what that holds on each path."""


def explore(code: Code, function: Function, selector: Selector | None, max_steps: int) -> Exploration:
    """With no selector it visits each branch once, which is enough to see what the function tests."""
    return _SwitchExplorer(code, function, selector, Budget(max_steps)).run()


class _Divided(Exception):
    """A load's address depends on the id, so the path has been replaced by one for each id."""


class _SwitchExplorer(Stepper):
    def __init__(self, code: Code, function: Function, selector: Selector | None, budget: Budget) -> None:
        super().__init__(code.image)
        self._code = code
        self._function = function
        self._budget = budget
        self._selector = selector.term if selector else None
        self._is_index = bool(selector and selector.is_index)
        self._visits: Counter[object] = Counter()
        self._decisions: Counter[tuple[int, int | None]] = Counter()
        self._key_addresses: set[int] = set()
        self._slots: dict[int, int] = {}
        """For each id, the last pointer that it was an index for."""
        self._overruns: set[int] = set()
        """The ids whose slot holds neither a handler nor null."""
        ids = Ids.any(selector.term, selector.conditions, self._budget) if selector else None
        self._pending = [SwitchPath(function.address, State.on_entry(), ids, function.address)]
        self._instructions: dict[int, Instruction] = {}
        self._found = Exploration(endings=[], conditions={}, keys=set(), jumps={}, stacks={})

    def run(self) -> Exploration:
        while self._pending:
            self._path = self._pending.pop()
            while self._advance(self._path):
                self._budget.spend()
        if beyond := self._beyond_table():
            endings = self._found.endings
            endings[:] = [one for one in endings if len(one.ids) > 1 or one.ids.numbers[0] not in beyond]
        return self._found

    def _beyond_table(self) -> set[int]:
        """The ids that read past a table of handlers, where other tables may hold functions too.

        A slot that is no handler shows that the ids have no bound. The table then ends there, or before that at an
        address that the image refers to.
        """
        slots = sorted(self._slots.values())
        if not self._overruns or len(slots) <= _SHORTEST_TABLE:
            return set()
        last_sure = slots[_SHORTEST_TABLE - 1]
        overruns = [self._slots[number] for number in self._overruns]
        ends = [address for address in (*overruns, *self._code.referenced) if address > last_sure]
        end = min(ends, default=slots[-1] + 1)
        return {number for number, slot in self._slots.items() if slot >= end}

    def _advance(self, path: SwitchPath) -> bool:
        """Run one instruction. False once the path has ended, or has been replaced by others."""
        site = path.address
        if (instruction := self._instructions.get(site)) is None:
            instruction = self._instructions[site] = instruction_at(self.image, site)
        kind, distance = instruction.flow, instruction.distance
        if kind in (Flow.TRAP, Flow.INVALID):
            return self._end(path)
        if kind is Flow.NEXT:
            return self._execute(path, site, instruction)
        if kind is Flow.BRANCH:
            return self._branch(path, site, instruction, site + distance)
        if kind is Flow.RETURN:
            return self._return(path)
        if (
            kind in (Flow.JUMP, Flow.CALL)
            and self._code.is_outlined(site + distance)
            and self._is_callee(site, distance)
        ):
            if kind is Flow.CALL:
                path.frames += (CallFrame(site + 4, is_lookup=False),)
            path.address = site + distance
            return len(path.frames) <= _DEEPEST or self._end(path)
        if kind is Flow.JUMP:
            return self._jump(path, site + distance, is_plain=True)
        if kind is Flow.CALL:
            return self._call(path, site + distance) and self._resume(path, site + distance, site + 4)
        target = path.state.registers[instruction.rn]
        if self._divide_by_index(path, target):
            return False
        target = self._settled(path, target)
        if isinstance(target, Term):
            self._found.jumps[site] = target
            if kind is Flow.INDIRECT_JUMP and self._code.is_switch(self._function, site):
                return self._end(path)  # on something other than the selector
        elif not self._code.can_run(target):  # what a null pointer led to
            if target and path.ids and len(path.ids) == 1 and path.ids.numbers[0] in self._slots:
                self._overruns.add(path.ids.numbers[0])
            return self._end(path)
        modifier = path.state.registers[instruction.rd] if instruction.mnemonic.endswith(("aa", "ab")) else 0
        if kind is Flow.INDIRECT_CALL:
            return self._call(path, target, modifier) and self._resume(path, target, site + 4)
        if isinstance(target, int) and not self._is_other_function(target, is_plain=False):
            path.arm = target
            return self._jump(path, target, is_plain=False)
        return self._call(path, target, modifier) and self._leave(path, target)

    def _is_callee(self, site: int, distance: int) -> bool:
        return not 0 <= site + distance - self._function.address < self._function.size

    def _execute(self, path: SwitchPath, site: int, instruction: Instruction) -> bool:
        try:
            condition = self.step(path.state, site, instruction)
        except _Divided:
            return False
        path.address += 4
        if instruction.mnemonic in MONITOR_CALLS:  # It stands for its own callee, and has several results.
            for number in ARGUMENT_REGISTERS:
                path.state.registers[number] = term("result", (site,), (site, number))
        is_compare = instruction.mnemonic in ("ccmp", "ccmn")
        return not isinstance(condition, Term) or self._select(path, site, condition, is_compare=is_compare)

    def _select(self, path: SwitchPath, site: int, condition: Term, *, is_compare: bool) -> bool:
        """A conditional instruction is a branch too, if it tests the selector or if later branches rest on it."""
        self._found.conditions.setdefault(condition, site)
        if not is_compare and atoms(condition, self._selector) != {self._selector}:
            return True
        for outcome, side in self._fork(path, site, condition):
            decided = Substitution({condition: int(outcome), negate(condition): int(not outcome)}.get)
            side.state.registers = [decided(value) for value in side.state.registers]
        return False

    def _branch(self, path: SwitchPath, site: int, instruction: Instruction, target: int) -> bool:
        condition = self.step(path.state, site, instruction)
        assert condition is not None
        if isinstance(condition, int):
            path.way_out = site + 4 if condition else target
            return self._jump(path, target if condition else site + 4, is_plain=False)
        self._found.conditions.setdefault(condition, site)
        for outcome, side in self._fork(path, site, condition):
            if side.ids is not path.ids:
                side.arm = target if outcome else site + 4
            side.address = site
            if not self._jump(side, target if outcome else site + 4, is_plain=False):
                self._pending.remove(side)
        return False

    def _fork(self, path: SwitchPath, site: int, condition: Term) -> list[tuple[bool, SwitchPath]]:
        """Queue a copy of the path for each outcome that is possible and new."""
        outcomes: dict[bool, Ids | None] = {False: path.ids, True: path.ids}
        fork = (site, path.ids)
        if path.ids and atoms(condition, self._selector) == {self._selector}:
            outcomes = dict(self._decide(path, path.ids, site, condition))
        elif (site, path.returns_to) in self._decisions:  # a main loop has come round to its next message
            self._end(path)
            return []
        elif (fork, path.returns_to) in self._visits:
            if fork not in path.forks:  # another path was here first, and has seen the rest
                self._end(path)
            elif self._break_out(path, site):
                self._pending.append(path)
            return []
        else:
            self._visits[fork, path.returns_to] = 1
            path.forks += (fork,)
            path.way_out = None
        if condition.op == "eq":  # the last is run first, and a pointer that is not null shows more
            outcomes = dict(reversed(outcomes.items()))
        return [(outcome, self._queue_copy(path, ids)) for outcome, ids in outcomes.items()]

    def _queue_copy(self, path: SwitchPath, ids: Ids | None) -> SwitchPath:
        self._budget.keep_items(path.size)
        copy = path.copy()
        copy.ids = ids
        self._pending.append(copy)
        return copy

    def _decide(self, path: SwitchPath, ids: Ids, site: int, condition: Term) -> dict[bool, Ids]:
        """The ids for each outcome of a test, or none if the path is not worth following."""
        is_new = condition not in ids.splits
        sides = ids.split(condition)
        divides = ids not in sides.values()
        self._decisions[site, path.returns_to] += 1 if is_new and divides else 0
        if not divides:
            return sides
        # A loop that comes round to the same test without reading a new key only counts up to the selector.
        if (site, path.frames) in path.divided_at or self._decisions[site, path.returns_to] > self._longest_loop:
            return {}
        path.divided_at += ((site, path.frames),)
        return sides

    def _divide_by_index(self, path: SwitchPath, value: Value) -> bool:
        """Where a value is an index into a table, go on with each id alone."""
        if not self._is_index or not path.ids or not 1 < len(path.ids) <= _LARGEST_TABLE:
            return False
        if self._selector not in atoms(value, self._selector):
            return False
        for single in path.ids.singles:
            self._queue_copy(path, single)
        return True

    def _settled(self, path: SwitchPath, value: Value) -> Value:
        """The value with the id in it, if there is only one."""
        if not path.ids or len(path.ids) > 1 or isinstance(value, int):
            return value
        return Substitution({path.ids.selector: path.ids.numbers[0]}.get)(value)

    def load(self, site: int, address: Value, width: int) -> Value:
        path = self._path
        if self._divide_by_index(path, address):
            raise _Divided
        if site in self._code.device_reads:
            path.note("load", address, width)
            return load(address, site, width)  # Each read of a register has a value of its own.
        is_indexed = self._selector in atoms(address, self._selector)
        place = self._settled(path, address) if is_indexed else address
        constant = self._code.constant(place, width, indexed=is_indexed) if isinstance(place, int) else None
        if constant is None:
            path.note("load", address, width)
            return load(place, 0, width)
        path.divided_at = ()
        if isinstance(place, int) and place not in self._code.image.pointers and self._code.is_beside_function(place):
            self._found.keys.add(constant)
            self._key_addresses.add(place)
        if width == 8 and is_indexed and path.ids and isinstance(place, int):
            self._slots[path.ids.numbers[0]] = place
            if constant == 0:
                path.note("empty slot", address, None)
        return constant

    def store(self, site: int, address: Value, width: int, value: Value) -> None:
        self._path.note("store", address, value if isinstance(value, int) else None)

    def skipped(self, site: int) -> None:
        """The survey of the whole image reports these."""

    def _jump(self, path: SwitchPath, target: int, *, is_plain: bool) -> bool:
        if target != path.address + 4 and self._is_other_function(target, is_plain=is_plain):
            return self._call(path, target) and self._leave(path, target)
        if target <= path.address and self._is_stuck(path, target):
            return self._break_out(path, path.address)
        if path.arm == path.address and is_plain:
            path.arm = target
        path.address = target
        return True

    def _is_stuck(self, path: SwitchPath, target: int) -> bool:
        """Whether a loop has come round with nothing new, or too often to be a search of a table."""
        place = (target, path.ids, path.returns_to, "loop")
        exactly = (place, *path.state.registers, *path.state.stack.values())
        self._budget.keep_items(len(exactly))
        self._visits.update((place, exactly))
        return self._visits[exactly] > 1 or self._visits[place] > self._longest_loop

    def _break_out(self, path: SwitchPath, site: int) -> bool:
        """Leave a counted loop without going round any more, or else end the path."""
        attempt = (site, path.ids, path.returns_to, "break")
        if path.way_out is None or attempt in self._visits:
            return self._end(path)
        self._visits[attempt] = 1
        path.address, path.way_out = path.way_out, None
        return True

    @property
    def _longest_loop(self) -> int:
        """A search of a table reads a new key in each round, and so earns its rounds."""
        return min(_LONGEST_COUNT + len(self._key_addresses), _LARGEST_TABLE)

    def _is_other_function(self, target: int, *, is_plain: bool) -> bool:
        """Whether a jump leaves this function.

        Code that nothing calls is listed as a function, found by `gap`. If a branch or a jump table leads there, it is
        really a case of this function's switch. Only a plain `b` to it is a tail call.
        """
        function = self._code.functions.get(target)
        if function is None or target == self._function.address:
            return target in self._code.image.imports
        return is_plain or function.found_by != "gap"

    def _call(self, path: SwitchPath, target: Value, modifier: Value | None = None) -> bool:
        arguments = tuple(path.state.registers[:8])
        if path.ids is None and any(stack_offset(argument) is not None for argument in arguments):
            self._budget.keep_items(path.size)
            self._found.stacks.setdefault(path.address, []).append(State([], path.state.stack.copy()))
        path.events.append(Event("call", target, None, path.arm, arguments, modifier is not None, modifier or 0))
        return isinstance(target, Term) or self._code.returns(target) or self._end(path)

    def _resume(self, path: SwitchPath, target: Value, following: int) -> bool:
        """Go on after a call: through the callee, if it may be what looks the id up."""
        is_last = not path.frames and following == self._function.address + self._function.size
        if is_last and self._is_other_function(following, is_plain=False):  # The compiler knew that it never returns.
            return self._end(path)
        is_open = path.returns_to is None and (path.ids is None or len(path.ids) > 1)
        if is_open and isinstance(target, int) and self._code.is_lookup(target):
            path.address, path.frames = target, (*path.frames, CallFrame(following, is_lookup=True))
            return True
        self.step_over_call(path.state, following - 4, target)
        path.address = following
        return True

    def _leave(self, path: SwitchPath, target: Value) -> bool:
        """End in a tail call. One from an outlined function is its caller's plain call."""
        if path.frames and not path.frames[-1].is_lookup:
            following, path.frames = path.frames[-1].returns_to, path.frames[:-1]
            return self._resume(path, target, following)
        path.state.registers[0] = term("unknown", info=path.address)
        return self._return(path)

    def _return(self, path: SwitchPath) -> bool:
        if path.frames:
            path.address, path.frames = path.frames[-1].returns_to, path.frames[:-1]
            return True
        if isinstance(result := path.state.registers[0], int):
            path.note("return", result, None)
        return self._end(path)

    def _end(self, path: SwitchPath) -> bool:
        if path.ids:
            self._found.endings.append(Ending(path.ids, path.arm, path.events))
        return False
