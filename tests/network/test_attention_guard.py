"""`Where(IsNaN(p), 0, p)` gives 0 for a row that is masked throughout, as in onnxruntime."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx_helpers import compiled, emulated, in_onnxruntime

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows")
INPUTS = {"x": np.random.default_rng(0).normal(size=(2, 3, 3)), "keep": np.array([[0, 0, 0], [1, 0, 1], [1, 1, 1]])}
GUARD = "p = Softmax(s) bad = IsNaN(p) y = Where(bad, zero, p)"
MASK = "kept = Cast <to = 9> (keep) mask = Where(kept, zero, low)"


def model_of(body):
    inputs = "float[2, 3, 3] x, float[3, 3] keep" if "keep" in body else "float[2, 3, 3] x"
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> m ({inputs}) => (float[2, 3, 3] y) {{{body}}}')
    constants = {"zero": 0, "two": 2, "low": -np.inf, "fixed": np.where(INPUTS["keep"], 0, -np.inf)}
    model.graph.initializer.extend(numpy_helper.from_array(np.array(v, "f4"), name) for name, v in constants.items())
    return model


@pytest.mark.parametrize(
    "scores",
    [
        "s = Add(x, fixed)",
        f"{MASK} s = Add(x, mask)",
        f"{MASK} t = Add(x, mask) s = Div(t, two)",
        f"{MASK} turned = Transpose(mask) s = Add(turned, x)",
        "kept = Cast <to = 9> (keep) s = Where(kept, x, low)",
    ],
)
def test_masked_rows_are_as_in_onnxruntime(specs, scores):
    model = model_of(f"{scores} {GUARD}")
    (expected,) = in_onnxruntime(model, {one.name: INPUTS[one.name] for one in model.graph.input})
    assert emulated(compiled(specs, "m4", model), INPUTS)["y"][0] == pytest.approx(expected, abs=0.002)


def test_without_a_mask_the_guard_takes_no_task(specs):
    guarded, plain = (compiled(specs, "m4", model_of(body)) for body in (f"s = Identity(x) {GUARD}", "y = Softmax(x)"))
    assert len(guarded.tasks) == len(plain.tasks)
