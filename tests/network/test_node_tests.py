"""The onnx package's own tests of single operators: each passes, or is refused by name."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator
from onnx_helpers import GENERATIONS, compiled, emulated, error

import anefw
from anefw_network.onnx.operators import OPERATORS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
TOLERANCE = 0.01
TAKE_SETTINGS = ("Resize", "Pad", "Dropout")
"""Their later inputs are settings, even where they are floats."""


@pytest.fixture(scope="module")
def cases():
    """Those with float inputs of up to four axes. Shapes, axes and the like become constants."""
    found = []
    for case in collect_testcases():
        if (
            not case.model
            or len(nodes := case.model.graph.node) != 1
            or nodes[0].op_type not in OPERATORS.keys() - {"Cast"}
        ):
            continue
        (inputs, outputs), operator, graph = case.data_sets[0], nodes[0].op_type, case.model.graph
        if not all(isinstance(a, np.ndarray | np.generic) for a in (*inputs, *outputs)):
            continue
        if (inputs[0].dtype.kind != "f" and operator != "Where") or outputs[0].dtype.kind != "f":
            continue
        if any(array.ndim > 4 for array in inputs):
            continue
        feeds = {}
        for position, (described, array) in enumerate(zip(graph.input, inputs, strict=False)):
            if position and (array.dtype.kind != "f" or operator in TAKE_SETTINGS):
                graph.initializer.append(numpy_helper.from_array(np.asarray(array), described.name))
            else:
                feeds[described.name] = np.asarray(array)
        found.append((case, feeds))
    return found


def worst(model, found, expected):
    return max(error(found[output.name], array) for output, array in zip(model.graph.output, expected, strict=True))


@pytest.mark.parametrize("generation", GENERATIONS)
def test_node_tests_pass_or_are_refused(specs, cases, generation):
    passed, wrong = 0, []
    for case, feeds in cases:
        try:
            found = emulated(compiled(specs, generation, case.model), feeds)
        except anefw.AnefwError as refusal:
            assert any(name in str(refusal) for name in (case.model.graph.node[0].op_type, *map(repr, feeds)))
            continue
        if worst(case.model, found, case.data_sets[0][1]) <= TOLERANCE:
            passed += 1
            continue
        # The chip sees its inputs in fp16, where 10001 is 10000. Such a test is neither passed nor wrong.
        rounded = {name: array.astype("f2").astype(array.dtype) for name, array in feeds.items()}
        if not worst(case.model, found, ReferenceEvaluator(case.model).run(None, rounded)) <= TOLERANCE:
            wrong.append(case.name)
    print(f"{generation}: {passed} of {len(cases)} pass")
    assert not wrong and passed >= 0.85 * len(cases) > 300
