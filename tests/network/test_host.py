"""What the compiler leaves to the host, against onnxruntime on the whole model."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper, parser
from onnx_helpers import error

import anefw
import anefw_emulate
from helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows", "ignore:.*too small for the accumulator")
RANDOM = np.random.default_rng(0)
CONSTANTS = {
    "table": RANDOM.normal(size=(5000, 8)).astype("f4"),
    "w": RANDOM.normal(size=(8, 8)).astype("f4") / 2,
    "old": RANDOM.normal(size=(6, 8)).astype("f4"),
    "pairs": np.array([[2, 1], [0, 7]] * 4),
    "one": np.array([1]),
    "distances": np.subtract.outer(np.arange(4), np.arange(8)).clip(-3, 2),
    "same_in_each_row": np.tile([3, -1, 0, 0, 5, 2, 7, 1], (4, 1)),
    "is_allowed": np.arange(8) % 3 > 0,
    "never": np.array(-np.inf, "f4"),
    "rows_of_8": np.array([2, 8]),
    "flat": np.array([-1]),
    "scale": np.ones(8, "f4"),
    "pad": np.array(4097),
    "first": np.array(0),
    "nothing": np.array([0]),
    "two": np.array([2]),
    "zero": np.array(0, "f4"),
    "lowest": np.array(np.finfo("f4").min),
}
INPUTS = {
    "ids": np.array([4999, 4097, 4096, 3]),
    "x": RANDOM.normal(size=(4, 8)).astype("f4"),
    "rows": np.array([[3], [-4]]),
    "row": np.array([[1]]),
}
LOOKUP = "e = Gather(table, ids) y = MatMul(e, w)"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_model(body):
    """As m.onnx, with its inputs in x.npz. Return onnxruntime's outputs: y, and z if it has one."""
    words = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    inputs = {name: array for name, array in INPUTS.items() if name in words}
    kinds = {"f": "float", "i": "int64"}
    declared = ", ".join(f"{kinds[array.dtype.kind]}{list(array.shape)} {name}" for name, array in inputs.items())
    outputs = [name for name in "yz" if name in words]
    text = f'<ir_version: 9, opset_import: ["": 19]> m ({declared}) => ({", ".join(outputs)}) {{ {body} }}'
    model = parser.parse_model(text)
    model.graph.initializer.extend(numpy_helper.from_array(CONSTANTS[name], name) for name in words & set(CONSTANTS))
    for node in model.graph.node:
        node.name = f"/{node.output[0]}"
    Path("m.onnx").write_bytes(model.SerializeToString())
    np.savez("x.npz", **inputs)
    return dict(zip(outputs, onnxruntime.InferenceSession("m.onnx").run(None, inputs), strict=True))


def assert_runs(expected, *arguments):
    cli("run", *arguments, "-i", "x.npz", "-o", "y.npz")
    for name, found in np.load("y.npz").items():
        wanted = expected.pop(name)
        assert found.shape == wanted.shape
        if wanted.dtype.kind == "f":
            assert error(found, wanted) < 0.005
        else:
            assert (found.dtype, found.tolist()) == (wanted.dtype, wanted.tolist())
    assert not expected


