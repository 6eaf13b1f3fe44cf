"""The inverse of lifting: from an operation to the value of each role."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from anefw.isa import Extent, Neural, Operation, Planar, View, Window
from anefw_compile.target import Target, Trait

Values = dict[str, Any]

_SIZES = ("depth", "channels", "height", "width")
_AXES = ("group", "depth", "channel", "row")
_LIVE_BLOCK = 0x10000
_TAGS = 256


class Pass(NamedTuple):
    """An operation, with the choices that change how the chip does it but not the result."""

    operation: Operation
    counterparts: Mapping[str, View]
    """By operand: the L2 tile that data in a slot goes through, or the place in a slot for data that stays in L2."""
    choices: Mapping[str, int]
    """By role, or by the name that the settings use."""
    dependent: bool = False
    """It fetches what an earlier task wrote."""


def traits(step: Pass, index: int, count: int) -> frozenset[Trait]:
    operation, neural = step.operation, step.operation.neural
    assert operation.result is not None
    source_dma = operation.sources[0].space == "slot"
    holds: dict[Trait, object] = {
        "first": index == 0,
        "last": index == count - 1,
        "neural": neural,
        "binary": len(operation.sources) == 2,
        "source_dma": source_dma,
        "source_in_memory": source_dma or "source1" in step.counterparts,
        "result_dma": operation.result.space == "slot",
        "dependent": step.dependent,
        "kernel_dma": neural and (neural.weights or neural.table),
        "weights": neural and neural.weights,
        "table": neural and neural.table,
    }
    return frozenset(trait for trait, value in holds.items() if value)


def lower(target: Target, step: Pass, index: int, count: int) -> Values:
    operation = step.operation
    assert operation.input is not None and operation.output is not None and operation.result is not None
    values: Values = {
        "task.id": index,
        "task.last": index == count - 1,
        "tag": index % _TAGS,
        "next_tag": (index + 1) % _TAGS,
        "live_l2": _live_blocks(operation),
        "groups.count": operation.output.groups,
        "groups.unicast_inputs": 1,
        **dict.fromkeys(("kernel.depth", "kernel.upsample_x", "kernel.upsample_y"), 1),
    }
    for side, shape in (("input", operation.input), ("output", operation.output)):
        values |= {f"{side}.{size}": getattr(shape, size) for size in _SIZES}
    window = operation.neural.window if operation.neural else Window()
    values |= {f"kernel.{name}": value for name, value in window._asdict().items()}
    operands = {f"source{number}": view for number, view in enumerate(operation.sources, 1)}
    for name, view in (*operands.items(), ("destination", operation.result)):
        roles = _operand(view, step.counterparts.get(name), target.habits.style.sparse_writes)
        values |= {f"{name}.{role}": value for role, value in roles.items()}
    if operation.neural:
        values |= _neural(target, operation, operation.neural)
    if operation.planar:
        values |= _planar(operation, operation.planar)
    return values | dict(step.choices)


def _live_blocks(operation: Operation) -> int:
    """A bit for each block of L2 that holds something for a later task."""
    views = (operation.result, *(source.kept for source in operation.sources))
    ends = [view.end for view in views if view and view.space == "l2"]
    return (1 << -(-max(ends, default=0) // _LIVE_BLOCK)) - 1


def _operand(view: View, counterpart: View | None, sparse_writes: bool) -> Values:
    in_slot = view.space == "slot"
    memory, l2 = (view, view.kept or counterpart) if in_slot else (counterpart, view)
    assert l2 is not None
    mode = "kept" if view.kept else "staged" if in_slot else "resident"
    values: Values = {"format": view.dtype, "dma": in_slot, "l2_mode": mode, "l2_base": l2.offset}
    values |= _strides("l2_", l2, sparse_writes and not in_slot)
    if memory:
        values |= {"slot": memory.slot, "base": memory.offset, "memory_format": memory.dtype, "interleave": 1}
        values |= _strides("", memory, sparse_writes)
    return values


def _strides(prefix: str, view: View, only_needed: bool) -> Values:
    """A stride of zero is one that the compiler does not set, unless an axis needs it."""
    return {
        f"{prefix}{axis}_stride": stride
        for axis, size, stride in zip(_AXES, view.shape, view.strides, strict=False)
        if (size > 1 if only_needed else stride)
    }


def _neural(target: Target, operation: Operation, neural: Neural) -> Values:
    assert operation.result is not None
    copies = operation.function == "copy"
    values: Values = {
        "task.type": "neural",
        "groups.unicast": neural.inputs_per_output is not None,
        "ne.mode": "bypass" if copies else "convolve",
        "ne.unit_kernel": copies,
        "ne.bias": neural.bias,
        "ne.post_scale": neural.scale,
        "ne.activation": neural.activation,
        "ne.transposed": operation.result.transposed,
        "weights.format": "fp16",
        "weights.sparse": bool(neural.weights and neural.weights.sparse),
    }
    if neural.table:
        values |= {"table.enable": 1} | _extent("table", neural.table)
    if weights := neural.weights:
        base = weights.extent.offset if "weights.base" in target.spec.roles else 0
        values |= {
            "weights.slot": weights.slot,
            "weights.base": base,
            "weights.enable": [1] * len(weights.cores),
            "weights.offset": [offset - base for offset, _ in weights.cores],
            "weights.size": [size for _, size in weights.cores],
        }
    return values


def _extent(name: str, extent: Extent) -> Values:
    return {f"{name}.slot": extent.slot, f"{name}.base": extent.offset, f"{name}.size": extent.size}


def _planar(operation: Operation, planar: Planar) -> Values:
    assert operation.input is not None
    binary = len(operation.sources) == 2
    values: Values = {
        "task.type": "binary" if binary else "unary",
        "pe.operation": operation.function if binary else "add",
        "pe.second_source": "negated" if planar.negate_second else "plain" if binary else "none",
        **{f"pe.{name}": getattr(planar, name) for name in ("condition", "bias", "scale", "pre_scale", "final_scale")},
    }
    for number, view in enumerate(operation.sources, 1):
        for size in _SIZES:
            values[f"source{number}.broadcast_{size}"] = getattr(view.shape, size) < getattr(operation.input, size)
    return values
