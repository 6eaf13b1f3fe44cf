"""Lower operations to tasks: the inverse of lifting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from math import frexp
from typing import Any

from anefw.errors import UnsupportedError
from anefw.isa import role_tables as tables
from anefw.isa.lifter import lift
from anefw.isa.operations import Neural, Operation, Planar, View, Weights
from anefw.isa.roles import Roles, write_roles
from anefw.isa.stream import Stream
from anefw.spec.model import Spec

_MOST_STACK_LOG2 = 3
_NEURAL_MODES = {meaning: mode for mode, meaning in tables.NEURAL_FUNCTIONS.items()}
_POOL_MODES = {function: mode for mode, function in tables.POOL_FUNCTIONS.items()}
_LONE_OPERATIONS = {function: name for name, function in tables.LONE_FUNCTIONS.items()}
_PLANAR_TYPES = {meaning: name for name, meaning in tables.PLANAR_TYPES.items()}


def lower(spec: Spec, operations: Sequence[Operation]) -> Stream:
    """The least tasks that lift to these operations. Raise `UnsupportedError`, naming what the chip cannot express.

    They hold no tiling, cache hints or waits, so they are for the emulator. A compiler adds those to `lower_roles`.
    """
    tasks = []
    for position, operation in enumerate(operations):
        if operation.not_modelled:
            raise UnsupportedError(f"task {position} cannot be lowered: {operation.not_modelled[0]} is not modelled")
        roles = lower_roles(spec, operation)
        assert operation.output is not None
        roles |= {"task.id": position, "task.last": position == len(operations) - 1}
        try:
            tasks.append(write_roles(spec, roles | {"task.tile_height": operation.output.height}))
        except ValueError as error:
            raise UnsupportedError(f"task {position} does not fit {spec.generation}: {error}") from None
    stream = Stream(spec, tuple(tasks))
    check_lifts(stream, operations)
    return stream


def check_lifts(stream: Stream, operations: Sequence[Operation]) -> None:
    """Raise `UnsupportedError` unless the tasks compute these operations. Task numbers and idle strides may differ."""
    for wanted, lifted in zip(operations, lift(stream), strict=True):
        wanted = replace(wanted, task=lifted.task, input_relu=_input_relu(wanted))
        if fault := lifted.reason or next(_differences("", wanted, lifted), None):
            raise UnsupportedError(f"task {lifted.task} does not fit {stream.spec.generation}: {fault}")


def _differences(path: str, wanted: Any, lifted: Any) -> Iterator[str]:
    if isinstance(wanted, View):
        wanted = wanted.without_idle_strides()
    if wanted == lifted:
        return
    parts, lifted_parts = _parts(wanted), _parts(lifted)
    if parts and type(wanted) is type(lifted) and len(parts) == len(lifted_parts):
        for name, part in parts.items():
            yield from _differences(f"{path}.{name}", part, lifted_parts[name])
    else:
        yield f"its {path[1:]} would be {lifted}, not {wanted}"


def _parts(value: Any) -> dict[str | int, Any]:
    """What makes up a dataclass or a tuple, by name or position. A number or a text has no parts."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return {}