CASES = {
    "lookup": (LOOKUP, "before it: 1 Gather: ids[4] -> /e[4, 8]"),
    "a mask from ids that fp16 takes for one": (
        "e = Gather(table, ids) t = Transpose(e) s = MatMul(e, t) p = Equal(ids, pad) m = Where(p, lowest, s) "
        "y = Softmax(m)",
        "1 Gather, 1 Equal",
    ),
    "a mask that the host makes whole": (
        "p = Equal(ids, pad) m = Where(p, lowest, zero) o = Mod(ids, two) r = Gather(m, o) t = Transpose(x) "
        "s = MatMul(x, t) a = Add(s, r) y = Softmax(a)",
        "1 Where",
    ),
    "positions": (
        "p = Equal(ids, pad) c = Cast<to=7>(p) z = CumSum(c, first) e = Gather(table, z) y = MatMul(e, w)",
        "1 CumSum",
    ),
    "positions from a resized mask": (
        "p = Equal(ids, pad) f = Cast<to=1>(p) r = Resize(f, , , two) c = CumSum(r, first) t = Unsqueeze(c, one) "
        "e = Expand(t, rows_of_8) y = MatMul(e, w)",
        "1 CumSum",
    ),
    "division": ("h = Div(ids, two) e = Gather(table, h) y = MatMul(e, w)", "1 Div"),
    "argmax": ("y = MatMul(x, w) z = ArgMax<axis=1, keepdims=0>(y)", "after it: 1 ArgMax"),
    "argmax without a layer": ("r = Abs(x) y = ArgMax<axis=1>(r)", "after it: 1 ArgMax"),
    "top k": ("h = MatMul(x, w) y, z = TopK(h, two)", "after it: 1 TopK"),
    "both ends": (
        "e = Gather(table, ids) h = MatMul(e, w) b = ArgMax<axis=1, keepdims=0>(h) y = Add(b, ids)",
        "after it: 1 ArgMax, 1 Add",
    ),
    "rows between layers": ("h = MatMul(x, w) g = Gather(h, rows) y = MatMul(g, w)", "before it: 1 Gather"),
    "coordinates between layers": ("h = MatMul(x, w) g = GatherND(h, rows) y = MatMul(g, w)", "1 GatherND"),
    "rows written between layers": (
        "h = MatMul(x, w) g = GatherND(h, rows) c = ScatterND(old, rows, g) y = MatMul(c, w)",
        "1 ScatterND",
    ),
    "elements between layers": (
        "h = MatMul(x, w) i = Expand(rows, rows_of_8) s = Slice(h, nothing, two) g = GatherElements<axis=1>(s, i) "
        "y = MatMul(g, w)",
        "1 GatherElements",
    ),
    "a mask before an argmax": (
        "h = MatMul(x, w) m = Where(is_allowed, h, never) y = ArgMax<axis=1>(m)",
        "after it: 1 Where, 1 ArgMax",
    ),
    "one row written": (
        "h = MatMul(x, w) g = GatherND(h, row) c = ScatterND(h, row, g) y = MatMul(c, w)",
        "1 ScatterND",
    ),
}


@pytest.mark.parametrize(("body", "told"), CASES.values(), ids=CASES)
def test_the_host_and_the_program_compute_the_model(body, told):
    expected = write_model(body)
    assert told in cli("compile", "m.onnx", "-g", "m1", "-o", "p.td").output
    assert_runs(expected, "p.td")


@pytest.mark.parametrize(
    "gather", ["GatherND(h, pairs)", "GatherElements<axis=1>(h, same_in_each_row)", "GatherElements(h, distances)"]
)
def test_constant_indices_need_no_host(gather):
    expected = write_model(f"h = MatMul(x, w) g = {gather} y = MatMul(g, w)")
    assert "host" not in cli("compile", "m.onnx", "-g", "m1", "-o", "p.td").output
    assert_runs(expected, "m.onnx", "-g", "m2")


def test_a_run_that_overflows_names_the_layer_and_the_cure(monkeypatch):
    monkeypatch.setitem(CONSTANTS, "large", CONSTANTS["w"] * 300)
    expected = write_model("h = MatMul(x, large) r = Relu(h) b = MatMul(r, large) y = LayerNormalization(b, scale)")
    told = cli("run", "m.onnx", "-g", "m1", "-i", "x.npz", "-o", "y.npz").output
    assert "fp16 overflows, first in /b" in told and "compile -i" in told
    cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", "-i", "x.npz")
    assert "overflows" not in cli("run", "p.td", "-i", "x.npz", "-o", "y.npz").output
    assert error(np.load("y.npz")["y"], expected["y"]) < 0.005


