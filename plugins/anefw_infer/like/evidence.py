"""The bits that are saved in describing the new tasks, if a field lies at some place.

A value that was expected costs little, and one that was not costs more than it would have. So this is a likelihood
ratio. Each function gives it for all places at once: a row for each register that some task writes, and a last row for
any register that none does.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log2
from typing import NamedTuple

import numpy as np
from scipy import sparse

from anefw.spec import Field
from anefw_infer.bits import ones
from anefw_infer.like.expectations import Expectations, TaskId, Witness, operand_in
from anefw_infer.like.keys import FLOAT_WIDTHS, WORD_BITS, Key, Value, bits_for
from anefw_infer.probes import Location, Probe, words_of

_DISAGREEMENT = 0.25
"""The chance that a field differs from what is expected of it. Two compilers may split a layer differently."""
_SET_BIT = 2.0
_ANY_BIT = 0.25
_MOST_DIGITS = 8.0
_SLOT_BITS = 5.0
"""What it takes to spell out each set bit of a number, each bit, a whole number, and a slot."""
_MOST_BY_FLOW = 8.0
"""Bits. A task's own result often has the size of the one before it too, so flow does not say whose size it is."""
_WIDEST_ENUM = 4
_SHIFTS = np.arange(WORD_BITS)


class Tally(NamedTuple):
    """A witness's tasks for one field, grouped by the value that it expects."""

    values: Sequence[Value]
    group: np.ndarray
    word: np.ndarray
    share: np.ndarray
    """These three list, for each value and each word that is written, the share of the value's tasks that write it."""
    omitted: np.ndarray
    """For each value and register, the share of its tasks that leave the register out."""
    gain: np.ndarray
    loss: np.ndarray
    """For each value, the bits that are saved if all its tasks agree, and that are lost if none does."""


class Codes(NamedTuple):
    """An enum with codes of its own."""

    row: int
    field: Field
    bits: float
    changed: int
    """How many of its names have another code than in the known field."""


