"""ONNX's operators that index, search or round. The compiler leaves most of them to the host."""

from collections.abc import Callable
from functools import partial

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Node, Shape, constant, is_known, make_node, picked, reshaped, scalar_of, sliced
from anefw_network.compositions import as_index, backwards, ceiling, running_sum, sorting_order, taken_by_coordinates
from anefw_network.onnx.call import Call
from anefw_network.translating import VARYING_SIZE, as_node


def _gather_elements(call: Call) -> Node:
    """The indices may be shorter than the data along the other axes too."""
    (x, indices), axis = call.tensors(), call.axis()
    for other, size in enumerate(indices.shape):
        if other != axis:
            x = picked(x, other, range(size))
    return make_node("take_along", x, indices, axis=axis)


def _gather_nd(call: Call) -> Node:
    return taken_by_coordinates(call.x, call.tensor(1), call.setting("batch_dims", 0))


def _scatter_nd(call: Call) -> Node:
    call.choice("reduction", "none")
    return make_node("put_nd", *call.tensors())


def _cumsum(call: Call) -> Node:
    axis = range(len(call.x.shape))[call.array(1).item()]
    return running_sum(call.x, axis, is_reversed=call.flag("reverse"), is_exclusive=call.flag("exclusive"))


def _search(op: str, call: Call) -> Node:
    x = call.x
    axis = call.axis()
    if call.flag("select_last_index"):
        from_end = as_index(make_node(op, backwards(x, axis), axis=axis))
        places = as_index(make_node("sub", x.shape[axis] - 1, from_end))
    else:
        places = as_index(make_node(op, x, axis=axis))
    shape: Shape = places.shape if call.flag("keepdims") else x.shape[:axis] + x.shape[axis + 1 :]
    return as_index(reshaped(places, shape))


def _top_k(call: Call) -> list[Node]:
    call.ignore("sorted")
    x = call.x
    axis = call.axis(-1)
    (count,) = np.ravel(call.setting("k", position=1)).tolist()
    places = as_index(sliced(sorting_order(x, axis, is_falling=call.choice("largest", 1, 0)), axis, 0, count))
    return [make_node("take_along", x, places, axis=axis), places]


def _triangle(call: Call) -> Node:
    keep = np.triu if call.flag("upper") else np.tril
    kept = keep(np.ones(call.x.shape[-2:], np.float32), call.array(1).item() if call.has(1) else 0)
    return make_node("select", constant(kept, "bool"), call.x, 0)


def _div(call: Call) -> Node:
    quotient = make_node("div", *call.tensors())
    return make_node("trunc", quotient) if call.x.is_whole else quotient


def _mod(call: Call) -> Node:
    """With `fmod`, the remainder has the sign of the dividend."""
    x, divisor = call.tensors()
    if call.flag("fmod"):
        return make_node("mul", make_node("sign", x), make_node("mod", make_node("abs", x), make_node("abs", divisor)))
    return make_node("mod", x, divisor)


def _range(call: Call) -> Node:
    """Its length must not depend on the inputs, as that of the positions from `past` to `past + 4` does not."""
    start, limit, step = call.tensors()
    (first_source, first), (last_source, last) = _with_offset(start), _with_offset(limit)
    if first_source is not last_source or (delta := scalar_of(step)) is None:
        raise UnsupportedError(VARYING_SIZE)
    return make_node("add", start, as_node(np.arange(0, last - first, delta)))


def _with_offset(scalar: Node) -> tuple[Node, float]:
    """As an earlier scalar and a constant that was added to it."""
    offset = 0.0
    while True:
        tensors = [one for one in scalar.inputs if not is_known(one)]
        if scalar.op not in ("add", "reshape") or len(tensors) != 1:
            return scalar, offset
        offset += sum(one.value.item() for one in scalar.inputs if is_known(one))
        (scalar,) = tensors


OPERATORS: dict[str, Callable[[Call], Node | list[Node]]] = {
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ScatterND": _scatter_nd,
    "CumSum": _cumsum,
    "ArgMax": partial(_search, "argmax"),
    "ArgMin": partial(_search, "argmin"),
    "TopK": _top_k,
    "Trilu": _triangle,
    "Div": _div,
    "Mod": _mod,
    "Floor": lambda call: make_node("floor", call.x),
    "Round": lambda call: make_node("round_to_even", call.x),
    "Range": _range,
    "Ceil": lambda call: ceiling(call.x),
}