def test_a_gather_that_shuffles_each_row_alike_takes_the_slices_of_one_row(monkeypatch):
    monkeypatch.setitem(CONSTANTS, "shuffle", np.arange(32).reshape(4, 8)[:, ::-1])
    expected = write_model("h = MatMul(x, w) f = Reshape(h, flat) y = Gather(f, shuffle)")
    assert sum(node.op == "slice" for node in anefw.load_model("m.onnx").nodes) == 8
    assert_runs(expected, "m.onnx", "-g", "m1")


def test_a_gather_of_too_many_slices_is_refused(monkeypatch):
    monkeypatch.setitem(CONSTANTS, "repeated", np.zeros(20000, int))
    write_model("y = Gather(x, repeated)")
    assert "20000 slices" in cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", code=1).output


def test_precision_and_calibration_take_the_inputs_of_the_model():
    expected = write_model(LOOKUP)
    assert 0 < anefw_emulate.precision("m.onnx", {"ids": INPUTS["ids"]}, "m1", calibrate=True).outputs["y"] < 0.002
    cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", "-i", "x.npz")
    assert_runs(expected, "p.td")


def test_what_lies_between_layers_is_refused_with_the_cut_to_make():
    write_model("h = MatMul(x, w) b = ArgMax<axis=1, keepdims=0>(h) e = Gather(table, b) y = MatMul(e, w)")
    refusal = cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", code=1).output
    assert "1 of its nodes" in refusal and "/b (ArgMax)" in refusal and "--outputs /h" in refusal
    assert "-> h[1, 1, 4, 8]" in cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", "--outputs", "/h").output


def test_a_model_is_never_left_to_the_host_whole():
    write_model("y = Gather(table, ids)")
    assert "nothing is left for the chip" in cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", code=1).output


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([1, 2, 3, 5000], "/e: the index 5000 lies outside an axis of 5000"),
        ([1, 2, 3, 0.5], "ids must hold whole numbers"),
        ([1, 2], "ids has shape [2]. The model takes ids [4]"),
    ],
)
def test_wrong_inputs_are_named(ids, cause):
    write_model(LOOKUP)
    np.savez("x.npz", ids=ids)
    assert cause in cli("run", "m.onnx", "-g", "m1", "-i", "x.npz", "-o", "y.npz", code=2).output


@pytest.mark.parametrize("name", ["p.td", "p.hwx"])
def test_the_hosts_part_follows_its_program_and_goes_with_it(name):
    expected = write_model(LOOKUP)
    cli("compile", "m.onnx", "-g", "m1", "-o", name)
    cli("convert", name, "-o", "p.ane")
    cli("compile", "relu", "--shape", "1,8,4,4", "-g", "m1", "-o", name)
    assert [path.name for path in Path().glob("*.host.npz")] == ["p.ane.host.npz"]
    assert anefw.load_host(name) is None
    assert_runs(expected, "p.ane")


def test_a_damaged_or_foreign_part_is_refused():
    write_model("y = MatMul(x, w) z = ArgMax(y)")
    cli("compile", "m.onnx", "-g", "m1", "-o", "other.td")
    write_model(LOOKUP)
    cli("compile", "m.onnx", "-g", "m1", "-o", "p.td")
    command, part = ("run", "p.td", "-i", "x.npz", "-o", "y.npz"), Path("p.td.host.npz")
    part.write_bytes(Path("other.td.host.npz").read_bytes())
    assert "that of another program" in cli(*command, code=2).output
    part.write_bytes(Path("x.npz").read_bytes())
    assert "p.td.host.npz: this is not the host's part" in cli(*command, code=1).output
    assert "--force" in cli("compile", "m.onnx", "-g", "m1", "-o", "p.td", code=2).output
    part.unlink()
    assert "p.td.host.npz" in cli(*command, code=1).output
