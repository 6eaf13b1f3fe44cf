"""Write the golden cases and their programs: `python -m corpus.golden.build`."""

import json
import math
import textwrap
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anefw.isa import Table
from corpus.golden import reference
from corpus.golden.sources import neural, planar

INF, NAN, TINY = math.inf, math.nan, 2.0**-24
EXACT = "exact fractions, by reference.py"
GUIDE = "an M1: sbryngelson/ane-guide, part-1-machine/03-numerics.md"
FORGE = "an M1: sbryngelson/ANEForge, bench/results/rooflines"
RECEIPT = "an M1: joshuaswarren/mlx-omarchy, receipts/2026-09-14-decoder-activations-on-ane"


class Case(NamedTuple):
    name: str
    program: str
    inputs: tuple[ArrayLike, ...]
    expected: ArrayLike
    source: str = EXACT
    tolerance: float = 0


def _draw(seed: int, *shape: int) -> NDArray[np.float16]:
    """Short decimals, whose fp16 values use every bit."""
    return (np.random.default_rng(seed).integers(-200, 200, shape) / 100).astype(np.float16)


def _each(function: Callable[..., Fraction], *arrays: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.vectorize(lambda *values: reference.half(function(*map(reference.exact, values))))(*arrays))


def planar_cases() -> Iterator[Case]:
    shape = (2, 2, 3)
    x, z, per_channel = _draw(1, *shape), _draw(2, *shape), _draw(3, 2, 1, 1)
    binary: dict[str, Callable[..., Fraction]] = {"add": lambda a, b: a + b, "multiply": lambda a, b: a * b}
    binary |= {"max": max, "min": min, "square_of_sum": lambda a, b: (a + b) ** 2}
    for name, function in binary.items():
        yield Case(name, planar(shape, name), (x, z), _each(function, x, z))
    yield Case("subtract", planar(shape, "add", pe_second_source="negated"), (x, z), _each(lambda a, b: a - b, x, z))
    yield Case("abs", planar(shape, pe_condition="abs"), (x,), np.abs(x))
    yield Case("scalars", planar(shape, pe_scale=3, pe_bias=-1), (x,), _each(lambda a: 3 * a - 1, x))
    product = _each(binary["multiply"], x, per_channel)
    yield Case("broadcast", planar(shape, "multiply", second=(2, 1, 1)), (x, per_channel), product)
    means = [reference.half(sum(map(reference.exact, plane.ravel()), Fraction()) / 4) for plane in x[..., :2]]
    yield Case("reduce_mean", planar((2, 2, 2), pe_pool_mode="sum", pe_final_scale=0.25), (x[..., :2],), means)
    yield Case("reduce_max", planar(shape, pe_pool_mode="max"), (x,), x.max((1, 2)))
    yield Case("reduce_tie", planar((1, 1, 8), pe_pool_mode="sum"), ([257] + [256] * 7,), [2050], FORGE)
    left, right = [NAN, INF, TINY, INF], [0, 0, 0, -INF]
    yield Case("add_extremes", planar((1, 1, 4), "add"), (left, right), [INF, INF, TINY, 0], GUIDE)
    left, right = [TINY, 0, 256], [1, INF, 256]
    yield Case("multiply_extremes", planar((1, 1, 3), "multiply"), (left, right), [TINY, 0, INF], GUIDE)


def neural_cases() -> Iterator[Case]:
    convolutions: tuple[tuple[str, int, tuple[int, ...], dict[str, Any]], ...] = (
        ("convolve_1x1", 3, (2, 3, 1, 1), {}),
        ("convolve_3x3", 2, (2, 2, 3, 3), {"pad": 1}),
        ("convolve_stride_2", 2, (2, 2, 3, 3), {"pad": 1, "stride": 2}),
        ("convolve_groups", 4, (4, 2, 1, 2), {"groups": 2}),
        ("convolve_depthwise", 3, (3, 1, 2, 3), {"groups": 3}),
    )
    for name, channels, kernel, options in convolutions:
        x, w, b = _draw(4, channels, 3, 4), _draw(5, *kernel), _draw(6, kernel[0])
        yield Case(name, neural(x.shape, w, b, **options), (x,), reference.convolve(x, w, b, **options))
    x = _draw(7, 2, 2, 4)
    yield Case("relu", neural(x.shape, ne_activation="relu"), (x,), x.clip(0))
    yield Case("transpose", neural(x.shape, ne_transposed=1), (x,), x.T)
    pooled = x.reshape(2, 2, 2, 2).max((1, 3))
    yield Case("pool_max", neural(x.shape, kernel=2, stride=2, ne_mode="max"), (x,), pooled)
    ones = neural((2, 1, 3), np.ones((1, 2, 1, 1)))
    yield Case("accumulator_limits", ones, ([32752, 32768, TINY, 0, 0, TINY],), [32752, INF, 0], GUIDE)
    # Ties at the accumulator's last bit, a small product that is dropped and one that is kept, and a tie in fp16.
    x = np.array([[[2.5 / 256, -2.5 / 256, 1.75 / 512, 1 / 256, 0]], [[0, 0, 0, 0, 683]]])
    w = np.array([1 / 256, 3], np.float16).reshape(1, 2, 1, 1)
    yield Case("accumulator_rounding", neural(x.shape, w), (x,), reference.convolve(x, w))


