"""What must hold in any program: a task reads what an earlier one wrote, and sizes fit strides, tensors and weights.

Some sound programs break these too, such as one that takes a slice. So the count only compares two readings.
"""

from collections import Counter
from itertools import pairwise
from math import prod

from anefw import UnsupportedError, isa


def contradictions(program: isa.Program) -> int:
    count = 0
    reach = Counter[int | None]()
    moved = Counter[int | None]()
    left_by: dict[tuple[int | None, int], isa.View] = {}
    is_streaming = False
    for operation in program.operations:
        if operation.refusal or operation.result is None:
            count += 1
            continue
        count += not _weights_fit(program, operation)
        count += is_streaming != any(view.space == "chain" for view in operation.sources)
        is_streaming = operation.result.space == "chain"
        for view in operation.sources:
            writer = left_by.get((view.slot, view.offset))
            count += writer is not None and prod(writer.shape) != prod(view.shape)
        for view in operation.operands.values():
            left_by |= {(None, view.kept.offset): view.kept} if view.kept else {}
            count += _overlaps_itself(view)
            reach[view.slot] = max(reach[view.slot], view.end)
            moved[view.slot] += prod(view.shape)
        left_by[operation.result.slot, operation.result.offset] = operation.result
    for tensor in program.tensors:
        count += reach[tensor.slot] != isa.View.of(tensor).end or moved[tensor.slot] < prod(tensor.shape)
    return count


def _overlaps_itself(view: isa.View) -> bool:
    steps = sorted(
        (stride, count) for count, stride in zip(view.counts, view.strides, strict=True) if count > 1 and stride
    )
    return view.space != "chain" and any(a * n > b for (a, n), (b, _) in pairwise(steps))


def _weights_fit(program: isa.Program, operation: isa.Operation) -> bool:
    """Each core that fetches has channels, and dense weights have a known size."""
    try:
        layout = isa.weight_layout(operation, program.spec.datapath)
    except UnsupportedError:
        return True
    if layout is None or operation.neural is None or (weights := operation.neural.weights) is None:
        return True
    channels = [sum(block.stop - block.start for block in layout.blocks(core)) for core in range(len(weights.streams))]
    if not all(channels) or layout.sparse or layout.palette_bits:
        return all(channels)
    step = program.spec.datapath.weight_alignment
    sizes = [size for _, size in weights.streams]
    channel = layout.taps * isa.ELEMENT_SIZES[layout.dtype] + isa.ELEMENT_SIZES["fp16"] * (layout.bias + layout.scales)
    channel += layout.zero_points
    if weights.round_stride is not None:
        return set(sizes) == {isa.align(layout.lanes * channel, step)}
    lead = isa.TABLE_SIZE if operation.neural.activation == "table" and not operation.neural.table else 0
    return sizes == [lead + layout.groups * isa.align(count * channel, step) for count in channels]
