"""How well one grammar explains the streams: which it decodes, and how many bits those then take."""

from collections import Counter
from collections.abc import Sequence
from math import log2
from typing import NamedTuple

import numpy as np

from anefw import FormatError, isa
from anefw.spec import Grammar
from anefw_infer.grammar.cost import DISTINCT_WRITES, coded, repeated
from anefw_infer.grammar.sampling import spread
from anefw_infer.grammar.search import decode
from anefw_infer.grammar.strangers import strangers
from anefw_infer.probes import Probe

_SAMPLED_TASKS = 2000
_STRAY_BITS = 24.0
"""Bits for a record word that sets bits which the grammar does not explain. Values that pass for records do."""
_SECOND_WRITE = 10.0
_HEADER_WORD = 2.0
"""Bits for each, or a longer header could swallow the first record at no cost."""
_SLOT = 4.0


class ProbeFit(NamedTuple):
    probes: list[Probe]
    """Those that it explains, with their tasks."""
    misfits: list[tuple[str, str]]
    """The name of each other one, and the cause."""

    @property
    def has_stray_bits(self) -> bool:
        layouts = {task.layout for probe in self.probes for task in probe.tasks}
        return any(record.leftover for layout in layouts for record in layout.records)

    def bits(self) -> float:
        """To describe a sample of the tasks."""
        tasks = self._sample()
        second_writes = sum(len(task.values) - len(task.layout.last_write) for task in tasks)
        header_words = sum(len(task.header) for task in tasks)
        return _value_bits(tasks) + _record_bits(tasks) + _SECOND_WRITE * second_writes + _HEADER_WORD * header_words

    def bits_without(self) -> float:
        """To describe the same tasks with no grammar."""
        parts = ((task.header, task.values, [record.word for record in task.layout.records]) for task in self._sample())
        words = np.array([word for task in parts for part in task for word in part], np.int64)
        return coded(np.zeros_like(words), words)

    def _sample(self) -> list[isa.Task]:
        each = _SAMPLED_TASKS // max(len(self.probes), 1) + 1
        return [task for probe in self.probes for task in spread(probe.tasks, each)]


def fit(probes: Sequence[Probe], grammar: Grammar) -> ProbeFit:
    decoded = []
    causes = {}
    for probe in probes:
        try:
            tasks = decode(probe.data, grammar)
        except FormatError as error:
            causes[probe.name] = str(error)
            continue
        if cause := _fault(tasks):
            causes[probe.name] = cause
        else:
            decoded.append(probe.with_tasks(tasks))
    causes |= strangers(decoded, grammar)
    return ProbeFit(
        probes=[probe for probe in decoded if probe.name not in causes],
        misfits=[(probe.name, causes[probe.name]) for probe in probes if probe.name in causes],
    )


def _fault(tasks: Sequence[isa.Task]) -> str | None:
    """Why tasks that decode are still no program."""
    writes = sum(len(task.values) for task in tasks)
    distinct = sum(len(task.layout.last_write) for task in tasks)
    if not writes:
        return "it writes no register"
    if distinct < DISTINCT_WRITES * writes:
        return f"{writes - distinct} of its {writes} writes repeat a register of the same task"
    return None


def _value_bits(tasks: Sequence[isa.Task]) -> float:
    """Each word is coded from the others of its register or its place in the header, and failing that from all."""
    entries = [(-1 - index, word) for task in tasks for index, word in enumerate(task.header)]
    entries += [write for task in tasks for write in task.writes]
    places, words = np.array(entries, np.int64).reshape(-1, 2).T
    bits, new = repeated(places, words)
    return bits + coded(np.zeros_like(new), new)


def _record_bits(tasks: Sequence[isa.Task]) -> float:
    """Each record is coded by its frequency, and once by its fields.

    That tells rival readings of even one task apart: a true record word is shorter by its fields than as a number,
    and a small value is longer.
    """
    counts = Counter(record for task in tasks for record in task.layout.records)
    highest = max((record.addresses[0] // 4 for record in counts), default=0)
    total = counts.total()
    choices = sum((count - 1) * log2(total / count) for count in counts.values())
    return choices + sum(1 + highest.bit_length() + _field_bits(record) for record in counts)


def _field_bits(record: isa.Record) -> float:
    """Besides its kind and its address."""
    if record.kind.mask:
        bits = float((record.addresses[-1] - record.addresses[0]) // 4)
    else:
        bits = 1 + 2 * log2(len(record.addresses))
    if record.slot is not None:
        bits += _SLOT
    if record.leftover:
        bits += _STRAY_BITS
    return bits
