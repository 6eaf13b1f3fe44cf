"""Cut a node whose tensors are past the chip's width, height, channels or batch into pieces that are not.

For a vocabulary of 49152 on the M1, exp(x) gives concat(exp(x[:16384]), exp(x[16384:32768]), exp(x[32768:])). A
reader that is cut at the same places takes the pieces themselves, so a chain of them is joined only at its end.
"""

from collections.abc import Iterator
from functools import partial, reduce
from math import prod

from anefw.graph import OPERATIONS, Node, Rule, Shape, is_known, make_node, rewrites, sliced
from anefw_compile.places import HALF
from anefw_compile.target import Limits, Target

_HEADROOM = 2
"""A partial sum is stored divided by this, since 65536 ones, the M4's widest row, would overflow."""


def rules(target: Target) -> tuple[Rule, ...]:
    limits = target.conventions.limits
    return (
        rewrites("any(*inputs)")(partial(_along_result, limits)),
        rewrites("planar_reduce(x, *centre)")(partial(_reduction, limits)),
        rewrites("matmul(a, b)")(partial(_long_product, limits)),
        rewrites("conv(x, *arrays) or max_pool(x, *arrays)")(partial(_window, limits, target.row_bytes // HALF)),
    )


def _past_limits(limits: Limits, shape: Shape) -> Iterator[tuple[int, int]]:
    """Each axis that is too long, with the most that a piece may have of it."""
    for axis, most in zip(reversed(range(len(shape))), (limits.width, limits.height, limits.channels), strict=False):
        if shape[axis] > most:
            yield axis, most
    yield from _past_product(shape, range(len(shape))[:-3], limits.batch)


def _past_product(shape: Shape, axes: Shape | range, most: int) -> Iterator[tuple[int, int]]:
    """If these axes have too many places in all, the longest is cut."""
    if (count := prod(shape[axis] for axis in axes)) > most:
        axis = max(axes, key=shape.__getitem__)
        yield axis, max(most * shape[axis] // count, 1)


def _runs(size: int, most: int) -> list[range]:
    return [range(size)[start : start + most] for start in range(0, size, most)]


def _piece(x: Node, axis: int, run: range) -> Node:
    """An axis of size 1 is broadcast, and so is not cut."""
    if x.shape[axis] in (1, len(run)):
        return x
    if is_known(x):
        return x.with_value(x.value.take(run, axis))
    if x.op == "concat" and x.attributes["axis"] == axis:
        start = 0
        for part in x.inputs:
            if start <= run.start and run.stop <= start + part.shape[axis]:
                return _piece(part, axis, range(run.start - start, run.stop - start))
            start += part.shape[axis]
    return sliced(x, axis, run.start, run.stop)


def _along_result(limits: Limits, node: Node, inputs: tuple[Node, ...]) -> Node | None:
    """The table says which axis of each input goes with an axis of the result."""
    entry = OPERATIONS[node.op]
    if all(size <= getattr(limits, name) for name, size in entry.limits(node)):
        return None
    for axis, most in _past_limits(limits, node.shape):
        # A broadcast follows its input as a sum does.
        if not (followers := OPERATIONS["add" if node.op == "broadcast" else node.op].joins(node, axis)):
            continue
        pieces = []
        for run in _runs(node.shape[axis], most):
            operands = (x if own is None else _piece(x, own, run) for x, own in zip(inputs, followers, strict=True))
            shape = {"shape": (*node.shape[:axis], len(run), *node.shape[axis + 1 :])} if node.op == "broadcast" else {}
            pieces.append(node.changed(*operands, **shape))
        return make_node("concat", *pieces, axis=axis)
    return None


def _reduction(limits: Limits, node: Node, x: Node, centre: tuple[Node, ...], axes: Shape, scale: float) -> Node | None:
    """The pieces' results are reduced in turn. No square is stored: a piece gives the root of its mean square."""
    # The engine takes the last of the axes as a plane's width, and the others together as its height.
    plane = tuple(axis for axis in sorted(axes) if x.shape[axis] > 1)
    cuts = (
        *_past_product(x.shape, plane[-1:], limits.width),
        *_past_limits(limits, x.shape),
        *_past_product(x.shape, plane[:-1], limits.height),
    )
    if not cuts:
        return None
    axis, most = cuts[0]
    runs = _runs(x.shape[axis], most)
    operands = [[_piece(one, axis, run) for one in (x, *centre)] for run in runs]
    if axis not in axes:
        return make_node("concat", *(node.changed(*piece) for piece in operands), axis=axis)
    if node.attributes["squared"]:
        share, activation = 1 / prod(operands[0][0].shape[one] for one in axes), "sqrt"
    else:
        share = (abs(scale) or 1) / _HEADROOM if node.attributes["reduction"] == "sum" else 1.0
        activation = None
    parts = (node.changed(*piece, scale=share, epsilon=0.0, activation=activation) for piece in operands)
    return node.changed(make_node("concat", *parts, axis=axis), scale=scale / share)


def _long_product(limits: Limits, node: Node, a: Node, b: Node) -> Node | None:
    if a.shape[-1] <= limits.width:
        return None
    last = len(a.shape) - 1
    runs = _runs(a.shape[-1], limits.width)
    products = (node.changed(_piece(a, last, run), _piece(b, last - 1, run)) for run in runs)
    return reduce(partial(make_node, "add"), products)


def _window(
    limits: Limits, row: int, node: Node, x: Node, arrays: tuple[Node, ...], stride: Shape, pad: Shape
) -> Node | None:
    """A piece reads past its own part at both ends, and drops the results whose windows reach into false padding.

    It starts early by whole rows of the DMA, which hold `row` values, since a cut at any other place takes a copy.
    """
    for axis, most in ((3, limits.width), (2, limits.height)):
        if max(x.shape[axis], node.shape[axis]) <= most:
            continue
        step, before = stride[axis - 2], pad[axis - 2]
        kernel = (node.attributes.get("kernel") or arrays[0].shape[2:])[axis - 2]
        margin = -(-kernel // row) * row
        pieces = []
        for run in _runs(node.shape[axis], (most // step - 2 * margin) // row * row):
            first = max(run.start - margin, 0)
            stop = (run.stop - 1) * step - before + kernel
            own_pad = (*pad[:axis], max(stop - x.shape[axis], 0), *pad[axis + 1 :])
            y = node.changed(_piece(x, axis, range(x.shape[axis])[first * step : stop]), *arrays, pad=own_pad)
            pieces.append(sliced(y, axis, run.start - first, run.stop - first))
        return make_node("concat", *pieces, axis=axis)
    return None
