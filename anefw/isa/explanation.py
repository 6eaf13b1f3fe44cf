"""Say what an operation computes, in one line, with the program's tensor names."""

from anefw.isa.memory import Tensor
from anefw.isa.operations import Neural, Operation, Planar, View
from anefw.isa.program import Program


def explain(program: Program, operation: Operation) -> str:
    """For example `scratch[0] = scratch[0xc00000] * sub_0`. Brackets hold byte offsets."""
    if operation.reason or operation.result is None:
        return f"unknown: {operation.reason}"
    operands = []
    for view, relu in zip(operation.sources, operation.input_relu, strict=True):
        operand = _call_if(view.transposed, "transpose", _place(program, view))
        operands.append(_call_if(relu, "relu", operand))
    if operation.neural:
        value = _neural(program, operation, operation.neural, operands[0])
    else:
        assert operation.planar is not None
        value = _planar(operation, operation.planar, operands)
    line = f"{_place(program, operation.result)} = {_call_if(operation.result.transposed, 'transpose', value)}"
    for view in (*operation.sources, operation.result):
        if view.kept:
            line += f"; {_place(program, view.kept)} = {_place(program, view)}"
    return line


def _place(program: Program, view: View) -> str:
    if view.slot is None:
        return "next_task" if view.space == "chain" else f"l2[{_offset(view.offset)}]"
    return _slot(program, view.slot, view.offset)


def _slot(program: Program, slot: int, offset: int) -> str:
    binding = program.slots.get(slot)
    if isinstance(binding, Tensor) and not offset:
        return binding.name
    return f"{binding.name if binding else f'slot{slot}'}[{_offset(offset)}]"


def _offset(offset: int) -> str:
    return f"{offset:#x}" if offset else "0"


def _neural(program: Program, operation: Operation, neural: Neural, value: str) -> str:
    assert operation.input is not None and operation.output is not None
    window = neural.window
    details = [value]
    if neural.weights and operation.kind == "convolve":
        details.append(_slot(program, *neural.weights.extent[:2]))
    if operation.function != "copy":
        groups = operation.input.groups // (operation.batch or 1)
        details.append(f"channels={operation.input.channels * groups}->{operation.output.channels * groups}")
    for name, pair, usual in (
        ("kernel", window[0:2], (1, 1)),
        ("stride", window[2:4], (1, 1)),
        ("pad", window[4:6], (0, 0)),
    ):
        if pair != usual:
            details.append(f"{name}={pair[0]}x{pair[1]}")
    if operation.kind == "convolve" and operation.groups != 1:
        details.append(f"groups={operation.groups}")
    name = {"convolve": "conv", "multiply": "product"}.get(str(operation.function), str(operation.function))
    value = _call_if(len(details) > 1, name, ", ".join(details))
    if neural.bias:
        value += " + bias"
    if neural.channel_scale:
        value = f"{_grouped(value)} * channel_scale"
    return _call_if(neural.activation != "none", neural.activation, _scaled(value, neural.scale))


def _planar(operation: Operation, planar: Planar, operands: list[str]) -> str:
    first = f"-{operands[0]}" if planar.negate_first else operands[0]
    sign = "-" if planar.negate_second else "+"
    if operation.function == "copy":
        value = first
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
    value = _call_if(planar.condition != "none", planar.condition, _shifted(_scaled(value, planar.scale), planar.bias))
    if planar.reduction:
        value = f"{planar.reduction}_over_hw({value})"
    value = _scaled(value, planar.final_scale)
    if planar.activation != "none":
        value = f"{planar.activation}({_shifted(value, planar.epsilon)})"
    return value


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
