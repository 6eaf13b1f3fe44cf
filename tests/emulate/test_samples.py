"""Every probe and kernel computes what its source says, by numpy in float64."""

import re
from dataclasses import replace

import numpy as np
import pytest
import yaml

from anefw import isa
from anefw_emulate.program.arrays import emulate, tensors

ARITHMETIC, TABLES = 2e-3, 2e-2


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def conv(x, w, b, stride, groups, shape, padded):
    """Padding as Core ML's `same`: any odd row or column goes last."""
    outputs, inputs, height, width = w.shape
    missing = [max(0, (shape[axis] - 1) * stride + w.shape[axis] - x.shape[axis]) * padded for axis in (2, 3)]
    x = np.pad(x[0], [(0, 0), *((count // 2, count - count // 2) for count in missing)])
    y = np.zeros((groups, outputs // groups, *shape[2:]))
    for down, across in np.ndindex(height, width):
        seen = x[:, down::stride, across::stride][:, : shape[2], : shape[3]].reshape(groups, inputs, *shape[2:])
        y += np.einsum("goi,gihw->gohw", w[:, :, down, across].reshape(groups, -1, inputs), seen)
    return y.reshape(shape) + b.reshape(1, -1, 1, 1)


PROBES = {
    "abs": lambda x: abs(x),
    "add": lambda x, z: x + z,
    "add_broadcast": lambda x, z: x + z,
    "add_scalar": lambda x: x + 0.5,
    "div": lambda x, z: x / z,
    "exp": lambda x: np.exp(x),
    "layer_norm": lambda x: (x - x.mean(3, keepdims=True)) / np.sqrt(x.var(3, keepdims=True) + 1e-5),
    "matmul_matmul": lambda x: x @ np.full((256, 256), 0.25) @ np.full((256, 256), 0.250244140625),
    "matmul_runtime": lambda x, w: x @ w,
    "max": lambda x, z: np.maximum(x, z),
    "min": lambda x, z: np.minimum(x, z),
    "mul": lambda x, z: x * z,
    "mul_scalar": lambda x: x * 0.5,
    "pow": lambda x, z: x**z,
    "reduce_mean": lambda x: x.mean((2, 3), keepdims=True),
    "reduce_sum": lambda x: x.sum(1, keepdims=True),
    "relu": lambda x: x.clip(0),
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "softmax": lambda x: softmax(x, 1),
    "sub": lambda x, z: x - z,
    "transpose": lambda x: x.swapaxes(2, 3),
}
THROUGH_TABLES = {"div", "exp", "layer_norm", "pow", "sigmoid", "silu", "softmax"}


def draw(program, low, high, seed=0):
    generator = np.random.default_rng(seed)
    drawn = {t.name: generator.random(t.shape, np.float32) * (high - low) + low for t in tensors(program, "in")}
    return {name: values.astype(np.float16) for name, values in drawn.items()}


def error_of(program, inputs, function):
    outputs, hazards = emulate(program, inputs)
    assert [hazard for hazard in hazards if hazard.kind != "assumed"] == []
    (output,) = outputs.values()
    expected = function(**{name: values.astype(float) for name, values in inputs.items()})
    assert output.shape == expected.shape
    return np.abs(output - expected).max() / np.abs(expected).max()


def with_constants(program, slot, data):
    buffers = [buffer for buffer in program.buffers if buffer.slot != slot]
    return replace(program, buffers=(*buffers, isa.Buffer(slot, len(data), data)))


def with_random_weights(program):
    """Many probes' own weights are nearly all alike, and so say little about order."""
    (operation,) = [operation for operation in program.operations if operation.kind == "convolve"]
    layout, generator = isa.weight_layout(operation, program.spec.datapath), np.random.default_rng(1)
    w = generator.standard_normal(layout.shape).astype(np.float16)
    b = generator.standard_normal(len(w)).astype(np.float16) * layout.bias
    data = b"".join(isa.pack_weights(layout, w, b if layout.bias else None))
    return with_constants(program, operation.neural.weights.slot, data), w, b


def weighted_error(program, name, w, b, reach):
    w, b = w.astype(float), b.astype(float)
    inputs = draw(program, -reach, reach)
    if name.startswith("matmul"):
        return error_of(program, inputs, lambda x: x @ w.reshape(len(w), -1).T)
    stride, groups = map(int, re.search(r"_s(\d)_g(\d+)", name).groups())
    shape = tensors(program, "out")[0].shape
    return error_of(program, inputs, lambda x: conv(x, w, b, stride, groups, shape, "same" in name))


@pytest.mark.parametrize("generation", ["h13", "h14", "h15", "h16", "h17", "h18"])
def test_probes(shared, sample_programs, generation):
    probes = shared / "samples" / "probes"
    for entry in yaml.safe_load((probes / generation / "manifest.yaml").read_text())["images"]:
        name = entry["file"].removesuffix(".td")
        program = sample_programs[f"probes/{generation}/{name}.td"].program
        kind = re.match(r"[a-z_]+?(?=_[cmk]?\d)", name)[0]
        if kind == "sigmoid" and "constants" not in entry:
            table = (probes / "h13" / f"{name}.const").read_bytes()
            program = with_constants(program, program.operations[0].neural.table.slot, table)
        if kind in PROBES:
            inputs = draw(program, 0.5, 3) if kind in ("div", "pow") else draw(program, -4, 5)
            assert error_of(program, inputs, PROBES[kind]) < (TABLES if kind in THROUGH_TABLES else ARITHMETIC), name
            continue
        if "_s2_" not in name:  # The size of compressed weights depends on their values.
            reweighted, w, b = with_random_weights(program)
            assert weighted_error(reweighted, name, w, b, 4) < ARITHMETIC, name
        if (path := probes / "h13" / f"{name}.weights.npz").exists() and "c256_o256" not in name:
            source = np.load(path)
            slot = program.operations[-1].neural.weights.slot
            program = with_constants(program, slot, (probes / "h13" / f"{name}.const").read_bytes())
            w, b = source["w"], source.get("b", np.zeros(len(source["w"])))
            reach = min(60000, 4 / float(np.abs(w).max()))
            assert weighted_error(program, name, w, b, reach) < ARITHMETIC, name


KERNELS = {
    "abs": (np.abs, -8, 8),
    "add": (np.add, -8, 8),
    "atan": (np.arctan, -80, 80),
    "ave": (lambda a, b: (a + b) / 2, -8, 8),
    "ceil": (np.ceil, -8, 8),
    "div": (np.divide, 0.25, 8),
    "exp": (np.exp, -4, 4),
    "frac": (lambda a, b: a * np.sign(b) - b, -8, 8),
    "inv": (lambda x: 1 / (x + 1e-4), 0.25, 8),
    "leakyrelu": (lambda x: np.where(x < 0, 0.01 * x, x), -100, 1),
    "log": (np.log, 0.01, 8),
    "log10": (np.log10, 0.01, 8),
    "log2": (np.log2, 0.01, 8),
    "logsoftmax": (lambda x: np.log(softmax(x, 3)), -1, 1),
    "max": (np.maximum, -8, 8),
    "min": (np.minimum, -8, 8),
    "mul": (np.multiply, -8, 8),
    "norm": (lambda x: x / np.sqrt((x * x).sum(3, keepdims=True)), -4, 4),
    "relu": (lambda x: x.clip(0), -8, 8),
    "rrelu": (lambda x: np.where(x < 0, x * (1 / 8 + 1 / 3) / 2, x), -8, 8),
    "rsqrt": (lambda x: (x + 1e-4) ** -0.5, 0.05, 8),
    "selu": (lambda x: 1.0507 * np.where(x < 0, 1.67326 * np.expm1(x), x), -10, 3),
    "sigmoid": (sigmoid, -12, 12),
    "sign": (np.sign, -2, 2),
    "softmax": (lambda x: softmax(x, 3), -4, 4),
    "sqrt": (np.sqrt, 0, 80),
    "square": (np.square, -8, 8),
    "tanh": (np.tanh, -5, 5),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernels(sample_programs, name):
    function, low, high = KERNELS[name]
    program = sample_programs[f"kernels/{name}.td"].program
    has_table = any(buffer.data for buffer in program.buffers)
    error = error_of(program, draw(program, low, high), lambda **inputs: function(*inputs.values()))
    # The knots of atan at 2 and 4 are so far apart that the chord between them misses by 0.033.
    assert error < (0.022 if name == "atan" else TABLES / 2 if has_table else ARITHMETIC)
