"""Registers move in runs. Find the distances by which part of each known block may have moved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anefw.spec import Register, Spec, array_name
from anefw_infer.like import costs
from anefw_infer.like.keys import RegisterForm, register_form, register_groups
from anefw_infer.like.places import Places
from anefw_infer.probes import Home

_BEST_ADDRESSES = 3
"""For each register. Each suggests a distance by which its neighbours may have moved too."""
_SLIPS = (-4, 4)
"""Where a register has come or gone, its neighbours lie this far from where the main run would put them."""
_MOST_RUNS = 16
_WHOLE_BLOCKS = 3
"""For the main distance and this many more, every register of the block is tried. For the others, only those that gain."""

Familiarity = Mapping[RegisterForm, np.ndarray]


class Unit(NamedTuple):
    """A lone register, or an array."""

    model: Register
    in_header: bool
    steps: tuple[int, ...]
    """From its first register to each, in bytes."""

    @property
    def name(self) -> str:
        return array_name(self.model.name)

    def homes(self, address: int) -> tuple[Home, ...]:
        return tuple(Home(address + step, self.in_header) for step in self.steps)


class Run(NamedTuple):
    gain: float
    """About what its best part would save, in bits."""
    distance: int
    units: Sequence[Unit]


def blocks_of(spec: Spec) -> list[list[Unit]]:
    blocks = defaultdict(list)
    for in_header, group in register_groups(spec):
        steps = tuple(register.address - group[0].address for register in group)
        blocks[group[0].name.partition(".")[0]].append(Unit(group[0], in_header, steps))
    return list(blocks.values())


def register_evidence(unit: Unit, rows: np.ndarray, places: Places, familiar: Familiarity) -> np.ndarray:
    """For each of `rows`, what the register saves apart from its fields."""
    is_written = rows < len(places.homes)
    bits = (familiar[register_form(unit.model)][rows] + costs.ADDRESS_EXPLAINED * is_written).sum(axis=1)
    return np.where(is_written.any(axis=1), bits, places.never_written(unit.model))


def gains_of(unit: Unit, places: Places, familiar: Familiarity) -> dict[int, float]:
    """What it would save, with its fields, at each first address from which it covers a register that is written."""
    written = (home.address for home in places.homes if home.in_header == unit.in_header)
    starts = sorted({address - step for address in written for step in unit.steps if address >= step})
    rows = places.rows(starts, unit.steps, unit.in_header)
    gains = register_evidence(unit, rows, places, familiar)
    for field in unit.model.fields:
        gains += places.best_in_register(field, rows).clip(min=0)
    return dict(zip(starts, gains.tolist(), strict=True))


def find_runs(units: Sequence[Unit], places: Places, familiar: Familiarity) -> list[Run]:
    """The first is the block's main run: the one that gains most."""
    gains = [(unit.model.address, gains_of(unit, places, familiar)) for unit in units]
    distances = {0}
    for known, by_address in gains:
        best = sorted(by_address, key=lambda address: -by_address[address])[:_BEST_ADDRESSES]
        distances |= {address - known for address in best}
    table = {d: np.array([by_address.get(known + d, 0) for known, by_address in gains]) for d in sorted(distances)}
    worth = {d: _best_part(each)[0] - (costs.BLOCK_MOVED if d else 0) for d, each in table.items()}
    main = max(worth, key=worth.__getitem__)
    # Another run must do better for its registers than the main one does.
    others = []
    for distance, each in table.items():
        advantage, part = _best_part(each - table[main].clip(min=0))
        if (gain := advantage - breaking_cost(distance, main)) > 0:
            others.append(Run(gain, distance, units[part]))
    others.sort(key=lambda run: -run.gain)
    # A block that no task writes may seem to have moved to registers that belong to another. So 0 is always tried.
    whole = dict.fromkeys(
        (main, 0, *(main + step for step in _SLIPS), *(run.distance for run in others[:_WHOLE_BLOCKS]))
    )
    parts = [run for run in others[:_MOST_RUNS] if run.distance not in whole]
    return [*(Run(worth[main] if distance == main else 0, distance, units) for distance in whole), *parts]


def _best_part(gains: np.ndarray) -> tuple[float, slice]:
    """The stretch with the greatest sum, and that sum."""
    sums = np.cumsum([0, *gains])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = end - int(sums[end::-1].argmin())
    return float(sums[end] - sums[start]), slice(start, end)


def starting_cost(distance: int) -> float:
    """For a run from a block's first register. It is less than a break, or that register would be left behind."""
    return costs.BLOCK_STARTED if distance else 0


def breaking_cost(distance: int, main: int) -> float:
    """For a run that starts inside a block, of which most has moved by `main`."""
    return costs.RUN_BROKEN + costs.astray(distance - main)
