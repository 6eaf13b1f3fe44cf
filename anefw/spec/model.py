"""A generation's spec, ready for use: arrays unrolled, addresses absolute, evidence settled."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from anefw.evidence import Evidence
from anefw.spec.schema import Effect, FieldType

_INDEX = re.compile(r"\[([0-9]+)\]")


def array_name(name: str, mark: str = "") -> str:
    """The name that an array's elements share: `queue.slot` for `queue[1].slot[3]`, with `mark` for each index."""
    return _INDEX.sub(mark, name)


def array_indices(name: str) -> tuple[int, ...]:
    return tuple(map(int, _INDEX.findall(name)))


class Bits(NamedTuple):
    """A number in a word of the stream: the bits' value times `scale`, plus `bias`."""

    lsb: int
    width: int
    word: int = 0
    scale: int = 1
    bias: int = 0

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.lsb

    def read(self, word: int) -> int:
        return (word >> self.lsb & (1 << self.width) - 1) * self.scale + self.bias

    def holds(self, number: int) -> bool:
        return self.read(self.write(0, number)) == number

    def write(self, word: int, number: int) -> int:
        """Return `word` with this number in it. Ask `holds` first: what does not fit is cut off."""
        return word & ~self.mask | (number - self.bias) // self.scale << self.lsb & self.mask


@dataclass(frozen=True, kw_only=True)
class RecordKind:
    """One form of the word that leads a run of register values."""

    name: str
    tag_mask: int = 0
    tag: int = 0
    address: Bits
    length: Bits | None = None
    mask: Bits | None = None
    relocated: Bits | None = None
    slot: Bits | None = None
    value: Bits | None = None
    """The bits of the word itself that hold the first value."""
    words: int = 1
    """How many values follow the word, where it has no count and no mask."""


@dataclass(frozen=True, kw_only=True)
class Grammar:
    """How bytes divide into tasks and records. Tasks state their own size, link to the next, or end in a trigger."""

    header_words: int = 0
    alignment: int = 4
    records: tuple[RecordKind, ...]
    extra_header_word: Bits | None = None
    task_size: Bits | None = None
    next_offset: Bits | None = None
    next_size: Bits | None = None
    closing_address: int | None = None
    triggers: frozenset[int] = frozenset()
    """The addresses whose write starts the work, and ends the task."""
    persistent: bool = False
    """A register that a task does not write keeps its value from the task before."""


@dataclass(frozen=True, kw_only=True)
class Field:
    """Named bits of one register. For a header field, `address` is the word's offset in the header."""

    name: str
    register: str
    address: int
    in_header: bool = False
    lsb: int
    width: int
    type: FieldType = "unsigned"
    scale: int = 1
    bias: int = 0
    """Added after the scale: 1 for a size that is held less one."""
    enum: Mapping[int, str] = dataclasses.field(default_factory=dict)
    role: str | None = None
    evidence: Evidence = "inferred"
    source: str = ""
    doc: str = ""

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.lsb


class Register(NamedTuple):
    name: str
    address: int
    fields: tuple[Field, ...]
    named_bits: int
    reset: int | None
    reset_evidence: Evidence | None
    evidence: Evidence | None
    source: str
    doc: str


class CommandTable(NamedTuple):
    """The host commands of one version of the firmware, as one source gives them."""

    name: str
    names: Mapping[int, str]
    evidence: Evidence
    source: str
    doc: str


class Term(NamedTuple):
    """Some bits of a register, with the values that a rule looks for there."""

    name: str
    address: int
    in_header: bool
    mask: int
    field: Field | None = None
    values: frozenset[int | str] = frozenset()


class Rule(NamedTuple):
    """A task meets it when it fits all of `when`, and departs from one of `expect` if there are any."""

    name: str
    effect: Effect
    when: tuple[Term, ...]
    expect: tuple[Term, ...]
    shorter_than_row: tuple[Term, ...]
    """Strides that must also be too short for a row of the input."""
    evidence: Evidence
    source: str
    doc: str
    check: str | None = None
    """What the verifier must also find in the task. `reads` and `limits` are the fields and numbers that it takes."""
    reads: Mapping[str, Term] = {}
    limits: Mapping[str, int] = {}


