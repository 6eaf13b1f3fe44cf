"""Compile and run ONNX models, and run them in onnxruntime for the expected values."""

import numpy as np
import onnx
import onnxruntime

import anefw_emulate
from anefw.graph import decompile
from anefw_compile.compiler import compile_graph
from anefw_compile.passes import lowered
from anefw_compile.target import find_target
from anefw_network.onnx.reader import read_model
from anefw_network.onnx.writer import to_onnx

GENERATIONS = ("h13", "h14", "h16")


def compiled(specs, generation, model, shapes=None):
    target = find_target(specs, generation)
    return compile_graph(target, lowered(target, read_model(model, shapes or {})))


def with_four_axes(program, inputs):
    return {t.name: np.reshape(inputs[t.name], t.shape).astype("f4") for t in program.tensors if t.direction == "in"}


def emulated(program, inputs):
    return anefw_emulate.run(program, with_four_axes(program, inputs))


def in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    # Otherwise it computes a product with quantised weights in 8 bits.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    # Otherwise its sums of 8-bit products saturate, on processors that have AVX2 and no VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {name: np.asarray(array, "f4") for name, array in inputs.items()})


def decompiled(program):
    model = to_onnx(decompile(program).graph, "model")
    onnx.checker.check_model(model, full_check=True)
    return model


def error(found, expected):
    """The largest one, as a share of the largest expected value."""
    return np.nanmax(abs(found.reshape(expected.shape).astype("f8") - expected)) / max(np.nanmax(abs(expected)), 1e-3)
