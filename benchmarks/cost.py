"""The cost model against published timings of single products and convolutions: `python benchmarks/cost.py CSV`."""

import csv
import re
import sys
import warnings
from pathlib import Path
from statistics import median

import anefw
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights
from anefw_perf.chips import find_chip
from anefw_perf.cost import CostModel

TIMINGS = Path(__file__).resolve().parents[2] / "shared/field/programs/keys/timings.csv"
MIB = 1 << 20


def predicted_ms(row: dict[str, str], environment: anefw.Environment) -> float | None:
    """The compiler writes only fp16, so a product's weights are given as so many bytes of that."""
    sizes = [int(size) for size in re.findall(r"\d+", row["shape"])]
    parameters: dict[str, object]
    if row["op"].startswith("matmul"):
        parameters = {"op": "matmul", "m": 1, "k": 2048, "n": int(float(row["weight_mib"]) * MIB) // 2 // 2048}
    elif row["op"] == "conv1x1 stride 2":
        parameters = dict(zip(("c", "cout", "h", "w"), sizes, strict=True)) | {"op": "conv", "stride": 2}
    elif row["op"] == "exp_corrected":
        parameters = {"op": "exp", "c": sizes[1]}
    else:
        return None
    chip, generation = find_chip(row["chip"].removesuffix(" Pro"), environment.specs)
    model, program = CostModel(chip), compile_probe(generation, parameters, DrawnWeights(), environment)
    return (model.program(list(map(model.task, program.operations))).time_us or 0) / 1000


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    errors: dict[str, list[float]] = {}
    for row in csv.DictReader(Path(sys.argv[1] if sys.argv[1:] else TIMINGS).read_text().splitlines()):
        if (time := predicted_ms(row, anefw.Environment())) is not None:
            errors.setdefault(row["chip"], []).append(error := time / float(row["time_ms"]) - 1)
            print(f"{row['chip']:<7} {row['op']:<27} {row['time_ms']:>7} ms, predicted {time:.3f} ({error:+.0%})")
    for chip, own in errors.items():
        print(f"{chip}: median error {median(map(abs, own)):.0%}, worst {max(map(abs, own)):.0%}, of {len(own)}")
