"""Compile and run the packages that export_coreml.py writes, and compare them with the same weights in float32.

python benchmarks/coreml_models.py models/*.mlpackage
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import report

import anefw
import anefw_emulate

GENERATIONS = ("m1", "m2", "m4")
LARGEST_ERROR = 0.02
SHARES = {"fp16": 1, "int8": 1 / 2, "lut4": 1 / 4}
"""The bits of a weight, against fp16's."""
ALLOWANCE = 0.1
"""Of the size in fp16. It is for biases, scales, tables, and tensors that are too small to be compressed."""


def checks(path: Path, plain_sizes: dict[tuple[str, str], int]) -> Iterator[bool]:
    model, _, form = path.stem.rpartition("_")
    graph, inputs = anefw.load_model(path), dict(np.load(path.with_suffix(".npz")))
    true = np.load(path.with_suffix(".expected.npz"))["y"]
    for generation in GENERATIONS:
        compiled = anefw.compile_model(graph, generation)
        outputs = anefw_emulate.load(compiled)(inputs)
        error = float(np.linalg.norm(outputs["y"].astype(float) - true) / np.linalg.norm(true))
        label = f"{path.stem}, {generation}, {len(compiled.program.tasks)} tasks"
        yield report(label, f"{error:.2%}", f"<= {LARGEST_ERROR:.0%}", error <= LARGEST_ERROR)
        size = sum(len(buffer.data) for buffer in compiled.program.buffers if buffer.data is not None)
        if form == "fp16":
            plain_sizes[model, generation] = size
        elif plain := plain_sizes.get((model, generation)):
            bound = SHARES[form] + ALLOWANCE
            label = f"  constants of {size / 1e6:.1f} MB, against {plain / 1e6:.1f} MB in fp16"
            yield report(label, f"{size / plain:.2f}", f"<= {bound:.2f}", size / plain <= bound)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sizes: dict[tuple[str, str], int] = {}
    met = [passed for name in sorted(sys.argv[1:]) for passed in checks(Path(name), sizes)]
    sys.exit(not all(met))
