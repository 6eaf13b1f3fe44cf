"""Say what an operation computes, in one line, with the program's tensor names."""

from contextlib import suppress
from functools import lru_cache

from anefw.errors import UnsupportedError
from anefw.isa.operations import Neural, Operation, Planar, View
from anefw.isa.places import place, slot_place
from anefw.isa.program import Program
from anefw.isa.role_tables import COMPARISONS, RELU
from anefw.isa.tables import Table, unpack_table


def explain(program: Program, operation: Operation) -> str:
    """For example `scratch[0] = scratch[0xc00000] * sub_0`. What is not modelled or only assumed follows a `#`."""
    if operation.reason or operation.result is None:
        return f"unknown: {operation.reason}"
    operands = []
    for view, relu in zip(operation.sources, operation.input_relu, strict=True):
        operands.append(_call_if(relu, "relu", _call_if(view.transposed, "transpose", place(program, view))))
    if operation.neural:
        value = _neural(program, operation, operation.neural, operands[0])
    else:
        assert operation.planar is not None
        value = _tiled(operation, _planar(operation, operation.planar, operands))
    value = _call_if(operation.result.transposed, "transpose", value)
    is_cast = operation.result.dtype != "fp16" or (value == operands[0] and operation.sources[0].dtype != "fp16")
    line = f"{place(program, operation.result)} = {_call_if(is_cast, operation.result.dtype, value)}"
    for view in (*operation.sources, operation.result):
        if view.kept:
            line += f"; {place(program, view.kept)} = {place(program, view)}"
    for label, settings in (("not modelled", operation.not_modelled), ("assumed", operation.assumed)):
        if settings:
            line += f"  # {label}: {', '.join(settings)}"
    return line


def _neural(program: Program, operation: Operation, neural: Neural, value: str) -> str:
    assert operation.input is not None and operation.output is not None
    details = [value]
    if neural.weights and operation.kind == "convolve":
        details.append(slot_place(program, neural.weights.slot, neural.weights.offset))
        details += [neural.weights.dtype] if neural.weights.dtype != "fp16" else []
        if neural.weights.palette_bits is not None:
            details.append(f"palette={neural.weights.palette_bits} bits")
        details += ["zero_points"] if neural.weights.zero_points else []
    if operation.function != "copy":
        groups = operation.input.groups // (operation.batch or 1)
        details.append(f"channels={operation.input.channels * groups}->{operation.output.channels * groups}")
    details += _window(operation)
    if neural.upsample != (1, 1):
        details.append("upsample={}x{}".format(*neural.upsample))
    if operation.kind == "convolve" and operation.groups != 1:
        details.append(f"groups={operation.groups}")
    name = {"convolve": "conv", "multiply": "product"}.get(str(operation.function), str(operation.function))
    value = _shifted(_call_if(len(details) > 1, name, ", ".join(details)), neural.accumulator_bias)
    if neural.bias:
        value += f" + {_scaled('bias', 2**neural.bias_shift)}"
    if neural.channel_scale:
        value = f"{_grouped(value)} * channel_scale"
    value = _scaled(value, neural.scale)
    if neural.activation == "table":
        return _look_up(program, operation, value)
    return _call_if(neural.activation != "none", neural.activation, value)


def _window(operation: Operation) -> list[str]:
    window = operation.window
    pairs = (("kernel", window[0:2], (1, 1)), ("stride", window[2:4], (1, 1)), ("pad", window[4:6], (0, 0)))
    details = [f"{name}={pair[0]}x{pair[1]}" for name, pair, usual in pairs if pair != usual]
    usual_mode = "lowest" if operation.function == "max" else "zero"
    if operation.padding_mode != usual_mode and any(operation.padding or ()):
        details.append(f"padding={operation.padding_mode}")
    return details


def _look_up(program: Program, operation: Operation, value: str) -> str:
    """By the function that the table stands for, where its bytes are at hand and fit one."""
    from anefw.isa.constants import fetch_table  # It imports numpy.

    name = None
    with suppress(UnsupportedError):
        name = _function_of(unpack_table(fetch_table(program, operation) or b"", program.spec.datapath))
    function, bracket, parameters = (name or "table").partition("(")
    function, minus, shift = function.partition(" - ")
    return f"{function}({value}, {parameters}" if bracket else f"{function}({value}){minus}{shift}"


@lru_cache(maxsize=256)
def _function_of(table: Table) -> str | None:
    from anefw.isa.table_names import name_table

    match = name_table(table)
    return match.function if match else None


def _planar(operation: Operation, planar: Planar, operands: list[str]) -> str:
    assert operation.input is not None
    first = f"-{operands[0]}" if planar.negate_first else operands[0]
    sign = "-" if planar.negate_second else "+"
    if len(operands) == 1:
        value = _call_if(operation.function == "square", "square", _scaled(first, planar.pre_scale))
    elif operation.function == "affine":
        value = f"({first} {sign} {_scaled(f'row0({operands[1]})', planar.pre_scale)}) * row1({operands[1]})"
    else:
        second = _scaled(operands[1], planar.pre_scale)
        signed = f"-{second}" if planar.negate_second else second
        value = {
            "add": f"{first} {sign} {second}",
            "multiply": f"{first} * {signed}",
            "square_of_sum": f"square({first} {sign} {second})",
        }.get(str(operation.function), f"{operation.function}({first}, {signed})")
    value = _shifted(_scaled(value, planar.scale), planar.bias)
    if planar.condition in COMPARISONS:
        value = f"({value} {COMPARISONS[planar.condition]} 0)"
    else:
        value = _call_if(planar.condition != "none", planar.condition, value)
    if planar.clamp:
        value = f"relu({value})" if planar.clamp == RELU else "clip({}, {:.5g}, {:.5g})".format(value, *planar.clamp)
    if planar.window:
        value = f"{operation.function}_pool({', '.join([value, *_window(operation)])})"
    if planar.reduction:
        value = f"{planar.reduction}_over_{'dhw' if operation.input.depth > 1 else 'hw'}({value})"
    value = _scaled(value, planar.final_scale)
    if planar.activation != "none":
        value = f"{planar.activation}({_shifted(value, planar.epsilon)})"
    return value


def _tiled(operation: Operation, value: str) -> str:
    """An axis along which every source is broadcast is repeated."""
    assert operation.input is not None
    seen = [_as_seen(view) for view in operation.sources]
    sizes = zip("dchw", operation.input[1:], map(max, zip(*seen, strict=True)), strict=True)
    repeats = ", ".join(f"{axis}={size}" for axis, size, largest in sizes if largest < size)
    return f"tile({value}, {repeats})" if repeats and operation.kind == "elementwise" else value


def _as_seen(view: View) -> tuple[int, ...]:
    return (view.shape.transposed() if view.transposed else view.shape)[1:]


def _call_if(condition: bool, name: str, argument: str) -> str:
    return f"{name}({argument})" if condition else argument


def _scaled(value: str, factor: float) -> str:
    return value if factor == 1 else f"{_grouped(value)} * {factor:.5g}"


def _shifted(value: str, term: float) -> str:
    return value if term == 0 else f"{value} {'-' if term < 0 else '+'} {abs(term):.5g}"


def _grouped(value: str) -> str:
    """Put brackets round a sum."""
    depth = 0
    for position, char in enumerate(value):
        depth += (char == "(") - (char == ")")
        if depth == 0 and value.startswith((" + ", " - "), position):
            return f"({value})"
    return value
