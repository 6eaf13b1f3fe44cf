"""Match twice, then settle what no register holds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anefw import isa
from anefw.spec import Datapath, Grammar, Spec
from anefw_infer.checking import program_of
from anefw_infer.contradictions import contradictions
from anefw_infer.layout import Layout, framing_bits
from anefw_infer.like.candidates import find_candidates
from anefw_infer.like.carrying import layout_of
from anefw_infer.like.evidence import Evidence
from anefw_infer.like.expectations import TaskId, expect
from anefw_infer.like.familiarity import words_by_home
from anefw_infer.like.known import Known, Reading, read_tasks
from anefw_infer.like.matching import best_match
from anefw_infer.like.places import Places
from anefw_infer.like.stand_ins import StandIns
from anefw_infer.like.twins import Pair, find_twins, pair_tasks
from anefw_infer.probes import Probe

_CHECKABLE_FACTS = ("cores", "weight_alignment", "relu_curve")
"""Those of the datapath that a program can contradict. So can `weight_copies`, which is 0 or 1."""
_ROUNDS = 2
_MOST_PROGRAMS = 200
_MOST_TASKS = 600
"""More would show the same again."""


class Carried(NamedTuple):
    layout: Layout
    nearest: Spec
    """The known generation that explains most."""
    datapath: Datapath
    confirmed: Collection[TaskId]
    """The tasks that compute the same as a twin."""


def carry_over(grammar: Grammar, probes: Sequence[Probe], knowns: Sequence[Known], stand_ins: StandIns) -> Carried:
    originals = _sample(probes)
    sample = list(originals)
    twins = find_twins(sample, knowns, stand_ins)
    words = words_by_home(probes)
    readings: dict[Probe, list[Reading]] = {}
    for _ in range(_ROUNDS):
        pairs = [
            pair for probe in sample for twin in twins[probe] for pair in pair_tasks(probe, twin, readings.get(probe))
        ]
        evidence = Evidence(sample, expect(sample, pairs, readings))
        candidates = find_candidates(knowns, Places(evidence, grammar), words)
        layout = layout_of(best_match(candidates), probes, evidence, candidates.nearest, framing_bits(grammar))
        datapath = _datapath(layout, grammar, sample, candidates.nearest)
        spec = layout.as_spec(grammar, datapath)
        readings = {probe: read_tasks(spec, probe.tasks) for probe in sample}
    confirmed = {(originals[pair.probe], pair.task) for pair in pairs if _computes_alike(pair, readings)}
    return Carried(layout, candidates.nearest[0], datapath, confirmed)


def _sample(probes: Sequence[Probe]) -> dict[Probe, Probe]:
    """The first tasks of some programs, each with the whole program."""
    some = probes[:: len(probes) // _MOST_PROGRAMS + 1]
    lengths = sorted(len(probe.tasks) for probe in some)
    limit = next(n for n in range(_MOST_TASKS, 0, -1) if sum(min(n, length) for length in lengths) <= _MOST_TASKS)
    return {probe.with_tasks(probe.tasks[:limit]): probe for probe in some}


def _datapath(layout: Layout, grammar: Grammar, probes: Sequence[Probe], nearest: Sequence[Spec]) -> Datapath:
    """The nearest generation's facts, but another's wherever the programs then contradict themselves less."""

    def count(datapath: Datapath) -> int:
        spec = layout.as_spec(grammar, datapath)
        return sum(contradictions(program_of(spec, probe)) for probe in probes)

    best = nearest[0].datapath
    fewest = count(best)
    others = [(name, getattr(spec.datapath, name)) for name in _CHECKABLE_FACTS for spec in nearest]
    for name, value in (*others, ("weight_copies", 1 - best.weight_copies)):
        if value != getattr(best, name):
            trial = replace(best, **{name: value})
            if (found := count(trial)) < fewest:
                best = trial
                fewest = found
    return best


def _computes_alike(pair: Pair, readings: Mapping[Probe, Sequence[Reading]]) -> bool:
    new = readings[pair.probe][pair.task].operation
    return not new.reason and _computation(new) == _computation(pair.known.operation)


def _computation(operation: isa.Operation) -> object:
    """An operation without where its data and its weights lie."""
    views = [(view.shape, view.dtype, view.transposed) for view in operation.operands.values()]
    neural = operation.neural and replace(operation.neural, weights=None, table=None)
    weights = operation.neural.weights if operation.kind == "convolve" and operation.neural else None
    form = weights and (weights.dtype, weights.sparse, weights.run_time, weights.palette_bits, weights.zero_points)
    fetches = operation.neural and bool(operation.neural.weights or operation.neural.table)
    return fetches, operation.kind, operation.function, operation.input_relu, views, neural, form, operation.planar
