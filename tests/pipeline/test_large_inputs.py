"""The mechanisms that keep a large input's memory down. benchmarks/scale.py measures the whole."""

import hashlib
import tracemalloc

import numpy as np
import psutil
import pytest

import anefw
from anefw_compile import Builder
from anefw_emulate.program.survey import survey_constants


def test_a_mapped_file_does_not_stay_resident_once_it_is_hashed(tmp_path):
    size = (64 << 20) + 5
    with (tmp_path / "large").open("wb") as file:
        file.truncate(size)
    expected = hashlib.sha256(bytes(size)).hexdigest()
    source = anefw.load(tmp_path / "large").source
    before = psutil.Process().memory_info().rss
    assert source.sha256 == expected
    assert psutil.Process().memory_info().rss - before < size / 4


def test_the_statistics_of_a_layer_take_one_copy_of_it():
    builder = Builder("h13")
    weights = np.random.default_rng(0).standard_normal((2048, 2048), np.float32).astype(np.float16)
    program = builder.build(y=builder.linear(builder.input("x", (1, 2048)), weights))
    tracemalloc.start()
    try:
        (found,) = survey_constants(program, budget=10**9)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * weights.nbytes
    exact = weights.astype(float)
    assert (found.minimum, found.maximum) == (exact.min(), exact.max())
    assert (found.mean, found.deviation) == pytest.approx((exact.mean(), exact.std()))
