"""Choose among the candidates. This is the one objective, in bits, with the terms of `costs`:

    maximise  Σ registers: evidence + KEPT - its run's cost, if it starts one - ROLE_LEFT for each role that it loses
            + Σ fields:    evidence + KEPT + ROLE_NEEDED, if it is - the cost of its changes

Each register and each field has at most one place, and no two share an address or a bit. A field that stays in its
register needs that register to be chosen, and a register with roles keeps one of them. This is an integer program,
which HiGHS solves.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from anefw import AnefwError
from anefw_infer.like import costs
from anefw_infer.like.candidates import Candidates, FieldCandidate, RegisterCandidate
from anefw_infer.like.keys import WORD_BITS

_MOST_NODES = 200
"""Of the branch and bound. A count, unlike a time, gives the same answer on every machine."""

Candidate = RegisterCandidate | FieldCandidate
Variables = Mapping[Candidate, int]


class _Limit(NamedTuple):
    """The sum of some variables, less that of others, is at most `most`."""

    added: Sequence[int]
    subtracted: Sequence[int] = ()
    most: int = 0


class Match(NamedTuple):
    registers: list[RegisterCandidate]
    fields: list[FieldCandidate]


def best_match(candidates: Candidates) -> Match:
    """There is a variable for each candidate, and for each register another that is 1 where it starts a run."""
    registers, fields, _ = candidates
    everything: list[Candidate] = [*registers, *fields]
    chosen = {candidate: index for index, candidate in enumerate(everything)}
    starts = {register: len(chosen) + index for index, register in enumerate(registers)}
    savings = [
        *map(_register_saving, registers),
        *map(_field_saving, fields),
        *(-register.run_cost for register in registers),
    ]
    limits = [*_no_clashes(chosen), *_runs_start(chosen, starts), *_fields_with_registers(chosen, candidates)]
    is_chosen = _solve(savings, limits)
    return Match(
        registers=[register for register in registers if is_chosen[chosen[register]]],
        fields=[field for field in fields if is_chosen[chosen[field]]],
    )


def _register_saving(register: RegisterCandidate) -> float:
    """It pays for losing all of its roles, and each that stays gets that back."""
    return register.evidence + costs.KEPT - costs.ROLE_LEFT * _roles(register)


def _roles(register: RegisterCandidate) -> int:
    return sum(field.role is not None for field in register.model.fields)


def _field_saving(field: FieldCandidate) -> float:
    stays = field.register is not None and field.model.role is not None
    return field.place.evidence + field.place.need + costs.KEPT - field.place.cost + (costs.ROLE_LEFT if stays else 0)


def _runs_start(chosen: Variables, starts: Mapping[RegisterCandidate, int]) -> Iterator[_Limit]:
    """A chosen register starts a run, unless the one before it is chosen too."""
    for register, start in starts.items():
        before = [chosen[register.previous]] if register.previous else []
        yield _Limit(added=[chosen[register]], subtracted=[start, *before])


def _fields_with_registers(chosen: Variables, candidates: Candidates) -> Iterator[_Limit]:
    staying = defaultdict(list)
    roles = defaultdict(list)
    for field in candidates.fields:
        if field.register:
            staying[field.register, field.name].append(chosen[field])
        if field.register and field.model.role:
            roles[field.register].append(chosen[field])
    for (register, _), places in staying.items():
        yield _Limit(added=places, subtracted=[chosen[register]])
    for register in filter(_roles, candidates.registers):
        yield _Limit(added=[chosen[register]], subtracted=roles[register])


def _no_clashes(chosen: Variables) -> Iterator[_Limit]:
    """Of the candidates that claim the same thing, at most one is chosen."""
    claimants = defaultdict(list)
    for candidate, index in chosen.items():
        for claim in _claims(candidate):
            claimants[claim].append(index)
    for rivals in dict.fromkeys(tuple(some) for some in claimants.values() if len(some) > 1):
        yield _Limit(added=rivals, most=1)


def _claims(candidate: Candidate) -> Iterator[Hashable]:
    """A spec gives all of an array's registers the same fields, so no lone field may lie in one."""
    is_array = len(candidate.locations) > 1
    if isinstance(candidate, RegisterCandidate):
        yield "register", candidate.name
        yield from candidate.locations
        if is_array:
            yield from ((location, bit) for location in candidate.locations for bit in range(WORD_BITS))
    else:
        yield "field", candidate.name
        owner = candidate.register if is_array else candidate.locations[0]
        yield from ((owner, candidate.place.field.lsb + bit) for bit in range(candidate.place.shown))


def _solve(savings: Sequence[float], limits: Sequence[_Limit]) -> np.ndarray:
    entries = [(1, row, column) for row, limit in enumerate(limits) for column in limit.added]
    entries += [(-1, row, column) for row, limit in enumerate(limits) for column in limit.subtracted]
    factors, rows, columns = np.array(entries).T
    matrix = sparse.csr_array((factors, (rows, columns)), shape=(len(limits), len(savings)))
    result = optimize.milp(
        -np.array(savings),
        integrality=np.ones(len(savings), int),
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(matrix, ub=[limit.most for limit in limits]),
        options={"mip_rel_gap": 0, "node_limit": _MOST_NODES},
    )
    if result.x is None:
        raise AnefwError(f"the fields could not be matched: {result.message}")
    return np.asarray(result.x > 0.5)
