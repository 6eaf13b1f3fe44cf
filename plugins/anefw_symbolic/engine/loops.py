"""Find the induction variables of loops.

A location is assumed constant until a pass shows otherwise, then to grow by a fixed step, and then to vary.
Assumptions only weaken, so a few passes settle them.

    for (p = arg0; ...; p += 4)     pass 1 takes p for arg0 and sees arg0 + 4 come round
                                    pass 2 takes p for arg0 + 4 * counter, which holds
"""

from anefw_symbolic.engine.algebra import Substitution, binary, choice, linear, weighted_sum
from anefw_symbolic.engine.state import MAX_TERM_SIZE, Location, State
from anefw_symbolic.engine.terms import NEGATIVE_INTS, Term, Value, term, walk


class LoopVariables:
    def __init__(self) -> None:
        self._steps: dict[int, dict[Location, int | None]] = {}
        self._at_head: dict[int, State] = {}
        self._values: dict[Term, list[Value]] = {}
        self._resolving: set[Term] = set()
        self.settled = False
        self.resolve = Substitution(self._resolve)
        """Once settled: replaces each `varying` term with the values it takes, where they can be listed."""

    def begin_pass(self) -> None:
        self.settled = True

    def enter(self, head: int, state: State) -> None:
        """Make a state that arrives from outside stand for every round."""
        for location, step in self._steps.setdefault(head, {}).items():
            initial = state.get(location)
            if initial is None:
                continue
            if step is None:
                varying = term("varying", info=(head, location))
                self._values[varying] = [initial]
                state.put(location, varying)
            else:
                state.put(location, weighted_sum(((_with_sign(initial), 1), (term("counter", info=head), step))))
        self._at_head[head] = State.merged([state], head)

    def go_round(self, head: int, state: State) -> None:
        """Check the assumptions against a state that returns to the head."""
        steps = self._steps[head]
        for location, before in self._at_head[head].items():
            after = state.get(location)
            if after == before and location not in steps:
                continue
            if after is None:
                after = term("unknown", info=(head, location))
            if isinstance(before, Term) and before.info == (head, location) and before in self._values:
                self._values[before].append(after)
                continue
            step = _step(before, after)
            if location not in steps or steps[location] != step:
                steps[location] = None if location in steps else step
                self.settled = False

    def _resolve(self, varying: Term) -> Value | None:
        if varying not in self._values or varying in self._resolving:
            return None
        cycle, values = self._sources(varying)
        self._resolving.add(varying)
        try:
            resolved = self._closed_form(varying, cycle, values)
        finally:
            self._resolving.remove(varying)
        return varying if isinstance(resolved, Term) and resolved.size > MAX_TERM_SIZE else resolved

    def _closed_form(self, varying: Term, cycle: set[Term], values: list[Value]) -> Value:
        fresh = [value for value in values if cycle.isdisjoint(walk(value))]
        if len(fresh) == len(values) and fresh:
            return choice(map(self.resolve, fresh), varying.info)
        # A pointer that moves by uneven steps still starts where it did.
        moved = (linear(value)[0] for value in values if value not in fresh)
        if len(fresh) == 1 and all(any(atoms.get(member) == 1 for member in cycle) for atoms in moved):
            return binary("add", self.resolve(fresh[0]), term("unknown", info=varying.info), 64)
        return varying

    def _sources(self, varying: Term) -> tuple[set[Term], list[Value]]:
        """The loop variables that are copied into this one, and every other value that is."""
        cycle: set[Term] = set()
        values: dict[Value, None] = {}
        pending: list[Value] = [varying]
        while pending:
            value = pending.pop()
            if isinstance(value, Term) and value in self._values:
                if value not in cycle:
                    cycle.add(value)
                    pending += reversed(self._values[value])
            elif isinstance(value, Term) and value.op == "choice":
                pending += reversed(value.args)
            else:
                values[value] = None
        return cycle, list(values)


def _with_sign(start: Value) -> Value:
    """An index that starts at -1 must not become 2^32 times its stride."""
    return start - (1 << 32) if isinstance(start, int) and start in NEGATIVE_INTS else start


def _step(before: Value, after: Value) -> int | None:
    narrow = isinstance(before, int) and isinstance(after, int) and max(before, after) < 1 << 32
    atoms, step = linear(binary("sub", after, before, 32 if narrow else 64), 32 if narrow else 64)
    return None if atoms else step
