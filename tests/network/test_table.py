"""Every operation of the table agrees with onnxruntime, through its own ONNX form."""

import numpy as np
import onnx
import pytest
from onnx_helpers import in_onnxruntime

import anefw
from anefw.graph import COMPARISONS, OPERATIONS, Graph, constant, make_node, placeholder
from anefw.graph.mil_forms import MIL_FORMS
from anefw.isa.functions import FUNCTIONS
from anefw_network.coreml import CoreML
from anefw_network.onnx.writer import to_onnx

SHAPE = (2, 4, 5, 6)
WINDOW = {"kernel": (3, 2), "stride": (2, 1), "pad": (1, 0, 1, 1)}
WINDOWS = (
    WINDOW,
    WINDOW | {"dilation": (2, 3)},
    {"kernel": (3, 3), "stride": (3, 2), "pad": (1, 1, 1, 0), "ceil_mode": True},
    {"kernel": (2, 3), "stride": (2, 2), "ceil_mode": True},
    {"kernel": (9, 9), "stride": (9, 9), "ceil_mode": True},
)
# An operation's other inputs or their shapes, and its attributes. One that is not listed takes neither.
CASES = {
    **{op: [([(4, 1, 6)], {})] for op in ("add", "sub", "mul", "div", "min", "max", "add_relu")},
    **{f"reduce_{name}": [([], {"axes": (1, 3)})] for name in ("sum", "mean", "max", "min")},
    **{op: [([(4, 1, 6)], {})] for op in (*COMPARISONS, "not_equal")},
    "attention": [
        ([(2, 2, 3, 6), (2, 2, 3, 7), (5, 3)], {"scale": 0.4, "softcap": 2.0}),
        ([(2, 4, 3, 6)] * 2, {"scale": 0.4}),
    ],
    "einsum": [([(6, 4, 3)], {"equation": "bhtd,dhk->kbt"})],
    "conv_transpose": [
        ([(4, 3, 3, 2), (6,)], {"groups": 2, "stride": (2, 3), "pad": (1, 0, 2, -1), "dilation": (1, 2)}),
    ],
    "scaled_add": [([(6,)], {"pre_scale": -0.3})],
    "quantise": [([np.array([0.5, 0.25] * 3), np.array(3.0)], {"low": -8, "high": 7})],
    "scaled_mul": [([(6,)], {"scale": 0.25})],
    "leaky_relu": [([], {"slope": 0.3})],
    "clip": [([], {"low": -0.5, "high": 1.0})],
    "select": [([(5, 6), (6,)], {})],
    "linear": [([(3, 6), (3,)], {"scale": 0.5, "activation": name}) for name in (None, "silu", "gelu")],
    "conv": [
        ([(6, 2, 3, 2), (6,)], {"groups": 2, "stride": (2, 1), "pad": (1, 0, 2, 1), "activation": "relu"}),
        ([(3, 4, 2, 3)], {"dilation": (3, 2)}),
    ],
    "matmul": [([(4, 6, 3)], {"pre_scale": 16.0, "scale": 0.5})],
    "max_pool": [([], window) for window in WINDOWS],
    "average_pool": [([], window | {"counts_padding": counts}) for window in WINDOWS for counts in (True, False)],
    "pad": [
        ([], {"before": (0, 1, 2, 0), "after": (0, 0, 3, 1), "mode": mode, "value": 0.5})
        for mode in ("constant", "reflect", "edge", "wrap")
    ],
    "batch_norm": [([(4,)] * 4, {"epsilon": 5.0})],
    "elu": [([], {}), ([], {"alpha": 0.3})],
    "upsample": [([], {"factor": (2, 3), "mode": mode}) for mode in ("nearest", "bilinear")],
    "softmax": [([], {"axis": axis}) for axis in (1, -1)],
    "layer_norm": [([(6,), (6,)], {"axes": (3,), "epsilon": 0.1}), ([(4, 1, 1)], {"axes": (1,)})],
    "rms_norm": [([(6,), (6,)], {"axes": (3,), "epsilon": 0.1, "is_relative": relative}) for relative in (True, False)],
    "planar_reduce": [
        ([], {"reduction": "max", "axes": (2,), "scale": 2.0}),
        ([(2, 4, 5, 1)], {"reduction": "sum", "axes": (3,), "squared": True, "epsilon": 0.5, "activation": "rsqrt"}),
    ],
    "reshape": [([], {"shape": (8, 30)})],
    "transpose": [([], {"order": (2, 0, 3, 1)})],
    "slice": [([], {"ranges": ((0, 2, 1), (1, 4, 2), (4, -1, -2), (0, 6, 1))})],
    "concat": [([(2, 4, 3, 6)], {"axis": 2})],
    "broadcast": [([], {"shape": (3, 2, 4, 5, 6)})],
    **{op: [([], {"axis": 2})] for op in ("cumsum", "argmax", "argmin", "argsort")},
    **{op: [([(6,)], {})] for op in ("mod", "pow")},
    "take": [([np.array([[4, 0], [-1, 2]])], {"axis": 2})],
    "take_along": [([np.arange(96).reshape(2, 4, 2, 6) % 7 - 2], {"axis": 2})],
    "take_nd": [([np.array([[1, 3], [0, -1], [1, 0]])], {})],
    "put_nd": [([np.array([[1, 3], [0, -1]]), (2, 5, 6)], {})],
    "gather": [([], {"indices": np.array([[7, 0], [239, 7]])})],
}
NOT_ALL_IN_MIL = ("max_pool", "average_pool", "pad", "conv_transpose")
"""MIL lacks some of their settings."""


def examples(op):
    """Graphs of one node, each with an input."""
    random = np.random.default_rng(0)
    x, values = placeholder("x", SHAPE), (2 * random.normal(size=SHAPE)).astype("f4")
    values[..., ::4] = np.round(values[..., ::4]) / 2  # Zeros, whole numbers and ties.
    for shapes, attributes in CASES.get(op, [([], {})]):
        others = [random.normal(size=one).astype("f4") if isinstance(one, tuple) else one for one in shapes]
        if op == "lookup":
            others = [np.arange(-9, 9, 0.5), random.normal(size=36)]
        yield Graph.of([x], {"y": make_node(op, x, *map(constant, others), **attributes)}), values


@pytest.mark.parametrize("op", OPERATIONS)
def test_an_operation_agrees_with_onnxruntime(op):
    for graph, values in examples(op):
        model = to_onnx(graph, op)
        onnx.checker.check_model(model, full_check=True)
        with np.errstate(all="ignore"):
            found = graph.evaluate({"x": values})["y"]
        (expected,) = in_onnxruntime(model, {"x": values})
        assert found.shape == expected.shape == graph.outputs["y"].shape
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("op", sorted({*MIL_FORMS, *FUNCTIONS} & OPERATIONS.keys()))
def test_an_operation_comes_back_from_mil_text_or_is_refused(op, tmp_path):
    for graph, values in examples(op):
        try:
            files = CoreML().files(graph, tmp_path / "m.mil", name=op, layer_names={})
        except anefw.UnsupportedError:
            assert op in NOT_ALL_IN_MIL
            continue
        for path, content in files.items():
            path.write_bytes(content)
        with np.errstate(all="ignore"):
            found, expected = (
                one.evaluate({"x": values})["y"] for one in (anefw.load_model(tmp_path / "m.mil"), graph)
            )
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, rtol=5e-3, atol=5e-3)
