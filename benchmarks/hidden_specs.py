"""Hide a generation's spec, infer it from its probes and half of its real programs, and lift the other half's tasks.

Run: python benchmarks/hidden_specs.py [GENERATION...] [--older] [--blind FOLDER]. Each half is left out in turn. The
answers are the real spec's. It needs the real samples.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import report

import anefw
from anefw_infer.inference import infer
from anefw_infer.reading import read_models, read_probes

SHARED = Path(__file__).resolve().parents[2] / "shared"
GENERATIONS = ("h13", "h14", "h15", "h16", "h17", "h18", "h18g")
WITH_TARGETS = ("h14", "h16")
MOST_SECONDS = 60


def probes_of(generation: str) -> list[Path]:
    return sorted((SHARED / "samples/probes" / generation).glob("*.td"))


def programs_of(generation: str) -> list[Path]:
    return [path for part in ("field", "trials") for path in sorted(SHARED.glob(f"{part}/programs/{generation}/*.td"))]


def inferred(generation: str, seen: Sequence[Path], like: Sequence[str], folder: Path) -> anefw.Environment:
    """With the spec that `anefw infer` writes, given all programs of the generations in `like`."""
    environment = anefw.Environment()
    _, probes = read_probes(seen, generation, environment)
    known = [path for other in like for path in (*probes_of(other), *programs_of(other))]
    result = infer(probes, read_models(like, known, [], generation, probes, environment))
    assert result is not None
    (folder / "spec.yaml").write_text(result.spec(generation), encoding="utf-8")
    return anefw.Environment(spec_dirs=[folder])


def outcomes(path: Path, environment: anefw.Environment) -> list[str]:
    """For each task: `refused`, `right` or `wrong`. It is `marked` too if it has a doubt that the real one lacks."""
    real = anefw.load_program(path).operations
    try:
        ours = anefw.load_program(path, environment=environment).operations
    except anefw.AnefwError:
        return ["refused"] * len(real)
    if len(ours) != len(real):
        return ["wrong"] * len(real)
    found = []
    for mine, true in zip(ours, real, strict=True):
        if mine.reason or any(doubt.effect in ("unknown", "hangs") for doubt in mine.doubts):
            found.append("refused")
            continue
        # An operation's place in L2 and its share of the cores count too, to be strict.
        verdict = "right" if mine == true else "wrong"
        found.append(f"{verdict}, marked" if set(mine.doubts) - set(true.doubts) else verdict)
    return found


def checks(generation: str, like: Sequence[str], blind: Path | None) -> Iterator[bool]:
    programs = programs_of(generation)
    trials = [(programs[::2], programs[1::2]), (programs[1::2], programs[::2])]
    if blind:
        trials = [(programs, sorted((blind / generation).glob("*.td")))]
    for seen, left_out in trials:
        seen = [*probes_of(generation), *seen]
        if not (seen and left_out):
            continue
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            environment = inferred(generation, seen, like, Path(folder))
            seconds = time.process_time() - start
            counts = Counter(outcome for path in left_out for outcome in outcomes(path, environment))
        print(f"{generation}, from {len(seen)} programs: {dict(sorted(counts.items()))}")
        share = (counts["right"] + counts["right, marked"]) / counts.total()
        yield report("  wrong without a mark", str(counts["wrong"]), "0", not counts["wrong"])
        yield report("  CPU", f"{seconds:.0f} s", f"< {MOST_SECONDS} s", seconds < MOST_SECONDS)
        if generation in WITH_TARGETS:
            yield report("  tasks that are right", f"{share:.0%}", "60%", share >= 0.6)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generations", nargs="*", default=GENERATIONS)
    parser.add_argument("--older", action="store_true", help="know only the earlier generations, as for a new chip")
    parser.add_argument("--blind", type=Path, help="infer from all programs, and lift those in FOLDER/GENERATION")
    options = parser.parse_args()
    met: list[bool] = []
    for generation in options.generations:
        earlier = GENERATIONS[: GENERATIONS.index(generation)]
        like = earlier if options.older else [other for other in GENERATIONS if other != generation]
        met += checks(generation, like, options.blind) if like else []
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
