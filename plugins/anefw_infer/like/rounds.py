"""Match, pair the tasks anew and match again, and then rule out the places under which programs come out wrong."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anefw import isa
from anefw.spec import Datapath, Grammar, Spec
from anefw_infer.checking import Checker, Verdict, program_of
from anefw_infer.contradictions import contradictions
from anefw_infer.layout import Layout, framing_bits
from anefw_infer.like.candidates import Candidates, FieldCandidate, find_candidates
from anefw_infer.like.carrying import layout_of
from anefw_infer.like.evidence import Evidence
from anefw_infer.like.expectations import TaskId, expect
from anefw_infer.like.familiarity import familiarity
from anefw_infer.like.keys import Key, is_address
from anefw_infer.like.known import Known, TaskReading, read_tasks
from anefw_infer.like.matching import Match, best_match
from anefw_infer.like.places import Places
from anefw_infer.like.settling import best_datapath, better_resets
from anefw_infer.like.stand_ins import StandIns
from anefw_infer.like.twins import Pair, Twins, pair_tasks
from anefw_infer.probes import Probe

_ROUNDS = 2
_MOST_CUTS = 6
_MOST_CUTS_OF_ONE = 3
"""Each costs a run of the solver."""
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
    twins: Collection[tuple[str, str]]
    """The names of each program and of a real twin."""


class _Trial(NamedTuple):
    """A solution, and how the programs fare under it."""

    candidates: Candidates
    match: Match
    layout: Layout
    datapath: Datapath
    readings: Mapping[Probe, Sequence[TaskReading]]
    verdicts: Mapping[Probe, Verdict]
    contradictions: int

    def or_better(self, other: "_Trial") -> "_Trial":
        """The other if more programs are right under it, or if they fit better though no more are refused."""
        own, others = (Counter(trial.verdicts.values()) for trial in (self, other))
        if own["right"] != others["right"]:
            return other if others["right"] > own["right"] else self
        fits_better = other.contradictions < self.contradictions and others["refused"] <= own["refused"]
        return other if fits_better else self


def carry_over(
    grammar: Grammar, probes: Sequence[Probe], knowns: Sequence[Known], stand_ins: StandIns, checker: Checker
) -> Carried:
    originals = _sample(probes)
    sample = list(originals)
    twins = Twins(knowns, stand_ins)
    shown = [known if known.probes else Known(known.spec, stand_ins.examples(known.spec)) for known in knowns]
    specs = [known.spec for known in knowns]

    def solve(candidates: Candidates) -> _Trial:
        match = best_match(candidates)
        layout = layout_of(match, probes, evidence, candidates.nearest, framing_bits(grammar))
        datapath = best_datapath(layout, grammar, sample, candidates.nearest)
        spec = layout.as_spec(grammar, datapath)
        readings = {probe: read_tasks(spec, probe.tasks) for probe in sample}
        verdicts = dict(zip(sample, checker.verdicts(spec, sample), strict=True))
        count = sum(contradictions(program_of(spec, probe)) for probe in sample)
        return _Trial(candidates, match, layout, datapath, readings, verdicts, count)

    earlier: Mapping[Probe, Sequence[TaskReading]] = {}
    nearest: Sequence[Spec] = specs[::-1]
    trusted = earlier
    for _ in range(_ROUNDS):
        pairs = [
            pair
            for one in sample
            for twin in twins.of(one, nearest)
            for pair in pair_tasks(one, twin, trusted.get(one))
        ]
        evidence = Evidence(sample, expect(sample, pairs, earlier))
        familiar = familiarity(shown, probes, evidence.locations)
        best = solve(find_candidates(specs, Places(evidence, grammar), familiar))
        earlier = best.readings
        trusted = {probe: earlier[probe] for probe in sample if best.verdicts[probe] != "wrong"}
        nearest = best.candidates.nearest
    best = _with_cuts(best, pairs, solve)
    best.layout.resets |= better_resets(best.layout.as_spec(grammar, best.datapath), sample)
    confirmed = {(originals[pair.probe], pair.task) for pair in pairs if _computes_alike(pair, best.readings)}
    real = dict.fromkeys((pair.probe.name, pair.twin.probe.name) for pair in pairs if pair.twin.is_real)
    return Carried(best.layout, best.candidates.nearest[0], best.datapath, confirmed, real)


def _sample(probes: Sequence[Probe]) -> dict[Probe, Probe]:
    """The first tasks of some programs, each with the whole program."""
    some = probes[:: len(probes) // _MOST_PROGRAMS + 1]
    lengths = [len(probe.tasks) for probe in some]
    limit = next(n for n in range(_MOST_TASKS, 0, -1) if sum(min(n, length) for length in lengths) <= _MOST_TASKS)
    return {probe.first_tasks(limit): probe for probe in some}


def _with_cuts(best: _Trial, pairs: Sequence[Pair], solve: Callable[[Candidates], _Trial]) -> _Trial:
    """Rule out a suspect's place, and each next place where it is still one. Keep what makes programs fare better."""
    cuts = Counter[str]()
    trial = best
    role = None
    while cuts.total() < _MOST_CUTS:
        suspect = next((one for one in _suspects(trial, pairs) if one.name == role), None)
        if suspect is None or cuts[suspect.name] == _MOST_CUTS_OF_ONE:
            trial = best
            suspect = next((one for one in _suspects(best, pairs) if one.name not in cuts), None)
        if suspect is None:
            break
        role = suspect.name
        cuts[role] += 1
        trial = solve(_without(trial.candidates, suspect))
        best = best.or_better(trial)
    return best


def _suspects(trial: _Trial, pairs: Sequence[Pair]) -> list[FieldCandidate]:
    """The fields that differ from the twins' more often in programs that fail than in those that are right."""
    blame = Counter[FieldCandidate]()
    for pair in pairs:
        weight = {"wrong": 1, "refused": 1, "right": -1, "unchecked": 0}[trial.verdicts[pair.probe]]
        new = trial.readings[pair.probe][pair.task]
        if not weight:
            continue
        for field in trial.match.fields:
            key = Key(field.name)
            # Two compilers seldom choose the same addresses, so those count only where nothing bears them out.
            if field.model.role in pair.known.used and (field.place.evidence < 0 or not is_address(field.name)):
                blame[field] += weight * (new.values.get(key) != pair.known.values.get(key))
    suspects = [field for field, count in blame.most_common() if count > 0]
    return sorted(suspects, key=lambda field: field.place.evidence >= 0)


def _without(candidates: Candidates, suspect: FieldCandidate) -> Candidates:
    """A cut: the field may not lie in that register."""
    others = [one for one in candidates.fields if (one.name, one.locations) != (suspect.name, suspect.locations)]
    return candidates._replace(fields=others)


def _computes_alike(pair: Pair, readings: Mapping[Probe, Sequence[TaskReading]]) -> bool:
    new = readings[pair.probe][pair.task].operation
    return not new.reason and _computation(new) == _computation(pair.known.operation)


def _computation(operation: isa.Operation) -> object:
    """An operation without where its data and its weights lie."""
    views = [(view.shape, view.dtype, view.transposed) for view in operation.operands.values()]
    common = (operation.kind, operation.function, operation.input_relu, views)
    neural = operation.neural
    if neural is None:
        return common, operation.planar
    weights = neural.weights if operation.kind == "convolve" else None
    form = weights and (weights.dtype, weights.sparse, weights.run_time, weights.palette_bits, weights.zero_points)
    fetches = bool(neural.weights or neural.table)
    return common, replace(neural, weights=None, table=None), form, fetches