@dataclass(frozen=True)
class Harmless:
    """Bits that cannot change a task's result where it fits all of `when`, unless its operation holds them."""

    name: str
    when: tuple[Term, ...]
    fields: tuple[Term, ...]
    reason: str
    evidence: Evidence
    source: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Datapath:
    """The facts that lie in no register: sizes, how weights are packed, the accumulator, and table codes."""

    row_bytes: int
    """The compiler pads each row of a tensor to a multiple of this."""
    page_bytes: int
    """A driver maps buffers in pages of this size."""
    cores: int
    weight_alignment: int
    """A core's weights for one group are padded to a multiple of this."""
    weight_copies: int
    """1 if each of the cores that share a channel group fetches its weights, and 0 if only the first does."""
    sparse_length_bytes: int
    sparse_mask_bytes: int
    sparse_lanes: int
    """A block of compressed weights starts with a length, has masks, and at least these lanes."""
    accumulator_bits: int
    accumulator_fraction_bits: int
    table_kinds: Mapping[int, str]
    table_symmetries: Mapping[int, str]
    linux_network_id: int
    linux_tasks: int
    """The M1's driver waits for the last task to end with this id, and takes at most these tasks."""
    linux_plain_tasks: int
    linux_plain_inputs: int
    linux_plain_reads: int
    """Without a table of ports, the M2's library takes at most these. The reads are of inputs, by the second source."""
    linux_buffer_bytes: int
    """The largest buffer that the M2's driver gives."""
    linux_hwx_tensors: int = 0
    """How many tensors a Linux loader takes in an .hwx. With 0, none is known to load this generation's."""
    linux_hwx_task_bytes: int
    linux_hwx_segment_bytes: int
    """That loader's limits on the stream of tasks, and on each buffer."""
    tensor_slots: int
    """The compiler packs tensors together if there are more than these."""
    task_boundary: int = 0
    """The compiler lets no task cross a multiple of this in the stream. With 0, tasks lie anywhere."""
    linux_package: int = 1
    """The layout of the .ane that its Linux driver loads: 1 for the M1's, 2 for the M2's, and 0 if there is none."""
    relu_curve: Mapping[int, int] = dataclasses.field(default_factory=dict)
    """The words of `pe.curve` that make a ReLU, by their place."""
    known: Mapping[str, tuple[Evidence, str]] = dataclasses.field(default_factory=dict)
    """The evidence and the source of each of the above."""

    @property
    def accumulator_limit(self) -> float:
        """A sum that reaches this, even midway, is infinite."""
        return 2.0 ** (self.accumulator_bits - 1 - self.accumulator_fraction_bits)


@dataclass(frozen=True)
class Checked:
    """What an inferred spec was tested on."""

    operations: tuple[str, ...]
    """Those whose probes all compute what their parameters say."""
    alike: tuple[tuple[str, ...], ...]
    """Groups of roles that had equal values in each of those probes, so that their fields may be swapped."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Spec:
    generation: str
    digest: str
    """A hash of the files that this spec was read from."""
    grammar: Grammar
    header: Mapping[int, Register]
    """Header words by byte offset."""
    registers: Mapping[int, Register]
    """The registers that tasks write, by byte address."""
    mmio: Mapping[int, Register]
    """The registers that a driver reads and writes, by offset from the engine's base."""
    commands: tuple[CommandTable, ...]
    rules: tuple[Rule, ...] = ()
    hazards: tuple[Rule, ...] = ()
    """The rules whose effect is `fails`. They do not change what a task computes, so only the verifier applies them."""
    assumed: tuple[tuple[str, int | float | str], ...] = ()
    """The value of each role whose field has not been found."""
    engine_offset: int | None = None
    """Where the engine's base lies in the first range of the `ane` device."""
    grammar_evidence: Evidence = "inferred"
    grammar_source: str = ""
    datapath: Datapath
    harmless: tuple[Harmless, ...] = ()
    checked: Checked | None = None

    @cached_property
    def roles(self) -> Mapping[str, tuple[Field, ...]]:
        """The field that has each role, or the elements of the array that has it."""
        roles: dict[str, tuple[Field, ...]] = {}
        for register in (*self.header.values(), *self.registers.values()):
            for field in register.fields:
                if field.role:
                    roles[field.role] = (*roles.get(field.role, ()), field)
        return roles

    @property
    def l2_reach(self) -> int:
        """The bytes that an L2 address can reach, or 0 if no field holds one."""
        return sum(field.scale << field.width for field in self.roles.get("destination.l2_base", ()))

    def __repr__(self) -> str:
        return f"<Spec {self.generation}>"
