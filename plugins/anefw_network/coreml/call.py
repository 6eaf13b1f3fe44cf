"""One statement of a function, with its operands, and the record of what its translation has used."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from anefw import UnsupportedError, UsageError
from anefw.graph import Array, Node, Shape, is_known
from anefw_network.coreml.program import MilType
from anefw_network.translating import Value, as_node

_REQUIRED: Any = object()


class MilCall:
    """`check_used` refuses whatever nothing has asked for."""

    def __init__(
        self,
        operands: Mapping[str, Sequence[Value]],
        elements: Mapping[str, str],
        result_types: Sequence[MilType],
        release: int,
    ) -> None:
        self.elements = elements
        """The element type of each parameter's first operand."""
        self.result_types = result_types
        self.release = release
        self._operands = operands
        self._used: set[str] = set()

    @property
    def x(self) -> Node:
        return self.tensor("x")

    @property
    def rank(self) -> int:
        return len(self.value("x").shape)

    def has(self, name: str) -> bool:
        return name in self._operands

    def values(self, name: str) -> Sequence[Value]:
        if not self._operands.get(name):
            raise UsageError(f"its {name} is missing")
        self._used.add(name)
        return self._operands[name]

    def value(self, name: str) -> Value:
        first, *others = self.values(name)
        if others:
            raise UsageError(f"its {name} is several tensors, and must be one")
        return first

    def tensor(self, name: str, default: Array | float | None = None) -> Node:
        return as_node(self.value(name) if self.has(name) or default is None else np.asarray(default))

    def tensors(self, *names: str) -> list[Node]:
        """Those of them that are given."""
        return [self.tensor(name) for name in names if self.has(name)]

    def array(self, name: str) -> Array:
        if not isinstance(value := self.value(name), Node):
            return value
        if not is_known(value):
            raise UnsupportedError(f"its {name} must be a constant")
        return value.value

    def setting(self, name: str, default: Any = _REQUIRED) -> Any:
        """One number, truth value or string."""
        return self.array(name).item() if self.has(name) or default is _REQUIRED else default

    def listed(self, name: str, default: Any = _REQUIRED) -> list[Any]:
        return list(self.array(name).ravel().tolist() if self.has(name) or default is _REQUIRED else default)

    def choice(self, name: str, *options: Any) -> Any:
        """The first option is the default."""
        if (value := self.setting(name, options[0])) not in options:
            raise UnsupportedError(f"its {name} is {value!r}, which the compiler does not have")
        return value

    def flag(self, name: str) -> bool:
        return bool(self.choice(name, False, True))

    def axis(self, default: int = _REQUIRED, rank: int | None = None) -> int:
        return int(range(self.rank if rank is None else rank)[self.setting("axis", default)])

    def axes(self) -> Shape:
        """By default, all."""
        every = range(self.rank)
        return tuple(sorted({every[axis] for axis in self.listed("axes", every)}))

    def ignore(self, *names: str) -> None:
        """Say that these parameters do not change the result."""
        self._used.update(names)

    def check_used(self) -> None:
        if unused := sorted(self._operands.keys() - self._used):
            raise UnsupportedError(f"the compiler does not know what its {unused[0]} does")


Translate = Callable[[MilCall], Value | Sequence[Value]]
