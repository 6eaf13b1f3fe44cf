"""Hide each generation's spec, infer it from the others and two thirds of its probes, and try it on the rest.

Run: python benchmarks/hidden_specs.py [GENERATION...]. Each third is left out in turn. The first spec of a generation
is also tried on its programs in the field. The answers are the real spec's.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import report

import anefw
from anefw_infer.inference import infer
from anefw_infer.probes import Probe
from anefw_infer.reading import read_known, read_probes

SHARED = Path(__file__).resolve().parents[2] / "shared"
GENERATIONS = ("h13", "h14", "h15", "h16", "h17", "h18")
FOLDS = 3


def outcome(path: Path, inferred: anefw.Environment) -> str:
    """`right` or `refused`; or, if a task that would run means something else, `marked` or `wrong`."""
    real = anefw.load_program(path)
    try:
        ours = anefw.load_program(path, environment=inferred)
    except anefw.AnefwError:
        return "refused"
    if len(ours.tasks) != len(real.tasks):
        return "wrong" if any(not (one.reason or one.doubts) for one in ours.operations) else "refused"
    pairs = list(zip(ours.operations, real.operations, strict=True))
    # An operation's place in L2 and its share of the cores count too, to be strict. Its doubts are not compared.
    differing = [mine for mine, true in pairs if not mine.reason and mine != true]
    if any(not mine.doubts for mine in differing):
        return "wrong"
    if any(mine.reason or {doubt.effect for doubt in mine.doubts} & {"unknown", "hangs"} for mine, _ in pairs):
        return "refused"
    return "marked" if differing else "right"


def trial(generation: str, fold: int, folder: Path) -> tuple[anefw.Environment, Sequence[Probe]]:
    """The inferred spec, and the probes that it has not seen."""
    everything, environment = SHARED / "samples" / "probes", anefw.Environment()
    probes = sorted(read_probes([everything / generation], generation, environment)[1], key=lambda probe: probe.name)
    seen = [probe for index, probe in enumerate(probes) if index % FOLDS != fold]
    result = infer(seen, read_known((), [everything], [], generation, environment))
    assert result is not None
    (folder / "spec.yaml").write_text(result.spec(generation), encoding="utf-8")
    return anefw.Environment(spec_dirs=[folder]), probes[fold::FOLDS]


def checks(generation: str) -> Iterator[bool]:
    left_out, field = Counter[str](), Counter[str]()
    for fold in range(FOLDS):
        with tempfile.TemporaryDirectory() as folder:
            inferred, probes = trial(generation, fold, Path(folder))
            left_out.update(outcome(Path(probe.name), inferred) for probe in probes)
            programs = (SHARED / "field" / "programs" / generation).glob("*.td")
            field.update(outcome(path, inferred) for path in programs if not fold)
    print(f"{generation}: left out {dict(left_out)}; in the field {dict(field)}")
    wrong, share = left_out["wrong"] + field["wrong"], left_out["right"] / left_out.total()
    yield report("  wrong without a mark", str(wrong), "0", not wrong)
    if generation != GENERATIONS[0]:
        yield report("  left-out probes that are right", f"{share:.0%}", "80%", share >= 0.8)


if __name__ == "__main__":
    met = [met for generation in sys.argv[1:] or GENERATIONS for met in checks(generation)]
    sys.exit(not all(met))
