"""Pair the tasks of two generations' probes, and read the known generation's fields in them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from anefw import isa
from anefw.spec import ROLES, Field, Spec
from anefw_infer.like.usage import Usage
from anefw_infer.probes import Home, Probe, words_of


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

    def same_slot(self, slot: int) -> int | None:
        """The new generation's slot for what the known one has in `slot`."""
        if not self.known.operands or not self.new.operands:
            return slot
        name = (self.known.operands | self.known.buffers).get(slot)
        found = (new for new, other in (self.new.operands | self.new.buffers).items() if other == name)
        return next(found, slot if self.known.operands == self.new.operands else None)


def pair_tasks(known: Sequence[Probe], new: Sequence[Probe]) -> list[Pair]:
    """Probes are the same if their parameters are, or else their file names."""

    def key(probe: Probe) -> object:
        return repr(sorted(probe.parameters.items())) if probe.parameters else None

    def side(probe: Probe, task: isa.Task) -> Side:
        operands = {tensor.slot: name for name, tensor in probe.operands.items()}
        return Side(task, words_of(task), operands, {buffer.slot: buffer.name for buffer in probe.buffers})

    twins = {PurePath(probe.name).stem: probe for probe in known}
    by_parameters = {key(probe): probe for probe in known if probe.parameters}
    pairs = []
    for probe in new:
        twin = by_parameters.get(key(probe)) or twins.get(PurePath(probe.name).stem)
        if twin and len(twin.tasks) == len(probe.tasks):
            pairs += [Pair(side(twin, a), side(probe, b)) for a, b in zip(twin.tasks, probe.tasks, strict=True)]
    return pairs[:: len(pairs) // 256 + 1]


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
        field = base.field._replace(name="slot", lsb=32, width=6, scale=1, role=role, doc="")
        yield Trace(field, values, base.written, (None,) * len(pairs), used)
