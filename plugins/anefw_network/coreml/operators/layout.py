"""MIL's operators that move values in a fixed way, and those that make constants."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from anefw import UsageError
from anefw.graph import Node, depth_to_space, make_node, reshaped, sliced, space_to_depth, tiled, transposed
from anefw_network.compositions import backwards, without_axes
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.coreml.operators.indexing import part
from anefw_network.translating import Value, as_node

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}
_FIRST_FROM_THE_RIGHT = 17
"""From this release on, the zeros of a reshape are matched with the input's axes from the last one back."""


def _shaped(x: Value, shape: Sequence[int]) -> Value:
    """One size may be -1. numpy checks the sizes, on an array that takes no memory."""
    if not isinstance(x, Node):
        return x.reshape(shape)
    return reshaped(x, np.broadcast_to(False, prod(x.shape)).reshape(shape).shape)


def _reshape(call: MilCall) -> Value:
    x = call.value("x")
    shape = call.listed("shape")
    own = ((1,) * len(shape) + x.shape)[-len(shape) :] if call.release >= _FIRST_FROM_THE_RIGHT else x.shape
    return _shaped(x, [size or own[axis] for axis, size in enumerate(shape)])


def _reshape_like(call: MilCall) -> Value:
    bounds = ([np.asarray(one).item() for one in call.values(name)] for name in ("begins", "ends", "end_masks"))
    shape: list[int] = []
    for like, begin, end, is_open in zip(call.values("ref_tensors"), *bounds, strict=True):
        shape += like.shape[begin : None if is_open else end]
    return _shaped(call.value("x"), shape)


def _expand_dims(call: MilCall) -> Value:
    x = call.value("x")
    return _shaped(x, np.expand_dims(np.broadcast_to(False, x.shape), call.listed("axes")).shape)


def _squeeze(call: MilCall) -> Node:
    """An axis that is longer than 1 stays, even if it is named."""
    return without_axes(call.x, tuple(axis for axis in call.axes() if call.x.shape[axis] == 1))


def _flatten(call: MilCall) -> Value:
    return _shaped(call.x, (prod(call.x.shape[: call.setting("axis", 1)]), -1))


def _stacked(parts: Sequence[Node], axis: int) -> Node:
    return make_node("concat", *(reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in parts), axis=axis)


def _stack(call: MilCall) -> Node:
    parts = list(map(as_node, call.values("values")))
    return _stacked(parts, call.axis(rank=len(parts[0].shape) + 1))


def _concat(call: MilCall) -> Node:
    """Scalars count as vectors, and empty parts are left out."""
    parts = [reshaped(as_node(one), one.shape or (1,)) for one in call.values("values") if all(one.shape)]
    axis = call.axis(rank=len(parts[0].shape))
    joined = make_node("concat", *parts, axis=axis)
    return reshaped(_stacked(parts, axis + 1), joined.shape) if call.flag("interleave") else joined


def _split(call: MilCall) -> list[Value]:
    x = call.x
    axis = call.axis()
    count = len(call.result_types)
    call.choice("num_splits", count)
    sizes = call.listed("split_sizes", [x.shape[axis] // count] * count)
    if sum(sizes) != x.shape[axis] or min(sizes) < 0:
        raise UsageError(f"parts of {sizes} do not make up {x.shape[axis]}")
    return [part(x, axis, range(start, stop)) for start, stop in pairwise(accumulate(sizes, initial=0))]


def _pad(call: MilCall) -> Node:
    """The widths are for the last axes."""
    widths = call.listed("pad")
    widths = [0] * (2 * call.rank - len(widths)) + widths
    mode = _PAD_MODES[call.choice("mode", *_PAD_MODES)]
    value = float(call.setting("constant_val", 0))
    return make_node("pad", call.x, before=tuple(widths[::2]), after=tuple(widths[1::2]), mode=mode, value=value)


def _crop(call: MilCall) -> Node:
    x = call.x
    for axis, name in enumerate(("crop_height", "crop_width"), call.rank - 2):
        before, after = call.listed(name)
        x = sliced(x, axis, before, x.shape[axis] - after)
    return x


def _reverse(call: MilCall) -> Node:
    x = call.x
    for axis in call.axes():
        x = backwards(x, axis)
    return x


def windows_along(x: Node, axis: int, size: int, stride: int, dilation: int = 1) -> Node:
    """The axis becomes two: the window's position, and then its cell."""
    cells = range(0, size * dilation, dilation)
    last = range(0, x.shape[axis] - cells[-1], stride)[-1]
    return _stacked([sliced(x, axis, cell, cell + last + 1, stride) for cell in cells], axis + 1)


def _in_blocks(move: Callable[..., Node], name: str, channels_first: bool, call: MilCall) -> Node:
    return move(call.x, [call.setting(name)] * 2, channels_first=channels_first)


def _filled(call: MilCall, shape: Sequence[int]) -> Value:
    value = call.value("value") if call.has("value") else np.zeros(())
    return (
        make_node("broadcast", value, shape=tuple(shape)) if isinstance(value, Node) else np.broadcast_to(value, shape)
    )


OPERATORS: dict[str, Translate] = {
    "const": lambda call: call.value("val"),
    "identity": lambda call: call.value("x"),
    "shape": lambda call: np.array(call.value("x").shape, np.int32),
    "fill": lambda call: _filled(call, call.listed("shape")),
    "fill_like": lambda call: _filled(call, call.value("ref_tensor").shape),
    "range_1d": lambda call: np.arange(call.setting("start"), call.setting("end"), call.setting("step")),
    "reshape": _reshape,
    "reshape_like": _reshape_like,
    "expand_dims": _expand_dims,
    "squeeze": _squeeze,
    "flatten2d": _flatten,
    "transpose": lambda call: transposed(call.x, [range(call.rank)[axis] for axis in call.listed("perm")]),
    "concat": _concat,
    "stack": _stack,
    "split": _split,
    "tile": lambda call: tiled(call.x, call.listed("reps")),
    "pad": _pad,
    "crop": _crop,
    "reverse": _reverse,
    "sliding_windows": lambda call: windows_along(call.x, call.axis(), call.setting("size"), call.setting("stride", 1)),
    "depth_to_space": partial(_in_blocks, depth_to_space, "block_size", False),
    "space_to_depth": partial(_in_blocks, space_to_depth, "block_size", False),
    "pixel_shuffle": partial(_in_blocks, depth_to_space, "upscale_factor", True),
    "pixel_unshuffle": partial(_in_blocks, space_to_depth, "downscale_factor", True),
}
