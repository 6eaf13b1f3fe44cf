"""Say which part of the chip's arithmetic accounts for each wrong value of one stored node.

Each part can move a result only so far. A value that lies further off than all of them allow is unexplained.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod

import numpy as np

from anefw import isa
from anefw.graph import OPERATIONS, Array, Node, ancestors, evaluate_from, make_node
from anefw_emulate.program.numbers import ACCUMULATOR_LIMIT, FRACTION_BITS, INFINITY
from anefw_emulate.program.precision.errors import HUGE, LARGEST, ROUNDING, SMALLEST_NORMAL, SUBNORMAL_STEP, with_huge

_PRODUCT_LOSS = 2.0 ** (1 - FRACTION_BITS)
"""The largest product that the accumulator drops."""
_TABLE_ERROR = 0.02
"""The worst of the known tables. It is absolute where the function is within ±1, and relative beyond."""
_PRODUCTS = ("conv", "linear", "matmul")

Slack = Callable[[Node], Array | float]


class StoredStep:
    """The nodes between some stored values and the next, in exact arithmetic."""

    def __init__(self, node: Node, given: Mapping[Node, Array], operations: Sequence[isa.Operation]) -> None:
        self._given, self._operations = given, operations
        self._node = _without_activations(node, given)
        self._members = [one for one in ancestors([self._node], given) if one.inputs]
        self._sources = {source: with_huge(values) for source, values in given.items()}
        self._values = dict(self._sources)
        for member in ancestors([self._node], given):
            self._values[member] = evaluate_from(member, self._values)
        self.exact = self._values[self._node]

    def causes(self, on_chip: Array) -> Iterator[tuple[str, Array]]:
        """Each cause, with where it applies. A value gets the first that reaches far enough."""
        distance = abs(on_chip.astype(float).clip(-INFINITY, INFINITY) - self.exact.clip(-INFINITY, INFINITY))
        left = with_huge(on_chip) != self.exact
        for cause, applies in self._candidates(on_chip, distance):
            if (left & applies).any():
                yield cause, left & applies
            left = left & ~applies

    def _candidates(self, on_chip: Array, distance: Array) -> Iterator[tuple[str, Array]]:
        clipped = {source: values.astype(float).clip(-INFINITY, INFINITY) for source, values in self._given.items()}
        if any(np.isinf(values).any() for values in self._given.values()):
            yield "received infinity", evaluate_from(self._node, clipped) != self.exact
        yield "overflow", np.isinf(on_chip) & (abs(self.exact) >= LARGEST * (1 - ROUNDING))
        yield "ill conditioning", ~np.isfinite(self.exact)
        reach = self._reach(lambda member: ROUNDING * abs(self._values[member]))
        yield "rounding", distance <= reach
        reach = reach + self._reach(lambda _: SUBNORMAL_STEP)
        yield "underflow", distance <= reach
        has_table = any(one.neural and one.neural.activation == "table" for one in self._operations)
        table_reach = self._reach(self._table_slack) if has_table else 0
        yield "overflow", self._overflows(on_chip, reach + table_reach)
        accumulator_reach = self._reach(self._accumulator_slack)
        applies = distance <= reach + table_reach + accumulator_reach
        # With both at work, the one that can do more is named.
        yield "table", applies & (table_reach > accumulator_reach)
        yield "dropped products", applies
        if any(one.planar and one.function == "add" for one in self._operations):  # Partial sums are stored.
            yield "cancellation", distance <= reach + self._reach(lambda member: ROUNDING * self._magnitude(member))
        yield "unexplained", np.array(True)

    def _with(self, member: Node, values: Array) -> Array:
        return values if member is self._node else evaluate_from(self._node, {**self._sources, member: values})

    def _reach(self, slack: Slack) -> Array:
        """How far the result can move if each member is off by its slack."""
        total = np.zeros(self._node.shape)
        for member in self._members:
            if np.any(own := slack(member)):
                moves = (abs(self._with(member, self._values[member] + step) - self.exact) for step in (own, -own))
                total += np.nan_to_num(np.fmax(*moves), posinf=HUGE)
        return total

    def _table_slack(self, member: Node) -> Array | float:
        if not _may_be_table(member):
            return 0.0
        size = np.maximum(abs(self._values[member]), 1)
        # A table by exponents has no knots below the normal numbers.
        is_off_table = abs(self._values[member.inputs[0]]) < SMALLEST_NORMAL
        return np.where(is_off_table & (size > 1), HUGE, _TABLE_ERROR * size)

    def _accumulator_slack(self, member: Node) -> float:
        if member.op not in _PRODUCTS:
            return 0.0
        taps = prod(member.inputs[1].shape[1:]) if member.op == "conv" else member.inputs[0].shape[-1]
        return float(taps * _PRODUCT_LOSS * abs(member.attributes["scale"]))

    def _magnitude(self, member: Node) -> Array:
        """What a product's terms add up to without their signs. No partial sum is larger."""
        if member.op not in _PRODUCTS:
            return np.zeros(())
        operands = (abs(self._values[source].astype(float)) for source in member.inputs)
        return np.asarray(abs(OPERATIONS[member.op].reference(*operands, **member.attributes)))

    def _overflows(self, on_chip: Array, reach: Array) -> Array:
        """Where a sum may have become infinite on the way, and the result is what would come of that."""
        found = np.zeros(self._node.shape, bool)
        result = on_chip.astype(float).clip(-INFINITY, INFINITY)
        for member in (member for member in self._members if member.op in _PRODUCTS):
            limit = min(ACCUMULATOR_LIMIT * abs(member.attributes["scale"]), LARGEST) * (1 - ROUNDING)
            at_risk = self._magnitude(member) >= limit
            if not at_risk.any():
                continue
            for infinity in (HUGE, -HUGE):
                spoilt = np.nan_to_num(self._with(member, np.where(at_risk, infinity, self._values[member])))
                is_like = abs(result - spoilt.clip(-INFINITY, INFINITY)) <= _TABLE_ERROR
                found |= (is_like | np.isinf(on_chip)) & (abs(spoilt - self.exact) > reach)
        return found


def _may_be_table(node: Node) -> bool:
    return node.op in isa.FUNCTIONS or node.op in ("gelu_tanh", "tanh_gate", "leaky_relu", "clip", "lookup")


def _without_activations(node: Node, given: Mapping[Node, Array]) -> Node:
    """The same node, with each product's activation as a node of its own."""
    new: dict[Node, Node] = {}
    for old in ancestors([node], given):
        member = old.changed(*(new.get(source, source) for source in old.inputs)) if old.inputs else old
        activation = member.attributes.get("activation") if member.op in _PRODUCTS else None
        new[old] = make_node(activation, member.changed(activation=None)) if activation else member
    return new[node]