class Evidence:
    def __init__(self, probes: Sequence[Probe], expectations: Expectations) -> None:
        self.expectations = expectations
        self.words = {(probe, n): words_of(task) for probe in probes for n, task in enumerate(probe.tasks)}
        self.locations = sorted({location for words in self.words.values() for location in words})
        self._rows = {location: row for row, location in enumerate(self.locations)}
        records = (record for probe in probes for task in probe.tasks for record in task.layout.records)
        self._relocated = sorted({self._rows[Location(one.addresses[0])] for one in records if one.slot is not None})
        self.relocates = bool(self._relocated)
        """Whether records name the slots. Then no field does."""
        self._tasks = {task: index for index, task in enumerate(self.words)}
        distinct: dict[tuple[int, int], int] = {}
        writes = [
            (self._tasks[task], distinct.setdefault((self._rows[location], word), len(distinct)))
            for task, words in self.words.items()
            for location, word in words.items()
        ]
        self._row_of, self._word_of = np.array(list(distinct), np.int64).T
        self._writes = sparse.csr_array((np.ones(len(writes)), tuple(np.array(writes).T)))
        self._tallies: dict[tuple[int, Key], Tally | None] = {}

    def of_field(self, key: Key, field: Field) -> tuple[np.ndarray, int]:
        """For each register and each lowest bit. With it comes the width that the expected values need."""
        expected = self.expectations
        witnesses = (expected.used, expected.held, expected.tensors, expected.own, expected.flow)
        tallies = [self.tally(witness, key) for witness in witnesses]
        codes = (bits_for(field, value) for tally in tallies if tally for value in tally.values)
        width = max((code.bit_length() for code in codes if code), default=1)
        width = FLOAT_WIDTHS.get(field.type, width)
        used, held, tensors, own, flow = (self._agreement(tally, field, width) for tally in tallies)
        # Only the twins can speak against a place. A task need not read a whole tensor, nor its neighbour's result.
        bits = np.where(held > 0, np.maximum(used, held), used)
        bits += np.max([tensors, own, flow.clip(max=_MOST_BY_FLOW)], axis=0).clip(min=0)
        bits[:, WORD_BITS - width + 1 :] = -np.inf
        return bits, width

    def tally(self, witness: Witness, key: Key) -> Tally | None:
        if (id(witness), key) not in self._tallies:
            self._tallies[id(witness), key] = self._tally(witness[key]) if witness.get(key) else None
        return self._tallies[id(witness), key]

    def _tally(self, expected: Sequence[tuple[TaskId, Value]]) -> Tally:
        groups: dict[Value, set[int]] = defaultdict(set)
        for task, value in expected:
            groups[value].add(self._tasks[task])
        members = np.zeros((len(groups), len(self._tasks)))
        for index, tasks in enumerate(groups.values()):
            members[index, list(tasks)] = 1 / len(tasks)
        shares = members @ self._writes
        group, word = np.nonzero(shares)
        written = np.zeros((len(groups), len(self.locations) + 1))
        np.add.at(written, (group, self._row_of[word]), shares[group, word])
        # Tasks are no independent trials: a network repeats its layers. So their count weighs by its logarithm.
        weight = np.array([1 + log2(len(tasks)) for tasks in groups.values()])
        gain = weight * np.log2((1 - _DISAGREEMENT) * weight.sum() / weight + _DISAGREEMENT)
        loss = weight * -log2(_DISAGREEMENT)
        return Tally(list(groups), group, word, shares[group, word], 1 - written, gain, loss)

    def _agreement(self, tally: Tally | None, field: Field, width: int) -> np.ndarray:
        bits = np.zeros((len(self.locations) + 1, WORD_BITS))
        if tally is None:
            return bits
        codes = [bits_for(field, value) for value in tally.values]
        wanted = np.array([-1 if code is None else code for code in codes])
        # An enum's codes are arbitrary, so one that stays the same is no better a fit than one that changes.
        digits = np.array([0 if field.enum else _digits(code or 0) for code in codes])
        # The bit above the largest value must be clear too, unless the field ends there.
        mask = ones(0, min(width + 1, field.width))
        agrees = self._word_of[tally.word, None] >> _SHIFTS & mask == wanted[tally.group, None]
        each = np.where(agrees, (tally.gain + digits)[tally.group, None], -tally.loss[tally.group, None])
        np.add.at(bits, self._row_of[tally.word], each * tally.share[:, None])
        return np.asarray(bits + _by_omission(tally)[:, None])

    def recoded(self, key: Key, field: Field) -> Iterator[Codes]:
        """The places where each name of an enum has a code of its own, whatever the known codes are."""
        tally = self.tally(self.expectations.used, key)
        if tally is None or not all(isinstance(value, str) for value in tally.values):
            return
        known = {name: code for code, name in field.enum.items()}
        rows = self._row_of[tally.word]
        omission = _by_omission(tally)
        # A name that is only ever left out needs a code too.
        narrowest = max(len(tally.values) - 1, 1).bit_length()
        for width in range(narrowest, _WIDEST_ENUM + 1):
            shares = np.zeros((len(self.locations), WORD_BITS, len(tally.values), 1 << width))
            seen = self._word_of[tally.word, None] >> _SHIFTS & ones(0, width)
            np.add.at(shares, (rows[:, None], _SHIFTS, tally.group[:, None], seen), tally.share[:, None])
            agreeing = shares.max(axis=3)
            written = shares.sum(axis=3)
            bits = agreeing @ tally.gain - (written - agreeing) @ tally.loss + omission[:-1, None]
            for row, lsb in zip(*np.nonzero(bits[:, : WORD_BITS - width + 1] > 0), strict=True):
                groups = np.flatnonzero(written[row, lsb]).tolist()
                enum = {int(shares[row, lsb, group].argmax()): str(tally.values[group]) for group in groups}
                # A range whose end bits never change would fit no worse without them.
                ends = (0, width - 1) if width > narrowest else (0,)
                is_tight = all(len({code >> bit & 1 for code in enum}) == 2 for bit in ends)
                if len(enum) == len(groups) and is_tight:
                    changed = sum(known.get(name) != code for code, name in enum.items())
                    yield Codes(row, replace(field, lsb=int(lsb), width=width, enum=enum), bits[row, lsb], changed)

    def of_relocation(self, slot_key: Key) -> np.ndarray:
        """For each register: whether it is relocated, and whether against the tensor that this slot should hold."""
        bits = np.zeros(len(self.locations) + 1)
        bits[self._relocated] = _SLOT_BITS
        groups: dict[Value, set[TaskId]] = defaultdict(set)
        for task, operand in self.expectations.buffers.get(slot_key, ()):
            groups[operand].add(task)
        for operand, tasks in groups.items():
            weight = (1 + log2(len(tasks))) / len(tasks)
            for probe, position in sorted(tasks, key=self._tasks.__getitem__):
                for record in probe.tasks[position].layout.records:
                    if record.slot is not None and operand_in(probe, record.slot) == operand:
                        bits[self._rows[Location(record.addresses[0])]] += weight * _SLOT_BITS
        return bits


def _digits(number: int) -> float:
    """What it takes to spell a number out in a word whose bits are mostly clear."""
    return min(_SET_BIT * number.bit_count() + _ANY_BIT * number.bit_length(), _MOST_DIGITS)


def _by_omission(tally: Tally) -> np.ndarray:
    """The tasks that leave a register out must all expect one value, which is its reset value."""
    lost = tally.omitted * tally.loss[:, None]
    return np.asarray((tally.omitted * tally.gain[:, None] + lost).max(axis=0) - lost.sum(axis=0))
