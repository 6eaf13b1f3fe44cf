"""One node of a model, with its inputs as far as they are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from anefw import UnsupportedError
from anefw.graph import Node, constant

Value: TypeAlias = Node | NDArray[Any]


@dataclass(frozen=True)
class Call:
    node: Any
    inputs: Sequence[Value | None]
    attributes: dict[str, Any]
    opset: int

    @property
    def x(self) -> Node:
        return self.tensor(0)

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def tensor(self, position: int) -> Node:
        value = self.inputs[position]
        assert value is not None
        return as_node(value)

    def tensors(self, first: int = 0) -> list[Node]:
        return [self.tensor(position) for position in range(first, len(self.inputs)) if self.has(position)]

    def array(self, position: int) -> NDArray[Any]:
        value = self.inputs[position]
        if not isinstance(value, np.ndarray):
            raise UnsupportedError(f"its input {self.node.input[position]!r} must be a constant")
        return value

    def setting(self, name: str, default: Any = None, position: int | None = None) -> Any:
        """An attribute, or the input that has taken its place in later versions of the operator."""
        if position is not None and self.has(position):
            return self.array(position).tolist()
        value = self.attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def axis(self, default: int, rank: int | None = None) -> int:
        return int(range(rank or len(self.x.shape))[self.setting("axis", default)])


def as_node(value: Value) -> Node:
    if isinstance(value, Node):
        return value
    if not value.size:
        raise UnsupportedError("a tensor is empty")
    return constant(value.astype(np.float32))


def evaluate(node: Any, inputs: Sequence[Any], opset: int) -> list[NDArray[Any]]:
    """By onnx's own reference."""
    given = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    described = [
        [helper.make_empty_tensor_value_info(name) for name in names] for names in (given, filter(None, node.output))
    ]
    model = helper.make_model(
        helper.make_graph([node], "node", *described), opset_imports=[helper.make_opsetid("", opset)]
    )
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(model).run(None, given)]
    except Exception as error:  # Each operator raises its own.
        raise UnsupportedError(f"onnx cannot compute it: {str(error).partition(chr(10))[0]}") from None
