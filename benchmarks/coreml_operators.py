"""Run coremltools' own tests of MIL's operators against anefw's reader, compiler and emulator.

    python benchmarks/coreml_operators.py [CASES_OF_EACH_TEST [SEED [CHIP [pytest's options]]]]

Their `run_compare_builder` still builds and converts each model, and anefw then runs it in Core ML's place. The tests
are heavily parametrised, so each gives a seeded sample of its cases. It needs `coremltools`, `pytest` and `torch`.
"""

import gc
import inspect
import os
import random
import sys
import tempfile
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw_network.coreml.files import open_model
from anefw_network.coreml.operators import OPERATORS

SUPPORTED = {*OPERATORS, "read_state", "write_state"}
LEAST_PASSING = 0.85
LARGEST_ERROR = 0.02
"""The project's own bound, on the root mean square. coremltools' bound for fp16 is far wider, and holds as well."""
PASSES, REFUSED, WRONG, OTHER_OPERATOR = "passes", "refused by name", "wrong", "has another operator"


class Suite:
    """A plugin for pytest."""

    def __init__(self, cases: int, seed: int, generation: str) -> None:
        self.cases, self.seed, self.generation = cases, seed, generation
        self.verdicts: dict[str, tuple[str, str]] = {}
        self.collected = 0
        self.test = ""

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Only tests that run a model are drawn. The others are about coremltools alone."""
        by_function = defaultdict(list)
        for item in items:
            by_function[item.cls, item.function].append(item)
        groups = [group for (_, test), group in by_function.items() if "run_compare_builder" in inspect.getsource(test)]
        self.collected = sum(map(len, groups))
        generator = random.Random(self.seed)
        items[:] = [one for group in groups for one in generator.sample(group, min(self.cases, len(group)))]
        gc.freeze()  # Each conversion collects garbage, which would walk all of these objects again.

    def pytest_runtest_makereport(self, call: Any) -> None:
        """A test may ask for more than its outputs, such as an error. One that then asks Core ML itself needs a Mac."""
        failure = call.excinfo
        if failure is None or failure.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
            return
        if self.verdicts.get(self.test) == (PASSES, "") and "only supported on macOS" not in failure.exconly():
            self.verdicts[self.test] = WRONG, failure.exconly()

    def pytest_runtest_logfinish(self) -> None:
        verdict, cause = self.verdicts.get(self.test, (PASSES, ""))
        if verdict in (REFUSED, WRONG):
            print(f"\n{verdict}: {self.test}\n    {cause}", flush=True)

    def pytest_runtest_setup(self, item: Any) -> None:
        import torch

        self.test = item.nodeid
        seed = zlib.crc32(self.test.encode())
        np.random.seed(seed)
        torch.manual_seed(seed)

    def compare(self, original: Any, *arguments: Any, **options: Any) -> Any:
        """A test that compares several models gets the verdict of the first that does not pass."""
        bound = inspect.signature(original).bind(*arguments, **options)
        bound.apply_defaults()
        given = bound.arguments
        model = original(**{**given, "frontend_only": True})
        if not given["frontend_only"] and given["expected_outputs"] is not None and model.is_package:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                model.save(path := f"{folder}/model.mlpackage")
                if self.verdicts.get(self.test, (PASSES,))[0] == PASSES:
                    self.verdicts[self.test] = self.verdict(Path(path), given)
        return model

    def verdict(self, path: Path, given: Mapping[str, Any]) -> tuple[str, str]:
        inputs = {name: np.asarray(values) for name, values in given["input_values"].items()}
        expected = given["expected_outputs"]
        expected = expected if isinstance(expected, list) else [expected]
        each_call = expected if (given["pred_iters"] or 1) > 1 else [expected]
        try:
            function = open_model(path)[0].function(None)
            if others := {statement.operator for statement in function.statements} - SUPPORTED:
                return OTHER_OPERATOR, min(others)
            calls = [dict(zip(function.outputs, one, strict=True)) for one in each_call]
            shapes = {name: inputs[name].shape for name, kind in function.inputs.items() if kind.fixed_shape is None}
            graph = anefw.load_model(path, shapes=shapes)
            # Core ML casts what it is given to the model's types, too.
            taken = {
                node.name: inputs[node.name].reshape(node.shape).astype(node.dtype if node.is_whole else float)
                for node in graph.inputs
                if node.name not in graph.state
            }
            # The reader is checked by itself too, so that a refusal by the compiler hides no wrong translation.
            if not graph.state and (fault := difference(graph.evaluate(taken), calls[0], given)):
                return WRONG, f"as it is read, {fault}"
            runner = anefw_emulate.load(graph, self.generation)
            faults = [difference(runner(taken), wanted, given) for wanted in calls]
        except anefw.AnefwError as error:
            return REFUSED, error.message
        except Exception as error:
            return WRONG, repr(error)
        return next(((WRONG, fault) for fault in faults if fault), (PASSES, ""))


def difference(outputs: Mapping[str, Any], expected: Mapping[str, Any], given: Mapping[str, Any]) -> str | None:
    for name, values in expected.items():
        found, true = np.atleast_1d(np.asarray(outputs[name], float), np.asarray(values, float))
        if found.shape != true.shape:
            return f"{name} has the shape {found.shape}, not {true.shape}"
        if not np.allclose(found, true, max(100 * given["rtol"], 0.05), max(100 * given["atol"], 0.5), equal_nan=True):
            return f"{name} is past coremltools' tolerance for fp16"
        finite = np.isfinite(true)
        error, size = np.linalg.norm((found - true)[finite]), np.linalg.norm(true[finite])
        if error > LARGEST_ERROR * size:
            return f"{name} has an error of {error:.3g} in {size:.3g}"
    return None


def main(cases: str = "4", seed: str = "0", generation: str = "m1", *options: str) -> bool:
    os.environ["PYMIL_TEST_TARGETS"] = "mlprogram"
    from coremltools.converters.mil.mil.ops.tests import testing_utils

    suite = Suite(int(cases), int(seed), generation)
    testing_utils.run_compare_builder = partial(suite.compare, testing_utils.run_compare_builder)
    folder = str(Path(testing_utils.__file__).parent)
    quiet = ["-p", "no:cacheprovider", "-qq", "--tb=no", "--no-summary", "-W", "ignore"]
    pytest.main([folder, "--rootdir", folder, "-c", os.devnull, *quiet, *options], plugins=[suite])
    others = Counter(cause for verdict, cause in suite.verdicts.values() if verdict == OTHER_OPERATOR)
    counts = Counter(verdict for verdict, _ in suite.verdicts.values() if verdict != OTHER_OPERATOR)
    print(f"\nOf {suite.collected} cases, {len(suite.verdicts)} were drawn and ran a model.")
    print(f"{others.total()} have another operator: {', '.join(sorted(others))}.")
    share = counts[PASSES] / counts.total()
    print(f"Of the other {counts.total()}, {counts[PASSES]} pass ({share:.1%}), {counts[REFUSED]} are refused by name")
    print(f"and {counts[WRONG]} are wrong.")
    return share >= LEAST_PASSING and not counts[WRONG]


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
