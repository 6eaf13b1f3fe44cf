"""MIL's slices, gathers and sorts. An index may be known only at run time, but the shape of a result may not."""

from dataclasses import replace
from math import prod

import numpy as np

from anefw import UnsupportedError, UsageError
from anefw.graph import Node, is_known, make_node, picked, reshaped, sliced, transposed
from anefw_network.compositions import as_index, running_sum, sorting_order, taken, taken_by_coordinates, without_axes
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.translating import Value, as_node

Index = int | Node


def part(x: Node, axis: int, places: range) -> Value:
    """An empty one is a constant, which a concat leaves out."""
    return picked(x, axis, places) if places else np.zeros((*x.shape[:axis], 0, *x.shape[axis + 1 :]), np.float32)


def _indices(vector: Value) -> list[Index]:
    """Its elements. A model joins constants and scalars to make such a vector, and the constants are found again."""
    vector = as_node(vector)
    if is_known(vector):
        return [int(one) for one in vector.value.ravel()]
    if vector.op == "concat" and len(vector.shape) == 1:
        return [one for source in vector.inputs for one in _indices(source)]
    flat = reshaped(vector, (prod(vector.shape),))
    return [reshaped(picked(flat, 0, [place]), ()) for place in range(flat.shape[0])]


def _counting(count: int, step: int = 1) -> Node:
    return as_node(np.arange(count, dtype=np.int32) * step)


def _bounds(call: MilCall) -> list[tuple[Index | None, Index | None, int, bool]]:
    """For each axis the start, the stop and the step, and whether the axis is dropped."""
    masks = (call.listed(f"{name}_mask", [False] * call.rank) for name in ("begin", "end", "squeeze"))
    starts, stops = _indices(call.value("begin")), _indices(call.value("end"))
    axes = zip(starts, stops, call.listed("stride", [1] * call.rank), *masks, call.x.shape, strict=True)
    return [
        (None if from_start else start, None if to_end or is_dropped else stop, step, is_dropped)
        for start, stop, step, from_start, to_end, is_dropped, _ in axes
    ]


def _fixed_places(size: int, start: int | None, stop: int | None, step: int, is_dropped: bool) -> range:
    return range(size)[start:][:1] if is_dropped else range(size)[start:stop:step]


def _slice_by_index(call: MilCall) -> Value:
    x = call.x
    bounds = _bounds(call)
    kept, dropped = [], []
    for axis, (start, stop, step, is_dropped) in enumerate(bounds):
        if isinstance(start, Node) and is_dropped:
            x = make_node("take", x, reshaped(start, (1,)), axis=axis)
            places = range(1)
        elif isinstance(start, Node) or isinstance(stop, Node):
            raise UnsupportedError("its bounds are known only at run time, and so is the shape of its result")
        else:
            places = _fixed_places(x.shape[axis], start, stop, step, is_dropped)
            x = picked(x, axis, places) if places else x
        if is_dropped:
            dropped.append(axis)
        else:
            kept.append(len(places))
    return without_axes(x, tuple(dropped)) if all(kept) else np.zeros(kept, np.float32)


def _slice_by_size(call: MilCall) -> Node:
    """A size of -1 takes the rest."""
    x = call.x
    for axis, start, count in zip(range(call.rank), _indices(call.value("begin")), call.listed("size"), strict=True):
        if not isinstance(start, Node):
            x = picked(x, axis, range(x.shape[axis])[start:][: count if count >= 0 else None])
        elif count < 0:
            raise UnsupportedError("its begin is known only at run time, and so is the size of the rest")
        elif count < x.shape[axis]:
            x = make_node("take", x, as_index(make_node("add", _counting(count), start)), axis=axis)
    return x


