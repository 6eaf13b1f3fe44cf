"""Strided indices, held against numpy."""

import random
import tracemalloc
from math import prod

import numpy as np

from anefw.graph import decompile
from anefw.graph.recovery import indices
from anefw.graph.recovery.indices import Strided, counting, listed, strided
from anefw_compile import Builder


def random_view(choose: random.Random, array: indices.Indices, expected: indices.Listed) -> tuple[indices.Indices, ...]:
    shape = expected.shape
    match choose.choice(("transpose", "slice", "reshape", "broadcast")):
        case "transpose":
            order = choose.sample(range(len(shape)), len(shape))
            return array.transpose(order), expected.transpose(order)
        case "slice":
            key = tuple(slice(choose.randrange(size // 3 + 1), None, choose.choice((1, 1, 2))) for size in shape)
            return array[key], expected[key]
        case "reshape":
            rows = choose.choice([size for size in range(1, 9) if expected.size % size == 0])
            return array.reshape((rows, 1, -1)), expected.reshape((rows, 1, -1))
    wider = tuple(3 if size == 1 else size for size in shape)
    return indices.broadcast(array, wider), np.broadcast_to(expected, wider)


def test_views_of_views_are_numpys() -> None:
    choose, still_strided = random.Random(0), 0
    for _ in range(400):
        shape = tuple(choose.choice((1, 2, 3, 4, 6)) for _ in range(4))
        array, expected = counting(shape), np.arange(prod(shape)).reshape(shape)
        for _ in range(4):
            array, expected = random_view(choose, array, expected)
            assert np.array_equal(listed(array), expected)
        assert indices.has_repeats(array) == indices.has_repeats(expected)
        assert indices.as_range(array) == indices.as_range(expected)
        assert indices.equal(*indices.collapsed(array), *indices.collapsed(expected))
        if isinstance(array, Strided):
            assert indices.as_strided(expected) == array
            still_strided += 1
    assert 200 < still_strided < 400


def test_a_view_is_found_only_in_a_table_that_holds_all_of_it() -> None:
    choose, found = random.Random(0), 0
    for _ in range(2000):
        table, wanted = (
            strided(choose.randrange(start), choose.choices(sizes, k=2), choose.choices((0, 1, 2, 4, 8), k=2))
            for start, sizes in ((2, (3, 4, 8)), (6, (1, 2, 3)))
        )
        if positions := indices.find(wanted, table):
            assert np.array_equal(listed(table).take(listed(positions)), listed(wanted))
            found += 1
    assert found > 100


def test_the_layers_of_a_video_frame_take_no_memory_for_its_values() -> None:
    builder = Builder("m1")
    x = builder.input("x", (1, 64, 1080, 1920))
    program = builder.build(y=builder.add(x, builder.input("z", x.shape)))
    tracemalloc.start()
    (layer,) = decompile(program).layers
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert layer.output_shape == x.shape
    assert peak < 1 << 20
