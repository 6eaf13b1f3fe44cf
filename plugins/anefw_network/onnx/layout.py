"""ONNX's operators that move values, and Resize."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from onnx import helper

from anefw import UnsupportedError
from anefw.graph import Node, along_axis, constant, is_known, make_node, sliced
from anefw_network.onnx.call import Call, evaluate

_MOST_PICKED = 256
"""Each index of a Gather takes a task."""


def reshape(x: Node, shape: Sequence[int]) -> Node:
    if is_known(x):
        return constant(x.value.reshape(shape))
    return x if x.shape == tuple(shape) else make_node("reshape", x, shape=tuple(shape))


def transpose(x: Node, order: Sequence[int]) -> Node:
    return constant(x.value.transpose(order)) if is_known(x) else make_node("transpose", x, order=tuple(order))


def padded(x: Node, axis: int, before: int, after: int, fill: float) -> Node:
    borders = [
        constant(np.full((*x.shape[:axis], size, *x.shape[axis + 1 :]), fill, np.float32)) for size in (before, after)
    ]
    parts = [part for part in (borders[0], x, borders[1]) if part.shape[axis]]
    return make_node("concat", *parts, axis=axis) if before or after else x


def _like_reference(call: Call) -> Node:
    """For an operator that keeps the order of the values, onnx's reference tells the shape."""
    settings = [call.array(position) if call.has(position) else None for position in range(1, len(call.inputs))]
    return reshape(call.x, evaluate(call.node, [np.zeros(call.x.shape, np.uint8), *settings], call.opset)[0].shape)


def _slice(call: Call) -> Node:
    x, starts, ends = call.x, call.setting("starts", position=1), call.setting("ends", position=2)
    axes, steps = call.setting("axes", range(len(starts)), 3), call.setting("steps", [1] * len(starts), 4)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        axis = range(len(x.shape))[axis]
        picked = range(x.shape[axis])[start:end:step]
        if not picked:
            raise UnsupportedError("its result is empty")
        x = sliced(x, axis, picked.start, picked.stop, step) if step > 0 else _picked(x, axis, picked)
    return x


def _picked(x: Node, axis: int, indices: Sequence[int]) -> Node:
    if len(indices) > _MOST_PICKED:
        raise UnsupportedError(f"it picks more than {_MOST_PICKED} places one by one")
    parts = [sliced(x, axis, index, index + 1) for index in indices]
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _gather(call: Call) -> Node:
    if isinstance(call.inputs[1], Node):
        raise UnsupportedError(
            f"it looks up indices at run time; leave it to the host, with --inputs {call.node.output[0]}"
        )
    x, axis, indices = call.x, call.axis(0), call.array(1)
    picked = _picked(x, axis, [range(x.shape[axis])[index] for index in indices.ravel()])
    return reshape(picked, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _split(call: Call) -> list[Node]:
    axis, size = call.axis(0), call.x.shape[call.axis(0)]
    sizes = call.setting("split", None, 1) or [-(-size // len(call.node.output))] * len(call.node.output)
    return [sliced(call.x, axis, start, min(stop, size)) for start, stop in pairwise(accumulate(sizes, initial=0))]


def _concat(call: Call) -> Node:
    parts = [
        call.tensor(position) for position, value in enumerate(call.inputs) if value is not None and all(value.shape)
    ]
    return make_node("concat", *parts, axis=range(len(parts[0].shape))[call.setting("axis")])


def _pad(call: Call) -> Node:
    x, pads = call.x, call.setting("pads", position=1)
    if call.setting("mode", "constant") != "constant" or min(pads) < 0:
        raise UnsupportedError("only padding with a constant is supported")
    for position, axis in enumerate(call.setting("axes", range(len(x.shape)), 3)):
        x = padded(
            x, range(len(x.shape))[axis], pads[position], pads[position + len(pads) // 2], call.setting("value", 0.0, 2)
        )
    return x


def _resize(call: Call) -> Node:
    """Every mode is a matrix for each axis. onnx's reference gives that matrix when it resizes an identity."""
    is_cropped = call.setting("coordinate_transformation_mode") == "tf_crop_and_resize"
    if is_cropped or call.setting("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise UnsupportedError("tf_crop_and_resize and keep_aspect_ratio_policy are not supported")
    x, position = call.x, 3 if call.has(3) else 2 if call.opset > 10 else 1
    amounts, attributes = call.array(position), {k: v for k, v in call.attributes.items() if k != "axes"}
    names = ["x", "amounts"] if position == 1 else ["x", "", *[""] * (position - 2), "amounts"]
    for axis, amount in zip(call.setting("axes", range(len(x.shape))), amounts, strict=True):
        size = x.shape[axis]
        unchanged = size if position == 3 else 1
        if amount != unchanged:
            inputs = [
                np.eye(size, dtype=np.float32),
                *[None] * (len(names) - 2),
                np.array([amount, unchanged], amounts.dtype),
            ]
            (matrix,) = evaluate(helper.make_node("Resize", names, ["y"], **attributes), inputs, max(call.opset, 10))
            x = along_axis(x, matrix, range(len(x.shape))[axis])
    return x


OPERATORS: dict[str, Callable[[Call], Node | list[Node]]] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), _like_reference),
    "Transpose": lambda call: transpose(call.x, call.setting("perm", range(len(call.x.shape))[::-1])),
    "Expand": lambda call: make_node("broadcast", call.x, shape=tuple(call.array(1).tolist())),
    "Slice": _slice,
    "Gather": _gather,
    "Split": _split,
    "Concat": _concat,
    "Pad": _pad,
    "Resize": _resize,
}