def lower_roles(
    spec: Spec, operation: Operation, counterparts: Mapping[str, View] | None = None, *, every_stride: bool = False
) -> Roles:
    """The value of each role that an operation decides, and a tuple of them for an array.

    `counterparts` holds, for `source1`, `source2` or `destination`, the L2 tile that data in a slot goes through, or
    the place in a slot for data that stays in L2. `every_stride` also sets those of axes that have one element.
    """
    if operation.reason or not (operation.input and operation.output and operation.result):
        raise UnsupportedError(f"task {operation.task} cannot be lowered: {operation.reason or 'it has no result'}")
    roles: Roles = {"groups.count": operation.output.groups, "groups.unicast_inputs": 1}
    roles |= dict.fromkeys(("kernel.depth", "kernel.upsample_x", "kernel.upsample_y"), 1)
    for side, shape in (("input", operation.input), ("output", operation.output)):
        roles |= {f"{side}.{size}": getattr(shape, size) for size in tables.SIZES}
    roles |= _by_table(tables.WINDOW, operation.window)
    roles["output.height"], roles["output.width"] = operation.positions
    if operation.kind == "reduce":  # Apple's compiler gives the size before the reduction.
        roles |= {f"output.{size}": getattr(operation.input, size) for size in ("depth", "height", "width")}
    for name, view in _operands(operation):
        placed = _operand(view, (counterparts or {}).get(name), every_stride)
        roles |= {f"{name}.{role}": value for role, value in placed.items()}
    roles |= {f"source{number}.relu": relu for number, relu in enumerate(_input_relu(operation), 1)}
    if operation.neural:
        roles |= _neural(spec, operation, operation.neural)
    if operation.planar:
        roles |= _planar(spec, operation, operation.planar)
    if "source2.l2_mode" not in spec.roles and roles.get("source2.dma"):
        roles["source1.dma"] = True  # One bit enables the DMA of both sources.
        if "source2.interleave" not in spec.roles:
            roles["source1.interleave"] = roles["source1.l2_interleave"] = roles["source2.interleave"]
    if "source2.l2_direct" in spec.roles and "source2.l2_mode" in roles:
        roles["source2.dma"], roles["source2.l2_direct"] = divmod(tables.L2_MODES.index(roles["source2.l2_mode"]), 2)
    return roles


def _by_table(table: Mapping[str, str], part: object) -> Roles:
    return {role: getattr(part, attribute) for attribute, role in table.items()}


def _operands(operation: Operation) -> Iterator[tuple[str, View]]:
    return ((name.replace("result", "destination"), view) for name, view in operation.operands.items())


def _input_relu(operation: Operation) -> tuple[bool, ...]:
    return operation.input_relu or (False,) * len(operation.sources)


def _operand(view: View, counterpart: View | None, every_stride: bool) -> Roles:
    in_slot = view.space == "slot"
    memory, l2 = (view, view.kept or counterpart) if in_slot else (counterpart, view)
    mode = "kept" if view.kept else {"slot": "staged", "l2": "resident", "chain": "chained"}[view.space]
    roles: Roles = {"format": (view.kept or view).dtype, "dma": in_slot, "l2_mode": mode}
    roles["l2_interleave"] = view.interleave
    if l2:
        roles |= {"l2_base": l2.offset} | _layout("l2_", l2, every_stride or in_slot)
    if memory:
        roles |= {"slot": memory.slot, "base": memory.offset, "memory_format": memory.dtype}
        roles |= _layout("", memory, every_stride) | {"interleave": memory.interleave}
    return roles


def _layout(prefix: str, view: View, every_stride: bool) -> Roles:
    return {
        prefix + name: stride
        for name, count, stride in zip(tables.STRIDES, view.counts, view.strides, strict=False)
        if count > 1 or (every_stride and stride)
    }


def _neural(spec: Spec, operation: Operation, neural: Neural) -> Roles:
    assert operation.result is not None
    if (meaning := (operation.kind, str(operation.function))) not in _NEURAL_MODES:
        raise UnsupportedError(f"task {operation.task}: the neural cores have no {' by '.join(meaning)}")
    roles = _by_table(tables.NEURAL | tables.NEURAL_FLAGS, neural) | {
        "task.type": "neural",
        "groups.unicast": neural.inputs_per_output is not None,
        "groups.unicast_inputs": neural.inputs_per_output or 1,
        "kernel.padding_mode": neural.padding,
        "kernel.upsample_y": neural.upsample[0],
        "kernel.upsample_x": neural.upsample[1],
        "ne.post_scale": neural.scale,
        "ne.accumulator_bias": neural.accumulator_bias / 2**neural.bias_shift,
        "ne.transposed": operation.result.transposed,
        "weights.format": "fp16",
        "weights.sparse": False,
    }
    roles["ne.mode"], roles["ne.unit_kernel"] = _NEURAL_MODES[meaning]
    if neural.bias_shift:
        roles["ne.bias_shift"] = neural.bias_shift
    if neural.channel_scale:  # Only a power of two is left of the task's own scale.
        roles |= {"ne.post_scale": 0, "ne.post_shift": 1 - frexp(neural.scale)[1]}
    if neural.table:
        roles |= {"table.enable": 1} | _by_table(tables.TABLE, neural.table)
    if neural.weights:
        return roles | _weights(spec, neural.weights)
    return roles


