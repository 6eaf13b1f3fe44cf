"""The table of operations. An entry holds all that anefw knows of one, but for the compiler's way to run it.

Its numpy reference gives its meaning. The reference's positional arguments are the operation's inputs, and its
keyword-only arguments are its parameters. The shape rule and the ONNX form take the same arguments.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from anefw.errors import UsageError

if TYPE_CHECKING:
    from anefw.graph.nodes import Node

Array = NDArray[Any]
Shape = tuple[int, ...]
InputAxes = list[int | None]
Limits = Iterable[tuple[str, int]]


class Emit(Protocol):
    """Adds an operator to an ONNX model, and returns the name of its result.

    An operand is a node, such a name, a float, an array, or a sequence of whole numbers.
    """

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str: ...

    def transposed(self, matrix: Node) -> str: ...


def never_joined(node: Node, axis: int) -> InputAxes:
    return []


def no_limits(node: Node) -> Limits:
    return ()


def tensor_limits(node: Node) -> Limits:
    """A task takes the first input and gives the result whole."""
    for shape in (node.inputs[0].shape, node.shape):
        yield from zip(("width", "height", "channels"), reversed(shape), strict=False)
        yield "batch", prod(shape[:-3])


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    shape: Callable[..., Shape]
    """From the inputs' shapes. It raises `UsageError` if they do not fit together."""
    reference: Callable[..., Array]
    onnx: Callable[..., str]
    """It takes an `Emit` first."""
    joins: Callable[[Node, int], InputAxes] = never_joined
    """How pieces that were cut along an axis of the result become one node again. For each input it gives the axis
    that follows that one, or None if every piece needs all of it. An empty list means that they cannot be joined."""
    limits: Callable[[Node], Limits] = tensor_limits
    """The sizes that a chip bounds, under the names of its `limits`."""
    task_kind: str = "elementwise"
    """The kind of task that runs it, as a chip's `probed` lists them."""

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.reference)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(key for key, item in self._signature.parameters.items() if item.kind is item.KEYWORD_ONLY)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(key for key in self._signature.parameters if key not in self.parameters)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The parameters that have no default."""
        signature = self._signature
        return tuple(name for name in self.parameters if signature.parameters[name].default is inspect.Parameter.empty)

    def bind(self, inputs: int, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """A value for each parameter: the one that is given, or its default."""
        try:
            bound = self._signature.bind(*range(inputs), **attributes)
        except TypeError as error:
            raise UsageError(f"{self.name}: {error}") from None
        bound.apply_defaults()
        return bound.kwargs


OPERATIONS: dict[str, Definition] = {}


def define(
    name: str, shape: Callable[..., Shape], reference: Callable[..., Array], onnx: str | Callable[..., str], **more: Any
) -> None:
    """`onnx` may be the name of the operator that does just the same."""
    form = (lambda emit, *inputs: emit(onnx, *inputs)) if isinstance(onnx, str) else onnx
    OPERATIONS[name] = Definition(name=name, shape=shape, reference=reference, onnx=form, **more)
