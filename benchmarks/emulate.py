"""The emulator beside numpy, and against the error norms measured on chips: `python benchmarks/emulate.py`.

To hold both to one thread, set NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1. To hold them to AVX2, set
NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma,+f16c OPENBLAS_CORETYPE=Haswell.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from common import report
from numpy.typing import NDArray

from anefw import isa
from anefw_emulate import run
from corpus.golden.sources import assemble, neural, planar

# From sbryngelson/ANEForge, bench/results/rooflines, on an M1 and an M4.
MATMUL_ERRORS = {
    512: 0.0025780039702379166,
    1024: 0.005528352999597531,
    2048: 0.012131920427695623,
    4096: 0.027237621125542195,
}
CONVOLUTION_ERRORS = {
    (64, 8): 0.0003671660721200675,
    (64, 16): 0.00036713452579315676,
    (128, 16): 0.000373510899298669,
    (256, 8): 0.00039034647589447895,
}


def matmul_error(size: int) -> float:
    generator = np.random.default_rng(0)
    x, w = (generator.standard_normal((size, size)).astype(np.float32) / np.float32(np.sqrt(size)) for _ in "xw")
    y = run(assemble(neural((size, 1, 256), w[:, :, None, None], lanes=16)), {"x": x[:256].T[:, None]})["y"]
    return _relative_error(y[0, :, 0].T, x[:256].astype(float) @ w.astype(float).T)


def convolution_error(channels: int, batch: int) -> float:
    generator = np.random.default_rng(1)
    x = generator.standard_normal((batch, channels, 64, 64)).astype(np.float32)[0]
    w = generator.standard_normal((channels, channels, 3, 3)).astype(np.float32) * np.sqrt(2 / (9 * channels))
    y = run(assemble(neural(x.shape, w, pad=1, lanes=channels // 16)), {"x": x})["y"]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    return _relative_error(y[0], np.tensordot(w, windows.astype(float), ((1, 2, 3), (0, 3, 4))))


def _relative_error(result: NDArray[Any], exact: NDArray[Any]) -> float:
    return float(np.linalg.norm(result.astype(float) - exact) / np.linalg.norm(exact))


def fastest(function: Callable[[], object], clock: Callable[[], float] = time.perf_counter, runs: int = 15) -> float:
    """The best of some runs, after one that warms the caches and a pause in which idle BLAS threads stop spinning."""
    function()
    time.sleep(0.5)
    times = []
    for _ in range(runs):
        started = clock()
        function()
        times.append(clock() - started)
    return min(times)


def side_by_side(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    """The median of some rounds, each of which times both, since a shared machine's speed drifts."""
    rounds = [(fastest(ours, runs=4), fastest(theirs, runs=4)) for _ in range(5)]
    return sorted(rounds, key=lambda pair: pair[0] / pair[1])[len(rounds) // 2]


def draw(*shape: int, scale: float = 1) -> NDArray[np.float16]:
    return (scale * np.random.default_rng(shape).standard_normal(shape, np.float32)).astype(np.float16)


def memory(what: str, program: isa.Program, inputs: dict[str, Any]) -> bool:
    """numpy and numba both report to tracemalloc. The inputs are counted too."""
    tracemalloc.start()
    run(program, {name: values.copy() for name, values in inputs.items()})
    ratio = tracemalloc.get_traced_memory()[1] / sum(binding.size for binding in program.slots.values())
    tracemalloc.stop()
    return report(f"{what}: peak memory over its buffers", f"{ratio:.1f}x", "< 4x", ratio < 4)


def accumulator(what: str, x: NDArray[np.float16], w: NDArray[np.float16]) -> Iterator[bool]:
    """BLAS gets the same multiply-adds as one ready matrix product."""
    program = assemble(neural(x.shape, w, pad=w.shape[2] // 2, lanes=16))
    left, right = w.reshape(len(w), -1).astype(np.float32), draw(w[0].size, x[0].size).astype(np.float32)
    ours, blas = side_by_side(lambda: run(program, {"x": x}), lambda: left @ right)
    rate = w.size * x[0].size / ours / 1e9
    yield report(f"{what}, {rate:.0f} G/s: share of BLAS's rate", f"1/{ours / blas:.1f}", ">= 1/5", ours <= 5 * blas)
    yield memory(what, program, {"x": x})


def elementwise(what: str, text: str, function: Callable[..., object]) -> Iterator[bool]:
    program = assemble(text)
    inputs = {tensor.name: draw(*tensor.shape) for tensor in program.tensors if tensor.direction == "in"}
    # Both use one thread, so CPU time will do, and it holds on a busy machine.
    ours = fastest(lambda: run(program, inputs), time.thread_time)
    ratio = ours / fastest(lambda: function(*inputs.values()), time.thread_time)
    yield report(f"{what} of 4 million values: time over numpy's", f"{ratio:.1f}x", "<= 5x", ratio <= 5)
    yield memory(what, program, inputs)


def measure() -> Iterator[bool]:
    yield from accumulator("1024^3 matmul", draw(1024, 1, 1024), draw(1024, 1024, 1, 1, scale=1 / 32))
    yield from accumulator("3x3 convolution", draw(256, 56, 56), draw(256, 256, 3, 3, scale=1 / 48))
    shape = (1, 2560, 1600)
    tanh = isa.Table("from_zero", -3, symmetry="odd", right=(0, 1)).fitted(np.tanh)
    yield from elementwise("add", planar(shape, "add"), np.add)
    yield from elementwise("multiply", planar(shape, "multiply"), np.multiply)
    yield from elementwise("max", planar(shape, "max"), np.maximum)
    yield from elementwise("scaled add", planar(shape, "add", pe_scale=3), lambda x, z: (x + z) * 3)
    yield from elementwise("relu", neural(shape, ne_activation="relu"), lambda x: np.maximum(x, 0))
    yield from elementwise("tanh", neural(shape, table=tanh), np.tanh)
    errors = [(f"{size} matmul", matmul_error(size), error) for size, error in MATMUL_ERRORS.items()]
    errors += [(f"{key} convolution", convolution_error(*key), error) for key, error in CONVOLUTION_ERRORS.items()]
    for what, ours, measured in errors:
        gap = abs(ours / measured - 1)
        yield report(f"{what}: error norm against the chip's", f"{gap:.0e}", "< 1e-11", gap < 1e-11)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    sys.exit(not all(list(measure())))
