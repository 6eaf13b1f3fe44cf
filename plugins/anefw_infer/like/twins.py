"""Pair a new generation's tasks with known ones that do the same work."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from math import log2, prod
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from anefw import AnefwError
from anefw.graph import probe_graph, scalar_of, zero_weights
from anefw.spec import ROLES, Spec
from anefw_infer.like.keys import Key, is_choice
from anefw_infer.like.known import Known, TaskReading, read_tasks
from anefw_infer.like.stand_ins import StandIns
from anefw_infer.probes import Probe

_COMPUTING = frozenset(role for role in ROLES if not is_choice(role))
_ENOUGH = 2
"""Twins of one program. One generation may lack a role that the new one has."""
_NETWORK_TASKS = 16
"""Shorter programs with the same tensors often differ, as a maximum and a minimum do."""
_MOST_SPLIT = 3
"""A twin is read only as far as this many tasks for each of the new program's."""
_TYPE = Key("task.type")
_OUT_OF_ORDER = 0.1
"""The likeness that is lost by pairing a first task with a last. It decides between equal layers."""


class Twin(NamedTuple):
    """A known generation's program that computes the same as a new one."""

    probe: Probe
    readings: Sequence[TaskReading]
    is_real: bool
    """Otherwise anefw's compiler made it."""


class Pair(NamedTuple):
    probe: Probe
    task: int
    """The new task's position in that program."""
    twin: Twin
    known: TaskReading
    new: TaskReading | None
    """The new task under an earlier layout, if that is to be trusted."""


class Twins:
    def __init__(self, knowns: Sequence[Known], stand_ins: StandIns) -> None:
        self._stand_ins = stand_ins
        self._by_sign: dict[tuple[Spec, Hashable], list[Probe]] = defaultdict(list)
        self._found: dict[tuple[Probe, Spec, bool], Twin | None] = {}
        for known in knowns:
            for probe in known.probes:
                for sign in _signs(probe):
                    self._by_sign[known.spec, sign].append(probe)

    def of(self, probe: Probe, nearest: Sequence[Spec]) -> list[Twin]:
        """One from each generation that has a real one. The nearest others get stand-ins, to make up `_ENOUGH`."""
        twins: list[Twin] = []
        for spec in nearest:
            twin = self._twin(probe, spec, is_real=True)
            if twin is None and len(twins) < _ENOUGH:
                twin = self._twin(probe, spec, is_real=False)
            if twin:
                twins.append(twin)
        # A stand-in with more tasks or fewer has gone about the work in another way.
        return [twin for twin in twins if twin.is_real or len(twin.probe.tasks) == len(probe.tasks)]

    def _twin(self, probe: Probe, spec: Spec, is_real: bool) -> Twin | None:
        key = (probe, spec, is_real)
        if key not in self._found:
            other = self._real(probe, spec) if is_real else self._stand_ins.compiled(probe.parameters, spec)
            most = _MOST_SPLIT * len(probe.tasks)
            self._found[key] = Twin(other, read_tasks(spec, other.tasks[:most]), is_real) if other else None
        return self._found[key]

    def _real(self, probe: Probe, spec: Spec) -> Probe | None:
        matches = (self._by_sign.get((spec, sign), []) for sign in _signs(probe))
        # A sign that fits different programs tells nothing.
        return next((found[0] for found in matches if len({other.data for other in found}) == 1), None)


def _signs(probe: Probe) -> Iterator[Hashable]:
    """What twins have in common, the surest first."""
    sizes = tuple(sorted((tensor.direction, prod(tensor.shape)) for tensor in probe.tensors))
    try:
        nodes = probe_graph(probe.parameters, zero_weights).nodes
    except AnefwError:
        nodes = ()
    if nodes:
        steps = [(node.op, node.shape, scalar_of(node)) for node in nodes]
        yield *steps, *(repr(node.attributes) for node in nodes if node.op != "constant")
    elif probe.parameters:
        yield repr(sorted(probe.parameters.items())), sizes
    yield PurePath(probe.name).stem, sizes
    if sizes and not nodes and len(probe.tasks) >= _NETWORK_TASKS:
        yield sizes, str(probe.parameters.get("op"))


def pair_tasks(probe: Probe, twin: Twin, readings: Sequence[TaskReading] | None) -> Iterator[Pair]:
    """The pairing with the greatest likeness in all. Where one program has more tasks, some stay unpaired.

    `readings` are the new tasks under an earlier layout. Without them, tasks are alike by the numbers in their words.
    """
    new: list[Collection[Hashable]]
    known: list[Collection[Hashable]]
    if readings:
        new = list(map(_settings, readings))
        known = list(map(_settings, twin.readings))
    else:
        new = [_half_words(task.values) for task in probe.tasks]
        known = [_half_words(task.values) for task in twin.probe.tasks[: len(twin.readings)]]
    places = [np.linspace(0, 1, len(tasks)) for tasks in (new, known)]
    likeness = _likeness(new, known) - _OUT_OF_ORDER * abs(np.subtract.outer(*places))
    for task, other in np.transpose(linear_sum_assignment(likeness, maximize=True)).tolist():
        # The same layer may be given to another engine, and is then set up in quite another way.
        if not readings or readings[task].values.get(_TYPE) in (None, twin.readings[other].values.get(_TYPE)):
            yield Pair(probe, task, twin, twin.readings[other], readings[task] if readings else None)


def _half_words(words: Sequence[int]) -> set[int]:
    return {half for word in words for half in divmod(word, 1 << 16)}


def _settings(reading: TaskReading) -> set[Hashable]:
    roles = reading.used & _COMPUTING
    return {(key, value) for key, value in reading.values.items() if key.name in roles}


def _likeness(new: Sequence[Collection[Hashable]], known: Sequence[Collection[Hashable]]) -> np.ndarray:
    """The cosine between each two tasks' features, with rare ones weighted up as in tf-idf."""
    counts = Counter(feature for task in (*new, *known) for feature in task)
    shared = set().union(*new) & set().union(*known)
    features = [feature for feature in counts if feature in shared]
    weights = np.array([log2(1 + (len(new) + len(known)) / counts[feature]) for feature in features])
    vectors = []
    for tasks in (new, known):
        rows = weights * np.array([[feature in task for feature in features] for task in tasks])
        vectors.append(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9))
    return np.asarray(vectors[0] @ vectors[1].T)
