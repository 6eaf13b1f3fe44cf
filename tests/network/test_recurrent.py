"""ONNX's recurrent layers, against onnxruntime."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx_helpers import error, in_onnxruntime

import anefw
import anefw_emulate
from anefw_network.onnx.reader import read_model

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def layer(operator, direction, operands, attributes="", length=3):
    ways, random = 2 if direction == "bidirectional" else 1, np.random.default_rng(0)
    outputs = "y, hidden, cell" if operator == "LSTM" else "y, hidden"
    body = f'{outputs} = {operator}<hidden_size=4, direction="{direction}"{attributes}>({operands})'
    header = '<ir_version: 9, opset_import: ["": 19]>'
    model = parser.parse_model(f"{header} m (float[3, 2, 5] x) => ({outputs}) {{ {body} }}")
    rows = 4 * GATES[operator]
    shapes = {"w": (rows, 5), "r": (rows, 4), "b": (2 * rows,), "h": (2, 4), "c": (2, 4), "p": (12,)}
    arrays = {name: random.normal(0, 0.5, (ways, *shape)).astype("f4") for name, shape in shapes.items()}
    for name, array in (arrays | {"lengths": np.array([3, length], "i4")}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model, {"x": random.normal(size=(3, 2, 5))}


def check(model, inputs):
    found = anefw_emulate.load(read_model(model, {}), "m1")(inputs)
    for output, wanted in zip(model.graph.output, in_onnxruntime(model, inputs), strict=True):
        assert found[output.name].shape == wanted.shape
        assert error(found[output.name], wanted) < 0.02


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("operator", "operands", "attributes"),
    [
        ("LSTM", "x, w, r", ""),
        ("LSTM", "x, w, r, b, lengths, h, c, p", ""),
        ("GRU", "x, w, r", ""),
        ("GRU", "x, w, r, b, , h", ""),
        ("GRU", "x, w, r, b, , h", ", linear_before_reset=1"),
        ("RNN", "x, w, r, b, , h", ""),
    ],
)
def test_a_layer_agrees_with_onnxruntime(direction, operator, operands, attributes):
    check(*layer(operator, direction, operands, attributes))


@pytest.mark.parametrize(
    ("operator", "names"), [("RNN", '"Relu", "Tanh"'), ("GRU", '"Sigmoid", "Tanh", "Sigmoid", "Relu"')]
)
def test_each_direction_has_its_own_activations(operator, names):
    check(*layer(operator, "bidirectional", "x, w, r, b", f", activations=[{names}]"))


@pytest.mark.parametrize("attribute", ["clip=1.0", "layout=1", "input_forget=1", 'activations=["Elu", "Elu", "Elu"]'])
def test_other_forms_are_refused_by_name(attribute):
    with pytest.raises(anefw.UnsupportedError, match=attribute.partition("=")[0]):
        read_model(layer("LSTM", "forward", "x, w, r", f", {attribute}")[0], {})


def test_a_shorter_sequence_is_refused():
    with pytest.raises(anefw.UnsupportedError, match="sequence_lens"):
        read_model(layer("GRU", "forward", "x, w, r, b, lengths", length=2)[0], {})
