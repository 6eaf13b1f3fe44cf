"""The registers of the generation being inferred, as far as they are understood."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from anefw.spec import Datapath, Field, Grammar, Register, Spec
from anefw_infer.bits import lowest, ones, span, varying
from anefw_infer.fields.claims import Array, Claim, Encoding
from anefw_infer.probes import Location, Probe, words_of

LARGEST_SCALE = 1 << 24
"""That a spec may state."""

_AXES = ("width", "height", "channels")
_STRIDES = {"row_stride": "row_stride", "channel_stride": "channel_stride", "batch_stride": "group_stride"}
OPERAND_OF_TENSOR = {"input": "source1", "input2": "source2", "output": "destination"}
ROLE_OF_MEASURE = {
    "input.batch": "groups.count",
    **{f"{side}.{axis}": f"{side}.{axis}" for side in ("input", "output") for axis in _AXES},
    **{f"{tensor}.{a}": f"{operand}.{b}" for tensor, operand in OPERAND_OF_TENSOR.items() for a, b in _STRIDES.items()},
}


@dataclass(kw_only=True)
class Entry:
    """A field, as the spec will list it."""

    name: str
    lsb: int
    width: int
    type: Encoding = "unsigned"
    scale: int = 1
    bias: int = 0
    enum: Mapping[int, str] = field(default_factory=dict)
    role: str | None = None
    reset: int | None = None
    notes: list[str] = field(default_factory=list)
    model: Field | None = None
    """The known generation's field that it takes its name from."""
    is_guess: bool = False
    """No probe shows it. It is placed by its neighbours."""

    @classmethod
    def of(cls, model: Field, note: str) -> "Entry":
        """A known field, in its own bits."""
        return cls(**_coding(model), notes=[note], model=model)

    @property
    def mask(self) -> int:
        return ones(self.lsb, self.width)

    def as_field(self, location: Location) -> Field:
        return Field(register=str(location), address=location.address, in_header=location.in_header, **_coding(self))


def _coding(one: Entry | Field) -> dict[str, Any]:
    """What an entry and a field have in common."""
    return {name: getattr(one, name) for name in ("name", "lsb", "width", "type", "scale", "bias", "enum", "role")}


