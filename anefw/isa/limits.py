"""Operations that can be described, but whose result no sample shows."""

from collections.abc import Iterator

from anefw.isa.operations import Doubt, Neural, Operation, Planar, Shape
from anefw.isa.role_tables import COMPARISONS
from anefw.isa.tables import TABLE_SIZE

_PLANAR_VALUES = (
    ("pe.operation", ("copy", "square", "add", "multiply", "max", "min", "square_of_sum", "affine")),
    ("pe.condition", ("none", "abs", *COMPARISONS)),
    ("pe.pool_mode", (None, "sum", "max", "min")),
    ("pe.activation", ("none", "reciprocal", "rsqrt", "sqrt")),
)
_NEUTRAL_PADDING = {"max": ("lowest", "edge"), "min": ("edge",)}
"""Beside zeros, the padding that is understood for a function. Any other function takes `edge` too."""


def beyond_limits(operation: Operation) -> list[Doubt]:
    source, output = operation.input, operation.output
    assert source is not None and output is not None
    if operation.neural:
        settings = list(_neural(operation, operation.neural, source, output))
    else:
        assert operation.planar is not None
        settings = list(_planar(operation, operation.planar, source, output))
    mode = operation.padding_mode
    if mode != "zero" and mode not in _NEUTRAL_PADDING.get(str(operation.function), ("edge",)):
        settings += [f"kernel.padding_mode = {mode} for {operation.function}"] if any(operation.padding or ()) else []
    doubts = [Doubt("unknown", setting, f"{setting} is not modelled") for setting in settings]
    neural = operation.neural
    if neural and neural.weights and neural.upsample != (1, 1) and output.channels > len(neural.weights.streams):
        setting = "kernel.upsample_x = 2 with several channels on a core"
        doubts.append(Doubt("assumed", setting, f"assumed for {setting}: a channel's phases lie side by side"))
    if neural and (unused := _unused_bytes(operation, neural)):
        setting = f"weights.size = {unused} bytes more than the task reads"
        doubts.append(Doubt("ignored", setting, f"{setting}: it has no weights, biases or scales to account for them"))
    return doubts


def _unused_bytes(operation: Operation, neural: Neural) -> int:
    """What a core fetches beyond its table, where there is nothing else to read. `unpack_weights` checks the rest."""
    if neural.weights is None or operation.kind == "convolve" or neural.bias or neural.channel_scale:
        return 0
    table_size = TABLE_SIZE if neural.activation == "table" and neural.table is None else 0
    return max(0, *(size - table_size for _, size in neural.weights.cores))


def _neural(operation: Operation, neural: Neural, source: Shape, output: Shape) -> Iterator[str]:
    inputs, weights = neural.inputs_per_output, neural.weights
    if neural.activation not in ("none", "relu", "table"):
        yield f"ne.activation = {neural.activation}"
    if inputs is not None and not 0 < inputs * output.channels <= source.channels:
        yield f"output.channels = {output.channels} of {inputs} inputs each with input.channels = {source.channels}"
    if source.depth != output.depth:
        yield f"output.depth = {output.depth} with input.depth = {source.depth}"
    if operation.function == "copy" and neural.window[:2] != (1, 1):
        yield "ne.mode = bypass with a kernel larger than 1x1"
    if operation.function == "multiply" and (inputs or source.channels, *neural.window[:2]) != (2, 1, 1):
        yield "ne.mode = multiply for other than pairs of channels"
    if neural.upsample != (1, 1) and (operation.kind != "convolve" or neural.window[2:4] != (1, 1)):
        yield "kernel.upsample_x or kernel.upsample_y with a stride, or without weights"
    is_strided = weights and weights.round_stride is not None and not weights.fills_lower_cores
    if weights and is_strided and output.channels % ((weights.lanes or 1) * (weights.active_cores or 1)):
        yield "task.fill_lower_cores = 0 with weights.run_time = 1 and a last round that is not full"


def _planar(operation: Operation, planar: Planar, source: Shape, output: Shape) -> Iterator[str]:
    function = "copy" if planar.window else operation.function
    values = (function, planar.condition, planar.reduction, planar.activation)
    yield from (
        f"{role} = {value}" for (role, known), value in zip(_PLANAR_VALUES, values, strict=True) if value not in known
    )
    if source != output and not planar.reduction:
        for axis in Shape._fields[: 3 if planar.window else None]:
            if getattr(source, axis) != getattr(output, axis):
                yield f"output.{axis} = {getattr(output, axis)} with input.{axis} = {getattr(source, axis)}"
    elif source.channels != output.channels:
        yield f"output.channels = {output.channels} with input.channels = {source.channels}"
