"""The places that are worth trying for each known register and field."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from anefw.spec import ROLES, Field, Register, Spec, array_name
from anefw_infer.like import costs
from anefw_infer.like.keys import WORD_BITS, field_form, name_of, register_form
from anefw_infer.like.places import Place, Places
from anefw_infer.like.runs import Familiarity, Runs, Unit, blocks_of, find_runs, gains_of, register_evidence
from anefw_infer.probes import Location

_VERSIONS = 3
"""Of each block, the registers of this many known generations are tried: those that fit best."""
_ARRAY_STRIDES = (4, 8, 12, 16)
_SLOT_WIDTH = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class RegisterCandidate:
    """A known register, or an array of them, at an address of the new generation."""

    spec: Spec
    model: Register
    locations: tuple[Location, ...]
    evidence: float
    run_cost: float
    """Paid unless `previous` is chosen too."""
    previous: "RegisterCandidate | None" = None
    """The register before it in its block, moved by the same distance."""

    @property
    def name(self) -> str:
        return array_name(self.model.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class FieldCandidate:
    """A known field at some bits of the new generation."""

    spec: Spec
    model: Field
    locations: tuple[Location, ...]
    place: Place
    register: RegisterCandidate | None = None
    """Its own register, if it stays in that."""

    @property
    def name(self) -> str:
        return name_of(self.model)


class Candidates(NamedTuple):
    registers: list[RegisterCandidate]
    fields: list[FieldCandidate]
    nearest: Sequence[Spec]
    """The known generations, by how much of the new one each explains alone."""


class _Block(NamedTuple):
    """One generation's version of a block."""

    spec: Spec
    units: Sequence[Unit]
    runs: Runs


def find_candidates(specs: Sequence[Spec], places: Places, familiar: Familiarity) -> Candidates:
    """Of generations that explain as much, the later in `specs` is the nearer."""
    versions = defaultdict(list)
    explained = dict.fromkeys(reversed(specs), 0.0)
    for spec in specs:
        for name, units in blocks_of(spec).items():
            runs = find_runs(units, places, familiar)
            versions[name].append(_Block(spec, units, runs))
            explained[spec] += runs.gain
    nearest = sorted(explained, key=lambda spec: -explained[spec])
    farther = {spec: costs.FARTHER * rank for rank, spec in enumerate(nearest)}
    finder = _Finder(places, familiar)
    for blocks in versions.values():
        distinct: dict[object, _Block] = {}
        for block in sorted(blocks, key=lambda block: farther[block.spec] - block.runs.gain):
            distinct.setdefault(tuple((unit.model.address, register_form(unit.model)) for unit in block.units), block)
            finder.add_moves(block)
        for block in list(distinct.values())[:_VERSIONS]:
            finder.add_runs(block, farther[block.spec])
    return Candidates(finder.registers, finder.fields, nearest)


class _Finder:
    def __init__(self, places: Places, familiar: Familiarity) -> None:
        self._places = places
        self._familiar = familiar
        self._tried: set[object] = set()
        self.registers: list[RegisterCandidate] = []
        self.fields: list[FieldCandidate] = []

    def _is_new(self, form: object) -> bool:
        """What a nearer generation has in the same form adds nothing."""
        is_new = form not in self._tried
        self._tried.add(form)
        return is_new

    def add_runs(self, block: _Block, farther: float) -> None:
        main = block.runs.main
        for distance, positions in block.runs.tried.items():
            added: dict[int, RegisterCandidate] = {}
            for position in positions:
                unit = block.units[position]
                address = unit.model.address + distance
                if address < 0 or (unit.in_header and address >= self._places.header_bytes):
                    continue
                cost = costs.of_break(distance, main)
                if position == 0 and distance in (main, 0):
                    cost = costs.BLOCK_MOVED if distance else 0
                added[position] = self._add_register(block.spec, unit, address, cost + farther, added.get(position - 1))

    def add_moves(self, block: _Block) -> None:
        """Fields that leave their registers, and arrays whose registers lie closer together or farther apart."""
        for unit in block.units:
            expected = Location(unit.model.address + block.runs.main, unit.in_header)
            if len(unit.steps) > 1:
                self._add_respaced(block.spec, unit, expected)
                continue
            for field in (*unit.model.fields, *_missing_fields(block.spec, unit.model)):
                if self._is_new((expected, field_form(replace(field, lsb=0)))):
                    for location, place in self._places.anywhere(field, expected):
                        self.fields.append(
                            FieldCandidate(spec=block.spec, model=field, locations=(location,), place=place)
                        )

    def _add_respaced(self, spec: Spec, array: Unit, expected: Location) -> None:
        if not any(field.role for field in array.model.fields):
            return
        for stride in _ARRAY_STRIDES:
            unit = array._replace(steps=tuple(range(0, stride * len(array.steps), stride)))
            if unit.steps != array.steps and self._is_new((unit.steps, register_form(unit.model))):
                gains = gains_of(unit, self._places, self._familiar)
                address = max(gains, key=gains.__getitem__)
                cost = costs.of_break(address, expected.address) + costs.OTHER_CODING
                self._add_register(spec, unit, address, cost, None)

    def _add_register(
        self, spec: Spec, unit: Unit, address: int, run_cost: float, previous: RegisterCandidate | None
    ) -> RegisterCandidate:
        locations = unit.locations(address)
        rows = self._places.rows([address], unit.steps, unit.in_header)
        (evidence,) = register_evidence(unit, rows, self._places, self._familiar)
        register = RegisterCandidate(
            spec=spec, model=unit.model, locations=locations, evidence=evidence, run_cost=run_cost, previous=previous
        )
        self.registers.append(register)
        for field in unit.model.fields:
            for place in self._places.in_register(field, rows[0], locations[0]):
                self.fields.append(
                    FieldCandidate(spec=spec, model=field, locations=locations, place=place, register=register)
                )
        return register


def _missing_fields(spec: Spec, register: Register) -> Iterator[Field]:
    """Those that a generation may need, though this one gets by with a field of this register."""
    for field in register.fields:
        operand, _, part = (field.role or "").partition(".")
        # One generation names a slot in a field, and another in the record that writes the base address.
        others = {
            "base": replace(field, name="slot", role=f"{operand}.slot", lsb=0, width=_SLOT_WIDTH, scale=1),
            "slot": replace(field, name="base", role=f"{operand}.base", lsb=0, width=WORD_BITS),
            "interleave": replace(field, role="source2.interleave"),
        }
        if part in others and others[part].role in ROLES.keys() - spec.roles.keys():
            yield others[part]
