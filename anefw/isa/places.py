"""Name the part of a program's memory that a view covers, and the order in which the view walks it."""

from math import prod

from anefw.isa.memory import Tensor
from anefw.isa.operations import View
from anefw.isa.program import Program

_AXES = "nchw"


def place(program: Program, view: View) -> str:
    """Such as `x`, `slice(x, w=0:375)`, `transpose(x, nhcw)` or `scratch[0x200]`. Brackets hold byte offsets."""
    if view.slot is None:
        return "next_task" if view.space == "chain" else f"l2[{_offset(view.offset)}]"
    tensor = program.binding_at(view.slot, view.offset)
    if not isinstance(tensor, Tensor) or view.interleave > 1 or view.dtype != tensor.dtype:
        return slot_place(program, view.slot, view.offset)
    walk = [(count, stride) for count, stride in zip(view.shape, view.strides, strict=True) if count > 1]
    ranges = _ranges(tensor, view)
    if ranges and prod(map(len, ranges)) == prod(view.shape):
        axes = {axis: (len(part), step) for axis, part, step in zip(_AXES, ranges, tensor.strides, strict=True)}
        axes = {axis: steps for axis, steps in axes.items() if steps[0] > 1}
        cut = zip(_AXES, ranges, tensor.shape, strict=True)
        cuts = ", ".join(f"{axis}={part.start}:{part.stop}" for axis, part, size in cut if len(part) < size)
        name = f"slice({tensor.name}, {cuts})" if cuts else tensor.name
        if _merged(walk) == _merged(list(axes.values())):
            return name
        if sorted(walk) == sorted(axes.values()):
            moved = iter(sorted(axes, key=lambda axis: walk.index(axes[axis])))
            return f"transpose({name}, {''.join(next(moved) if axis in axes else axis for axis in _AXES)})"
    counts, strides = "x".join(str(count) for count, _ in walk), "/".join(str(stride) for _, stride in walk)
    name = slot_place(program, view.slot, view.offset)
    return f"strided({name}, shape={counts}, bytes={strides})" if walk else name


def slot_place(program: Program, slot: int, offset: int) -> str:
    binding = program.binding_at(slot, offset)
    if isinstance(binding, Tensor):
        offset -= binding.offset
        if not offset:
            return binding.name
    return f"{binding.name if binding else f'slot{slot}'}[{_offset(offset)}]"


def _offset(offset: int) -> str:
    return f"{offset:#x}" if offset else "0"


def _ranges(tensor: Tensor, view: View) -> list[range] | None:
    """From the view's first element to its last, along each of the tensor's axes."""
    last_offset = view.offset + sum(
        (count - 1) * stride for count, stride in zip(view.shape, view.strides, strict=True)
    )
    first, last = _indices(tensor, view.offset), _indices(tensor, last_offset)
    return [range(start, end + 1) for start, end in zip(first, last, strict=True)] if first and last else None


def _indices(tensor: Tensor, offset: int) -> list[int] | None:
    indices = []
    offset -= tensor.offset
    for size, stride in zip(tensor.shape, tensor.strides, strict=True):
        indices.append(min(offset // stride, size - 1) if stride else 0)
        offset -= indices[-1] * stride
    return None if offset else indices


def _merged(axes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join the axes that continue each other, so that a reshape of the same elements compares equal."""
    merged: list[tuple[int, int]] = []
    for count, stride in axes:
        if merged and merged[-1][1] == count * stride:
            count *= merged.pop()[0]
        merged.append((count, stride))
    return merged
