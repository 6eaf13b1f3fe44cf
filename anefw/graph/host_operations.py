"""The operations of the table that no chip has. The compiler leaves them to the host; see `anefw.graph.host`.

Whole-number arithmetic needs no others: a front end uses `add`, `div`, `trunc` and the rest, and gives the nodes
their `dtype`. A negative index counts from the end.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from anefw.errors import UsageError
from anefw.graph.network_operations import reduced_shape
from anefw.graph.operations import broadcast_shape
from anefw.graph.table import Array, Emit, Shape, define, no_limits

if TYPE_CHECKING:
    from anefw.graph.nodes import Node

HOST_ONLY = frozenset(
    {"take", "take_along", "take_nd", "put_nd", "cumsum", "argmax", "argmin", "argsort"}
    | {"floor", "round_to_even", "mod", "pow"}
)

_ONNX_FLOAT, _ONNX_INT64 = 1, 7


def _places(indices: Array, size: int) -> Array:
    if (outside := indices[~((indices >= -size) & (indices < size))]).size:
        raise UsageError(f"the index {outside[0]:.0f} lies outside an axis of {size}")
    return indices.astype(np.int64)


def _coordinates(indices: Array, sizes: Shape) -> tuple[Array, ...]:
    return tuple(_places(indices[..., axis], sizes[axis]) for axis in range(indices.shape[-1]))


def _same_shape(x: Shape, *, axis: int, **_: Any) -> Shape:
    reduced_shape(x, axes=(axis,))
    return x


def _take_shape(x: Shape, indices: Shape, *, axis: int) -> Shape:
    reduced_shape(x, axes=(axis,))
    return (*x[:axis], *indices, *x[axis + 1 :])


def _take_along_shape(x: Shape, indices: Shape, *, axis: int) -> Shape:
    if reduced_shape(x, axes=(axis,)) != reduced_shape(indices, axes=(axis,)):
        raise UsageError(f"indices of shape {indices} do not fit shape {x} along axis {axis}")
    return indices


def _take_nd_shape(x: Shape, indices: Shape) -> Shape:
    if not indices or indices[-1] > len(x):
        raise UsageError(f"indices of shape {indices} do not fit shape {x}")
    return (*indices[:-1], *x[indices[-1] :])


def _put_nd_shape(x: Shape, indices: Shape, updates: Shape) -> Shape:
    if updates != _take_nd_shape(x, indices):
        raise UsageError(f"updates of shape {updates} do not fit indices of shape {indices} into shape {x}")
    return x


def _put_nd(x: Array, indices: Array, updates: Array) -> Array:
    result = x.copy()
    result[_coordinates(indices, x.shape)] = updates
    return result


def _indexed_in_onnx(operator: str) -> Callable[..., str]:
    return lambda emit, x, indices, *more, **axis: emit(
        operator, x, emit("Cast", indices, to=_ONNX_INT64), *more, **axis
    )


def _define_search(name: str, operator: str) -> None:
    """It keeps its axis, with a size of 1. The first of equal values wins."""
    _define(
        name,
        lambda x, *, axis: reduced_shape(x, axes=(axis,)),
        lambda x, *, axis: getattr(x, name)(axis, keepdims=True),
        lambda emit, x, axis: emit("Cast", emit(operator, x, axis=axis), to=_ONNX_FLOAT),
    )


def _argsort_in_onnx(emit: Emit, x: Node, *, axis: int) -> str:
    """A value's rank is the number of values that come before it. The order lists the places by rank."""
    size = x.shape[axis]
    places = np.arange(size, dtype=np.float32).reshape(size, *(1,) * (len(x.shape) - axis - 1))
    own, other = emit("Unsqueeze", x, [axis + 1]), emit("Unsqueeze", x, [axis])
    wins_tie = emit("And", emit("Equal", other, own), places < places[:, None])
    ranks = emit("ReduceSum", emit("Cast", emit("Or", emit("Less", other, own), wins_tie), to=_ONNX_INT64), [axis + 1])
    return emit("ScatterElements", x, emit("Squeeze", ranks, [axis + 1]), emit("Expand", places, x.shape), axis=axis)


_define: Callable[..., None] = partial(define, limits=no_limits)

_define(
    "take",
    _take_shape,
    lambda x, indices, *, axis: x.take(_places(indices, x.shape[axis]), axis),
    _indexed_in_onnx("Gather"),
)
_define(
    "take_along",
    _take_along_shape,
    lambda x, indices, *, axis: np.take_along_axis(x, _places(indices, x.shape[axis]), axis),
    _indexed_in_onnx("GatherElements"),
)
# The last axis of the indices holds coordinates for the first axes of x.
_define("take_nd", _take_nd_shape, lambda x, indices: x[_coordinates(indices, x.shape)], _indexed_in_onnx("GatherND"))
_define("put_nd", _put_nd_shape, _put_nd, _indexed_in_onnx("ScatterND"))
_define(
    "cumsum",
    _same_shape,
    lambda x, *, axis: x.cumsum(axis),
    lambda emit, x, axis: emit("CumSum", x, np.array(axis, np.int64)),
)
_define_search("argmax", "ArgMax")
_define_search("argmin", "ArgMin")
# From the least value up. Equal values keep their order.
_define("argsort", _same_shape, lambda x, *, axis: x.argsort(axis, kind="stable"), _argsort_in_onnx)
_define("floor", broadcast_shape, lambda x: np.floor(x), "Floor")
_define("round_to_even", broadcast_shape, lambda x: np.rint(x), "Round")
_define("pow", broadcast_shape, lambda x, z: x**z, "Pow")
# The remainder has the sign of the divisor.
_define(
    "mod",
    broadcast_shape,
    lambda x, z: x % z,
    lambda emit, x, z: emit("Sub", x, emit("Mul", emit("Floor", emit("Div", x, z)), z)),
)
