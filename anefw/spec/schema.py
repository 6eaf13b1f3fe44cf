"""The shape of a generation's YAML file, as docs/specs.md describes it."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from anefw.document import Place
from anefw.evidence import Evidence

FieldType = Literal["unsigned", "signed", "fp16", "fp32"]
Effect = Literal["hangs", "unknown", "assumed", "fails"]

FORMAT_VERSION = 1
# 010 may be meant as octal, and 07 is the same either way.
BIT_RANGE = "(0?[0-9]|[1-9][0-9]{1,2})(?: *: *(0?[0-9]|[1-9][0-9]{1,2}))?"


def bit_range(node: Any, word_bits: int = 32) -> tuple[int, int]:
    match = isinstance(node, str) and re.fullmatch(BIT_RANGE, node)
    if not match:
        raise ValueError("write bits as high:low, such as 15:8, or as one bit's number, with no leading zero")
    high, low = int(match[1]), int(match[2] or match[1])
    if high < low:
        raise ValueError(f"write the high bit first: {low}:{high}")
    if high >= word_bits:
        raise ValueError(f"bit {high} is outside a {word_bits}-bit word")
    return low, high - low + 1


BitRange = Annotated[tuple[int, int], bit_range]
"""The lowest bit and the width."""


@dataclass(kw_only=True, eq=False, repr=False)
class Entry:
    place: Place
    evidence: Evidence | None = None
    source: tuple[str, ...] = ()
    doc: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class BitsEntry(Entry):
    bits: BitRange
    word: int = 0
    scale: int = 1
    bias: int = 0
    value: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class RecordEntry(Entry):
    address: BitsEntry
    when: BitsEntry | None = None
    count: BitsEntry | None = None
    mask: BitsEntry | None = None
    relocated: BitsEntry | None = None
    slot: BitsEntry | None = None
    value: BitsEntry | None = None
    words: int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class GrammarEntry(Entry):
    header_words: int
    alignment: int
    records: dict[str, RecordEntry]
    extra_header_word: BitsEntry | None = None
    task_size: BitsEntry | None = None
    next_offset: BitsEntry | None = None
    next_size: BitsEntry | None = None
    closing_block: str | None = None
    triggers: tuple[int, ...] = ()
    last_write: int | None = None
    persistent: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class FieldEntry(Entry):
    bits: BitRange
    type: FieldType = "unsigned"
    scale: int = 1
    bias: int = 0
    enum: str | None = None
    role: str | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RegisterEntry(Entry):
    offset: int
    count: int | None = None
    stride: int = 4
    reset: int | None = None
    reset_evidence: Evidence = "inferred"
    fields: dict[str, FieldEntry] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class BlockEntry(Entry):
    base: int = 0
    count: int | None = None
    stride: int = 0
    registers: dict[str, RegisterEntry] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class CommandsEntry(Entry):
    ids: dict[int, str]


@dataclass(kw_only=True, eq=False, repr=False)
class RuleEntry(Entry):
    effect: Effect
    when: dict[str, tuple[str, ...]] = field(default_factory=dict)
    expect: dict[str, tuple[str, ...]] = field(default_factory=dict)
    shorter_than_row: tuple[str, ...] = ()
    check: str | None = None
    reads: dict[str, str] = field(default_factory=dict)
    limits: dict[str, int] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class HarmlessEntry(Entry):
    fields: tuple[str, ...]
    when: dict[str, tuple[str, ...]] = field(default_factory=dict)
    generations: tuple[str, ...] = ()


@dataclass(kw_only=True, eq=False, repr=False)
class AssumedEntry(Entry):
    roles: dict[str, str]


@dataclass(kw_only=True, eq=False, repr=False)
class CheckedEntry(Entry):
    operations: tuple[str, ...] = ()
    alike: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class EngineEntry(Entry):
    offset: int


@dataclass(kw_only=True, eq=False, repr=False)
class FactEntry(Entry):
    value: int | None = None
    codes: dict[int, str] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class SpecFile:
    place: Place
    generation: str
    grammar: GrammarEntry
    format: int = FORMAT_VERSION
    doc: str = ""
    sources: dict[str, str] = field(default_factory=dict)
    enums: dict[str, dict[int, str]] = field(default_factory=dict)
    header: BlockEntry | None = None
    blocks: dict[str, BlockEntry] = field(default_factory=dict)
    engine: EngineEntry | None = None
    mmio: dict[str, BlockEntry] = field(default_factory=dict)
    commands: dict[str, CommandsEntry] = field(default_factory=dict)
    rules: dict[str, RuleEntry] = field(default_factory=dict)
    harmless: dict[str, HarmlessEntry] = field(default_factory=dict)
    assumed: AssumedEntry | None = None
    checked: CheckedEntry | None = None
    datapath: dict[str, FactEntry] = field(default_factory=dict)
