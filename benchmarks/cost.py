"""The cost model against timings of real programs under Linux: `python benchmarks/cost.py`."""

import csv
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import anefw
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights
from anefw_perf.chips import find_chip
from anefw_perf.cost import CostModel

SHARED = Path(__file__).resolve().parents[2] / "shared"
MIB = 1 << 20


class Case(NamedTuple):
    chip: str
    name: str
    time_ms: float
    parameters: dict[str, object]
    is_fitted: bool
    repeats: int = 1
    """How often the timed program has the tasks of `parameters`."""


def read(path: str) -> list[dict[str, str]]:
    return list(csv.DictReader((SHARED / path).read_text().splitlines()))


def matmul_series() -> Iterator[Case]:
    for chip, column in (("M1", "m1_call_ms"), ("M1 Max", "m1_max_call_ms")):
        for index, row in enumerate(read("trials/chips/m1_linux_matmul_times.csv")):
            parameters: dict[str, object] = {"op": "matmul", **{size: int(row[size]) for size in "mkn"}}
            name = f"matmul {row['m']}x{row['k']}x{row['n']}"
            yield Case(chip, name, float(row[column]), parameters, is_fitted=index % 2 == 0)


def other_programs() -> Iterator[Case]:
    """The compiler writes only fp16, so a product's weights are given as so many bytes of that."""
    for row in read("field/programs/keys/timings.csv"):
        sizes = [int(size) for size in re.findall(r"\d+", row["shape"])]
        parameters: dict[str, object]
        repeats = 1
        if row["op"].startswith("matmul"):
            parameters = {"op": "matmul", "m": 1, "k": 2048, "n": int(float(row["weight_mib"]) * MIB) // 2 // 2048}
        elif row["op"] == "conv1x1 stride 2":
            # The timed program has a task for each 128 outputs, and each task reads the whole input.
            channels, outputs, height, width = sizes
            parameters = {"op": "conv", "c": channels, "cout": 128, "h": height, "w": width, "stride": 2}
            repeats = outputs // 128
        elif row["op"] == "exp_corrected":
            parameters = {"op": "exp", "c": sizes[1]}
        else:
            continue
        is_fitted = row["op"] in ("matmul", "matmul chain", "exp_corrected")
        yield Case(row["chip"], row["op"], float(row["time_ms"]), parameters, is_fitted, repeats)


def predicted_ms(case: Case, environment: anefw.Environment) -> float:
    chip, generation = find_chip(case.chip, environment.specs)
    model = CostModel(chip.under("linux"))
    program = compile_probe(generation, case.parameters, DrawnWeights(), environment)
    tasks = [model.task(operation) for operation in program.operations]
    return (model.program(tasks * case.repeats).time_us or 0) / 1000


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    environment = anefw.Environment()
    errors: dict[tuple[str, str], list[float]] = defaultdict(list)
    for case in (*matmul_series(), *other_programs()):
        time = predicted_ms(case, environment)
        error, use = time / case.time_ms - 1, "fitted" if case.is_fitted else "held out"
        errors[case.chip, use].append(abs(error))
        print(f"{case.chip:<7} {case.name:<27} {use:<9} {case.time_ms:>7} ms, predicted {time:.3f} ({error:+.0%})")
    for (chip, use), own in sorted(errors.items()):
        print(f"{chip}, {use}: median error {median(own):.0%}, worst {max(own):.0%}, of {len(own)}")
