"""Pair the tasks of two generations' probes, and read the known generation's fields in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from anefw import AnefwError, isa
from anefw.graph import probe_graph, scalar_of, zero_weights
from anefw.spec import ROLES, Field, Spec
from anefw_infer.layout import ROLE_OF_MEASURE
from anefw_infer.like.usage import Usage
from anefw_infer.probes import Home, Probe, words_of

_MOST_PAIRS = 256
_SIZES = ("_stride", "_base", ".offset", ".size", "tile_height", "_log2")
"""The endings of roles that follow a probe's sizes in ways that only its compiler knows."""


class Side(NamedTuple):
    """One task of a pair."""

    task: isa.Task
    words: dict[Home, int]
    operands: dict[int, str]
    """By slot: `input`, `output` and so on."""
    buffers: dict[int, str]
    """By slot: `constants` or `scratch`."""

    @property
    def slots(self) -> Mapping[int, int | None]:
        return self.task.layout.slots

    def target(self, home: Home) -> str | None:
        """What a register is relocated against, in words that hold for both generations."""
        slot = None if home.in_header else self.slots.get(home.address)
        return None if slot is None else self.operands.get(slot, "other")


class Pair(NamedTuple):
    known: Side
    new: Side
    sizes: Mapping[str, tuple[int, int]] | None = None
    """Where the two probes do one operation at different sizes: each tensor's known and new size, by its role."""

    @property
    def is_twin(self) -> bool:
        return self.sizes is None

    def expected(self, field: Field, bits: int | None, is_steady: bool) -> int | None:
        """What the known generation would have written for the new probe, as far as that can be told."""
        if self.sizes is None or bits is None:
            return bits
        if field.role and field.role in self.sizes:
            known, new = self.sizes[field.role]
            return (new - field.bias) // field.scale if bits * field.scale + field.bias == known else None
        return (
            bits
            if is_steady or field.enum or (field.role and (field.width == 1 or field.role.endswith(".slot")))
            else None
        )

    def same_slot(self, slot: int) -> int | None:
        """The new generation's slot for what the known one has in `slot`."""
        if not self.known.operands or not self.new.operands:
            return slot
        name = (self.known.operands | self.known.buffers).get(slot)
        found = (new for new, other in (self.new.operands | self.new.buffers).items() if other == name)
        return next(found, slot if self.known.operands == self.new.operands else None)


def pair_tasks(known: Sequence[Probe], new: Sequence[Probe]) -> list[Pair]:
    """A probe's twin computes the same, or has its file name. Failing that, one of other sizes stands in."""

    def side(probe: Probe, task: isa.Task) -> Side:
        operands = {tensor.slot: name for name, tensor in probe.operands.items()}
        return Side(task, words_of(task), operands, {buffer.slot: buffer.name for buffer in probe.buffers})

    by_name = {(PurePath(probe.name).stem, len(probe.tasks)): probe for probe in known}
    by_meaning = {key: probe for probe in known for key in _meanings(probe)}
    pairs = []
    for probe in new:
        exact, *loose = _meanings(probe) or [None]
        twin = by_meaning.get(exact) or by_name.get((PurePath(probe.name).stem, len(probe.tasks)))
        if other := twin or next(filter(None, map(by_meaning.get, loose)), None):
            both = other.measures.keys() & probe.measures.keys() & ROLE_OF_MEASURE.keys()
            sizes = None if twin else {ROLE_OF_MEASURE[m]: (other.measures[m], probe.measures[m]) for m in both}
            tasks = zip(other.tasks, probe.tasks, strict=True)
            pairs += [Pair(side(other, a), side(probe, b), sizes) for a, b in tasks]
    return pairs[:: len(pairs) // _MOST_PAIRS + 1]


def _meanings(probe: Probe) -> list[object]:
    """What it computes under the table of operations, however its parameters spell it: with its sizes, then without."""
    try:
        nodes = probe_graph(probe.parameters, zero_weights).nodes
    except AnefwError:
        return [(repr(sorted(probe.parameters.items())), len(probe.tasks))] if probe.parameters else []
    steps = [(node.op, scalar_of(node), node.shape[2:] if node.op == "constant" else None) for node in nodes]
    settings = [repr(node.attributes) for node in nodes if node.op != "constant"]
    loose = *steps, *settings, len(probe.tasks)
    return [(*loose, *(node.shape for node in nodes)), loose]


class Trace(NamedTuple):
    """A known field's behaviour: an entry for each pair of tasks."""

    field: Field
    values: tuple[int | None, ...]
    """Its bits, or `None` where they are unknown."""
    written: tuple[bool, ...]
    targets: tuple[str | None, ...]
    used: tuple[int | None, ...]
    """As `values`, but also `None` where the task has no use for the field."""

    @property
    def home(self) -> Home:
        return Home(self.field.address, self.field.in_header)

    @property
    def block(self) -> str:
        return self.field.register.partition(".")[0]

    @property
    def seen(self) -> set[int]:
        return {value for value in self.values if value is not None}

    @property
    def needed(self) -> set[int]:
        return {value for value in self.used if value is not None}


def traces(spec: Spec, pairs: Sequence[Pair]) -> Iterator[Trace]:
    usage = Usage(spec, [pair.known.task for pair in pairs])
    for register in (*spec.header.values(), *spec.registers.values()):
        for field in register.fields:
            home = Home(field.address, field.in_header)
            words = (pair.known.words.get(home, register.reset) for pair in pairs)
            values = [None if word is None else isa.field_bits(field, word) for word in words]
            is_steady = len(set(values)) == 1 and not (field.role or "").endswith(_SIZES)
            values = [pair.expected(field, value, is_steady) for pair, value in zip(pairs, values, strict=True)]
            uses = usage.of(field) if field.role and len(set(values)) > 1 else (True,) * len(pairs)
            if (field.role or "").endswith(".slot"):
                values = [slot and pair.same_slot(slot) for pair, slot in zip(pairs, values, strict=True)]
            written = tuple(home in pair.known.words for pair in pairs)
            used = tuple(value if is_used else None for value, is_used in zip(values, uses, strict=True))
            trace = Trace(field, tuple(values), written, tuple(pair.known.target(home) for pair in pairs), used)
            if (field.role or "").endswith(".base"):
                yield from _base_and_slot(trace, spec, pairs)
            else:
                yield trace


def _base_and_slot(base: Trace, spec: Spec, pairs: Sequence[Pair]) -> Iterator[Trace]:
    """One generation may name a slot in a field, and the other in the record that writes the base address."""
    role = (base.field.role or "").removesuffix("base") + "slot"
    if role in spec.roles:
        field = spec.roles[role][0]
        words = (pair.known.words.get(Home(field.address, field.in_header), 0) for pair in pairs)
        slots = (isa.field_bits(field, word) for word in words)
        named = (
            pair.known.operands.get(slot, "other") if slot else None for pair, slot in zip(pairs, slots, strict=True)
        )
        yield base._replace(targets=tuple(named))
        return
    yield base
    if role in ROLES and not any(any(pair.new.slots.values()) for pair in pairs):
        old = [pair.known.slots.get(base.field.address) for pair in pairs]
        used = tuple(None if slot is None else pair.same_slot(slot) for pair, slot in zip(pairs, old, strict=True))
        values = tuple(0 if slot is None else new for slot, new in zip(old, used, strict=True))
        field = replace(base.field, name="slot", lsb=32, width=6, scale=1, role=role, doc="")
        yield Trace(field, values, base.written, (None,) * len(pairs), used)
