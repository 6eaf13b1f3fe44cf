"""Find the paths through one command.

The search goes depth first, and at each branch takes first the side that agrees with the firmware's state and leaves
loops. Once a path is accepted, a side that the host cannot choose, or that goes round a loop again, is a *detour*:
it is followed for a few blocks, which is enough to see whether it is rejected. So a flag that turns logging on does
not double the work.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count

from anefw import Command, MmioAccess
from anefw.code import PointerPath
from anefw_symbolic.solver.engine import blank_state
from anefw_symbolic.solver.formulas import (
    Formula,
    TooHard,
    all_of,
    can_hold,
    claripy,
    constant,
    known,
    relevant,
    work_done,
)
from anefw_symbolic.solver.memory import Memory
from anefw_symbolic.solver.paths import Byte, Decision, Path
from anefw_symbolic.solver.results import Status, result_of
from anefw_symbolic.solver.snapshot import Snapshot
from anefw_symbolic.solver.stepper import RETURN_ADDRESS, Code, Exit, Stepper
from anefw_symbolic.solver.unknowns import INPUTS, Unknown, Unknowns

ARGUMENTS = 8
_ROUNDS = 2
"""How often a path takes one side of one branch before that counts as going round a loop."""
_DETOUR_STEPS = 60
"""For all detours from one side of one branch. A failed assertion in the samples takes 5 to 25."""
_HARD_QUESTION_STEPS = 250
"""About as many as could be run in the time that the solver takes to give up."""
_LARGEST_FRAME = 0x400
"""An argument that points this near above the stack pointer points to a variable of the caller."""


class Explorer:
    def __init__(
        self, code: Code, snapshot: Snapshot, command: Command, sites: Mapping[int, MmioAccess], status: Status | None
    ) -> None:
        self.status = status
        self.command, self.snapshot, self.unknowns = command, snapshot, Unknowns(snapshot)
        self.memory = Memory(snapshot, self.unknowns, sites)
        self.length: Unknown | None = None
        self.handler_argument: int | None = None
        self.paths: list[Path] = []
        self._stepper, self._forks = Stepper(code, self.memory), count()
        self._first = self._start(code)

    @property
    def accepted(self) -> list[Path]:
        return [path for path in self.paths if path.ending == "returned"]

    def search(self, steps: int) -> Iterator[Path]:
        """Each path as it ends. They are also kept in `paths`."""
        waiting, spent, steps = [self._first], Counter[object](), steps + work_done()
        while waiting:
            path = waiting.pop()
            last = path.decisions[-1] if path.decisions else None
            if last and not path.detour and last.is_detour and (self.accepted or self._is_on_device(last)):
                path.detour = last
            while path.ending is None:
                if detour := path.detour:
                    spent[detour.site, detour.target] += 1
                    if spent[detour.site, detour.target] > _DETOUR_STEPS:
                        path.end("dropped")
                        break
                if (steps := steps - 1) < work_done():
                    path.end("budget", "the steps ran out")
                    break
                try:
                    path, *others = self._returned(path) if path.address == RETURN_ADDRESS else self._onward(path)
                except TooHard:
                    path.end("budget", "the solver gave up")
                    steps -= _HARD_QUESTION_STEPS
                else:
                    waiting += reversed(others)
            self.paths.append(path)
            yield path

    def _is_on_device(self, decision: Decision) -> bool:
        """Once a path has found a device ready, one that waits for it longer shows nothing new."""
        is_waiting = any(
            one.site == decision.site and one.fork != decision.fork for p in self.paths for one in p.decisions
        )
        return is_waiting and all(unknown.kind == "device" for unknown in self.unknowns.of(decision.condition))

    def _decide(self, path: Path, fork: int, side: int, condition: Formula, site: tuple[int, ...]) -> None:
        """Add a decision to a path. With no `site`, the code does not branch on it."""
        target = path.address if site else None
        departs = not can_hold(all_of([condition, *self._as_held(path, condition)]), self._agreeing(path))
        rounds = sum((before.site, before.target) == (site, target) for before in path.decisions)
        is_hosts = any(unknown.kind in INPUTS for unknown in self.unknowns.of(condition))
        is_detour = departs or rounds >= _ROUNDS or not is_hosts
        decision = Decision(fork, side, condition, site, target, len(path.texts), rounds, is_detour)
        path.decisions += (decision,)
        if departs:
            path.departures += (decision,)

    def _as_held(self, path: Path, formula: Formula) -> list[Formula]:
        """That the state on which a formula depends is as in the snapshot."""
        linked = all_of([formula, *relevant(self._agreeing(path), formula)])
        return [unknown.symbol == unknown.held for unknown in self.unknowns.of(linked) if unknown.kind == "state"]

    def _agreeing(self, path: Path) -> list[Formula]:
        departures = {decision.fork for decision in path.departures}
        return [decision.condition for decision in path.decisions if decision.fork not in departures]

    def _start(self, code: Code) -> Path:
        state, command, registers = blank_state(code.project), self.command, self.snapshot.registers
        for name in ("x8", "x18", "sp"):
            state.registers.store(name, constant(registers[name]))
        for number in range(ARGUMENTS):
            state.registers.store(f"x{number}", self._argument(number))
        state.regs.x30 = RETURN_ADDRESS
        if command.message is not None:
            size = command.id_size or 4
            address, mask = self.snapshot.message + (command.id_offset or 0), command.id_mask or (1 << 8 * size) - 1
            word = constant(command.id * (mask & -mask) & mask, 8 * size)
            if command.id_mask:
                offset = command.id_offset or 0
                others = self.unknowns.get("field", f"{offset:x}", size, f"field_{offset:x}", places=(offset,))
                word |= others.symbol & constant(~mask, 8 * size)
            self.memory.initial |= {address + position: Byte(word, position) for position in range(size)}
        return Path(state, command.dispatcher)

    def _argument(self, number: int) -> Formula:
        """A number is the host's to choose. By C's habit, the one after the message is its length."""
        command, snapshot, unknowns = self.command, self.snapshot, self.unknowns
        held = snapshot.registers[f"x{number}"]
        if number == command.id_argument or (command.id_argument is None and command.message is None):
            return constant(command.id)
        if snapshot.is_pointer(held) or held in snapshot.fresh:
            unknowns.name_pointer(snapshot.physical(held), f"arg{number}")
        if held == snapshot.message:
            return constant(held)
        if snapshot.is_pointer(held):
            if 0 <= held - snapshot.registers["sp"] < _LARGEST_FRAME and number:
                self.memory.host_pointers[snapshot.physical(held)] = PointerPath.register(number)
            return constant(held)
        is_length = command.message == f"arg{number - 1}"
        text = "length" if is_length else f"arg{number}" if command.message else f"x{number}"
        argument = unknowns.get("argument", str(number), 8, text, constant(held), (number,))
        if is_length:
            self.length = argument
        return argument.symbol

    def _returned(self, path: Path) -> list[Path]:
        """A path whose result may or may not be an error is split, as if the code had branched on it."""
        path.result, is_error = result_of(path, self.snapshot.message, self.status)
        if not can_hold(is_error, path.constraints):
            return [path.end("returned")]
        if not can_hold(claripy.Not(is_error), path.constraints):
            return [path.end("error")]
        failed, fork = path.branch(None), next(self._forks)
        self._decide(path, fork, 0, claripy.Not(is_error), ())
        self._decide(failed, fork, 1, is_error, ())
        return [path.end("returned"), failed.end("error")]

    def _onward(self, path: Path) -> list[Path]:
        """The paths that it becomes, the one to follow first."""
        site, constraints = path.site(path.address), path.constraints
        if path.address == self.command.handler and self.command.dispatch != "inline":
            given = (n for n in range(ARGUMENTS) if known(path.state.registers.load(f"x{n}")) == self.snapshot.message)
            self.handler_argument = next(given, None)
        exits = self._stepper.step(path)
        if len(exits) > 1:
            exits = [way for way in exits if can_hold(way.condition, constraints)]
        if len(exits) <= 1:
            return [exits[0].path if exits else path.end("lost", f"angr finds no way on from {site[-1]:#x}")]
        fork = next(self._forks)
        for side, (one, condition) in enumerate(exits):
            self._decide(one, fork, side, condition, site)
        return [way.path for way in sorted(exits, key=self._reluctance)]

    def _reluctance(self, way: Exit) -> tuple[int, int]:
        return len(way.path.departures), way.path.decisions[-1].rounds
