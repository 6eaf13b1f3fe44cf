"""Apple's programs as networks, against their known answers and the keys of their layers."""

import json
import runpy
from types import SimpleNamespace

import onnx
import pytest
import yaml
from onnx_helpers import decompiled, error, in_onnxruntime

import anefw
from anefw.graph import decompile
from helpers import PROGRAMS, cli, rows

KEYS = ("resnet50_h13", "resnet50_h16", "mobilenet_chain6_c128_28x28_h16", "transformer_block_d256_s64_h14")


@pytest.mark.parametrize("generation", ["h13", "h14", "h15", "h16"])
def test_each_program_with_an_answer_gives_it_in_onnxruntime(shared, environment, generation):
    answers = SimpleNamespace(**runpy.run_path(str(shared / "tools" / "expected.py")))
    folder, wrong, checked = shared / "field" / "programs" / generation, [], 0
    for entry in yaml.safe_load((folder / "manifest.yaml").read_text())["images"]:
        if answers.why_uncheckable(entry):
            continue
        inputs = answers.inputs_for(entry)
        (expected,) = answers.expected(entry, folder, inputs).values()
        (found,) = in_onnxruntime(
            decompiled(anefw.load_program(folder / entry["file"], environment=environment)), inputs
        )
        checked += 1
        if not error(found, expected) <= answers.tolerance(entry):
            wrong.append(entry["parameters"]["op"])
    # The manifests' selects contradict their bytes. The M2's takes its branches in the other order, as was measured on
    # the chip, and the M1's tables both test for zero.
    assert checked and set(wrong) <= {"select"}


@pytest.mark.parametrize("name", KEYS)
def test_layers_match_the_key_with_their_edges(shared, environment, name):
    folder = shared / "field" / "programs"
    key = json.loads((folder / "keys" / f"{name}.layers.json").read_text())
    layers = decompile(anefw.load_program(folder / key["program"], environment=environment), with_weights=False).layers
    by_tasks = {layer.tasks: layer for layer in layers}
    assert len(layers) == len(key["layers"])
    ours = {entry["name"]: by_tasks[tuple(task["index"] for task in entry["tasks"])] for entry in key["layers"]}
    for entry in key["layers"]:
        layer = ours[entry["name"]]
        assert (layer.kind, layer.activation) == (entry["kind"], entry.get("activation"))
        assert sorted(layer.inputs) == sorted(ours[one].name if one in ours else one for one in entry["inputs"])
        assert list(layer.output_shape) == entry["out_shape"]
        if "kernel" in entry:
            attributes = layer.main.attributes
            assert (list(layer.kernel), list(attributes["stride"])) == (entry["kernel"], entry["stride"])
            assert list(attributes["pad"]) == [entry["pad"][side] for side in ("top", "left", "bottom", "right")]
            assert attributes.get("groups", 1) == entry.get("groups", 1)


def test_a_transformer_block_uses_the_operators_of_onnx(shared, tmp_path):
    cli("decompile", shared / "field/programs/h14/transformer_block_d256_s64_seeded.td", "-o", tmp_path / "m.onnx")
    operators = [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node]
    assert (operators.count("LayerNormalization"), operators.count("Softmax")) == (2, 1)


def test_a_program_without_weights_gives_its_structure(shared, tmp_path):
    cli("decompile", shared / "field/programs/h13/resnet50_1x3x224x224.td", "-o", tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(model, full_check=True)
    operators = [node.op_type for node in model.graph.node]
    assert (operators.count("MaxPool"), operators.count("Add")) == (1, 16)
    assert operators.count("Conv") >= 53


def test_the_view_has_the_layers(tmp_path):
    anefw.analyze(PROGRAMS / "gated_conv.hwx", db=tmp_path / "kb.db")
    assert ("conv",) in rows(tmp_path / "kb.db", "SELECT kind FROM layers")
    assert "conv" in cli("explain", PROGRAMS / "gated_conv.hwx", "--layers").output
