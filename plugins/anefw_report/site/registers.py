"""A generation's registers as the knowledge base holds them, with what real samples put in them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from anefw.spec import Field, array_name
from anefw_report.site.blocks import Link
from anefw_report.site.catalog import Catalog, Row, Sample, chip_page, grouped, slug

Space = Literal["header", "task", "mmio"]

WORD_BITS = 32
_EXAMPLES = 2
_FIELD_VIEWS: dict[Space, tuple[str, str]] = {
    "header": ("spec_header_fields", "word * 4"),
    "task": ("spec_fields", "address"),
    "mmio": ("spec_mmio_fields", "offset"),
}


@dataclass
class Sighting:
    samples: int = 0
    examples: list[Sample] = field(default_factory=list)

    def add(self, sample: Sample) -> None:
        self.samples += 1
        self.examples = sorted([*self.examples, sample], key=lambda one: one.name)[:_EXAMPLES]


class UnknownBits(NamedTuple):
    """Adjacent bits that have no name, and that as many samples set."""

    lsb: int
    width: int
    set_in: Sighting
    clear_in: int
    """The samples in which they are ever clear, or not written."""

    @property
    def variation(self) -> int:
        return min(self.set_in.samples, self.clear_in)


@dataclass
class Register:
    """One register, or all elements of an array, whose name then has `[]`."""

    generation: str
    space: Space
    name: str | None
    addresses: list[int]
    fields: list[Field] = field(default_factory=list)
    details: Row = field(default_factory=dict)
    framing: int = 0
    """Of a header word: the bits that the grammar explains."""
    written_in: int = 0
    values: dict[str, dict[int, Sighting]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(Sighting)))
    """By field, and by its bits."""
    _set: dict[int, Sighting] = field(default_factory=lambda: defaultdict(Sighting))
    _always_set: Counter[int] = field(default_factory=Counter)

    @property
    def title(self) -> str:
        return self.name or f"{'header' if self.space == 'header' else 'register'} {self.addresses[0]:#x}"

    @property
    def block(self) -> str:
        if self.space == "header":
            return "header"
        return self.name.partition(".")[0] if self.name else "unnamed"

    @property
    def link(self) -> Link:
        is_plain = self.space == "header" or not self.name
        page = self.block if is_plain else f"{self.space}-{slug(self.block.removesuffix('[]'))}"
        return Link(self.title, chip_page(self.generation, page), f"at-{self.addresses[0]:x}")

    def note(self, sample: Sample, words: set[int]) -> None:
        self.written_in += 1
        ever, always = 0, -1
        for word in words:
            ever, always = ever | word, always & word
        ever &= ~self.framing
        for named in self.fields:
            ever &= ~named.mask
            for bits in {(word & named.mask) >> named.lsb for word in words}:
                self.values[named.name][bits].add(sample)
        for bit in range(min(ever.bit_length(), WORD_BITS)):
            if ever >> bit & 1:
                self._set[bit].add(sample)
                self._always_set[bit] += always >> bit & 1

    def unknown_bits(self, samples: int) -> Iterator[UnknownBits]:
        def behaviour(bit: int) -> tuple[Sighting, int] | None:
            return (self._set[bit], samples - self._always_set[bit]) if bit in self._set else None

        for key, run in groupby(range(WORD_BITS), behaviour):
            if key:
                bits = list(run)
                yield UnknownBits(bits[0], len(bits), *key)


class Chip(NamedTuple):
    generation: str
    registers: list[Register]
    samples: Counter[Space]
    """How many real samples show the registers of each space."""

    def unknown_bits(self, register: Register) -> list[UnknownBits]:
        return list(register.unknown_bits(self.samples[register.space]))


def read_chip(catalog: Catalog, generation: str) -> Chip:
    chip = Chip(generation, [], Counter())
    for space in _FIELD_VIEWS:
        by_address = _described(catalog, generation, space)
        if space == "header" and (spec := catalog.spec(generation)):
            grammar = spec.grammar
            for bits in filter(
                None, (grammar.extra_header_word, grammar.task_size, grammar.next_offset, grammar.next_size)
            ):
                at = 4 * bits.word
                by_address.setdefault(at, Register(generation, space, None, [at])).framing |= bits.mask
        for sample in catalog.real.get(generation, ()):
            seen: dict[int, set[int]] = defaultdict(set)
            for address, word in _words(catalog, sample, space):
                if address not in by_address:
                    by_address[address] = Register(generation, space, None, [address])
                seen[by_address[address].addresses[0]].add(word)
            chip.samples[space] += bool(seen)
            for address, words in seen.items():
                by_address[address].note(sample, words)
        chip.registers.extend(one for address, one in sorted(by_address.items()) if address == one.addresses[0])
    return chip


def _described(catalog: Catalog, generation: str, space: Space) -> dict[int, Register]:
    def select(view: str, position: str = "0") -> list[Row]:
        rest = "WHERE generation = :generation ORDER BY at"
        return catalog.select(view, f"*, {position} AS at", rest, generation=generation)

    view, position = _FIELD_VIEWS[space]
    fields, enums = grouped(select(view, position), "at"), grouped(select("spec_enums"), "register", "field")
    if space == "header":
        rows = [{"register": own[0]["register"], "at": address} for address, own in fields.items()]
    else:
        rows = select(view.replace("fields", "registers"), position)
    arrays: dict[str, Register] = {}
    for row in rows:
        name = array_name(row["register"], "[]")
        if name not in arrays:
            own = sorted(fields.get(row["at"], ()), key=lambda one: one["lsb"])
            named = [_field(one, enums.get((one["register"], one["field"]), []), space) for one in own]
            arrays[name] = Register(generation, space, name, [], named, row)
        arrays[name].addresses.append(row["at"])
    return {address: register for register in arrays.values() for address in register.addresses}


def _field(row: Row, enum: list[Row], space: Space) -> Field:
    return Field(
        name=row["field"],
        address=row["at"],
        in_header=space == "header",
        bias=row.get("bias", 0),
        enum={entry["value"]: entry["meaning"] for entry in enum},
        **{key: row[key] for key in ("register", "lsb", "width", "type", "scale", "role", "evidence", "source", "doc")},
    )


def _words(catalog: Catalog, sample: Sample, space: Space) -> Iterator[tuple[int, int]]:
    """Each address that a sample uses, with each word that it has there."""
    if space == "mmio":
        rest = """a JOIN spec_mmio_registers s USING (generation, register)
            WHERE image = :image AND value IS NOT NULL AND width = 4 AND made_up IS NOT 1"""
        rows = catalog.stream("mmio_accesses", "DISTINCT s.offset AS at, value", rest, image=sample.image)
    elif sample.kind != "program":
        return
    elif space == "task":
        rows = catalog.stream_about(sample, "register_writes", "DISTINCT address AS at, value")
    else:
        for row in catalog.stream_about(sample, "tasks", "header"):
            yield from ((4 * position, word) for position, word in enumerate(json.loads(row["header"])))
        return
    yield from ((row["at"], row["value"]) for row in rows)