def _slice_update(call: MilCall) -> Node:
    """The update is widened along one axis after another, with what x has beside it."""
    x = call.x
    bounds = _bounds(call)
    sizes = iter(call.value("update").shape)
    shape = [1 if is_dropped else next(sizes, 1) for *_, is_dropped in bounds]
    update = reshaped(call.tensor("update"), shape)
    fixed: dict[int, range] = {}
    moving: dict[int, tuple[Node, int]] = {}
    for axis, (start, stop, step, is_dropped) in enumerate(bounds):
        if isinstance(start, Node):
            moving[axis] = start, step
        elif isinstance(stop, Node):  # The update's own size says where it stops.
            fixed[axis] = range(x.shape[axis])[start::step][: shape[axis]]
        else:
            fixed[axis] = _fixed_places(x.shape[axis], start, stop, step, is_dropped)
    surroundings = [x]
    for axis, places in fixed.items():
        if len(places) != shape[axis]:
            raise UsageError(f"its update has {shape[axis]} values along axis {axis}, for {len(places)} places")
        surroundings.append(picked(surroundings[-1], axis, places))
    update = _placed_at_run_time(surroundings.pop(), update, moving)
    for axis, places in reversed(fixed.items()):
        update = _placed(surroundings.pop(), update, axis, places)
    return update


def _placed(x: Node, update: Node, axis: int, places: range) -> Node:
    size = x.shape[axis]
    if places.step != 1:
        order = np.arange(size)
        order[places] = size + np.arange(len(places))
        return picked(make_node("concat", x, update, axis=axis), axis, order.tolist())
    before = [sliced(x, axis, 0, places.start)] if places.start else []
    after = [sliced(x, axis, places.stop, size)] if places.stop < size else []
    return make_node("concat", *before, update, *after, axis=axis) if before or after else update


def _placed_at_run_time(x: Node, update: Node, moving: dict[int, tuple[Node, int]]) -> Node:
    """A table says which place each of the update's values goes to. So only the table depends on the indices."""
    masks = []
    for axis, (start, step) in moving.items():
        size, count = x.shape[axis], update.shape[axis]
        if count == size and step == 1:
            continue
        targets = reshaped(as_index(make_node("add", _counting(count, step), start)), (count, 1))
        # A negative start counts from the end.
        hits = [make_node("equal", targets, as_node(np.arange(size, dtype=np.int32) - shift)) for shift in (0, size)]
        table = make_node("select", make_node("max", *hits), 1, 0)
        if count > 1:
            order = list(range(len(x.shape)))
            order[axis], order[-1] = order[-1], order[axis]
            update = transposed(make_node("matmul", transposed(update, order), table), order)
        is_hit = make_node("greater", make_node("reduce_max", table, axes=(0,)), 0)
        masks.append(reshaped(is_hit, (size, *(1,) * (len(x.shape) - axis - 1))))
    for mask in masks:
        update = make_node("select", mask, update, x)
    return update


def _gather(call: MilCall) -> Value:
    call.ignore("validate_indices")  # An index that is out of range is always an error here.
    x = call.value("x")
    axis = call.axis(0)
    indices = call.value("indices")
    if batch_axes := call.setting("batch_dims", 0):
        return _gather_in_batches(as_node(x), as_node(indices), axis, batch_axes)
    if isinstance(indices, Node):
        return make_node("take", as_node(x), indices, axis=axis)
    return taken(x, indices, axis) if isinstance(x, Node) else x.take(indices, axis)


def _gather_in_batches(x: Node, indices: Node, axis: int, batch_axes: int) -> Node:
    """The first axes of x and of the indices go together."""
    count = prod(indices.shape[batch_axes:])
    aligned = reshaped(
        indices, (*x.shape[:batch_axes], *(1,) * (axis - batch_axes), count, *(1,) * len(x.shape[axis + 1 :]))
    )
    spread = make_node("broadcast", aligned, shape=(*x.shape[:axis], count, *x.shape[axis + 1 :]))
    y = make_node("take_along", x, spread, axis=axis)
    return reshaped(y, (*x.shape[:axis], *indices.shape[batch_axes:], *x.shape[axis + 1 :]))


