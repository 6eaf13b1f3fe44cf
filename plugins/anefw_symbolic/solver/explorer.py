"""Find the paths through one command.

The search goes depth first, and at each branch takes first the side that agrees with the firmware's state and leaves
loops. Once a path is accepted, a side that the host cannot choose, or that goes round a loop again, is a *detour*:
it is followed for a few blocks, which is enough to see whether it is rejected. So a flag that turns logging on does
not double the work. Within a detour, a side that the host chooses has a few blocks of its own, to show its fields.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count

from anefw import Command, MmioAccess
from anefw.code import ARGUMENT_REGISTERS, CALLEE_SAVED, LINK, Location, PointerPath
from anefw_symbolic.solver.delivery import CALLERS_VALUE
from anefw_symbolic.solver.formulas import Formula, TooHard, all_of, claripy, constant, known, relevant
from anefw_symbolic.solver.memory import SymbolicMemory
from anefw_symbolic.solver.paths import RETURN_ADDRESS, Decision, Ending, HandlerPath
from anefw_symbolic.solver.questions import can_hold, charge_to, work_done
from anefw_symbolic.solver.registers import SymbolicRegisters
from anefw_symbolic.solver.results import Status, result_of
from anefw_symbolic.solver.snapshot import Snapshot
from anefw_symbolic.solver.stepper import BlockStepper, Exit, LiftedCode
from anefw_symbolic.solver.unknowns import INPUTS, Unknown, Unknowns, ValuePath

_ROUNDS = 2
"""How often a path takes one side of one branch before that counts as going round a loop."""
_DETOUR_STEPS = 60
"""For all detours from one side of one branch. A failed assertion in the samples takes 5 to 25."""
_IDLE_ROUNDS = 8
"""A path that makes the same test of its gate this often, and writes nowhere new, is waiting for a message."""
_ACCESSES_IN_A_STEP = 16
"""A call of `memcpy` is one block, but takes the time and the memory of many."""
_COPIED_BYTES_IN_A_STEP = 2048
"""Each side of a branch has its own copy of what the path has written, at about 50 bytes for each byte."""
_LARGEST_FRAME = 0x400
"""An argument that points this near above the stack pointer points to a variable of the caller."""


class Explorer:
    def __init__(
        self, code: LiftedCode, snapshot: Snapshot, command: Command, sites: Mapping[int, MmioAccess], max_steps: int
    ) -> None:
        self.status: Status | None = None
        self.command = command
        self.snapshot = snapshot
        self.unknowns = Unknowns(snapshot)
        self.memory = SymbolicMemory(snapshot, command, self.unknowns, sites)
        self.length: Unknown | None = None
        """The argument after the message. By C's habit it is the message's length."""
        self.handler_argument: int | None = None
        self.paths: list[HandlerPath] = []
        self._code = code
        self._stepper = BlockStepper(code, self.memory)
        self._forks = count()
        self._blocks = 0
        self._copied_bytes = 0
        self._detour_steps = Counter[object]()
        self._solver_steps = 0
        self._paid: set[object] = set()
        self._has_used_status = False
        self._search = self._steps(self._start(), max_steps)

    @property
    def accepted(self) -> list[HandlerPath]:
        return [path for path in self.paths if path.ending == "returned"]

    @property
    def sees_errors(self) -> bool:
        """A dispatcher that is a loop has no result for each command. Only a status can tell of an error there."""
        return self.status is not None or not any(path.has_looked_again for path in self.accepted)

    def first_replies(self, steps: int) -> frozenset[Status] | None:
        """What the first path to return writes to the message. The search stops there, and `finish` takes it up."""
        charge_to(self._paid)
        for path in self._search:
            has_returned = path.ending in ("returned", "error")
            is_returning = path.ending is None and not path.payer and self._is_over(path)
            if self._work() >= steps and not has_returned:
                break
            # One that found no message, as when the ring is empty, has written no status, whatever it returns.
            if (has_returned or is_returning) and not self._awaits_message(path):
                return path.replies
        return None

    def adopt(self, status: Status | None) -> bool:
        """Go on with this status, unless the search would have gone otherwise with it."""
        if self._has_used_status and status != self.status:
            return False
        self.status = status
        return True

    def finish(self) -> None:
        """Follow all paths, and keep them in `paths`."""
        charge_to(self._paid)
        for _ in self._search:
            pass

    def check_length(self) -> None:
        """An argument that must be too small to cover even the id is not the length."""
        length = self.length
        if length is None or not self.accepted:
            return
        id_end = sum(self.memory.id_span)
        if not any(can_hold(claripy.UGE(length.symbol[31:0], id_end), path.constraints) for path in self.accepted):
            length.label = str(PointerPath.register(length.places[0]))
            self.length = None

    def _steps(self, first: HandlerPath, limit: int) -> Iterator[HandlerPath]:
        """Each path before each of its steps, and once it has ended."""
        waiting = [first]
        while waiting:
            path = waiting.pop()
            last = path.decisions[-1] if path.decisions else None
            if last and not path.detour and last.is_detour and (self.accepted or self._is_on_device(last)):
                path.detour = path.payer = last
            elif last and path.detour and last.is_hosts:
                path.payer = last
            while path.ending is None:
                if self._work() >= limit:
                    path.end("budget", "the steps ran out")
                    break
                yield path
                before = work_done()
                path, *others = self._advanced(path)
                self._solver_steps += work_done() - before
                waiting += reversed(others)
            self.paths.append(path)
            yield path

    def _work(self) -> int:
        """In steps. They bound the memory that the paths keep, as well as the time."""
        on_memory = self.memory.accesses // _ACCESSES_IN_A_STEP + self._copied_bytes // _COPIED_BYTES_IN_A_STEP
        return self._blocks + on_memory + self._solver_steps

    def _advanced(self, path: HandlerPath) -> list[HandlerPath]:
        """The paths that it becomes in one step, the one to follow first."""
        if payer := path.payer:
            self._detour_steps[payer.site, payer.target] += 1
            last = path.decisions[-1]
            is_idle = last is not path.detour and last.rounds >= _ROUNDS and not last.is_hosts
            if is_idle or self._detour_steps[payer.site, payer.target] > _DETOUR_STEPS:
                return [path.end("dropped")]
        self._blocks += 1
        try:
            paths = self._returned(path) if self._is_over(path) else self._onward(path)
        except TooHard:
            return [path.end("budget", "the solver gave up")]
        self._copied_bytes += sum(len(other.written) for other in paths[1:])
        return paths

    def _is_over(self, path: HandlerPath) -> bool:
        """Whether the dispatcher returns, or goes back to wait for the next message."""
        is_back = path.is_dispatched and not path.frames and self.snapshot.physical(path.address) in path.prelude
        return is_back or path.address == RETURN_ADDRESS

    def _next_block(self, path: HandlerPath) -> range:
        """The addresses of its instructions. It has none outside the image's code."""
        start = self.snapshot.physical(path.address)
        section = self.snapshot.image.section_at(start)
        length = len(self._code.block(start)[0]) if section and section.executable else 0
        return range(start, start + 4 * length, 4)

    def _note_progress(self, path: HandlerPath, block: range) -> None:
        path.is_served |= any(entry in block for entry in self.command.own_entries)
        is_in_dispatcher = all(frame.returns_to == block.start for frame in path.frames)
        if path.is_dispatched or not is_in_dispatcher:
            return
        if self.command.arm in block:
            path.is_dispatched = True
        elif self.command.message_loads and not path.has_message:
            path.prelude |= set(block)

    def _is_on_device(self, decision: Decision) -> bool:
        """Once a path has found a device ready, one that waits for it longer shows nothing new."""
        is_waiting = any(
            one.site == decision.site and one.fork != decision.fork for p in self.paths for one in p.decisions
        )
        return is_waiting and all(unknown.kind == "device" for unknown in self.unknowns.of(decision.condition))

    def _decide(self, path: HandlerPath, fork: int, side: int, condition: Formula, site: tuple[int, ...]) -> None:
        """Add a decision to a path. With no `site`, the code does not branch on it."""
        target = path.address if site else None
        departs = not can_hold(all_of([condition, *self._as_held(path, condition)]), self._agreeing(path))
        rounds = sum((before.site, before.target) == (site, target) for before in path.decisions)
        is_hosts = any(unknown.kind in INPUTS for unknown in self.unknowns.of(condition))
        is_detour = departs or rounds >= _ROUNDS or not is_hosts
        decision = Decision(fork, side, condition, site, target, len(path.texts), rounds, is_hosts, is_detour)
        path.decisions += (decision,)
        if departs:
            path.departures += (decision,)
        is_on_state = all(unknown.kind == "state" for unknown in self.unknowns.of(condition))
        if site and is_on_state and self._awaits_message(path):
            path.gate += (decision,)

    def _awaits_message(self, path: HandlerPath) -> bool:
        return bool(self.command.message_loads) and not (path.has_message or path.is_dispatched)

    def _as_held(self, path: HandlerPath, formula: Formula) -> list[Formula]:
        """That the state on which a formula depends is as in the snapshot."""
        linked = all_of([formula, *relevant(self._agreeing(path), formula)])
        return [unknown.symbol == unknown.held for unknown in self.unknowns.of(linked) if unknown.kind == "state"]

    def _agreeing(self, path: HandlerPath) -> list[Formula]:
        departures = {decision.fork for decision in path.departures}
        return [decision.condition for decision in path.decisions if decision.fork not in departures]

    def _start(self) -> HandlerPath:
        command = self.command
        registers = SymbolicRegisters()
        for name in ("x8", "x18", "sp"):
            registers[name] = constant(self.snapshot.registers[name])
        for number in ARGUMENT_REGISTERS:
            registers[f"x{number}"] = self._argument(number)
        registers[f"x{LINK}"] = constant(RETURN_ADDRESS)
        if command.message_path and command.message_path.pointer.starts_on_stack:
            for number in CALLEE_SAVED:
                registers[f"x{number}"] = constant(CALLERS_VALUE)
        return HandlerPath(registers, command.dispatcher)

    def _argument(self, number: int) -> Formula:
        """A number is the host's to choose."""
        command = self.command
        snapshot = self.snapshot
        message = command.message_path
        held = snapshot.registers[f"x{number}"]
        argument = PointerPath.register(number)
        if number == command.id_argument or (command.id_argument is None and message is None):
            return constant(command.id)
        if snapshot.is_pointer(held) and message and message.address is not None and self._is_in_image(held):
            return constant(held)  # One that finds its message itself may take no arguments, and this is left over.
        if snapshot.is_pointer(held) or held in snapshot.fresh:
            self.unknowns.name_pointer(snapshot.physical(held), ValuePath(argument))
        if held == snapshot.message or (message and message.pointer == argument and held):
            return constant(held)
        if snapshot.is_pointer(held):
            if 0 <= held - snapshot.registers["sp"] < _LARGEST_FRAME and number:
                self.memory.host_pointers[snapshot.physical(held)] = argument
            return constant(held)
        is_length = message == Location(PointerPath.register(number - 1))
        label = str(argument) if message else f"x{number}"
        if is_length:
            label = "length"
        unknown = self.unknowns.get("argument", str(number), 8, label, constant(held), (number,))
        if is_length:
            self.length = unknown
        return unknown.symbol

    def _is_in_image(self, pointer: int) -> bool:
        return self.snapshot.image.section_at(self.snapshot.physical(pointer)) is not None

    def _returned(self, path: HandlerPath) -> list[HandlerPath]:
        """A path whose result may or may not be an error is split, as if the code had branched on it."""
        self._has_used_status = True
        path.result, is_error = result_of(path, self.memory.message.start, self.status, self._saved_registers(path))
        path.has_looked_again |= path.address != RETURN_ADDRESS
        ending: Ending = "unrelated" if self._awaits_message(path) else "returned"
        if ending == "returned" and self.command.own_entries and not path.is_served:
            if can_hold(claripy.Not(is_error), path.constraints):
                path.result = None
            return [path.end("error")]
        if not can_hold(is_error, path.constraints):
            return [path.end(ending)]
        if not can_hold(claripy.Not(is_error), path.constraints):
            return [path.end("error")]
        failed, fork = path.branch(path.registers), next(self._forks)
        self._decide(path, fork, 0, claripy.Not(is_error), ())
        self._decide(failed, fork, 1, is_error, ())
        return [path.end(ending), failed.end("error")]

    def _saved_registers(self, path: HandlerPath) -> int | None:
        """A secure monitor answers in its caller's saved registers, and returns the argument that points to them."""
        if self.command.message_path is not None:
            return None
        result = path.registers["x0"].hash()
        for name, pointer in path.pins.items():
            unknown = self.unknowns.by_name[name]
            if unknown.kind == "argument" and unknown.symbol.hash() == result:
                return self.snapshot.physical(pointer)
        return None

    def _onward(self, path: HandlerPath) -> list[HandlerPath]:
        block = self._next_block(path)
        site = path.site(block[-1] if block else path.address)
        constraints = path.constraints
        if path.address == self.command.handler and self.command.dispatch != "inline":
            self.handler_argument = self._argument_with_message(path)
        self._note_progress(path, block)
        exits = self._stepper.step(path)
        is_at_gate = len(exits) > 1 and self._tests_gate(path, exits[0].condition)
        if is_at_gate and path.is_dispatched:
            self._has_used_status = True
            for way in exits:
                way.path.has_looked_again = True
            if self.status in path.replies:  # It has answered, and what follows is about the next message.
                return self._returned(path)
        if len(exits) > 1:
            exits = [way for way in exits if can_hold(way.condition, constraints)]
        if is_at_gate and len(exits) == 1 and self._stays_idle(exits[0], site):
            return self._returned(exits[0].path)
        if len(exits) <= 1:
            return [exits[0].path if exits else path.end("lost", f"angr finds no way on from {site[-1]:#x}")]
        fork = next(self._forks)
        for side, (one, condition) in enumerate(exits):
            self._decide(one, fork, side, condition, site)
        return [way.path for way in sorted(exits, key=self._reluctance)]

    def _tests_gate(self, path: HandlerPath, condition: Formula) -> bool:
        """Whether the dispatcher asks again what it last asked before the message. A handler's tests are its own."""
        if not path.gate or (path.has_message and (path.frames or not path.is_dispatched)):
            return False
        return bool(condition.variables == path.gate[-1].condition.variables)

    def _stays_idle(self, way: Exit, site: tuple[int, ...]) -> bool:
        """Count one more round of a loop such as `while (tail == head) wfi();`, which only the host can end."""
        entry = (site, way.condition.hash(), len(way.path.written))
        way.path.idle_rounds += (entry,)
        return way.path.idle_rounds.count(entry) >= _IDLE_ROUNDS

    def _argument_with_message(self, path: HandlerPath) -> int | None:
        if self.memory.message:
            for number in ARGUMENT_REGISTERS:
                value = known(self.memory.as_held(path, path.registers[f"x{number}"]))
                if value is not None and self.snapshot.physical(value) == self.memory.message.start:
                    return number
        return None

    def _reluctance(self, way: Exit) -> tuple[int, int]:
        return len(way.path.departures), way.path.decisions[-1].rounds
