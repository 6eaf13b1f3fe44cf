"""ONNX's operators that move values."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from anefw import UsageError
from anefw.graph import Node, depth_to_space, make_node, picked, reshaped, sliced, space_to_depth, tiled, transposed
from anefw_network.compositions import taken
from anefw_network.onnx.call import Call
from anefw_network.onnx.folding import folded
from anefw_network.translating import Value, as_node


def _like_reference(call: Call) -> Node:
    """For an operator that keeps the order of the values, onnx's reference tells the shape."""
    if call.has(1):
        call.array(1)
    return reshaped(call.x, folded(call, np.zeros(call.x.shape, np.uint8))[0].shape)


def _part(x: Value, axis: int, indices: range) -> Value:
    """An empty one is a constant, which a Concat leaves out."""
    if not indices or not isinstance(x, Node):
        dtype = np.float32 if str(x.dtype) == "fp16" else x.dtype
        return np.zeros((*x.shape[:axis], len(indices), *x.shape[axis + 1 :]), dtype)
    return picked(x, axis, indices)


def _slice(call: Call) -> Value:
    starts, ends = call.setting("starts", position=1), call.setting("ends", position=2)
    axes, steps = call.setting("axes", range(len(starts)), 3), call.setting("steps", [1] * len(starts), 4)
    x = call.value(0)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        size = x.shape[axis]
        x = _part(x, range(len(x.shape))[axis], range(size)[max(start, -size) : end : step])
    return x


def _gather(call: Call) -> Node:
    if isinstance(call.value(1), Node):
        return make_node("take", *call.tensors(), axis=call.axis())
    return taken(call.x, call.array(1), call.axis())


def _split(call: Call) -> list[Value]:
    x = call.x
    axis = call.axis()
    size = x.shape[axis]
    count = call.choice("num_outputs", len(call.node.output))
    if (sizes := call.setting("split", None, 1)) and (sum(sizes) != size or min(sizes) < 0):
        raise UsageError(f"parts of {sizes} do not make up {size}")
    edges = accumulate(map(int, sizes or [-(-size // count)] * count), initial=0)
    return [_part(x, axis, range(size)[start:stop]) for start, stop in pairwise(edges)]


def _concat(call: Call) -> Node:
    parts = [as_node(value) for value in call.values() if value is not None and all(value.shape)]
    return make_node("concat", *parts, axis=range(len(parts[0].shape))[call.setting("axis", 1)])


def _pad(call: Call) -> Node:
    """A negative width cuts."""
    x = call.x
    pads = call.setting("paddings" if call.opset == 1 else "pads", position=1)
    axes = [range(len(x.shape))[axis] for axis in call.setting("axes", range(len(x.shape)), 3)]
    before, after = [0] * len(x.shape), [0] * len(x.shape)
    for axis, first, last in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if min(first, last) < 0:
            x = sliced(x, axis, max(-first, 0), x.shape[axis] + min(last, 0))
        before[axis], after[axis] = max(first, 0), max(last, 0)
    mode = call.choice("mode", "constant", "reflect", "edge", "wrap")
    (value,) = np.ravel(call.setting("value", 0.0, 2)).tolist() or [0]
    return make_node("pad", x, before=tuple(before), after=tuple(after), mode=mode, value=float(value))


def _expand(call: Call) -> Node:
    return make_node("broadcast", call.x, shape=np.broadcast_shapes(call.x.shape, tuple(call.array(1).tolist())))


def _tile(call: Call) -> Node:
    """In opset 1 it repeats one axis."""
    if not call.has(2):
        return tiled(call.x, call.array(1).tolist())
    repeats = [1] * len(call.x.shape)
    repeats[int(call.array(2).item())] = int(call.array(1).item())
    return tiled(call.x, repeats)


def _in_blocks(move: Callable[..., Node], call: Call) -> Node:
    return move(call.x, (call.setting("blocksize"),) * 2, channels_first=call.choice("mode", "DCR", "CRD") == "CRD")


OPERATORS: dict[str, Callable[[Call], Value | list[Value]]] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), _like_reference),
    "Transpose": lambda call: transposed(call.x, call.setting("perm", range(len(call.x.shape))[::-1])),
    "Expand": _expand,
    "Tile": _tile,
    "DepthToSpace": partial(_in_blocks, depth_to_space),
    "SpaceToDepth": partial(_in_blocks, space_to_depth),
    "Slice": _slice,
    "Gather": _gather,
    "Split": _split,
    "Concat": _concat,
    "Pad": _pad,
}
