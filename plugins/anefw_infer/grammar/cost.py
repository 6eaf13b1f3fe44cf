"""Description length: the bits that it takes to send the tasks to someone who knows the grammar."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise, takewhile
from math import lgamma, log, log2
from typing import NamedTuple

import numpy as np

from anefw_infer.bits import ones
from anefw_infer.grammar.framing import Span
from anefw_infer.grammar.sampling import Array

DISTINCT_WRITES = 0.9
"""The share of writes that must go to a register that their task has not yet written."""

# What each part of a grammar costs, in bits. These were fitted to made-up chips.
_HEADER_WORD = 5.5
_EMPTY_RECORD = 48.0
_NUMBER_SIZE = 5.0
_MOST_RECORD_LIKE = 6.0
_RECORD_WORD = 4.0
"""For each distinct one. Values that pass for record words are many, and predict their neighbours too."""
_SECOND_WRITE = 10.0
_REGISTER = 5.0
_SIZE_GAP = 1 / 3
"""For each bit by which the values that two records write to one register differ in length."""
_MOST_FOR_SIZES = 3.0


class Parsed(NamedTuple):
    """A task, and where its records start."""

    span: Span
    starts: list[int]


class _Column(NamedTuple):
    """The distinct values at one place after one record word."""

    values: list[int]
    literals: float
    """Bits to send them."""
    orders: float
    """Bits to say in which order they came."""
    size: float
    """Their mean length in bits."""


def coded(contexts: Array, numbers: Array) -> float:
    """Bits, if a number that its context has had is sent by its frequency, and a new one by its digits."""
    bits, new = repeated(contexts, numbers)
    digits = np.log2(1 + new)
    return bits + float((1 + digits + np.log2(1 + digits)).sum())


def repeated(contexts: Array, numbers: Array) -> tuple[float, Array]:
    """Bits to choose each number among its context's; and each context's distinct numbers, which are still to send."""
    _, context, totals = np.unique(contexts, return_inverse=True, return_counts=True)
    pairs, counts = np.unique(context << 32 | numbers, return_counts=True)
    return float((counts * np.log2(totals[pairs >> 32] / counts)).sum()), pairs & ones(0, 32)


def _choices(counts: Mapping[int, int]) -> float:
    """Bits to say which of the earlier words each word repeats, or that it is new."""
    return (lgamma(sum(counts.values()) + 1) - sum(map(lgamma, counts.values()))) / log(2)


def _oddness(word: int, records: Collection[int]) -> float:
    """Bits against a constant being a record word, and not the header's: its bits should be like other records'."""
    alike = (sum(not (word ^ other) >> bit & 1 for other in records) for bit in range(32))
    as_record = sum(log2((len(records) + 1) / (count + 0.5)) for count in alike)
    return max(as_record - word.bit_length() - _NUMBER_SIZE, -_MOST_RECORD_LIKE)


class Coder:
    """Codes words in columns. A word costs little where its column has held it before."""

    def __init__(self, spans: Iterable[Span]) -> None:
        counts = Counter(word for span in spans for word in span.words[: span.used])
        total = counts.total()
        self.literal = {0: 1.0} | {word: log2(total / count) for word, count in counts.items()}

    def unstructured(self, span: Span) -> float:
        """Bits for a task whose words are each coded by their frequency alone."""
        return sum(self.literal[word] for word in span.words[: span.used])

    def column(self, counts: Mapping[int, int]) -> float:
        return _choices(counts) + sum(self.literal[word] for word in counts)

    def columns(self, entries: Iterable[tuple[Hashable, int]]) -> float:
        columns: dict[Hashable, Counter[int]] = defaultdict(Counter)
        for key, word in entries:
            columns[key][word] += 1
        return sum(map(self.column, columns.values()))


class Description:
    """The cost of tasks that are divided into records, for any reading of the records' addresses."""

    def __init__(self, coder: Coder, tasks: Sequence[Parsed], header_words: int, counts: Mapping[int, int]) -> None:
        self.coder = coder
        self.without_structure = sum(coder.unstructured(span) for span, _ in tasks)
        self.layouts = Counter(tuple(span.words[start] for start in starts) for span, starts in tasks)
        self.values: dict[int, list[Counter[int]]] = {
            word: [Counter() for _ in range(count)] for word, count in counts.items()
        }
        for span, starts in tasks:
            for start in starts:
                for column, value in zip(self.values[span.words[start]], span.words[start + 1 :], strict=False):
                    column[value] += 1
        headers = (entry for span, starts in tasks for entry in enumerate(span.words[: starts[0]]))
        order = (pair for layout in self.layouts.elements() for pair in pairwise((-1, *layout)))
        leading = takewhile(lambda words: len(set(words)) == 1, zip(*self.layouts, strict=False))
        firsts = [words[0] for words in leading] or [min(layout[0] for layout in self.layouts)]
        doubt = _HEADER_WORD * header_words + _RECORD_WORD * len(counts)
        if 0 in counts:
            doubt += _EMPTY_RECORD
        doubt += sum(_oddness(word, counts.keys() - {word}) for word in firsts)
        self.fixed = coder.columns(headers) + coder.columns(order) + doubt
        self.fixed += sum(_choices(column) for columns in self.values.values() for column in columns)
        self._costs: dict[tuple[tuple[int, int], ...], float] = {}

    def without_addresses(self) -> float:
        new_values = (word for columns in self.values.values() for column in columns for word in column)
        return self.fixed + sum(map(self.coder.literal.__getitem__, new_values))

    def with_addresses(self, registers: Mapping[int, Sequence[int]]) -> float:
        """The cost, if each record word writes these registers. They are counted in words."""
        writers: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for word, addresses in registers.items():
            for index, address in enumerate(addresses):
                writers[address].append((word, index))
        cost = self.fixed + sum(map(self._register, map(tuple, writers.values())))
        for layout, count in self.layouts.items():
            runs = [registers[word] for word in layout]
            second_writes = sum(map(len, runs)) - len(set().union(*runs))
            cost += _SECOND_WRITE * count**0.5 * second_writes
        return cost

    def _register(self, writers: tuple[tuple[int, int], ...]) -> float:
        """A value that is new to a record costs little if another record has written it to the same register."""
        if (cost := self._costs.get(writers)) is not None:
            return cost
        columns = [self._columns[writer] for writer in writers]
        apart = sum(column.literals for column in columns)
        if len(columns) > 1:
            new_values = Counter(chain.from_iterable(column.values for column in columns))
            together = self.coder.column(new_values) - sum(column.orders for column in columns)
            # Values that differ are still of one register if they are of one size.
            sizes = [column.size for column in columns]
            unlike = min((max(sizes) - min(sizes)) * _SIZE_GAP, _MOST_FOR_SIZES)
            apart = min(together, apart + unlike)
        self._costs[writers] = _REGISTER + apart
        return self._costs[writers]

    @cached_property
    def _columns(self) -> dict[tuple[int, int], _Column]:
        """By record word, and place after it."""
        return {
            (word, index): _Column(
                values=list(column),
                literals=sum(self.coder.literal[value] for value in column),
                orders=lgamma(len(column) + 1) / log(2),
                size=sum(value.bit_length() for value in column) / len(column),
            )
            for word, columns in self.values.items()
            for index, column in enumerate(columns)
        }