def _weights(spec: Spec, weights: Weights) -> Roles:
    base = weights.offset if "weights.base" in spec.roles else 0
    counts = _by_table(tables.WEIGHT_EXPONENTS, weights)
    sharing_log2 = weights.cores_per_group.bit_length() - 1
    fetches = dict(zip(weights.enabled, weights.cores, strict=True))
    cores = [fetches.get(core) for core in range(max(fetches, default=-1) + 1)]
    extra = {
        "task.stack_log2": min(sharing_log2, _MOST_STACK_LOG2),
        "task.fat_tile": max(sharing_log2 - _MOST_STACK_LOG2, 0),
        "weights.palette_bits": weights.palette_bits,
        "weights.round_stride": weights.round_stride,
        "weights.group_stride": weights.group_stride,
    }
    return {
        **{role: value for role, value in extra.items() if value},
        **_by_table(tables.WEIGHT_FLAGS, weights),
        **{role: count.bit_length() - 1 for role, count in counts.items() if count},
        "weights.palettized": weights.palette_bits is not None,
        "weights.format": weights.dtype,
        "weights.slot": weights.slot,
        "weights.base": base,
        "weights.enable": tuple(core and 1 for core in cores),
        "weights.offset": tuple(core and core[0] - base for core in cores),
        "weights.size": tuple(core and core[1] for core in cores),
    }


def _planar(spec: Spec, operation: Operation, planar: Planar) -> Roles:
    assert operation.input is not None and operation.result is not None
    function = str(operation.function)
    count = len(operation.sources)
    is_affine = function == "affine"
    if (operation.kind, count) not in _PLANAR_TYPES:
        raise UnsupportedError(f"task {operation.task}: the planar engine has no {operation.kind} of {count} sources")
    second_source = "negated" if planar.negate_second else "plain"
    roles = _by_table(tables.PLANAR, planar) | {
        "task.type": "affine" if is_affine else _PLANAR_TYPES[operation.kind, count],
        "pe.operation": "add" if is_affine or planar.window else _LONE_OPERATIONS.get(function, function),
        "pe.first_source": "negated" if planar.negate_first else "plain",
        "pe.second_source": "none" if count == 1 else second_source,
    }
    if planar.reduction:
        roles["pe.pool_mode"] = planar.reduction
    if planar.window:
        roles |= {"pe.pool_mode": _POOL_MODES.get(function, function), "kernel.padding_mode": planar.padding}
    if planar.clamp:
        curve = spec.datapath.relu_curve
        roles |= {"pe.clamp": True, "pe.clamp_low": planar.clamp[0], "pe.clamp_high": planar.clamp[1]}
        roles["pe.curve"] = tuple(map(curve.get, range(max(curve, default=-1) + 1)))
    for name, view in _operands(operation):
        roles[f"{name}.transposed"] = view.transposed
    for number, view in enumerate(operation.sources, 1):
        whole = operation.input._replace(height=2, width=1) if is_affine and number == 2 else operation.input
        seen = view.shape.transposed() if view.transposed else view.shape
        roles |= {f"source{number}.broadcast_{n}": getattr(seen, n) < getattr(whole, n) for n in tables.SIZES}
    return roles
