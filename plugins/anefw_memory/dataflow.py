"""Which task wrote the bytes that each task reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from anefw_memory.accesses import CHAIN, Access
from anefw_memory.patterns import Pattern, Spans, TooIrregular, grains_of, length, spans, without


class Flow(NamedTuple):
    write: Access
    read: Access
    bytes: int | None
    """`None` where the two overlap in range, but are too irregular to compare."""


class OutOfSteps(Exception):
    """The search stopped at the task that it holds."""


def flows(accesses: Iterable[Access], max_steps: int) -> Iterator[Flow]:
    """Take accesses in program order. A step is one earlier write looked at, or one span compared."""
    writes: dict[int | str, dict[Pattern, tuple[int, Access]]] = defaultdict(dict)
    steps = 0
    for access in accesses:
        earlier = writes[access.place]
        if access.place == CHAIN:
            # Its strides describe a small ring, not the tensor, and only its latest writer counts.
            if access.is_write:
                earlier.clear()
                earlier[access.pattern] = access.pattern.end, access
            else:
                yield from (Flow(write, access, None) for _, write in earlier.values())
        elif access.is_write:
            earlier.pop(access.pattern, None)
            earlier[access.pattern] = access.pattern.end, access
        else:
            found, taken = _sources(access, reversed(earlier.values()))
            steps += taken
            if steps > max_steps:
                raise OutOfSteps(access.task)
            yield from reversed(found)


def _sources(read: Access, newest_first: Iterable[tuple[int, Access]]) -> tuple[list[Flow], int]:
    found: list[Flow] = []
    start, end, steps = read.pattern.offset, read.pattern.end, 0
    wanted: Spans | None = None
    for write_end, write in newest_first:
        steps += 1
        if write_end <= start or write.pattern.offset >= end:
            continue
        covers = write.pattern == read.pattern or (
            not write.pattern.axes and write.pattern.offset <= start < end <= write_end
        )
        try:
            if covers and not found:
                return [Flow(write, read, grains_of(read.pattern, 1))], steps
            wanted = spans([read.pattern]) if wanted is None else wanted
            written = spans([write.pattern])
        except TooIrregular:
            found.append(Flow(write, read, None))
            if covers:
                break
            continue
        steps += len(wanted) + len(written)
        left = without(wanted, written)
        if supplied := length(wanted) - length(left):
            found.append(Flow(write, read, supplied))
        wanted = left
        if not len(wanted):
            break
    return found, steps
