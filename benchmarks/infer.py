"""How much inference recovers of seeded made-up chips, and what it costs.

Run: python benchmarks/infer.py [SEEDS] [PROBES], where SEEDS is a count or START:STOP, and PROBES is a folder of real
probes with a manifest.
"""

import random
import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from common import ANEFW, report, run
from made_up_chips import Chip, Parameters, lower

from anefw_infer.inference import Tasks, infer
from anefw_infer.plan import sweep_plan
from anefw_infer.probes import Location, Probe


class Score(NamedTuple):
    grammar: bool
    fields: int
    missed: list[str]
    claims: int
    wrong: int
    doubts: int


def changing_fields(chip: Chip, plan: Mapping[str, Parameters]) -> Iterator[tuple[str, int]]:
    """Each field that takes several values in the tasks at one position, with the bits that change."""
    tasks = [entry for parameters in plan.values() for entry in enumerate(lower(parameters))]
    for name, place in chip.places.items():
        seen = {(position, chip.bits(name, values[name]) << place.lsb) for position, values in tasks if name in values}
        if changing := reduce(or_, (a ^ b for p, a in seen for q, b in seen if p == q), 0):
            yield name, changing


def score(seed: int) -> Score:
    """A field is recovered if the claims that lie inside it cover its lowest changing bit, and half of the others."""
    chip, plan = Chip(seed), sweep_plan()
    result = infer([Probe(name, chip.compile(parameters), parameters) for name, parameters in plan.items()])
    fields = dict(changing_fields(chip, plan))
    if not isinstance(result, Tasks):
        return Score(False, len(fields), list(fields), 0, 0, 0)
    expected = [[chip.writes(values) for values in lower(parameters)] for parameters in plan.values()]
    grammar = [[list(task.writes) for task in probe.tasks] for probe in result.probes] == expected
    claims = [claim for claim in result.claims if not claim.location.in_header]
    inside = {
        name: [
            c
            for c in claims
            if c.location == Location(place.address) and not c.mask & ~((1 << place.width) - 1 << place.lsb)
        ]
        for name, place in chip.places.items()
    }
    missed = []
    for name, changing in fields.items():
        covered = sum(1 << bit for bit in range(32) if any(claim.mask >> bit & 1 for claim in inside[name])) & changing
        if not covered & changing & -changing or 2 * covered.bit_count() < changing.bit_count():
            missed.append(name)
    wrong = len(claims) - sum(map(len, inside.values()))
    return Score(grammar, len(fields), missed, len(claims), wrong, sum(bool(claim.rivals) for claim in result.claims))


def recovery(seeds: range) -> bool:
    scores, chips = [], len(seeds)
    for seed in seeds:
        scores.append(score(seed))
        print(f"chip {seed}: {scores[-1]}", file=sys.stderr)
    grammars = sum(each.grammar for each in scores) / chips
    fields = 1 - sum(len(each.missed) for each in scores) / sum(each.fields for each in scores)
    right = 1 - sum(each.wrong for each in scores) / sum(each.claims for each in scores)
    return all(
        [
            report(f"grammars recovered, of {chips} chips", f"{grammars:.0%}", "95%", grammars >= 0.95),
            report("fields recovered", f"{fields:.1%}", "90%", fields >= 0.9),
            report("claims that lie inside one true field", f"{right:.1%}", "95%", right >= 0.95),
        ]
    )


def speed(folder: Path, real: Path | None) -> bool:
    chip, plan, choose = Chip(1), sweep_plan(), random.Random(0)
    larger = {
        f"{name}_{copy}": {
            k: v + choose.randint(0, 99) * (k in ("c", "h", "w", "m", "k")) if type(v) is int else v
            for k, v in p.items()
        }
        for name, p in plan.items()
        for copy in range(10)
    }
    few, many = chip.write_probes(folder / "few", plan), chip.write_probes(folder / "many", larger)
    cost = {
        path: run([ANEFW, "infer", path, "-o", folder / "spec.yaml"]).cpu_seconds for path in {few, many, real or few}
    }
    analysis = run([ANEFW, "analyze", real or few, "--only", "decode", "--db", folder / "kb.db"]).cpu_seconds
    ratio, growth = cost[real or few] / analysis, cost[many] / cost[few]
    return all(
        [
            report("CPU of inference over that of analysis", f"{ratio:.1f}x", "< 30x", ratio < 30),
            report("CPU for ten times as many probes", f"{growth:.1f}x", "< 11x", growth < 11),
        ]
    )


if __name__ == "__main__":
    chosen = range(*map(int, sys.argv[1].split(":"))) if sys.argv[1:] else range(100)
    probes = Path(sys.argv[2]) if sys.argv[2:] else None
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not all([not chosen or recovery(chosen), speed(Path(scratch), probes)]))
