"""Whole networks and their layers, from Apple's compiler, against float64 answers and against an M2 Max."""

import json
import runpy

import numpy as np
import pytest
import yaml

import anefw
import anefw_emulate
from anefw import isa

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def answers(shared):
    return type("Answers", (), runpy.run_path(str(shared / "tools/expected.py")))


@pytest.fixture(scope="module")
def programs(shared):
    return shared / "field/programs"


def entries(folder):
    return yaml.safe_load((folder / "manifest.yaml").read_text())["images"]


def error(answers, entry, folder, environment):
    """As a share of the largest answer."""
    inputs = answers.inputs_for(entry)
    ((name, answer),) = answers.expected(entry, folder, inputs).items()
    output = anefw_emulate.run(anefw.load_program(folder / entry["file"], environment=environment), inputs)[name]
    return np.abs(output - answer).max() / np.abs(answer).max()


@pytest.mark.parametrize("generation", ["h13", "h14", "h15", "h16"])
def test_every_program_with_an_answer(answers, programs, generation, environment):
    folder, errors = programs / generation, {}
    for entry in entries(folder):
        if not answers.why_uncheckable(entry) and entry["parameters"]["op"] not in ("select", "upsample_nearest"):
            errors[entry["file"]] = error(answers, entry, folder, environment), answers.tolerance(entry)
    assert errors
    assert {name: pair for name, pair in errors.items() if not pair[0] <= pair[1]} == {}


@pytest.mark.slow
@pytest.mark.parametrize("generation", ["h13", "h16"])
def test_resnet_50(answers, programs, generation, environment, tmp_path):
    stream, key = (
        programs / generation / "resnet50_1x3x224x224.td",
        programs / f"keys/resnet50_{generation}.layers.json",
    )
    answers.write_resnet50(generation, stream, key, tmp_path)
    (entry,) = entries(tmp_path)
    assert error(answers, entry, tmp_path, environment) <= answers.tolerance(entry)


def test_select_takes_slot_5_where_the_condition_is_false(programs):
    """So it did on an M2 Max (omarchy-ane, receipts of 2026-09-30). The manifest has the two names the other way."""
    program, random = anefw.load_program(programs / "m2/select_1x8x375x375.anec"), np.random.default_rng(0)
    first, second = random.standard_normal((2, 1, 8, 375, 375)).astype("f2")
    condition = random.integers(0, 2, first.shape).astype(bool)
    outputs = anefw_emulate.run(program, {"slot4": first, "slot5": second, "slot6": condition})
    assert np.array_equal(outputs["slot7"], np.where(condition, first, second))


def test_nearest_upsampling_is_exact_but_for_the_accumulators_last_bit(programs):
    x = np.random.default_rng(0).standard_normal((1, 3, 8, 8)).astype("f2")
    y = anefw_emulate.run(programs / "h14/upsample_nearest_1x3x8x8.td", {"x": x})["y"]
    assert np.abs(y.astype(float) - x.repeat(2, 2).repeat(2, 3)).max() <= 2**-17


def test_outputs_that_were_measured_on_an_m2_max(programs):
    for case in json.loads((programs / "keys/m2_max_outputs.json").read_text())["cases"]:
        inputs = {name: np.reshape(values, (1, -1, 1, 1)) for name, values in case["inputs"].items()}
        y = anefw_emulate.run(programs / case["program"], inputs)["y"]
        assert y.tobytes() == np.array(case["y"], "f2").tobytes(), case["program"]


def test_int8_convolutions_against_numpy(programs):
    program = anefw.load_program(programs / "h16/w8a8_conv_chain4_c64_64x64.td")
    random = np.random.default_rng(0)
    weights = random.integers(-2, 3, (4, 64, 64))
    # A core has four channels, side by side for each input.
    data = weights.reshape(4, 16, 4, 64).swapaxes(2, 3).astype("i1").tobytes()
    x = random.integers(-4, 5, (64, 64 * 64))
    expected = x
    for matrix, scale in zip(weights[:3], (1, 1 / 8, 1 / 8), strict=True):
        sums = matrix @ expected * scale
        expected = np.trunc(sums + np.copysign(0.5, sums)).clip(-128, 127)
    whole = isa.Program(program.stream, program.tensors, (isa.Buffer(8, len(data), data),))
    y = anefw_emulate.run(whole, {"x": x.reshape(1, 64, 64, 64)})["y"]
    np.testing.assert_allclose(y.reshape(64, -1), weights[3] @ expected / 64, rtol=2**-11)


@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        ("h13/slice_1x8x375x749_w375", 0, "y = slice(x, w=0:375)"),
        ("h13/tile_1x1x64x1_w64", 0, "y = tile(x, w=64)"),
        ("h13/transpose_1x8x375x128", 0, "y = transpose(x, nhcw)"),
        ("h13/cast_bool_1x1x64x1", 0, "y = fp16(x)"),
        ("h13/resnet50_1x3x224x224", 1, "scratch[0] = max_pool(l2[0], kernel=3x3, stride=2x2)"),
        ("h13/resnet50_1x3x224x224", 6, "l2[0] = relu(l2[0] + next_task)"),
        ("h16/resnet50_1x3x224x224", 6, "l2[0] = relu(l2[0] + next_task)"),
        ("h14/hardswish_1x1x16x16", 0, "l2[0] = clip(x + 3, 0, 6); l2[0x200] = x"),
        ("h14/gelu_c512", 0, "y = gelu(x)"),
        ("h14/leaky_relu_c512", 0, "y = leaky_relu(x, 0.125)"),
    ],
)
def test_explain_names_it(programs, name, task, expected):
    program = anefw.load_program(programs / f"{name}.td")
    assert isa.explain(program, program.operations[task]) == expected
