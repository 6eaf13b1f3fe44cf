"""Models as inputs of every verb, and what may go wrong with them on a chip."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import anefw
import anefw_emulate
from anefw.graph import Graph, constant, make_node, placeholder
from helpers import cli, rows, write


def saved(path, shape, *nodes, **weights):
    graph = helper.make_graph(
        [helper.make_node(op, inputs, [name], name, **attributes) for name, op, inputs, attributes in nodes],
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1][0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def logits(gap):
    return np.where(np.arange(32) == 3, gap, 0.0)


# Each has inputs on both sides of where its report says that chips fail.
REPORTS = {
    "softplus": ([("y", "Softplus", ["x"], {})], np.full(32, 10.3), np.full(32, 10.5)),
    "log-sum-exp": ([("y", "ReduceLogSumExp", ["x"], {"axes": [1]})], np.full(32, 7.61), np.full(32, 7.64)),
    "softplus, written out": (
        [("e", "Exp", ["x"], {}), ("s", "Add", ["e", "one"], {}), ("y", "Log", ["s"], {})],
        np.full(32, 11),
        np.full(32, 12),
    ),
    "log-softmax": ([("y", "LogSoftmax", ["x"], {})], logits(5), logits(50)),
    "log of softmax": ([("p", "Softmax", ["x"], {}), ("y", "Log", ["p"], {})], logits(5), logits(50)),
    "slice": ([("y", "Slice", ["x", "from", "to", "axis"], {})], np.full(32, 4094), np.full(32, 4096)),
}


@pytest.mark.parametrize("name", REPORTS)
def test_precision_predicts_each_reported_failure_that_its_own_program_does_not_have(name, tmp_path):
    nodes, safe, failing = REPORTS[name]
    constants = {"from": [8], "to": [16], "axis": [1], "one": np.float32(1)}
    graph = anefw.load_model(saved(tmp_path / "m.onnx", [1, 32], *nodes, **constants))
    assert anefw_emulate.precision(graph, {"x": safe[None]}, "m2").under_core_ml == []
    found = anefw_emulate.precision(graph, {"x": failing[None]}, "m2")
    assert [one.layer for one in found.under_core_ml] == ["y"]
    assert found.outputs["y"] < 0.01


def test_a_compiled_program_gets_the_same_word(tmp_path):
    graph = anefw.load_model(saved(tmp_path / "m.onnx", [1, 4], ("y", "Softplus", ["x"], {})))
    program = anefw.compile_model(graph, "m4").program
    [failure] = anefw_emulate.precision(program, {"x": [[1, 10, 11, 12]]}).under_core_ml
    assert failure.count == 2


def test_safe_spellings_are_no_risk(tmp_path):
    nodes = [
        ("start", "Slice", ["x", "zero", "to", "axis"], {}),
        ("top", "ReduceMax", ["start"], {"axes": [1]}),
        ("z", "Sub", ["start", "top"], {}),
        ("e", "Exp", ["z"], {}),
        ("total", "ReduceSum", ["e", "axis"], {}),
        ("log", "Log", ["total"], {}),
        ("y", "Sub", ["z", "log"], {}),
    ]
    graph = anefw.load_model(saved(tmp_path / "m.onnx", [1, 32], *nodes, zero=[0], to=[16], axis=[1]))
    assert anefw.model_risks(graph) == []


def test_a_zoo_is_stored_and_asked_in_sql(tmp_path):
    zoo, db = tmp_path / "zoo", tmp_path / "kb.db"
    kernel = np.full((2, 1, 1, 15), 0.5, "f4")
    kernel[0, 0, 0, :3] = 0, 1e-9, -3
    saved(zoo / "wide.onnx", ["batch", 1, 1, "samples"], ("filter", "Conv", ["x", "w"], {}), w=kernel)
    saved(zoo / "App.app/Contents/Resources/odd.onnx", [4, 4], ("d", "Det", ["x"], {}))
    write(zoo / "broken.onnx", b"\xff" * 64)
    summary = anefw.analyze(zoo, db=db, options={"models": {"shapes": "samples=20000 other=3"}})
    assert [error.path for error in summary.errors] == [str(zoo / "broken.onnx")]
    assert rows(db, "SELECT inputs, layers, parameters, has_assumed_shapes FROM models ORDER BY layers") == [
        ("[]", None, None, 0),
        ('["x[1, 1, 1, 20000]"]', 1, 30, 1),
    ]
    assert rows(db, "SELECT name, operator, kind, output_shape FROM model_layers") == [
        ("filter", "Conv", "conv", "[1,2,1,19986]")
    ]
    assert rows(db, "SELECT form, minimum, maximum, zeros, lost_in_fp16 FROM model_weights") == [
        ("plain", -3, 0.5, 1, 1)
    ]
    # The limits are those of the guide: the M4 takes wider planes and kernels than the M1.
    risks = "SELECT risk, layer, limit_name, size, allowed FROM model_risks WHERE coalesce(chip, :chip) = :chip"
    unread = ("unread", "d", None, None, None)
    assert rows(db, risks, chip="h16") == [unread]
    assert set(rows(db, risks, chip="h13")) == {
        unread,
        ("limit", "filter", "kernel_width", 15, 13),
        ("limit", "filter", "width", 20000, 16384),
    }


def test_weights_beside_a_model_are_part_of_it(tmp_path):
    path, db = tmp_path / "m.onnx", tmp_path / "kb.db"
    for value in (2, 3):
        model = onnx.load(saved(path, [1, 600], ("y", "Mul", ["x", "w"], {}), w=np.full(600, value, "f4")))
        (tmp_path / "m.onnx.data").unlink(missing_ok=True)
        onnx.save(model, path, save_as_external_data=True, location="m.onnx.data")
        anefw.analyze(path, db=db)
        assert rows(db, "SELECT maximum FROM model_weights JOIN images USING (image) WHERE NOT gone") == [(value,)]


def test_verbs_compile_a_model_on_the_way(tmp_path):
    path = saved(tmp_path / "m.onnx", ["n", 8], ("act", "Relu", ["x"], {}))
    flags = ("-g", "m1", "--shape", "n=4")
    facts = json.loads(cli("info", path, *flags, "--format", "json").stdout)
    assert (facts["kind"], facts["tasks"], facts["tensors"][0]["shape"]) == ("model", 1, [4, 8])
    assert "act = relu(x)" in cli("explain", path, *flags, "--layers").output
    assert "act" in cli("profile", path, *flags, "--layers").output
    assert "needs -g" in cli("explain", path, code=2).output
    assert "--shape is for a model" in cli("info", write(tmp_path / "a.bin", b"1"), "--shape", "n=4", code=2).output


def test_info_says_when_it_finds_no_risk(tmp_path):
    safe = saved(tmp_path / "safe.onnx", [1, 8], ("act", "Relu", ["x"], {}))
    risky = saved(tmp_path / "risky.onnx", [1, 8], ("act", "Softplus", ["x"], {}))
    assert "no risk was found" in cli("info", safe).output
    assert "no risk" not in cli("info", risky).output


def test_a_lookup_belongs_on_the_host_and_has_no_limit_there():
    ids = placeholder("ids", (1, 4), "int32")
    embedded = replace(make_node("take", constant(np.ones((70000, 8), "f4")), ids, axis=0), name="embed")
    graph = Graph.of([ids], {"y": replace(make_node("tanh", embedded), name="act")})
    assert [(risk.layer, risk.risk) for risk in anefw.model_risks(graph)] == [("embed", "host")]
