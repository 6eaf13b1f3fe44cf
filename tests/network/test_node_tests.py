"""The onnx package's own tests of single operators: each passes, or is refused and listed in refused_node_tests.txt."""

from copy import deepcopy
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator
from onnx_helpers import GENERATIONS, compiled, emulated, error

import anefw
from anefw.graph import Host
from anefw_network.onnx import indexing
from anefw_network.onnx.operators import OPERATORS
from anefw_network.onnx.reader import read_model

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.xdist_group("node_tests")]
TOLERANCE = 0.01
TAKE_SETTINGS = ("Resize", "Upsample", "Pad", "Dropout", "STFT", "QuantizeLinear", "DequantizeLinear")
"""Their later inputs are settings, even where they are floats."""
ON_HOST = indexing.OPERATORS.keys() - {"Div", "Trilu"}
LISTED = (Path(__file__).parent / "refused_node_tests.txt").read_text().splitlines()
REFUSED = {line for line in LISTED if line and not line.startswith("#")}


@pytest.fixture(scope="module")
def cases():
    """Those of one node, whose inputs and outputs are arrays of numbers or booleans."""
    found = []
    for case in collect_testcases():
        if case.model and len(case.model.graph.node) == 1:
            arrays = chain(*case.data_sets[0])
            if all(isinstance(one, np.ndarray | np.generic) and one.dtype.kind in "fiub" for one in arrays):
                found.append(case)
    return found


def with_constants(case, is_constant):
    """The model, and the inputs that are left."""
    model, feeds = deepcopy(case.model), {}
    for position, (described, array) in enumerate(zip(model.graph.input, case.data_sets[0][0], strict=False)):
        if is_constant(position, array):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), described.name))
        else:
            feeds[described.name] = np.asarray(array)
    return model, feeds


def is_right(model, found, expected, tolerance=TOLERANCE):
    """Whole numbers must be exact."""
    pairs = [(found[output.name], array) for output, array in zip(model.graph.output, expected, strict=True)]
    return all(
        np.array_equal(one.reshape(array.shape), array, equal_nan=True)
        or (array.dtype.kind == "f" and error(one, array) <= tolerance)
        for one, array in pairs
    )


@pytest.mark.parametrize(
    "generation", [GENERATIONS[0], *(pytest.param(other, marks=pytest.mark.slow) for other in GENERATIONS[1:])]
)
def test_node_tests_pass_or_are_listed_as_refused(specs, cases, generation):
    """Those with inputs of up to four axes. Shapes, axes and the like become constants."""
    tried, refused, wrong = set(), set(), []
    for case in cases:
        operator, (inputs, expected) = case.model.graph.node[0].op_type, case.data_sets[0]
        if operator not in OPERATORS.keys() - ON_HOST or any(
            array.ndim > 4 or not array.size for array in (*inputs, *expected)
        ):
            continue
        tried.add(case.name)
        has_settings = operator in TAKE_SETTINGS
        model, feeds = with_constants(
            case, lambda at, array, only=has_settings: at and (only or array.dtype.kind != "f")
        )
        try:
            found = emulated(compiled(specs, generation, model), feeds)
        except anefw.UnsupportedError:
            refused.add(case.name)
            continue
        # The chip sees its inputs in fp16, where 10001 is 10000.
        rounded = {name: array.astype("f2").astype(array.dtype) for name, array in feeds.items()}
        if not (
            is_right(model, found, expected) or is_right(model, found, ReferenceEvaluator(model).run(None, rounded))
        ):
            wrong.append(case.name)
    print(f"{generation}: {len(tried - refused)} of {len(tried)} pass")
    assert not wrong and len(tried) > 400
    assert sorted(refused) == sorted(REFUSED & tried)


def test_node_tests_of_the_hosts_operators_pass(cases):
    tried, refused = 0, []
    for case in (case for case in cases if case.model.graph.node[0].op_type in (*indexing.OPERATORS, "Gather")):
        has_settings = case.model.graph.node[0].op_type in ("CumSum", "TopK", "Trilu")
        model, feeds = with_constants(case, lambda at, _, only=has_settings: at and only)
        try:
            graph = read_model(model, {})
        except anefw.UnsupportedError:
            refused.append(case.name)
            continue
        found = Host(before=graph, after=graph).prepare(feeds)
        assert is_right(model, found, case.data_sets[0][1], 1e-3), case.name
        tried += 1
    assert tried > 80 and all("scatternd_" in name or "zero" in name or "range_" in name for name in refused)


@pytest.mark.slow
def test_node_tests_of_any_operator_are_folded_rightly_or_refused(cases):
    folded, wrong = 0, []
    for case in cases:
        model, _ = with_constants(case, lambda *_: True)
        try:
            found = read_model(model, {}).evaluate({})
        except anefw.UnsupportedError:
            continue
        folded += 1
        if not is_right(model, found, case.data_sets[0][1], 1e-3):
            wrong.append(case.name)
    assert not wrong and folded > 0.8 * len(cases)
