"""Joining the pieces into which a compiler split a layer."""

import pytest

from anefw.graph import placeholder
from anefw.graph.recovery.joins import Joins
from anefw.graph.recovery.values import Values


@pytest.mark.parametrize(("means", "is_one_layer"), [(6, True), (2, False)])
def test_pieces_join_unless_each_broadcasts_a_value_of_its_own(means, is_one_layer):
    values, x, mean = Values(), placeholder("x", (1, 6)), placeholder("mean", (1, means))

    def half(node, number):
        size = node.shape[1] // 2
        return values.make("slice", node, ranges=((0, 1, 1), (number * size, (number + 1) * size, 1)))

    joined = Joins(values).join([values.make("sub", half(x, number), half(mean, number)) for number in (0, 1)])
    assert joined == ((values.make("sub", x, mean), 1) if is_one_layer else None)


def test_pieces_whose_inputs_differ_in_rank_are_not_joined():
    values, x, row = Values(), placeholder("x", (2, 3)), placeholder("row", (3,))
    assert Joins(values).join([values.make("add", x, x), values.make("add", x, row)]) is None
