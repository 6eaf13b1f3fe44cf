"""MIL's convolutions and pools. The graph's windows slide over planes, so a third spatial axis is dealt with first."""

from dataclasses import dataclass
from math import prod
from typing import Any

from anefw import UsageError
from anefw.graph import Node, Shape, make_node, reshaped, transposed, window_padding, window_span
from anefw_network.compositions import as_planes, from_planes
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.coreml.operators.layout import windows_along

_VOLUME_RANK = 5


@dataclass(frozen=True, kw_only=True)
class _Sweep:
    """How a window moves along one axis."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0


def _for_each_axis(call: MilCall, name: str, values: list[int]) -> list[int]:
    if len(values) != call.rank - 2:
        raise UsageError(f"its {name} does not fit its {call.rank - 2} spatial axes")
    return values


def _steps(call: MilCall, name: str) -> list[int]:
    return _for_each_axis(call, name, call.listed(name, [1] * (call.rank - 2)))


def _custom_padding(call: MilCall, mode: str) -> list[tuple[int, int]]:
    """MIL lists both ends of one axis, and then those of the next. They count only where the type is custom."""
    call.ignore("pad")
    zeros = [0, 0] * (call.rank - 2)
    widths = call.listed("pad", zeros) if mode == "custom" else zeros
    return list(zip(_for_each_axis(call, "pad", widths[::2]), widths[1::2], strict=True))


def _sweeps(call: MilCall, kernel: Shape, dilations: list[int]) -> list[_Sweep]:
    mode = call.choice("pad_type", "valid", "same", "same_lower", "custom")
    axes = zip(call.x.shape[2:], kernel, _steps(call, "strides"), dilations, _custom_padding(call, mode), strict=True)
    sweeps = []
    for size, cells, stride, dilation, (before, after) in axes:
        if mode.startswith("same"):
            widths = window_padding("same", (size,), window_span((cells,), (dilation,)), (stride,))
            before, after = widths if mode == "same" else widths[::-1]
        sweeps.append(_Sweep(kernel=cells, stride=stride, dilation=dilation, before=before, after=after))
    return sweeps


def _window(sweeps: list[_Sweep]) -> dict[str, Any]:
    """The attributes for the last two axes. One axis is a plane with one row."""
    rows, columns = [_Sweep(), *sweeps][-2:]
    return {
        "stride": (rows.stride, columns.stride),
        "dilation": (rows.dilation, columns.dilation),
        "pad": (rows.before, columns.before, rows.after, columns.after),
    }


def _conv(call: MilCall) -> Node:
    x = call.x
    weights = call.tensor("weight")
    sweeps = _sweeps(call, weights.shape[2:], _steps(call, "dilations"))

    def convolved(planes: Node, kernels: Node) -> Node:
        groups = call.setting("groups", 1)
        return make_node("conv", planes, kernels, *call.tensors("bias"), groups=groups, **_window(sweeps))

    if call.rank != _VOLUME_RANK:
        return from_planes(convolved(as_planes(x), as_planes(weights)), x)
    # The window's cells in depth become channels, and its positions in depth a batch.
    depth = sweeps[0]
    if depth.before or depth.after:
        x = make_node("pad", x, before=(0, 0, depth.before, 0, 0), after=(0, 0, depth.after, 0, 0))
    cells = transposed(windows_along(x, 2, depth.kernel, depth.stride, depth.dilation), (0, 2, 1, 3, 4, 5))
    y = convolved(_merged(_merged(cells, 2), 0), _merged(weights, 1))
    return transposed(reshaped(y, (*cells.shape[:2], *y.shape[1:])), (0, 2, 1, 3, 4))


def _merged(x: Node, axis: int) -> Node:
    """This axis and the next become one."""
    return reshaped(x, (*x.shape[:axis], prod(x.shape[axis : axis + 2]), *x.shape[axis + 2 :]))


def _conv_transpose(call: MilCall) -> Node:
    """A shape that is given decides how much is cut from the end of each axis, or added there."""
    x = call.x
    weights = call.tensor("weight")
    mode = call.choice("pad_type", "valid", "same", "custom")
    strides, dilations = _steps(call, "strides"), _steps(call, "dilations")
    spans = window_span(weights.shape[2:], tuple(dilations))
    sweeps = []
    for axis, (before, after) in enumerate(_custom_padding(call, mode)):
        size, stride = x.shape[2 + axis], strides[axis]
        whole = (size - 1) * stride + spans[axis]
        wanted = size * stride if mode == "same" else whole - before - after
        if call.has("output_shape"):
            wanted = _for_each_axis(call, "output_shape", call.listed("output_shape")[2:])[axis]
        if mode == "same":
            before = max(whole - wanted, 0) // 2
        sweeps.append(_Sweep(stride=stride, dilation=dilations[axis], before=before, after=whole - wanted - before))
    operands = as_planes(x), as_planes(weights), *call.tensors("bias")
    return from_planes(make_node("conv_transpose", *operands, groups=call.setting("groups", 1), **_window(sweeps)), x)


def _pool(op: str, call: MilCall, x: Node, **attributes: Any) -> Node:
    """A pool over a volume is one over each plane, and then one along the depth."""
    sweeps = _sweeps(call, tuple(call.listed("kernel_sizes")), [1] * (call.rank - 2))

    def pooled(planes: Node, own: list[_Sweep]) -> Node:
        kernel = (1, *(sweep.kernel for sweep in own))[-2:]
        return make_node(op, planes, kernel=kernel, **_window(own), ceil_mode=call.flag("ceil_mode"), **attributes)

    if call.rank != _VOLUME_RANK:
        return from_planes(pooled(as_planes(x), sweeps), x)
    planes = pooled(_merged(x, 1), sweeps)
    y = pooled(reshaped(planes, (*x.shape[:3], prod(planes.shape[2:]))), [sweeps[0], _Sweep()])
    return reshaped(y, (*y.shape[:3], *planes.shape[2:]))


def _l2_pool(call: MilCall) -> Node:
    call.choice("ceil_mode", False)
    mean = _pool("average_pool", call, make_node("square", call.x))
    return make_node("sqrt", make_node("mul", mean, prod(call.listed("kernel_sizes"))))


OPERATORS: dict[str, Translate] = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": lambda call: _pool("max_pool", call, call.x),
    "avg_pool": lambda call: _pool(
        "average_pool", call, call.x, counts_padding=not call.flag("exclude_padding_from_average")
    ),
    "l2_pool": _l2_pool,
}
