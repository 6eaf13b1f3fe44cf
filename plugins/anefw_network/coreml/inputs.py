"""The shape and the type of a graph's input, from the model and from what the user gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from anefw import ShapeError, UnsupportedError, UsageError
from anefw.graph import Node, Shape, placeholder
from anefw_network.coreml.elements import find_element
from anefw_network.coreml.program import Flexibility, MilType, Statement
from anefw_network.translating import node_type

OTHER_SIZES = "*"
"""In `shapes`, it stands for every size that is left open."""
_MOST_CHOICES_SHOWN = 8
_NARROW_INTEGERS = {"int8", "uint8", "int16", "uint16"}
_MOST_VALUES = 1 << 32


def graph_type(kind: MilType) -> str:
    """As `Node.dtype` has it."""
    return node_type(np.dtype(find_element(kind.element).dtype), "fp16")


def narrowed(name: str, kind: MilType, statements: Sequence[Statement], outputs: Sequence[str]) -> MilType:
    """An input of whole numbers that is only cast to a narrower type is taken to be of that type.

    Core ML takes integers as int32, so that is how a model spells an input of another width.
    """
    readers = [one for one in statements if name in one.reads]
    elements = {result.element for one in readers for result in one.results.values()}
    is_only_cast = name not in outputs and all(one.operator == "cast" for one in readers)
    if kind.element == "int32" and is_only_cast and len(elements) == 1 and elements <= _NARROW_INTEGERS:
        return replace(kind, element=elements.pop())
    return kind


def make_input(name: str, kind: MilType, flexibility: Flexibility | None, shapes: Mapping[str, Sequence[int]]) -> Node:
    """A flexible input has the model's default shape, unless another is given."""
    try:
        dtype = graph_type(kind)
    except UnsupportedError:
        raise UnsupportedError(f"the input {name!r} is no tensor of real numbers or booleans") from None
    flexibility = flexibility or Flexibility()
    if name in shapes:
        shape = tuple(shapes[name])
        if allowed := _refusing(shape, kind, flexibility):
            raise UsageError(f"the input {name!r} is {allowed}, and cannot be {spelled(shape)}")
    elif kind.fixed_shape is not None:
        shape = kind.fixed_shape
    elif flexibility.default and kind.admits(flexibility.default):
        shape = flexibility.default
    elif OTHER_SIZES in shapes and kind.shape is not None:
        shape = tuple(shapes[OTHER_SIZES][0] if size is None else size for size in kind.shape)
    else:
        raise ShapeError(f"the input {name!r} has no fixed shape; give --shape {name}={spelled(kind.shape)} in numbers")
    if min(shape, default=1) < 1:
        raise UnsupportedError(f"the input {name!r} is empty")
    if prod(shape) > _MOST_VALUES:
        raise UnsupportedError(f"the input {name!r} is {spelled(shape)}, which is too large to compile")
    return placeholder(name, shape, dtype)


def spelled(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "N,C,H,W"
    return ",".join("?" if size is None else str(size) for size in shape) or "a scalar"


def _refusing(shape: Shape, kind: MilType, flexibility: Flexibility) -> str | None:
    """The shapes that are allowed, in words, if this is none of them."""
    choices, ranges = flexibility.choices, flexibility.ranges
    if choices and shape not in choices:
        more = len(choices) - _MOST_CHOICES_SHOWN
        return " or ".join([*map(spelled, choices[:_MOST_CHOICES_SHOWN]), *([f"{more} more"] if more > 0 else [])])
    if not kind.admits(shape):
        return spelled(kind.shape)
    if any(size < least or 0 <= largest < size for size, (least, largest) in zip(shape, ranges, strict=False)):
        return ",".join(_spelled_range(least, largest) for least, largest in ranges)
    return None


def _spelled_range(least: int, largest: int) -> str:
    if least == largest:
        return str(least)
    return f"{least}.." if largest < 0 else f"{least}..{largest}"