def _gather_along_axis(call: MilCall) -> Node:
    call.ignore("validate_indices")
    return make_node("take_along", call.x, call.tensor("indices"), axis=call.axis(0))


def _gather_nd(call: MilCall) -> Node:
    call.ignore("validate_indices")
    return taken_by_coordinates(call.x, call.tensor("indices"), call.setting("batch_dims", 0))


def _scatter(call: MilCall) -> Node:
    """Of one slice, at a constant index."""
    call.ignore("validate_indices")
    data, update = call.tensor("data"), call.tensor("updates")
    axis = call.axis(0, len(data.shape))
    if (indices := call.array("indices")).size != 1:
        raise UnsupportedError("it has several indices, and the compiler takes one")
    index = range(data.shape[axis])[indices.item()]
    old = sliced(data, axis, index, index + 1)
    update = reshaped(update, old.shape)
    if (mode := call.choice("mode", "add", "update", "sub", "mul", "div", "max", "min")) != "update":
        update = make_node(mode, old, update)
    return _placed(data, update, axis, range(index, index + 1))


def _scatter_nd(call: MilCall) -> Node:
    call.ignore("validate_indices")
    if (mode := call.setting("mode", "add")) != "update":
        raise UnsupportedError(f"its mode is {mode!r}, which the compiler does not have")
    return make_node("put_nd", *map(call.tensor, ("data", "indices", "updates")))


def _one_hot(call: MilCall) -> Node:
    indices = call.tensor("indices")
    axis = call.axis(-1, len(indices.shape) + 1)
    classes = _counting(call.setting("one_hot_vector_size"))
    classes = reshaped(classes, (*classes.shape, *(1,) * len(indices.shape[axis:])))
    is_hot = make_node("equal", reshaped(indices, (*indices.shape[:axis], 1, *indices.shape[axis:])), classes)
    return make_node("select", is_hot, call.tensor("on_value", 1), call.tensor("off_value", 0))


def _band_part(call: MilCall) -> Node:
    """A negative bound keeps that whole triangle."""
    x = call.x
    lower = call.setting("lower", -1)
    upper = call.setting("upper", -1)
    below = np.subtract.outer(*map(np.arange, x.shape[-2:]))
    is_kept = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
    return make_node("select", as_node(is_kept), x, as_node(np.zeros((), np.int32 if x.is_whole else np.float32)))


def _cumsum(call: MilCall) -> Node:
    return running_sum(call.x, call.axis(0), is_reversed=call.flag("reverse"), is_exclusive=call.flag("exclusive"))


def _order(call: MilCall, count: int, dtype: str) -> Node:
    """The first places of the sorted values."""
    axis = call.axis(-1)
    return replace(
        sliced(sorting_order(call.x, axis, is_falling=not call.flag("ascending")), axis, 0, count), dtype=dtype
    )


def _topk(call: MilCall) -> list[Node]:
    call.ignore("sort")  # Sorted values do for unsorted ones.
    indices = _order(call, call.setting("k", 1), call.choice("output_indices_dtype", "int32", "uint16"))
    values = make_node("take_along", call.x, indices, axis=call.axis(-1))
    return [values, indices] if call.choice("return_indices", True, False) else [values]


OPERATORS: dict[str, Translate] = {
    "slice_by_index": _slice_by_index,
    "slice_by_size": _slice_by_size,
    "slice_update": _slice_update,
    "gather": _gather,
    "gather_along_axis": _gather_along_axis,
    "gather_nd": _gather_nd,
    "scatter": _scatter,
    "scatter_nd": _scatter_nd,
    "one_hot": _one_hot,
    "band_part": _band_part,
    "cumsum": _cumsum,
    "argsort": lambda call: _order(call, call.x.shape[call.axis(-1)], "int32"),
    "topk": _topk,
}
