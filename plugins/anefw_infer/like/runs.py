"""Registers move in runs. Find the distances by which part of each known block may have moved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from anefw.spec import Register, Spec
from anefw_infer.like import costs
from anefw_infer.like.keys import RegisterForm, register_form, register_groups
from anefw_infer.like.places import Places
from anefw_infer.probes import Location

_BEST_ADDRESSES = 3
"""For each register. Each suggests a distance by which its neighbours may have moved too."""
_SLIPS = (-4, 4)
"""Where a register has come or gone, its neighbours lie this far from where the main run would put them."""
_MOST_RUNS = 12
_WHOLE_BLOCKS = 3
"""For this many of those runs, every register of the block is tried. For the others, only those that gain."""
_ANY_REGISTER = 4.0
_BY_CHANCE = 4.0
"""The bits that any register may gain where something is written, and that a block may gain on top at some distance."""

Familiarity = Mapping[RegisterForm, np.ndarray]


class Unit(NamedTuple):
    """A lone register, or an array."""

    model: Register
    in_header: bool
    steps: tuple[int, ...]
    """From its first register to each, in bytes."""

    def locations(self, address: int) -> tuple[Location, ...]:
        return tuple(Location(address + step, self.in_header) for step in self.steps)


class Runs(NamedTuple):
    """The ways in which a block may have moved."""

    gain: float
    main: int
    """About what the best run would save, in bits, and its distance."""
    tried: Mapping[int, Sequence[int]]
    """For each distance, the positions in the block of the registers to try there."""


def blocks_of(spec: Spec) -> Mapping[str, Sequence[Unit]]:
    blocks = defaultdict(list)
    for in_header, group in register_groups(spec):
        steps = tuple(register.address - group[0].address for register in group)
        blocks[group[0].name.partition(".")[0]].append(Unit(group[0], in_header, steps))
    return blocks


def register_evidence(unit: Unit, rows: np.ndarray, places: Places, familiar: Familiarity) -> np.ndarray:
    """For each of `rows`, what the register saves apart from its fields."""
    is_written = rows < len(places.locations)
    is_kept = rows == places.rows([unit.model.address], unit.steps, unit.in_header)
    for_addresses = is_written * (costs.ADDRESS_EXPLAINED + is_kept * costs.ADDRESS_KEPT)
    bits = (familiar[register_form(unit.model)][rows] + for_addresses).sum(axis=1)
    return np.where(is_written.any(axis=1), bits, places.never_written(unit.model))


def gains_of(unit: Unit, places: Places, familiar: Familiarity) -> dict[int, float]:
    """What it would save, with its fields, at each first address from which it covers a register that is written."""
    written = (location.address for location in places.locations if location.in_header == unit.in_header)
    starts = sorted({address - step for address in written for step in unit.steps if address >= step})
    rows = places.rows(starts, unit.steps, unit.in_header)
    gains = register_evidence(unit, rows, places, familiar)
    for field in unit.model.fields:
        gains += places.best_in_register(field, rows).clip(min=0)
    return dict(zip(starts, gains.tolist(), strict=True))


def find_runs(units: Sequence[Unit], places: Places, familiar: Familiarity) -> Runs:
    gains = [(unit.model.address, gains_of(unit, places, familiar)) for unit in units]
    distances = {0}
    for known, by_address in gains:
        best = nlargest(_BEST_ADDRESSES, by_address, key=by_address.__getitem__)
        distances |= {address - known for address in best}
    table = {d: np.array([by_address.get(known + d, 0) for known, by_address in gains]) for d in sorted(distances)}
    unwritten = np.array([places.never_written(unit.model) for unit in units])
    worth = {}
    for distance, each in table.items():
        is_written = each != 0
        beyond_chance = _best_part(np.where(is_written, each - _ANY_REGISTER, 0))
        worth[distance] = beyond_chance + unwritten[~is_written].sum() - (_BY_CHANCE if distance else 0)
    main = max(worth, key=worth.__getitem__)
    # Another run must do better for its registers than the main one does.
    advantages = {distance: each - table[main].clip(min=0) for distance, each in table.items()}
    net = {distance: _best_part(each) - costs.of_break(distance, main) for distance, each in advantages.items()}
    others = sorted((distance for distance in net if net[distance] > 0), key=net.__getitem__, reverse=True)
    # Sizes fit many registers, and their runs must not crowd out another register's only good place.
    favourites = {max(by_address, key=by_address.__getitem__) - known for known, by_address in gains if by_address}
    others = [distance for rank, distance in enumerate(others) if rank < _MOST_RUNS or distance in favourites]
    tried = {distance: np.flatnonzero(advantages[distance] > 0).tolist() for distance in others}
    # A block that no task writes may seem to have moved to registers that belong to another. So 0 is always tried.
    whole = (main, 0, *(main + step for step in _SLIPS), *others[:_WHOLE_BLOCKS])
    return Runs(worth[main], main, tried | dict.fromkeys(whole, range(len(units))))


def _best_part(gains: np.ndarray) -> float:
    """The greatest sum of any stretch."""
    sums = np.cumsum([0, *gains])
    return float((sums - np.minimum.accumulate(sums)).max())