class Layout:
    def __init__(self, probes: Sequence[Probe]) -> None:
        self.written: dict[Location, Counter[int]] = defaultdict(Counter)
        self._lone_tasks = [(probe, words_of(probe.tasks[0])) for probe in probes if len(probe.tasks) == 1]
        self.tasks = sum(len(probe.tasks) for probe in probes)
        for probe in probes:
            for task in probe.tasks:
                for location, word in words_of(task).items():
                    self.written[location][word] += 1
        self.written = dict(self.written)
        self.entries: dict[Location, list[Entry]] = defaultdict(list)
        self.arrays: set[Array] = set()
        self.resets: dict[Location, int] = {}
        self.assumed: dict[str, Any] = {}
        self.names: dict[Location, str] = {}
        """`block.register`, where a whole register is a known generation's."""
        self.lost: set[str] = set()
        """Roles that change in the known generation, and that no place here follows."""

    def taken(self, location: Location) -> int:
        return sum(entry.mask for entry in self.entries.get(location, ()))

    def as_spec(self, grammar: Grammar, datapath: Datapath) -> Spec:
        """Enough of one to lift tasks with, and far quicker to make than its text."""
        spaces: dict[bool, dict[int, Register]] = {True: {}, False: {}}
        for location in sorted(self.written.keys() | self.entries.keys()):
            fields = tuple(entry.as_field(location) for entry in self.entries.get(location, ()))
            spaces[location.in_header][location.address] = Register(
                str(location),
                location.address,
                fields,
                self.taken(location),
                self.resets.get(location),
                None,
                None,
                "",
                "",
            )
        assumed = tuple(self.assumed.items())
        return Spec(
            generation="",
            digest="",
            grammar=grammar,
            header=spaces[True],
            registers=spaces[False],
            mmio={},
            commands=(),
            assumed=assumed,
            datapath=datapath,
        )

    def roles_of(self, location: Location, mask: int) -> tuple[str, ...]:
        """The roles whose tensor size or stride these bits give, in all programs of one task that write them."""
        seen = self._seen(location, mask)
        roles = []
        for measure, role in ROLE_OF_MEASURE.items():
            if not role.endswith("stride") and _bias(seen, measure, mask):
                roles.append(role)
                continue
            ratios = {measures.get(measure, 0) * (1 << lowest(mask)) / (bits or 0.1) for measures, bits in seen}
            units = [1 << shift for shift in range(16)] if role.endswith("stride") else [1]
            if len({bits for _, bits in seen}) == 1:
                units = [1 << lowest(mask)]  # one value is any number's multiple
            if len(ratios) == 1 and ratios <= {*units} and max(ratios) <= LARGEST_SCALE:
                roles.append(role)
        return tuple(roles)

    def _seen(self, location: Location, mask: int) -> list[tuple[Mapping[str, int], int]]:
        return [
            (p.measures, words[location] & mask) for p, words in self._lone_tasks if location in words and p.tensors
        ]

    def coding_of(self, location: Location, mask: int, role: str) -> tuple[int, int]:
        """The scale and the bias of the bits, for one of their `roles_of`."""
        measure = next(measure for measure, other in ROLE_OF_MEASURE.items() if other == role)
        seen = self._seen(location, mask)
        if bias := _bias(seen, measure, mask):
            return 1, bias
        return seen[0][0][measure] // (seen[0][1] >> lowest(mask)), 0

    def add_claims(self, claims: Sequence[Claim]) -> None:
        """Make a field of each claim, the best first. One that overlaps an earlier field only adds to it."""
        for claim in sorted(claims, key=lambda claim: (bool(claim.enum), -claim.gain)):
            locations = claim.array.locations if claim.array else [claim.location]
            if (
                claim.array
                and not any(self.array_at(location) for location in locations)
                and not any(map(self.taken, locations))
            ):
                self.arrays.add(claim.array)
            for location in locations:
                self._add(claim, location, noted=location == claim.location)
        for array in self.arrays:
            self._unify(array)

    def _add(self, claim: Claim, location: Location, noted: bool) -> None:
        overlapping = [entry for entry in self.entries[location] if entry.mask & claim.mask]
        if not overlapping:
            name = identifier(claim.parameter or f"bits_{claim.lsb}")
            enum = {code: identifier(meaning) for code, meaning in claim.enum.items()}
            entry = Entry(name=name, lsb=claim.lsb, width=claim.width, type=claim.encoding, enum=enum, bias=claim.bias)
            # A lone number above some clear bits is most often a count of bytes.
            is_count = not (claim.parameter or enum or claim.formula.startswith(("ceil(log2", "floor(log2", "(")))
            is_lone = all(word & ones(0, claim.lsb) == 0 for word in self.written.get(location, ()))
            if is_count and is_lone and 1 << claim.lsb <= LARGEST_SCALE:
                entry.scale = 1 << claim.lsb
            self.entries[location].append(entry)
        elif len(overlapping) == 1 and not (entry := overlapping[0]).model and not entry.enum and not claim.enum:
            lsb, width = span(entry.mask | claim.mask)
            if (
                entry.type == "unsigned"
                and not ones(lsb, width) & self.taken(location) & ~entry.mask
                and (lsb == entry.lsb or entry.scale > 1)
            ):
                entry.scale, entry.lsb, entry.width = entry.scale >> entry.lsb - lsb, lsb, width
        entry = (overlapping or self.entries[location][-1:])[0]
        if noted:
            entry.notes.append(describe(claim))
        if noted and claim.reset is not None and entry.reset is None and claim.lsb >= entry.lsb:
            entry.reset = claim.reset << claim.lsb - entry.lsb

    def _unify(self, array: Array) -> None:
        """A first element that is never written, where the others are multiples, holds zero."""
        first, *others = array.locations
        for entry in self.entries[first]:
            entry.notes = entry.notes or next(
                (e.notes for location in others for e in self.entries[location] if e.notes), []
            )
        if first not in self.written and others and others[0] in self.written:
            self.resets.setdefault(first, 0)

    def array_at(self, location: Location) -> Array | None:
        arrays = () if location.in_header else self.arrays
        return next(
            (a for a in arrays if location.address in range(a.start, a.start + a.length * a.stride, a.stride)), None
        )

    def name_by_tensors(self) -> None:
        """Give a field its role where the tensors leave no doubt."""
        assigned = {entry.role for entries in self.entries.values() for entry in entries}
        options = [
            (location, entry, self.roles_of(location, entry.mask))
            for location, entries in self.entries.items()
            for entry in entries
            if not (entry.model or entry.role or entry.enum or self.array_at(location))
        ]
        wanted = Counter(role for _, _, roles in options for role in roles)
        for location, entry, roles in options:
            if len(roles) == 1 and wanted[roles[0]] == 1 and roles[0] not in assigned:
                entry.role = roles[0]
                entry.scale, entry.bias = self.coding_of(location, entry.mask, roles[0])
                self.assumed.pop(roles[0], None)
            elif roles:
                entry.notes.append(f"may be {' or '.join(roles)}")

    def settle_resets(self) -> None:
        """A register's reset value follows from its fields', unless the compiler is seen to write that value."""
        for location, entries in self.entries.items():
            words = self.written.get(location)
            known = [entry for entry in entries if entry.reset is not None and entry.reset >> entry.width == 0]
            mask = sum(entry.mask for entry in known)
            if words and known and not location.in_header and not varying(words) & ~mask:
                reset = next(iter(words)) & ~mask | sum((entry.reset or 0) << entry.lsb for entry in known)
                if reset not in words:
                    self.resets.setdefault(location, reset)


def framing_bits(grammar: Grammar) -> dict[Location, int]:
    """The header's bits that the grammar explains."""
    reserved: dict[Location, int] = defaultdict(int)
    for bits in filter(None, (grammar.task_size, grammar.next_offset, grammar.next_size, grammar.extra_header_word)):
        reserved[Location(4 * bits.word, True)] |= bits.mask
    return dict(reserved)


def _bias(seen: Sequence[tuple[Mapping[str, int], int]], measure: str, mask: int) -> int:
    """By how much a size is always greater than the bits, if they take three values or more. Otherwise 0."""
    biases = {measures.get(measure, 0) - (bits >> lowest(mask)) for measures, bits in seen}
    return max(biases.pop(), 0) if len(biases) == 1 and len({bits for _, bits in seen}) > 2 else 0


def identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")[:48] or "unnamed"
    return f"v{name}" if name[0].isdigit() or name.lower() == "other" else name


def describe(claim: Claim) -> str:
    text = f"task {claim.task}: {claim.formula} from bit {claim.lsb}"
    if claim.condition:
        text += f" where {claim.condition}"
    text += f", with support {claim.support} ({claim.held_out} held out)"
    if claim.rivals:
        text += f"; rivals: {', '.join(claim.rivals)}"
    return text
