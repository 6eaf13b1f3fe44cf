"""Open a dispatcher's gate: the state that it tests before it first reads a message.

    while (tail != head) serve(&ring[tail++ % 8]);

The ring is empty after the boot, and no command can change that. A host would advance `head`, so an example does too.
It also sets `tail`, so that it can be sent after any other commands.
"""

from anefw import Setting
from anefw.code import PointerPath
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.formulas import all_of
from anefw_symbolic.solver.paths import HandlerPath
from anefw_symbolic.solver.questions import can_hold, least
from anefw_symbolic.solver.unknowns import Unknown, ValuePath


def obstacles(run: Explorer, path: HandlerPath) -> int:
    """How many of its decisions need another state than the firmware is in, and than its settings give."""
    opened = {decision.fork for decision in path.gate} if _gate_state(run, path) else set()
    return sum(decision.fork not in opened for decision in path.departures)


def gate_settings(run: Explorer, path: HandlerPath) -> list[Setting]:
    """What the firmware writes itself keeps its value if it can. The rest advances by one, or as it must."""
    places = _gate_state(run, path)
    constraints = [decision.condition for decision in path.gate]
    settings = []
    for unknown in sorted(places, key=lambda unknown: unknown.places[0] not in path.written):
        for step in (0, 1):
            if can_hold(preferred := unknown.symbol - step == unknown.held, constraints):
                constraints.append(preferred)
                break
        value = least(unknown.symbol, constraints)
        constraints.append(unknown.symbol == value)
        settings.append(Setting(places[unknown], unknown.width, value))
    return settings


def gate_places(run: Explorer, path: HandlerPath) -> set[int]:
    """The addresses that its settings write."""
    return {unknown.places[0] + at for unknown in _gate_state(run, path) for at in range(unknown.width)}


def _gate_state(run: Explorer, path: HandlerPath) -> dict[Unknown, PointerPath]:
    """With where each lies. It is empty if the gate is open already, or if the emulator cannot set all of it."""
    departures = {decision.fork for decision in path.departures}
    closed = [decision.condition for decision in path.gate if decision.fork in departures]
    tested = run.unknowns.of(all_of(closed))
    places = {unknown: place for unknown in tested if (place := _place(run, unknown))}
    return places if len(places) == len(tested) else {}


def _place(run: Explorer, unknown: Unknown) -> PointerPath | None:
    if len(unknown.places) != 1:
        return None
    if run.snapshot.is_ram(unknown.places[0]):
        return PointerPath.address(run.snapshot.virtual(unknown.places[0])).field(0)
    origin = unknown.label
    return origin.path if isinstance(origin, ValuePath) and origin.root is None else None
