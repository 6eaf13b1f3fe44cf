"""The lines of a hex dump."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

_LINE_BYTES = 16
_MOST_ZERO_LINES = 8
"""A longer run is said in words, so that the other bytes of a message of some kilobytes can be found."""


class DumpLine(NamedTuple):
    label: str
    data: bytes


def dump_lines(data: bytes) -> Iterator[DumpLine]:
    digits = max(len(f"{len(data) - 1:x}"), 3)
    starts = range(0, len(data), _LINE_BYTES)
    for has_data, run in groupby(starts, lambda start: any(data[start : start + _LINE_BYTES])):
        own = list(run)
        if has_data or len(own) <= _MOST_ZERO_LINES:
            yield from (DumpLine(f"{start:0{digits}x}:", data[start : start + _LINE_BYTES]) for start in own)
        else:
            last = min(own[-1] + _LINE_BYTES, len(data)) - 1
            yield DumpLine(f"{own[0]:0{digits}x}: zeros through {last:0{digits}x}", b"")
