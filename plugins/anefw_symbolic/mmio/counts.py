"""How many elements of an array a counted loop reaches.

for (i = 0; i != 8; i++) write(base + 0x148 * i)     gives {0x148: 8}
"""

from anefw_symbolic.engine.algebra import Substitution
from anefw_symbolic.engine.places import Place
from anefw_symbolic.engine.terms import Term, walk
from anefw_symbolic.engine.trace import Access, Trace

# The exit is found by trying each round. A longer loop is a copy or a timeout.
_MAX_ROUNDS = 1024


def loop_counts(trace: Trace, access: Access, place: Place) -> dict[int, int]:
    """The number of rounds, by stride, of each loop around an access that ends at a constant."""
    return {
        strides[0]: rounds
        for index, strides in place.strides.items()
        if index.op == "counter" and len(strides) == 1 and (rounds := _rounds(trace, access, index))
    }


def _rounds(trace: Trace, access: Access, counter: Term) -> int | None:
    head = counter.info
    for condition in trace.conditions:
        variables = {term for term in walk(condition.value) if not term.args} if head in condition.leaves else set()
        if variables != {counter} or any(term.op in ("load", "result") for term in walk(condition.value)):
            continue
        last = next((n for n in range(_MAX_ROUNDS) if Substitution({counter: n}.get)(condition.value) == 1), None)
        if last is not None:
            tests_first = max(block for block in condition.leaves if block <= condition.site) == head != access.block
            return last if tests_first else last + 1
    return None
