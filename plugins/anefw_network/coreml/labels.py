"""Give the nodes that one statement became their layer's name, and their types."""

from collections.abc import Sequence
from dataclasses import replace

from anefw.graph import COMPARISONS, Node, ancestors, is_known
from anefw_network.translating import Value

_FRACTIONAL = ("div", "reduce_mean")
"""They may give fractions from whole numbers."""


def labelled(results: Sequence[tuple[Value, str]], operands: Sequence[Node], name: str) -> list[Value]:
    """Each result comes with its `Node.dtype`."""
    declared = {result: dtype for result, dtype in results if isinstance(result, Node)}
    new = {operand: operand for operand in operands}
    for node in ancestors([one for one in declared if one not in new], set(new)):
        inputs = tuple(new[source] for source in node.inputs)
        dtype = declared.get(node) or _inner_type(node.op, inputs)
        new[node] = replace(node, inputs=inputs, name=name, dtype=dtype) if inputs else node
    return [new[result] if isinstance(result, Node) else result for result, _ in results]


def _inner_type(op: str, inputs: Sequence[Node]) -> str:
    """A step stays in whole numbers if all that it reads are such."""
    if op in COMPARISONS or op == "not_equal":
        return "bool"
    values = inputs[1:] if op == "select" else inputs
    if op in _FRACTIONAL or not values or not all(one.is_whole for one in values):
        return "fp16"
    types = {one.dtype for one in values if not is_known(one)}
    return types.pop() if len(types) == 1 else "int32"
