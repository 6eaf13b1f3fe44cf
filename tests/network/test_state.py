"""A model's state from call to call, against onnxruntime with a cache that really grows."""

import numpy as np
import onnxruntime
import pytest
from onnx import parser
from onnx_helpers import GENERATIONS, error
from tiny_llama import tiny_llama

import anefw
import anefw_emulate
from anefw_network.onnx.reader import read_model
from helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows", "ignore:.*too small for the accumulator")
TOKENS = (4999, 2049, 7, 3001, 4097)
FIRST_POSITION = 3001
"""fp16 holds neither it nor its angles."""


def step_inputs(step):
    given = {"input_ids": [TOKENS[step]], "position_ids": [FIRST_POSITION + step], "attention_mask": [1] * (step + 1)}
    return {name: np.array([values]) for name, values in given.items()}


@pytest.fixture(scope="module")
def expected():
    """For each step, all of its inputs and outputs."""
    session = onnxruntime.InferenceSession(tiny_llama().SerializeToString())
    cache, steps = {one.name: np.zeros((1, 1, 0, 16), "f4") for one in session.get_inputs()[3:]}, []
    for step in range(len(TOKENS)):
        results = session.run(None, inputs := step_inputs(step) | cache)
        steps.append((inputs, {one.name: array for one, array in zip(session.get_outputs(), results, strict=True)}))
        cache = dict(zip(cache, results[1:], strict=True))
    return steps


@pytest.fixture(scope="module")
def compiled():
    return anefw.compile_model(read_model(tiny_llama(), {"past": [len(TOKENS) - 1]}), "m1")


def assert_close(found, wanted):
    assert {name: one.shape for name, one in found.items()} == {name: one.shape for name, one in wanted.items()}
    assert max(error(found[name], wanted[name]) for name in wanted) < 0.01


@pytest.mark.parametrize("generation", GENERATIONS)
def test_a_decoder_steps_as_its_export_does(generation, expected):
    runner = anefw_emulate.load(read_model(tiny_llama(), {"past": [len(TOKENS) - 1]}), generation)
    for step, (_, outputs) in enumerate(expected):
        assert_close(runner(step_inputs(step)), outputs)
    with pytest.raises(anefw.UsageError, match="the cache is full"):
        runner(step_inputs(0))
    runner.reset()
    assert_close(runner(step_inputs(0)), expected[0][1])


@pytest.mark.parametrize("suffix", ["td", "hwx", "ane"])
def test_run_takes_a_cache_of_any_length(compiled, expected, tmp_path, suffix):
    anefw.save(compiled.program, program := tmp_path / f"p.{suffix}", host=compiled.host)
    for inputs, outputs in expected[::2]:
        np.savez(tmp_path / "x.npz", **inputs)
        cli("run", program, "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz")
        assert_close(np.load(tmp_path / "y.npz"), outputs)


def test_a_short_cache_or_a_random_one_serves_the_other_verbs(tmp_path, expected):
    (model := tmp_path / "m.onnx").write_bytes(tiny_llama().SerializeToString())
    np.savez(tmp_path / "x.npz", **expected[1][0])
    options = (model, "-g", "m1", "--shape", "past=4")
    assert "no layer adds" in cli("precision", *options, "-i", tmp_path / "x.npz", "--calibrate").output
    assert "present_1_key [1, 1, 5, 16]" in cli("run", *options, "--random", "0", "-o", tmp_path / "y.npz").output


def test_a_mask_or_a_cache_of_the_wrong_length_is_refused(compiled, expected):
    runner = anefw_emulate.load(compiled)
    with pytest.raises(anefw.UsageError, match=r"attention_mask has shape \[1, 2\], and needs 1"):
        runner(step_inputs(1))
    with pytest.raises(anefw.UsageError, match="differ in length"):
        runner(expected[1][0] | {"past_0_key": expected[2][0]["past_0_key"]})


def graph_of(inputs, outputs, body):
    text = f'<ir_version: 9, opset_import: ["": 19]> m ({inputs}) => ({outputs}) {{ {body} }}'
    return read_model(parser.parse_model(text), {})


def test_state_of_a_fixed_shape_starts_as_zeros():
    graph = graph_of("float[1, 2] x, float[1, 2] state", "new_state", "new_state = Add(state, x)")
    runner = anefw_emulate.load(graph, "m1")
    assert [runner({"x": [[1, -2]]})["new_state"].tolist() for _ in range(3)] == [[[1, -2]], [[2, -4]], [[3, -6]]]
    assert runner({"x": [[1, 1]], "state": [[10, 20]]})["new_state"].tolist() == [[11, 21]]


def test_other_inputs_are_no_state():
    assert not graph_of("float[1, 2] input", "output", "output = Relu(input)").state
    assert not graph_of("float[2, 2] cache", "new_cache", "new_cache = ReduceMax(cache)").state


def test_a_cache_that_nothing_masks_or_places_is_not_stepped_in_silence():
    body = "present = Concat<axis=1>(past, x) y = Relu(present)"
    runner = anefw_emulate.load(graph_of("float[1, 1] x, float[1, 3] past", "y, present", body), "m1")
    with pytest.raises(anefw.UsageError, match="no mask"):
        runner({"x": [[1]]})
    assert runner({"x": [[1]], "past": [[4, -3, 2]]})["y"].tolist() == [[4, 0, 2, 1]]
    body = "present = Concat<axis=1>(past, x) m = Cast<to=1>(mask) y = Mul(present, m)"
    runner = anefw_emulate.load(graph_of("float[1, 1] x, int64[1, 4] mask, float[1, 3] past", "y, present", body), "m1")
    with pytest.warns(RuntimeWarning, match="takes no positions"):
        runner({"x": [[1]], "mask": [[1]]})


def test_an_encoders_mask_is_not_taken_for_that_of_a_cache_of_its_length():
    given = {"x": [[5]], "encoder_mask": [[1, 1, 1, 0]]}
    inputs = "float[1, 1] x, int64[1, 4] encoder_mask, float[1, 3] past"
    body = "present = Concat<axis=1>(past, x) e = Cast<to=1>(encoder_mask) y = Mul(e, x)"
    with pytest.raises(anefw.UsageError, match="no mask"):
        anefw_emulate.load(graph_of(inputs, "y, present", body), "m1")(given | {"encoder_mask": [[1]]})
    body += " m = Cast<to=1>(mask) z = Mul(present, m)"
    runner = anefw_emulate.load(graph_of(f"{inputs}, int64[1, 4] mask", "y, z, present", body), "m1")
    with pytest.warns(RuntimeWarning, match="no positions"):
        assert np.array_equal(runner(given | {"mask": [[1]]})["y"], np.multiply(given["encoder_mask"], 5))


def test_run_and_precision_take_open_sizes_from_the_inputs(tmp_path, monkeypatch, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(tiny_llama().SerializeToString())
    inputs, wanted = expected[2]
    np.savez("x.npz", **inputs)
    cli("run", "m.onnx", "-g", "m1", "-i", "x.npz", "-o", "y.npz")
    assert_close(dict(np.load("y.npz")), wanted)
    cli("precision", "m.onnx", "-g", "m1", "-i", "x.npz")
    cli("compile", "m.onnx", "-g", "m1", "-i", "x.npz", "-o", "m.td")