def table_cases() -> Iterator[Case]:
    tanh = Table("from_zero", -3, symmetry="odd", limits=(0, 4), beyond=(0, 1), right=(0, 1)).fitted(math.tanh)
    x = [-1.099609375, -0.11395263671875, 0.28271484375, 0.6220703125, 3.998046875, 4]
    y = [-0.79931640625, -0.11334228515625, 0.274658203125, 0.552734375, 0.99951171875, 1]
    yield Case("table_tanh", neural((1, 1, 6), table=tanh), (x,), y, RECEIPT)
    positive = Table("sqrt", -4, symmetry="positive", limits=(0, INF), beyond=(0, INF))
    tables: dict[str, tuple[Table, Callable[[float], float]]] = {
        "sigmoid": (Table("centred", -1, right=(0, 1)), lambda x: 1 / (1 + math.exp(-x))),
        "elu": (Table("up_to_zero", -3, left=(0, -1), right=(1, 0)), lambda x: math.expm1(x) if x < 0 else x),
        "sqrt": (positive, math.sqrt),
        "rsqrt": (positive._replace(kind="rsqrt", beyond=(INF, 0)), lambda x: x**-0.5),
        "log2": (positive._replace(kind="log2", spacing_log2=-6, beyond=(-INF, 0)), math.log2),
        "reciprocal": (Table("reciprocal", -6, symmetry="odd", limits=(0, INF), beyond=(INF, 0)), lambda x: 1 / x),
        "exp2": (Table("exp2", -5, limits=(-25, 16), beyond=(0, INF)), lambda x: 2**x),
    }
    for name, (table, function) in tables.items():
        x = [0.375, 0.8125, 1.3125, 2.4375] if table.symmetry == "positive" else [-2.4375, -0.8125, 0.375, 1.3125]
        y = [round(function(value), 5) for value in x]
        yield Case(f"table_{name}", neural((1, 1, 4), table=table.fitted(function)), (x,), y, "math, in float64", 4e-3)
    x = [-2.75, -0.5, 0.25, 1025]
    for name, table, y in (
        ("trunc", Table("whole", -5, symmetry="odd"), [-2.0, 0, 0, 1025]),
        ("frac", Table("fraction", 0, symmetry="odd", beyond=(0, 0)), [-0.75, -0.5, 0.25, 0]),
    ):
        yield Case(f"table_{name}", neural((1, 1, 4), table=table), (x,), y, "the definition")


def _numbers(name: str, values: ArrayLike) -> str:
    """An fp16 array stands for inputs, which are cast again: its shortest decimals will do."""
    line = f"{name}: [{', '.join(str(value) for value in np.ravel(values))}]"
    return textwrap.fill(line, 120, initial_indent=" " * 6, subsequent_indent=" " * 8, break_on_hyphens=False)


def build(folder: Path) -> None:
    lines = ["# Written by build.py. The programs are made up, and never ran on a chip.", "cases:"]
    for case in (*planar_cases(), *neural_cases(), *table_cases()):
        (folder / f"{case.name}.asm").write_text(case.program)
        lines += [f"  {case.name}:", f"    program: {case.name}.asm", f"    source: {json.dumps(case.source)}"]
        lines += [f"    tolerance: {case.tolerance}"] if case.tolerance else []
        lines += ["    inputs:", *map(_numbers, "xz", case.inputs)]
        lines += ["    expected:", _numbers("y", np.asarray(case.expected, float))]
    (folder / "cases.yaml").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    build(Path(__file__).parent)
