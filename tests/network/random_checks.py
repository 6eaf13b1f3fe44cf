"""Hold a random model against onnxruntime: as it is read, after each pass, on the emulator, and decompiled.

`python tests/network/random_checks.py FIRST LAST` tries those seeds, and prints each that is not right.
"""

import sys
import warnings
from collections import Counter
from functools import cache

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx_helpers import GENERATIONS, decompiled, emulated, in_onnxruntime, with_four_axes
from random_models import random_model

import anefw
from anefw_compile.compiler import compile_graph
from anefw_compile.passes import Options, passes, ranges
from anefw_compile.target import find_target
from anefw_network.onnx.reader import read_model

RIGHT = 0.02
"""The error of an output that still counts as right, as a share of its size."""
FLOAT32, FLOAT16 = 2.0**-24, 2.0**-11
NOTHING = 1e-4
"""Outputs smaller than this are judged against this, since fp16 has few digits there."""
MARGIN = 20
"""How many times its sensitivity to rounding a graph may differ by."""


@cache
def newest_opset():
    """onnxruntime may lag behind onnx."""
    value = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1])
    for opset in reversed(range(onnx.defs.onnx_opset_version() + 1)):
        imports = [helper.make_opsetid("", opset)]
        model = helper.make_model(helper.make_graph([], "", [value], [value]), opset_imports=imports, ir_version=10)
        try:
            onnxruntime.InferenceSession(model.SerializeToString())
        except Exception:  # It has no public class for its errors.
            continue
        return opset


def error(found, expected):
    """The worst output's root mean square, as a share of its size."""

    def one(name):
        wanted = np.asarray(expected[name], float)
        difference = np.linalg.norm(np.reshape(found[name], wanted.shape) - wanted)
        return np.nan_to_num(difference / max(np.linalg.norm(wanted), NOTHING * wanted.size**0.5), nan=np.inf)

    return max(map(one, expected))


def sensitivity(graph, inputs, exact, rounding):
    """How far the outputs move if every tensor and constant is off by about this share."""
    random, names = np.random.default_rng(0), {node: name for name, node in graph.outputs.items()}

    def jitter(node, value):
        return value * (1 + rounding * random.normal(size=np.shape(value)))

    runs = ({node: value for node, value in graph.values(inputs, jitter) if node in names} for _ in range(3))
    return max(error({name: run[node] for name, node in graph.outputs.items()}, exact) for run in runs)


def require_close(stage, found, expected, allowed):
    assert error(found, expected) <= MARGIN * allowed, f"{stage} is off by {error(found, expected):.2g}"


def check(seed, specs):
    """`right`, `refused`, `undefined`, or the cause that `precision` names. Anything else fails an assertion."""
    model, inputs = random_model(seed, newest_opset())
    expected = dict(zip((one.name for one in model.graph.output), in_onnxruntime(model, inputs), strict=True))
    if not all(np.isfinite(values).all() for values in expected.values()):
        return "undefined"
    target = find_target(specs, GENERATIONS[seed % len(GENERATIONS)])
    options = Options(samples=inputs if seed % 4 == 0 else None)
    try:
        source = graph = read_model(model, {})
        values = graph.evaluate(inputs)
        noise = {share: max(sensitivity(source, inputs, values, share), share) for share in (FLOAT32, FLOAT16)}
        require_close("the model as read", values, expected, max(noise[FLOAT32], 1e-6))
        for step in passes(target, options):
            before, graph = values, step.run(graph)
            values = graph.evaluate(inputs)
            if step.name == "round":
                continue  # The chip's result, below, has this rounding in it.
            require_close(f"the pass `{step.name}`", values, before, noise[FLOAT16 if step.bound else FLOAT32])
        if options.samples:
            ranges.refuse_overflow(graph, inputs)
        program = compile_graph(target, graph)
    except anefw.UnsupportedError as refusal:
        return f"refused: {refusal}"
    again = decompiled(program)
    taken = with_four_axes(program, inputs)
    results = dict(zip((one.name for one in again.graph.output), in_onnxruntime(again, taken), strict=True))
    if all(np.isfinite(one).all() for one in values.values()) and error(results, values) > MARGIN * noise[FLOAT16]:
        return f"decompiled {error(results, values):.2g}"
    if error(emulated(program, inputs), expected) <= RIGHT:
        return "right"
    return f"off {error(emulated(program, inputs), expected):.2g} noise {noise[FLOAT16]:.2g} cal {seed % 4 == 0}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    tally, bundled = Counter(), anefw.Environment().specs
    for number in range(*map(int, sys.argv[1:])):
        try:
            verdict = check(number, bundled)
        except Exception as failure:
            verdict = f"FAILED: {failure!r}"
        if verdict != "right":
            print(number, verdict, flush=True)
        tally[verdict.split()[0]] += 1
    print(tally.most_common())
