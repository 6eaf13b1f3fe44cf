"""The `operations` view against what the compiler was asked for."""

import numpy as np
import pytest

import anefw
from anefw_compile import Builder, save
from helpers import rows

COLUMNS = "batch, groups, in_c, out_c, pad_top, pad_bottom, pad_left, pad_right, bias"


@pytest.mark.parametrize(
    ("shape", "build", "expected"),
    [
        ((2, 64, 8, 8), lambda b, x: b.add(x, x), (2, 1, 64, 64, 0, 0, 0, 0, 0)),
        ((3, 64, 8, 8), lambda b, x: b.add(x, 0.5), (3, 1, 64, 64, 0, 0, 0, 0, 1)),
        ((2, 64, 8, 8), lambda b, x: b.activation(x, "relu"), (2, 1, 64, 64, 0, 0, 0, 0, 0)),
        ((1, 64, 8, 8), lambda b, x: b.conv(x, np.ones((32, 16, 3, 5)), groups=4), (1, 4, 64, 32, 1, 1, 2, 2, 0)),
        (
            (1, 8, 8, 8),
            lambda b, x: b.conv(x, np.ones((8, 1, 1, 1)), np.ones(8), groups=8),
            (1, 8, 8, 8, 0, 0, 0, 0, 1),
        ),
        ((1, 4, 8, 9), lambda b, x: b.conv(x, np.ones((4, 4, 3, 3)), stride=2), (1, 1, 4, 4, 0, 1, 1, 1, 0)),
    ],
)
def test_batch_groups_padding_and_bias(tmp_path, environment, shape, build, expected):
    builder = Builder("h16", environment)
    save(builder.build(y=build(builder, builder.input("x", shape))), tmp_path / "in.td", environment=environment)
    anefw.analyze(tmp_path / "in.td", db=tmp_path / "kb.db", only=["decode"], jobs=1)
    assert rows(tmp_path / "kb.db", f"SELECT {COLUMNS} FROM operations") == [expected]
