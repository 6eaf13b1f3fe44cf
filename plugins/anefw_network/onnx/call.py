"""One node of a model, with its inputs as far as they are known, and the record of what its translation has used."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from onnx import defs, helper

from anefw import UnsupportedError, UsageError
from anefw.graph import Array, Node, reshaped
from anefw_network.translating import Value, as_node

OWN_DOMAINS = ("", "ai.onnx")


@cache
def find_schema(operator: str, opset: int) -> Any:
    """The operator as that opset defines it, or None."""
    try:
        return defs.get_schema(operator, opset)
    except defs.SchemaError:
        return None


@cache
def _defaults(operator: str, opset: int) -> dict[str, Any]:
    attributes = find_schema(operator, opset).attributes.items()
    return {name: _value_of(one.default_value) for name, one in attributes if one.default_value.type}


def _value_of(attribute: Any) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class Call:
    """Defaults are those of the model's own opset. `check_used` refuses whatever nothing has asked for."""

    def __init__(self, node: Any, inputs: Sequence[Value | None], opset: int) -> None:
        self.node, self.opset = node, opset
        self.schema = find_schema(node.op_type, opset)
        if self.schema is None:
            raise UsageError(f"opset {opset} has no such operator")
        self._inputs = list(inputs)
        self._given = {one.name: _value_of(one) for one in node.attribute}
        self._defaults = _defaults(node.op_type, opset)
        self._used: set[str | int] = {"consumed_inputs"}  # A hint about memory, in opset 1.
        self._check_form()
        self._align()

    @property
    def x(self) -> Node:
        return self.tensor(0)

    def has(self, position: int) -> bool:
        return position < len(self._inputs) and self._inputs[position] is not None

    def value(self, position: int) -> Value:
        value = self._inputs[position]
        if value is None:
            raise UsageError(f"its input {position} is missing")
        self._used.add(position)
        return value

    def values(self) -> list[Value | None]:
        return [self.value(position) if self.has(position) else None for position in range(len(self._inputs))]

    def tensor(self, position: int) -> Node:
        return as_node(self.value(position))

    def tensors(self, first: int = 0) -> list[Node]:
        return [self.tensor(position) for position in range(first, len(self._inputs)) if self.has(position)]

    def array(self, position: int) -> Array:
        if isinstance(value := self.value(position), Node):
            raise UnsupportedError(f"its input {self.node.input[position]!r} must be a constant")
        return value

    def is_given(self, name: str) -> bool:
        return name in self._given

    def setting(self, name: str, default: Any = None, position: int | None = None) -> Any:
        """An attribute, or the input that has taken its place in later versions of the operator."""
        if position is not None and self.has(position):
            return self.array(position).tolist()
        self._used.add(name)
        return self._given.get(name, self._defaults.get(name, default))

    def settings(self) -> dict[str, Any]:
        """Those that nothing has asked for yet, with the defaults."""
        return {name: self.setting(name) for name in self._defaults | self._given if name not in self._used}

    def choice(self, name: str, *options: Any) -> Any:
        """The first option holds where the operator's version has no such attribute."""
        if (value := self.setting(name, options[0])) not in options:
            raise UnsupportedError(f"its {name} is {value!r}, which the compiler does not have")
        return value

    def flag(self, name: str) -> bool:
        return bool(self.choice(name, 0, 1))

    def axis(self, default: int = 0) -> int:
        return int(range(len(self.value(0).shape))[self.setting("axis", default)])

    def ignore(self, *names_and_positions: str | int) -> None:
        """Say that these attributes and inputs do not change the result."""
        self._used.update(names_and_positions)

    def check_used(self) -> None:
        for name, value in self._given.items():
            if name not in self._used and value != self._defaults.get(name):
                raise UnsupportedError(f"the compiler does not know what its attribute {name} does")
        for position, name in enumerate(self.node.input):
            if name and position not in self._used:
                raise UnsupportedError(f"the compiler does not know what its input {name!r} does")

    def _check_form(self) -> None:
        declared = self.schema.attributes
        for one in self.node.attribute:
            if one.name not in declared or one.type != int(declared[one.name].type):
                raise UsageError(f"in opset {self.opset} it has no attribute {one.name} of that type")
        if missing := [
            name for name, one in declared.items() if one.required and name not in {*self._given, *self._used}
        ]:
            raise UsageError(f"its attribute {missing[0]} is missing")
        if not self.schema.min_input <= len(self._inputs) <= self.schema.max_input:
            raise UsageError(f"in opset {self.opset} it cannot have {len(self._inputs)} inputs")

    def _align(self) -> None:
        """Before opset 7, `axis` says where the second operand's axes begin among the first's."""
        if "broadcast" not in self._defaults:
            return
        if self.flag("broadcast") and (axis := self.setting("axis")) is not None:
            first, second = self.value(0), self.value(1)
            shape = (*second.shape, *(1,) * (len(first.shape[axis:]) - len(second.shape)))
            self._inputs[1] = reshaped(second, shape) if isinstance(second, Node) else second.reshape(shape)
