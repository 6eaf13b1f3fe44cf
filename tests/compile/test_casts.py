"""No number is cast to fp16 in silence, by the command or by the builder."""

import re

import numpy as np
import pytest

import anefw
from anefw_compile import Builder
from helpers import cli, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def ones_but(index, value, shape=(40, 64)):
    weights = np.ones(shape)
    weights[index] = value
    return weights


@pytest.fixture
def builder(environment):
    return Builder("h13", environment)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("multiply", [1e-8], "1e-08, in a scalar, becomes 0:"),
        ("subtract", [1e-7], "1e-07, in a scalar, becomes 1.19e-07"),
        ("maximum", [-1e-9], "-1e-09, in a scalar, becomes -0"),
        ("divide", [1e9], "1e-09, in the reciprocal of 1000000000.0, becomes 0"),
        ("linear", [ones_but((2, 5), np.nan)], "nan, in the weights at [2, 5], is not a finite number"),
        ("linear", [np.ones((2, 64)), [0, -np.inf]], "-inf, in the biases at [1]"),
        ("linear", [ones_but(3, 1e-8)], "1e-08, in the weights at [3, 0], becomes 0"),
        ("linear", [ones_but(3, 1e-7)], "(64 of 2560 values)"),
        ("conv", [np.full((2, 1, 1, 1), 1e-10, np.float32)], "1e-10, in the weights at [0, 0, 0, 0]"),
    ],
)
def test_the_builder_warns_once_and_names_the_value(builder, method, arguments, message):
    with pytest.warns(RuntimeWarning, match=re.escape(message)) as caught:
        getattr(builder, method)(builder.input("x", [64]), *arguments)
    assert len(caught) == 1


@pytest.mark.parametrize(("values", "message"), [([1, np.nan], "nan"), ([1, 1e-12], "1e-12")])
def test_constants_are_checked_too(builder, values, message):
    with pytest.warns(RuntimeWarning, match=message):
        builder.constant(values)


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("add", 65520.0, "65520.0, in a scalar, is past"),
        ("add", float("nan"), "not nan"),
        ("divide", float("inf"), "not inf"),
        ("divide", 1e-8, "in the reciprocal of 1e-08, is past"),
        ("divide", 0, "by zero"),
        ("linear", ones_but((1, 1), -1e6), "-1000000.0, in the weights, is past"),
    ],
)
def test_overflow_is_refused(builder, method, argument, message):
    with pytest.raises(anefw.UsageError, match=re.escape(message)):
        getattr(builder, method)(builder.input("x", [64]), argument)


def test_plain_rounding_gives_no_warning(builder):
    x = builder.multiply(builder.input("x", [64]), 0.1)
    x = builder.add(builder.add(x, 2.0**-24), builder.constant([0, -np.inf] * 32))
    program = builder.build(y=builder.linear(x, ones_but((0, 0), 1e-9), np.zeros(40, int)))
    assert len(program.tasks) == 5


def test_the_builder_warns_of_an_operation_that_no_sample_shows(environment):
    builder = Builder("h18", environment)
    with pytest.warns(RuntimeWarning, match="no sample shows a conv for h18"):
        builder.conv(builder.input("x", [8, 8]), np.ones((1, 1, 3, 3)))


def test_the_command_prints_the_warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("nan.npy", ones_but((2, 5), np.nan))
    write(tmp_path / "plan.yaml", "probes:\n- {name: tiny, parameters: {op: mul, c: 8, value: 0.00000001}}\n")
    for arguments, line in {
        "mul --shape 8 --scalar 1e-8 -o a.td": "warning: 1e-08, in a scalar, becomes 0",
        "matmul --rows 1 --weights nan.npy -o b.td": "warning: nan, in the weights at [2, 5]",
        "plan.yaml -o out": "warning: tiny: 1e-08, in a scalar",
    }.items():
        assert cli("compile", *arguments.split(), "-g", "m1").stderr.startswith(line)
