"""Apple's ResNet-50 in the emulator, beside a float32 forward pass in numpy. It needs the real samples.

Set NUMBA_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1: idle BLAS threads spin, which would count as numpy's CPU time.
"""

import argparse
import runpy
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import report
from numpy.lib.stride_tricks import sliding_window_view

from anefw_emulate import run
from emulate import draw, fastest


def forward(layers: list[dict[str, Any]], weights: dict[str, Any], x: Any) -> Any:
    """Each convolution is one matrix product."""
    values = {"x": x}
    for layer in layers:
        name, kind, y = layer["name"], layer["kind"], values[layer["inputs"][0]]
        if "kernel" in layer:
            pad, step = layer["pad"], layer["stride"][0]
            y = np.pad(y, ((0, 0), (pad["top"], pad["bottom"]), (pad["left"], pad["right"]))) if pad["bottom"] else y
            y = sliding_window_view(y, layer["kernel"], (1, 2))[:, ::step, ::step].transpose(0, 3, 4, 1, 2)
        if kind in ("conv", "linear"):
            matrix = weights[f"{name}.w"].reshape(layer["out_shape"][1], -1)
            y = (matrix @ y.reshape(matrix.shape[1], -1) + weights[f"{name}.b"][:, None]).reshape(
                layer["out_shape"][1:]
            )
        elif kind == "add":
            y = y + values[layer["inputs"][1]]
        else:
            y = y.max((1, 2)) if kind == "max_pool" else y.mean((1, 2), keepdims=True)
        values[name] = np.maximum(y, 0) if layer["activation"] else y
    return values["fc"]


def cpu_seconds(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    """The median of some rounds, each of which times both, since a shared machine's speed drifts."""
    rounds = [(fastest(ours, time.process_time, 3), fastest(theirs, time.process_time, 3)) for _ in range(3)]
    return sorted(rounds, key=lambda pair: pair[0] / pair[1])[len(rounds) // 2]


def measure(shared: Path, generation: str, folder: Path) -> Iterator[bool]:
    tools, programs = runpy.run_path(str(shared / "tools/expected.py")), shared / "field/programs"
    key = programs / f"keys/resnet50_{generation}.layers.json"
    tools["write_resnet50"](generation, programs / generation / "resnet50_1x3x224x224.td", key, folder)
    (path,), x = folder.glob("*.td"), draw(1, 3, 224, 224)
    weights = {name: array.astype(np.float32) for name, array in tools["resnet50_weights"]().items()}
    layers = tools["resnet50_layers"]()
    exact = forward(layers, weights, x[0].astype(np.float32)).ravel()
    assert np.abs(run(path, {"x": x})["y"].ravel() - exact).max() < 0.005 * np.abs(exact).max()
    ours, theirs = cpu_seconds(lambda: run(path, {"x": x}), lambda: forward(layers, weights, x[0].astype(np.float32)))
    what = f"{generation}, {ours:.2f} s of CPU with loading: over numpy's"
    yield report(what, f"{ours / theirs:.1f}x", "<= 4x", ours <= 4 * theirs)
    tracemalloc.start()
    run(path, {"x": x})
    ratio = tracemalloc.get_traced_memory()[1] / path.with_suffix(".const").stat().st_size
    tracemalloc.stop()
    yield report(f"{generation}: peak memory over its weights", f"{ratio:.1f}x", "< 5x", ratio < 5)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    warnings.simplefilter("ignore", RuntimeWarning)
    with tempfile.TemporaryDirectory() as scratch:
        shared = parser.parse_args().shared
        results = [met for name in ("h13", "h16") for met in measure(shared, name, Path(scratch, name))]
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
