"""A plugin's format of models works wherever ONNX does."""

import numpy as np
import onnx
import pytest

import anefw
import anefw_emulate
from helpers import cli

PLUGIN = """
import anefw
from anefw.graph import Graph, make_node, placeholder

class Chain(anefw.ModelFormat):
    format, suffixes = "chain", (".chain",)

    def read(self, path, *, shapes, inputs, outputs):
        x = y = placeholder("x", shapes["x"])
        for op in path.read_text().split():
            y = make_node(op, y, name=op)
        return Graph.of([x], {"y": y})

    def write(self, graph, *, name, layer_names):
        return " ".join(node.op for node in graph.nodes if node in layer_names).encode()

anefw_model_formats = anefw.hookimpl(lambda: [Chain()])
"""


def test_a_plugin_adds_a_format_in_and_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "chain.py").write_text(PLUGIN)
    (tmp_path / "m.chain").write_text("relu")
    cli("compile", "m.chain", "-g", "m1", "-o", "p.hwx", "--shape", "x=1,2", "--plugin-dir", "plugins")
    found = anefw_emulate.run(anefw.load_program("p.hwx"), {"x": np.array([[[[-1.0, 2.0]]]])})
    assert found["y"].ravel().tolist() == [0, 2]
    for name in ("back.chain", "back.other"):
        cli("decompile", "p.hwx", "-o", name, "--plugin-dir", "plugins")
    assert (tmp_path / "back.chain").read_text() == "relu"
    assert "Relu" in [node.op_type for node in onnx.load("back.other").graph.node]


def test_a_format_without_functions_says_so():
    with pytest.raises(anefw.UsageError, match="the format onnx has no functions"):
        anefw.load_model("m.onnx", function="main")


def test_a_suffix_of_no_format_is_refused():
    with pytest.raises(anefw.UsageError, match=r"m\.pt: the name of a model ends in \.onnx"):
        anefw.load_model("m.pt")
