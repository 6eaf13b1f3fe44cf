"""The compiler's output beside Apple's."""

import math
import re
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
import yaml

import anefw
import anefw_emulate
from anefw import isa
from anefw_compile import Builder
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights, FileWeights

OPERATIONS = {"add", "sub", "mul", "min", "max", "relu", "sigmoid", "matmul", "conv"}
OPERATIONS |= {"abs", "exp", "add_scalar", "mul_scalar", "add_broadcast"}


APPLE_WRITES = yaml.safe_load(Path(__file__).with_name("apple_writes.yaml").read_text())


@pytest.mark.parametrize("case", APPLE_WRITES, ids=lambda case: f"{case['generation']}-{case['parameters']['op']}")
def test_recorded_register_values(environment, case):
    program = compile_probe(case["generation"], case["parameters"], DrawnWeights(), environment)
    for task, recorded in zip(program.tasks, case["tasks"], strict=True):
        words = [f"{word:x}" for word in task.header] + [f"{address:x}={value:x}" for address, value in task.writes]
        assert words == recorded.split()


def without_cycles(program):
    field = next(field for field in program.spec.header[4].fields if field.name == "cycles")
    return isa.encode(program.stream._replace(tasks=tuple(isa.set_field(task, field, 0) for task in program.tasks)))


@pytest.mark.filterwarnings("ignore:inf, in the weights")  # One probe's weights run through every bit pattern.
@pytest.mark.parametrize(("generation", "count"), [("h13", 28), ("h16", 34)])
def test_probes_have_the_same_bytes_but_for_the_cycles(shared, environment, generation, count):
    folder = shared / "samples" / "probes" / generation
    entries = yaml.safe_load((folder / "manifest.yaml").read_text())["images"]
    entries = [entry for entry in entries if entry["parameters"]["op"] in OPERATIONS]
    assert len(entries) == count
    for entry in entries:
        apple = anefw.load_program(folder / entry["file"], environment=environment)
        weights = FileWeights(folder / entry["weights"]) if "weights" in entry else DrawnWeights()
        ours = compile_probe(generation, entry["parameters"], weights, environment)
        assert without_cycles(ours) == without_cycles(apple), entry["file"]
        assert set(ours.tensors) == set(apple.tensors), entry["file"]
        # H16's matmuls come without their weights.
        assert ours.buffers == apple.buffers or (generation, entry["parameters"]["op"]) == ("h16", "matmul")


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("tanh", "tanh"), ("sqrt", "sqrt"), ("rsqrt", "rsqrt"), ("reciprocal", "inv"), ("log2", "log2")],
)
def test_computed_tables_equal_those_of_real_kernels(shared, environment, name, kernel):
    builder = Builder("h13", environment)
    (constants,) = builder.build(y=builder.activation(builder.input("x", [8]), name)).buffers
    assert constants.data == (shared / "samples" / "kernels" / f"{kernel}.const").read_bytes()[:128]


# Read from joshuaswarren/mil-hwx-compiler, research/oracles/h13/conv_probe_*.json.
@pytest.mark.parametrize(
    ("channels", "outputs", "size", "kernel", "options", "words"),
    [
        (64, 64, 32, 1, {}, {0x1C: 0x5000A821, 0x34: 0x220001, 0x4810: 0x1050, 0x4834: 0x20A00}),
        (64, 64, 32, 3, {"pad": "valid"}, {0x34: 0x222201, 0x4810: 0x1050, 0x4834: 0x20A00}),
        (64, 64, 64, 3, {}, {0x34: 0x210001, 0x4810: 0x2000, 0x4834: 0x80000}),
        (64, 64, 64, 3, {"stride": 2}, {0x34: 0x220001, 0x4810: 0x2030, 0x4834: 0x80C00}),
        (256, 256, 1, 1, {}, {0x1C: 0x5000B021, 0x34: 0x244405, 0x4810: 0x1030, 0x4834: 0x1030}),
        (64, 512, 16, 1, {"stride": 2}, {0x1C: 0x50015421, 0x34: 0x244405, 0x4810: 0x820, 0x1F8C4: 0x1440}),
        (64, 64, 16, 1, {"stride": 2, "groups": 4}, {0x4810: 0x220, 0x17814: 0x2000, 0x1F8C4: 0x200}),
        (256, 256, 16, 3, {"groups": 4}, {0x1C: 0x5042A863, 0x34: 0x233301, 0x4810: 0x830, 0x1F8C4: 0x4800}),
        (256, 256, 32, 3, {}, {0x10: 224, 0x1C: 0x5042B063, 0x4804: 0x100, 0x4810: 0x4030, 0x1F848: 0x24000}),
    ],
)
def test_other_convolutions(environment, channels, outputs, size, kernel, options, words):
    builder = Builder("h13", environment)
    weights = np.full((outputs, channels // options.get("groups", 1), kernel, kernel), 0.5)
    program = builder.build(y=builder.conv(builder.input("x", (channels, size, size)), weights, **options))
    writes = dict(program.tasks[-1].writes)
    assert {address: writes[address] for address in words} == words


def test_gelus_table_is_as_close_as_apples(environment):
    """Apple's has 8.4e-4 on an M4 Pro, on normal values of deviation 2. It gains 2% by not passing through 0."""
    x = np.float16([NormalDist(0, 2).inv_cdf((k + 0.5) / 4096) for k in range(4096)]).reshape(1, 1, 64, 64)
    builder = Builder("h16", environment)
    program = builder.build(y=builder.activation(builder.input("x", x.shape), "gelu"))
    exact = np.vectorize(lambda value: value * (1 + math.erf(value / math.sqrt(2))) / 2)(x.astype(float))
    found = anefw_emulate.run(program, {"x": x})["y"]
    assert np.linalg.norm(found - exact) / np.linalg.norm(exact) <= 1.02 * 8.4e-4


@pytest.mark.parametrize(("generation", "address"), [("h13", 0x4800), ("h14", 0x500), ("h16", 0x4100)])
@pytest.mark.parametrize(("reduction", "word"), [("sum", 0), ("max", 4), ("min", 0xC)])
def test_a_reduction_sets_the_first_l2_register_as_apples_do(environment, generation, address, reduction, word):
    builder = Builder(generation, environment)
    program = builder.build(y=builder.reduce(builder.input("x", (1, 375)), reduction, axes=-1))
    assert dict(program.tasks[-1].writes).get(address, 0) == word


@pytest.mark.parametrize("generation", ["h13", "h14", "h16"])
def test_a_reduction_has_its_input_size_as_its_output_size(environment, generation):
    """As all 34 of Apple's at hand have."""
    builder = Builder(generation, environment)
    program = builder.build(y=builder.reduce(builder.input("x", (16, 6, 8)), "max", (2, 3)))
    assert re.search(r"output_(size +width=8 height=6|width +\w+=8)", "\n".join(isa.disassemble(program)))
