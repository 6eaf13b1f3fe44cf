"""Check a spec's grammar, and build it."""

from itertools import combinations

from anefw.spec.checker import Checker
from anefw.spec.model import Bits, Grammar, RecordKind
from anefw.spec.schema import BitsEntry, GrammarEntry, RecordEntry, SpecFile

_MOST_WORDS = 256


def resolve_grammar(file: SpecFile, checker: Checker) -> Grammar:
    entry = file.grammar
    checker.require(entry.evidence and entry.source, entry, "the grammar needs evidence and a source")
    checker.cited(entry.source, entry)
    _check_framing(entry, checker)
    kinds = tuple(_record_kind(str(name), record, checker) for name, record in entry.records.items())
    checker.require(kinds, entry, "the grammar has no records")
    for first, second in combinations(kinds, 2):
        distinct = (first.tag ^ second.tag) & first.tag_mask & second.tag_mask
        checker.require(distinct, entry.records[second.name], f"one word fits both {first.name} and {second.name}")
    if entry.closing_block:
        checker.require_known("block", entry.closing_block, file.blocks, entry)
    closing = file.blocks.get(entry.closing_block or "")
    return Grammar(
        header_words=entry.header_words,
        alignment=entry.alignment,
        records=kinds,
        extra_header_word=_bits(entry.extra_header_word, checker),
        task_size=_bits(entry.task_size, checker),
        next_offset=_bits(entry.next_offset, checker),
        next_size=_bits(entry.next_size, checker),
        closing_address=closing.base if closing else entry.last_write,
        triggers=frozenset(entry.triggers),
        persistent=entry.persistent,
    )


def _check_framing(entry: GrammarEntry, checker: Checker) -> None:
    framings = sum(map(bool, (entry.task_size, entry.next_offset, entry.triggers)))
    is_framed = framings == 1 and (entry.next_offset or not entry.next_size)
    checker.require(is_framed, entry, "give either task_size, or next_offset with or without next_size, or triggers")
    if entry.triggers:
        checker.require(
            (entry.header_words, entry.alignment) == (0, 4), entry, "triggers need header_words: 0 and alignment: 4"
        )
    else:
        checker.require(0 < entry.header_words <= _MOST_WORDS, entry, f"header_words must be from 1 to {_MOST_WORDS}")
        checker.require(entry.last_write is None, entry, "last_write goes with triggers")
    for address in (*entry.triggers, entry.last_write or 0):
        is_address = address % 4 == 0 and 0 <= address < 1 << 32
        checker.require(is_address, entry, f"{address:#x} is not the address of a 32-bit word")
    aligned = 0 < entry.alignment <= 1 << 16 and entry.alignment % 4 == 0
    checker.require(aligned, entry, "alignment must be a multiple of 4, up to 65536")
    for bits in filter(None, (entry.extra_header_word, entry.task_size, entry.next_offset, entry.next_size)):
        checker.require(0 <= bits.word < entry.header_words, bits, f"word {bits.word} is outside the header")


def _record_kind(name: str, entry: RecordEntry, checker: Checker) -> RecordKind:
    checker.check_name(name, entry)
    checker.require(not (entry.count and entry.mask), entry, "a record has a count or a mask, not both")
    is_fixed = not (entry.count or entry.mask)
    checker.require(
        is_fixed or (entry.words, entry.value) == (None, None), entry, "value and words go without a count or a mask"
    )
    words = int(not entry.value) if entry.words is None else entry.words
    checker.require(
        int(not entry.value) <= words <= _MOST_WORDS, entry, f"a record writes from 1 to {_MOST_WORDS} words"
    )
    checker.require(bool(entry.slot) == bool(entry.relocated), entry, "give both relocated and slot, or neither")
    parts = [entry.when, entry.address, entry.count, entry.mask, entry.relocated, entry.slot, entry.value]
    when, address, count, mask, relocated, slot, value = ranges = [_bits(part, checker) for part in parts]
    assert address is not None
    # A command's code may say both which register it writes and how long it is.
    is_in_address = when is not None and not when.mask & ~address.mask
    overlap = any(a.mask & b.mask for a, b in combinations(filter(None, ranges[is_in_address:]), 2))
    checker.require(not overlap, entry, f"the bit ranges of {name} overlap")
    checker.require(not count or count.width <= 12, entry, "a count is at most 12 bits wide")
    checker.require(
        not value or (value.scale, value.bias) == (1, 0), entry, "scale and bias belong to the value's fields"
    )
    tag = entry.when.value if entry.when else 0
    checker.require(not when or when.holds(tag), entry, "the value of `when` does not fit its bits")
    tag_mask, tag = (when.mask, when.write(0, tag)) if when else (0, 0)
    return RecordKind(
        name=name,
        tag_mask=tag_mask,
        tag=tag,
        address=address,
        length=count,
        mask=mask,
        relocated=relocated,
        slot=slot,
        value=value,
        words=words,
    )


def _bits(entry: BitsEntry | None, checker: Checker) -> Bits | None:
    if entry is None:
        return None
    checker.require(entry.scale > 0 and entry.bias >= 0, entry, "scale must be positive, and bias not negative")
    return Bits(*entry.bits, entry.word, max(entry.scale, 1), entry.bias)
