"""Choose among the candidates. This is the one objective, in bits:

    maximise  Σ registers: evidence + kept - the cost of its run, if it starts one - the cost of the roles that leave it
            + Σ fields:    evidence + kept - the cost of its move

Each register and each field has at most one place, and no two share an address or a bit. A field that stays in its
register needs that register to be chosen, and a register with roles keeps one of them.
 It is an integer program, which HiGHS solves.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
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


class Match(NamedTuple):
    registers: list[RegisterCandidate]
    fields: list[FieldCandidate]


def best_match(candidates: Candidates) -> Match:
    """There is a variable for each candidate, and for each register another that is 1 where it starts a run."""
    registers, fields = candidates.registers, candidates.fields
    chosen: dict[Candidate, int] = {one: index for index, one in enumerate((*registers, *fields))}
    starts = {register: len(chosen) + index for index, register in enumerate(registers)}
    savings = [
        *map(_register_saving, registers),
        *map(_field_saving, fields),
        *(-register.run_cost for register in registers),
    ]
    # Each limit is some variables with their factors, and the most that they may sum to.
    limits: list[tuple[Mapping[int, int], int]] = [(dict.fromkeys(rivals, 1), 1) for rivals in _rivals(chosen)]
    for register in registers:
        before = {chosen[register.previous]: -1} if register.previous else {}
        limits.append(({chosen[register]: 1, starts[register]: -1} | before, 0))
    staying = defaultdict(list)
    with_roles: dict[RegisterCandidate, list[int]] = {one: [] for one in registers if _roles(one)}
    for field in fields:
        if field.register:
            staying[field.register, field.name].append(chosen[field])
            if field.model.role:
                with_roles[field.register].append(chosen[field])
    limits += [(dict.fromkeys(some, 1) | {chosen[register]: -1}, 0) for (register, _), some in staying.items()]
    for register, some in with_roles.items():
        limits.append(({chosen[register]: 1} | dict.fromkeys(some, -1), 0))
    is_chosen = _solve(savings, limits)
    return Match(
        [one for one in registers if is_chosen[chosen[one]]], [one for one in fields if is_chosen[chosen[one]]]
    )


def _register_saving(register: RegisterCandidate) -> float:
    """It pays for losing all of its roles, and each that stays gets that back."""
    return register.evidence + costs.KEPT - costs.ROLE_LEFT * _roles(register)


def _roles(register: RegisterCandidate) -> int:
    return sum(field.role is not None for field in register.model.fields)


def _field_saving(field: FieldCandidate) -> float:
    stays = field.register is not None and field.model.role is not None
    return field.place.evidence + field.need + costs.KEPT - field.place.cost + (costs.ROLE_LEFT if stays else 0)


def _rivals(chosen: Mapping[Candidate, int]) -> list[tuple[int, ...]]:
    """Each set of candidates that claim the same thing."""
    claimants = defaultdict(list)
    for candidate, index in chosen.items():
        for claim in _claims(candidate):
            claimants[claim].append(index)
    return list(dict.fromkeys(tuple(some) for some in claimants.values() if len(some) > 1))


def _claims(candidate: Candidate) -> Iterator[Hashable]:
    """A spec gives all of an array's registers the same fields, so no lone field may lie in one."""
    is_array = len(candidate.homes) > 1
    if isinstance(candidate, RegisterCandidate):
        yield "register", candidate.name
        yield from candidate.homes
        if is_array:
            yield from ((home, bit) for home in candidate.homes for bit in range(WORD_BITS))
    else:
        yield "field", candidate.name
        owner = candidate.register if is_array else candidate.homes[0]
        yield from ((owner, candidate.place.field.lsb + bit) for bit in range(candidate.place.shown))


def _solve(savings: list[float], limits: list[tuple[Mapping[int, int], int]]) -> np.ndarray:
    rows = [row for row, (factors, _) in enumerate(limits) for _ in factors]
    columns = [column for factors, _ in limits for column in factors]
    entries = [factor for factors, _ in limits for factor in factors.values()]
    matrix = sparse.csr_array((entries, (rows, columns)), shape=(len(limits), len(savings)))
    result = optimize.milp(
        -np.array(savings),
        integrality=np.ones(len(savings), int),
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(matrix, ub=[most for _, most in limits]),
        options={"mip_rel_gap": 0, "node_limit": _MOST_NODES},
    )
    if result.x is None:
        raise AnefwError(f"the fields could not be matched: {result.message}")
    return np.asarray(result.x > 0.5)
