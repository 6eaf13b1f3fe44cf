"""Settle what no twin shows, by what must hold in any program."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anefw import isa
from anefw.spec import Datapath, Grammar, Spec
from anefw_infer.checking import program_of
from anefw_infer.contradictions import contradictions
from anefw_infer.layout import Layout
from anefw_infer.probes import Location, Probe
from anefw_infer.resets import propose_resets, refuted_resets, written_words

_CHECKABLE_FACTS = ("cores", "weight_alignment", "relu_curve")
"""Those of the datapath that a program can contradict. So can `weight_copies`, which is 0 or 1."""
_MOST_TASKS = 12
"""In a program that is lifted anew for each reset value that is tried."""


def best_datapath(layout: Layout, grammar: Grammar, probes: Sequence[Probe], nearest: Sequence[Spec]) -> Datapath:
    """The nearest generation's facts, but another's wherever the programs then contradict themselves less."""

    def count(datapath: Datapath) -> int:
        spec = layout.as_spec(grammar, datapath)
        return sum(contradictions(program_of(spec, probe)) for probe in probes)

    best = nearest[0].datapath
    fewest = count(best)
    others = [(name, getattr(spec.datapath, name)) for name in _CHECKABLE_FACTS for spec in nearest]
    tried = []
    for fact in (*others, ("weight_copies", 1 - best.weight_copies)):
        name, value = fact
        if fewest and value != getattr(best, name) and fact not in tried:
            tried.append(fact)
            trial = replace(best, **dict[str, Any]([fact]))
            if (found := count(trial)) < fewest:
                best = trial
                fewest = found
    return best


def better_resets(spec: Spec, probes: Sequence[Probe]) -> dict[Location, int]:
    """Reset values under which alone the tasks that rely on them make sense, where the spec has none or another."""
    programs = [part for probe in probes for part in _parts(program_of(spec, probe))]
    written = written_words(programs)
    refused = [program for program in programs if any(operation.reason for operation in program.operations)]
    addresses = {register.name: address for address, register in spec.registers.items()}
    proposals = [*propose_resets(spec, refused, written), *refuted_resets(spec, programs, written)]
    return {Location(addresses[one.register]): one.value for one in proposals if one.value is not None}


def _parts(program: isa.Program) -> list[isa.Program]:
    """A long program's tasks are tried one by one. Each must still fit its weights and its strides."""
    if len(program.tasks) <= _MOST_TASKS:
        return [program]
    return [isa.Program(isa.Stream(program.spec, (task,))) for task in program.tasks]
