"""MIL's convolutions and pools, in one or two dimensions."""

from typing import Any

from anefw import UsageError
from anefw.graph import Node, Shape, make_node, window_padding, window_span
from anefw_network.compositions import as_planes, from_planes
from anefw_network.coreml.call import MilCall, Translate


def _pair(call: MilCall, name: str, values: list[int], fill: int) -> Shape:
    if len(values) != call.rank - 2:
        raise UsageError(f"its {name} does not fit its {call.rank - 2} spatial axes")
    return (fill, *values)[-2:]


def _steps(call: MilCall, name: str) -> Shape:
    return _pair(call, name, call.listed(name, [1] * (call.rank - 2)), 1)


def _custom_padding(call: MilCall) -> Shape:
    """MIL lists both ends of one axis, and then those of the next."""
    widths = call.listed("pad", [0, 0] * (call.rank - 2))
    return (*_pair(call, "pad", widths[::2], 0), *_pair(call, "pad", widths[1::2], 0))


def _padding(call: MilCall, x: Node, span: Shape, stride: Shape) -> Shape:
    mode = call.choice("pad_type", "valid", "same", "same_lower", "custom")
    if mode == "custom":
        return _custom_padding(call)
    call.ignore("pad")  # It counts only where the type is custom.
    pad = window_padding(mode.removesuffix("_lower"), x.shape[2:], span, stride)
    return pad[2:] + pad[:2] if mode == "same_lower" else pad


def _conv(call: MilCall) -> Node:
    x, weights = as_planes(call.x), as_planes(call.tensor("weight"))
    stride, dilation = _steps(call, "strides"), _steps(call, "dilations")
    pad = _padding(call, x, window_span(weights.shape[2:], dilation), stride)
    window = {"stride": stride, "dilation": dilation, "pad": pad, "groups": call.setting("groups", 1)}
    return from_planes(make_node("conv", x, weights, *call.tensors("bias"), **window), call.x)


def _conv_transpose(call: MilCall) -> Node:
    """A shape that is given decides how much is cut from the end of each axis, or added there."""
    x, weights = as_planes(call.x), as_planes(call.tensor("weight"))
    stride, dilation = _steps(call, "strides"), _steps(call, "dilations")
    spans = window_span(weights.shape[2:], dilation)
    whole = [(size - 1) * step + span for size, step, span in zip(x.shape[2:], stride, spans, strict=True)]
    mode = call.choice("pad_type", "valid", "same", "custom")
    call.ignore("pad")
    pad = _custom_padding(call) if mode == "custom" else (0, 0, 0, 0)
    if call.has("output_shape"):
        sizes = _pair(call, "output_shape", call.listed("output_shape")[2:], 1)
    elif mode == "same":
        sizes = tuple(size * step for size, step in zip(x.shape[2:], stride, strict=True))
    else:
        sizes = tuple(whole[axis] - pad[axis] - pad[2 + axis] for axis in (0, 1))
    before = [max(whole[axis] - sizes[axis], 0) // 2 if mode == "same" else pad[axis] for axis in (0, 1)]
    after = [whole[axis] - sizes[axis] - before[axis] for axis in (0, 1)]
    window = {"stride": stride, "dilation": dilation, "pad": (*before, *after), "groups": call.setting("groups", 1)}
    return from_planes(make_node("conv_transpose", x, weights, *call.tensors("bias"), **window), call.x)


def _pool(op: str, call: MilCall, x: Node, **attributes: Any) -> Node:
    planes = as_planes(x)
    kernel, stride = _pair(call, "kernel_sizes", call.listed("kernel_sizes"), 1), _steps(call, "strides")
    window: dict[str, Any] = {"kernel": kernel, "stride": stride, "pad": _padding(call, planes, kernel, stride)}
    return from_planes(make_node(op, planes, **window, ceil_mode=call.flag("ceil_mode"), **attributes), x)


def _l2_pool(call: MilCall) -> Node:
    call.choice("ceil_mode", False)
    mean = _pool("average_pool", call, make_node("square", call.x))
    return make_node("sqrt", make_node("mul", mean, int(call.array("kernel_sizes").prod())))


OPERATORS: dict[str, Translate] = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": lambda call: _pool("max_pool", call, call.x),
    "avg_pool": lambda call: _pool(
        "average_pool", call, call.x, counts_padding=not call.flag("exclude_padding_from_average")
    ),
    "l2_pool": _l2_pool,
}
