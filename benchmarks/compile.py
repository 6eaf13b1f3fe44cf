"""Compare the compiler with Apple's, register by register. See docs/measurements.md.

Each generation's probes are sorted by file name, and every third one was held out while the rules were fitted.
The docs give the score of that blind run; the rules have been corrected since.
"""

import argparse
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from common import report

import anefw
from anefw import isa
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights, FileWeights

GENERATIONS = ("h13", "h16")
OPERATIONS = ("add", "sub", "mul", "min", "max", "relu", "sigmoid", "matmul", "conv")
SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"


class Comparison(NamedTuple):
    name: str
    held_out: bool
    registers: list[str]
    """What differs in the writes, their order and their records."""
    header: list[str]
    """What differs in the headers, but for the estimate of cycles."""
    same_constants: bool | None
    """`None` if there is nothing to compare."""


def compare_probes(samples: Path) -> Iterator[Comparison]:
    environment = anefw.Environment()
    for generation in GENERATIONS:
        folder = samples / "probes" / generation
        entries = yaml.safe_load((folder / "manifest.yaml").read_text())["images"]
        entries = sorted((e for e in entries if e["parameters"]["op"] in OPERATIONS), key=lambda e: e["file"])
        for index, entry in enumerate(entries):
            yield compare(folder, entry, index % 3 == 2, environment)


def compare(folder: Path, entry: dict[str, Any], held_out: bool, environment: anefw.Environment) -> Comparison:
    apple = anefw.load_program(folder / entry["file"], environment=environment)
    weights = FileWeights(folder / entry["weights"]) if "weights" in entry else DrawnWeights()
    ours = compile_probe(apple.spec.generation, entry["parameters"], weights, environment)
    registers, header = [], []
    if len(ours.tasks) != len(apple.tasks):
        registers.append(f"{len(ours.tasks)} tasks, and Apple has {len(apple.tasks)}")
    for index, (mine, theirs) in enumerate(zip(ours.tasks, apple.tasks, strict=False)):
        registers += [f"task {index} {line}" for line in _register_differences(apple, mine, theirs)]
        header += [f"task {index} {line}" for line in _header_differences(apple, mine, theirs)]
    packed, known = ([buffer for buffer in program.buffers if buffer.data] for program in (ours, apple))
    name = f"{folder.name}/{entry['file']}"
    return Comparison(name, held_out, registers, header, packed == known if known else None)


def _register_differences(program: isa.Program, ours: isa.Task, apple: isa.Task) -> Iterator[str]:
    mine, theirs = dict(ours.writes), dict(apple.writes)
    for address in sorted(mine.keys() | theirs.keys()):
        if mine.get(address) != theirs.get(address):
            register = program.spec.registers.get(address)
            shown = [f"{words[address]:#x}" if address in words else "unwritten" for words in (mine, theirs)]
            yield f"{register.name if register else hex(address)}: {shown[0]}, and Apple has {shown[1]}"
    if mine.keys() == theirs.keys() and ours.layout != apple.layout:
        yield "records: the same registers, but in another order or grouping, or against other slots"


def _header_differences(program: isa.Program, ours: isa.Task, apple: isa.Task) -> Iterator[str]:
    for word, (mine, theirs) in enumerate(zip_longest(ours.header, apple.header, fillvalue=0)):
        register = program.spec.header.get(4 * word)
        cycles = sum(field.mask for field in register.fields if field.name == "cycles") if register else 0
        if (mine ^ theirs) & ~cycles:
            yield f"header word {word}: {mine:#x}, and Apple has {theirs:#x}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, default=SAMPLES, help="the folder that holds probes/h13 and probes/h16")
    samples = parser.parse_args().samples
    if not (samples / "probes").is_dir():
        print(f"skipped: {samples} holds no probes")
        return
    comparisons = list(compare_probes(samples))
    for comparison in comparisons:
        section = ["the constants differ"] * (comparison.same_constants is False)
        for line in (*comparison.registers, *comparison.header, *section):
            print(f"{comparison.name}{' (held out)' * comparison.held_out}: {line}")
    met = []
    for label, held_out in (("fitted", False), ("held out", True)):
        some = [comparison for comparison in comparisons if comparison.held_out == held_out]
        constants = [comparison.same_constants for comparison in some if comparison.same_constants is not None]
        for what, outcomes, share in (
            ("the same register writes", [not comparison.registers for comparison in some], 0.9),
            ("the same headers, but for cycles", [not comparison.header for comparison in some], 0.9),
            ("the same constants", constants, 1.0),
        ):
            figure = f"{sum(outcomes)}/{len(outcomes)}"
            met.append(report(f"{label}: {what}", figure, f">= {share:.0%}", sum(outcomes) >= share * len(outcomes)))
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
