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
import anefw_emulate
from anefw_compile.compiler import compile_graph
from anefw_compile.passes import Options, lowered, passes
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
    raise RuntimeError("onnxruntime loads no opset")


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
    generation = GENERATIONS[seed % len(GENERATIONS)]
    target = find_target(specs, generation)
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
            graph = lowered(target, source, options)
            values = graph.evaluate(inputs)
        program = compile_graph(target, graph)
    except anefw.UnsupportedError as refusal:
        return f"refused: {refusal}"
    if (missed := error(emulated(program, inputs), expected)) <= RIGHT:
        again = decompiled(program)
        results = in_onnxruntime(again, with_four_axes(program, inputs))
        named = dict(zip((one.name for one in again.graph.output), results, strict=True))
        # The chip divides by a guard that became 0 without harm, and float32 does not.
        if all(np.isfinite(one).all() for one in (*values.values(), *results)):
            require_close("the decompiled model", named, values, noise[FLOAT16])
        return "right"
    found = anefw_emulate.precision(
        source, {one.name: inputs[one.name] for one in source.inputs}, generation, calibrate=bool(options.samples)
    )
    if not found.diagnoses and missed <= RIGHT + MARGIN * noise[FLOAT32]:
        return "undefined: float32 itself is too coarse for it"
    assert found.diagnoses, f"it is off by {missed:.2g}, and `precision` finds nothing"
    assert all(one.cause != "unexplained" for one in found.diagnoses), found.diagnoses
    first = found.diagnoses[0]
    return f"{first.cause}: {missed:.2g} off; {first.layer}: {first.detail}; {first.cure[:15]}"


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
        tally[verdict.partition(":")[0]] += 1
    print(tally.most_common())
