"""Find the entries of exception vector tables. The processor jumps to them, so no call or pointer leads there."""

from collections.abc import Iterator, Sequence

from anefw.arm64 import NOP, Flow, Instruction

# Arm fixes these, in words: a table is aligned to its size, and holds 16 entries.
_TABLE = 0x800 // 4
_ENTRY = 0x80 // 4
_RUNS_ON = (Flow.NEXT, Flow.BRANCH)


def vector_entries(address: int, code: Sequence[Instruction], is_code: Sequence[int]) -> Iterator[int]:
    """As positions in `code`, which lies at `address`.

    All 16 entries start with code, and none runs on into the next. Other code hardly does that so often in a row.
    """
    for table in range(-address // 4 % _TABLE, len(code) - _TABLE + _ENTRY, _TABLE):
        entries = range(table, table + _TABLE, _ENTRY)
        if all(is_code[entry] for entry in entries) and all(_has_ended(code[entry - 1]) for entry in entries[1:]):
            yield from entries


def _has_ended(last: Instruction) -> bool:
    return last.word == NOP or last.flow not in _RUNS_ON
