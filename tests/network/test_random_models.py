"""Each random model is right, or is refused, or `precision` names the cause. See random_checks.py."""

from collections import Counter

import pytest
from onnx_helpers import GENERATIONS, compiled
from random_checks import check, newest_opset
from random_models import random_model

import anefw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_random_models_are_right_or_explained(specs, first):
    verdicts = Counter(check(seed, specs).partition(":")[0] for seed in range(first, first + 40))
    # Inputs of 1e3 overflow some models on any compiler. Explanations must not become the rule.
    assert verdicts["right"] >= 34, verdicts


@pytest.mark.parametrize("generation", GENERATIONS)
def test_no_random_model_is_refused_by_the_verifier(specs, generation):
    """Seeds 23 and 64 have tasks whose result a slice leaves out, which is no hazard."""
    for seed in (*range(24), 64):
        try:
            compiled(specs, generation, random_model(seed, newest_opset())[0])
        except anefw.UnsupportedError as error:
            assert "verifier" not in error.message, seed


def test_a_division_by_a_guard_that_vanishes_has_a_cause(specs):
    """Its true result, 1e12, must not be mistaken for the chip's infinity."""
    assert check(304545, specs).startswith("constants")
