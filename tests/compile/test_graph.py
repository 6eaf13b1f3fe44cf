"""The table of operations, and what reads it."""

import numpy as np
import pytest

import anefw
from anefw.graph import OPERATIONS, Graph, constant, make_node, placeholder, probe_graph, zero_weights


def test_a_graph_is_evaluated_and_rewritten():
    x = placeholder("x", (1, 1, 2, 3))
    y = make_node("conv", make_node("sub", x, constant(2.0)), constant(np.ones((1, 1, 1, 2))), activation="relu")
    graph, inputs = Graph.of([x], {"y": y}), {"x": np.arange(6)}
    assert y.shape == (1, 1, 2, 2) and graph.evaluate(inputs)["y"].ravel().tolist() == [0, 0, 3, 5]
    added = graph.rewrite(lambda _, node: make_node("add", *node.inputs) if node.op == "sub" else node)
    assert added.evaluate(inputs)["y"].ravel().tolist() == [5, 7, 11, 13]


def test_a_probe_takes_its_operations_parameters():
    parameters = {"op": "conv", "c": 4, "h": 9, "w": 8, "cout": 6, "kh": 3, "stride": 2, "groups": 2, "pad": "same"}
    y = probe_graph(parameters, zero_weights).outputs["y"]
    assert (y.shape, y.inputs[1].shape, y.attributes["pad"]) == ((1, 6, 5, 4), (6, 2, 3, 1), (1, 0, 1, 0))
    assert "groups" in OPERATIONS["conv"].parameters
    with pytest.raises(anefw.UsageError, match="add takes no groups"):
        probe_graph({"op": "add", "groups": 2}, zero_weights)
