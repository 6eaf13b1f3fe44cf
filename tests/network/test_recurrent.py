"""ONNX's LSTM, against onnxruntime."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx_helpers import error, in_onnxruntime

import anefw
import anefw_emulate
from anefw_network.onnx.reader import read_model

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lstm(direction, operands, attributes=""):
    ways, random = 2 if direction == "bidirectional" else 1, np.random.default_rng(0)
    body = f'y, hidden, cell = LSTM<hidden_size=4, direction="{direction}"{attributes}>({operands})'
    header = '<ir_version: 9, opset_import: ["": 19]>'
    model = parser.parse_model(f"{header} m (float[3, 2, 5] x) => (y, hidden, cell) {{ {body} }}")
    shapes = {"w": (16, 5), "r": (16, 4), "b": (32,), "h": (2, 4), "c": (2, 4), "p": (12,)}
    for name, shape in shapes.items():
        model.graph.initializer.append(
            numpy_helper.from_array(random.normal(0, 0.5, (ways, *shape)).astype("f4"), name)
        )
    return model, {"x": random.normal(size=(3, 2, 5))}


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("operands", ["x, w, r", "x, w, r, b, , h, c, p"])
def test_an_lstm_agrees_with_onnxruntime(direction, operands):
    model, inputs = lstm(direction, operands)
    found = anefw_emulate.load(read_model(model, {}), "m1")(inputs)
    for name, wanted in zip(("y", "hidden", "cell"), in_onnxruntime(model, inputs), strict=True):
        assert found[name].shape == wanted.shape
        assert error(found[name], wanted) < 0.02


@pytest.mark.parametrize("attribute", ["clip=1.0", "layout=1", "input_forget=1"])
def test_other_forms_are_refused_by_name(attribute):
    with pytest.raises(anefw.UnsupportedError, match=attribute.partition("=")[0]):
        read_model(lstm("forward", "x, w, r", f", {attribute}")[0], {})
