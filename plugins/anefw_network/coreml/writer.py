"""Write a network as MIL text for iOS 18, with its weights in a file beside it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anefw import UnsupportedError, __version__
from anefw.graph import COMPARISONS, Array, Graph, Node, Shape, is_known, mil_form, placeholder
from anefw_network.coreml.call import MilCall
from anefw_network.coreml.compressing import Typed, compressed
from anefw_network.coreml.elements import ELEMENTS
from anefw_network.coreml.inputs import graph_type
from anefw_network.coreml.program import MilType, Names
from anefw_network.coreml.reader import translated
from anefw_network.coreml.weights import MODEL_FOLDER, WeightWriter
from anefw_network.translating import Value, layer_labels

_RELEASE = 18
_MOST_INLINE = 8
"""Values. More go into the file of weights."""
_ROUNDING = 2.0**-11
"""How far fp16 moves a number within its normal range, as a share of that number."""


def mil_files(graph: Graph, path: Path, layer_names: Mapping[Node, str]) -> dict[Path, bytes]:
    """It is in fp16, as the chip needs it, unless a number is too large or too small for that."""
    if path.suffix.lower() != ".mil":
        raise UnsupportedError(f"of Core ML's forms only the text is written; end the name {path.name} in .mil")
    weights_path = path.with_suffix(".weight.bin")
    try:
        writer = _MilWriter(graph, "fp16", weights_path.name, layer_names)
    except _OutOfRangeError:
        writer = _MilWriter(graph, "fp32", weights_path.name, layer_names)
    return {path: writer.text.encode(), weights_path: writer.weights.content()}


class _OutOfRangeError(Exception):
    pass


@dataclass(frozen=True)
class _Variable:
    name: str
    element: str
    shape: Shape

    @property
    def declared(self) -> str:
        return f"{_spelled_type(self.element, self.shape)} {self.name}"


class _MilWriter:
    """The `MilEmit` that the operations' forms are given. The reader's operators tell it each result's shape."""

    def __init__(self, graph: Graph, floating: str, weights_name: str, layer_names: Mapping[Node, str]) -> None:
        self.weights = WeightWriter()
        self._floating = floating
        self._weights_name = weights_name
        self._lines: list[str] = []
        self._names = Names()
        variables = {node: self._variable(node.name, floating, node.shape) for node in graph.inputs}
        inputs = list(variables.values())
        outputs = [self._variable(name, floating, node.shape) for name, node in graph.outputs.items()]
        labels = layer_labels(graph, layer_names)
        for node in (node for node in graph.nodes if node not in variables):
            self._label = labels.get(node, "output")
            if node.inputs:
                variables[node] = mil_form(self, node, [variables[source] for source in node.inputs])
            elif is_known(node):
                variables[node] = self._constant(node)
            else:  # Weights that did not come with the program become an input.
                variables[node] = self._variable(f"{self._label}_weights", floating, node.shape)
                inputs.append(variables[node])
        for output, node in zip(outputs, graph.outputs.values(), strict=True):
            self._add(output, "identity", f"x = {variables[node].name}")
        self.text = _program(inputs, self._lines, outputs)

    def __call__(self, operator: str, **arguments: Any) -> _Variable:
        given = {key: self._operands(key, argument) for key, argument in arguments.items()}
        elements = {key: operands[0].element for key, operands in given.items()}
        element = elements.get("x") or elements.get("a") or self._floating
        element = "bool" if operator in (*COMPARISONS, "not_equal") else element
        values = {key: list(map(_as_value, operands)) for key, operands in given.items()}
        if operator == "constexpr_blockwise_shift_scale":  # The reader would need the values of its data.
            shape = values["data"][0].shape
        else:
            shape = translated(operator, MilCall(values, elements, [MilType(element, None)], _RELEASE))[0].shape
        variable = self._variable(f"{self._label}_{operator}", element, shape)
        self._add(variable, operator, ", ".join(f"{key} = {self._spelled(given[key])}" for key in sorted(given)))
        return variable

    def _operands(self, key: str, argument: Any) -> Sequence[_Variable | Typed]:
        if isinstance(argument, _Variable | Typed):
            return [argument]
        if isinstance(argument, tuple) and argument and isinstance(argument[0], _Variable):
            return argument
        values = np.asarray(argument)
        if values.dtype.kind != "f":
            return [Typed(values, {"b": "bool", "U": "string"}.get(values.dtype.kind, "int32"))]
        return [Typed(values, "fp32")] if key == "epsilon" else [self._real(values)]

    def _real(self, values: Array) -> Typed:
        with np.errstate(all="ignore"):
            rounded = values.astype(ELEMENTS[self._floating].dtype)
            if self._floating == "fp16" and not np.allclose(rounded, values, _ROUNDING, 0, equal_nan=True):
                raise _OutOfRangeError
        return Typed(rounded, self._floating)

    def _constant(self, node: Node) -> _Variable:
        if variable := compressed(self, node):
            return variable  # type: ignore[no-any-return]
        variable = self._variable(f"{self._label}_constant", self._floating, node.shape)
        self._add(variable, "const", "", f", val = {self._literal(self._real(node.value))}")
        return variable

    def _variable(self, name: str, element: str, shape: Shape) -> _Variable:
        """A name in MIL has only letters, digits and underscores, and starts with no digit."""
        return _Variable(self._names.new(re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)), element, shape)

    def _add(self, result: _Variable, operator: str, arguments: str, attributes: str = "") -> None:
        self._lines.append(f'{result.declared} = {operator}({arguments})[name = string("{result.name}"){attributes}];')

    def _spelled(self, operands: Sequence[_Variable | Typed]) -> str:
        parts = [one.name if isinstance(one, _Variable) else self._literal(one) for one in operands]
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

    def _literal(self, constant: Typed) -> str:
        values, element = constant.values, constant.element
        if values.size > _MOST_INLINE and ELEMENTS[element].in_blob:
            path = _spelled_values(MODEL_FOLDER + self._weights_name)
            content = f"BLOBFILE(path = string({path}), offset = uint64({self.weights.add(values, element)}))"
        else:
            content = _spelled_values(values.tolist())
        return f"{_spelled_type(element, values.shape)}({content})"


def _as_value(operand: _Variable | Typed) -> Value:
    if isinstance(operand, Typed):
        return operand.values.astype(ELEMENTS[operand.element].dtype, copy=False)
    return placeholder(operand.name, operand.shape, graph_type(MilType(operand.element)))


def _program(inputs: list[_Variable], lines: list[str], outputs: list[_Variable]) -> str:
    return "\n".join(
        [
            "program(1.3)",
            f'[buildInfo = dict<string, string>({{{{"anefw-version", "{__version__}"}}}})]',
            "{",
            f"    func main<ios{_RELEASE}>({', '.join(one.declared for one in inputs)}) {{",
            *(f"        {line}" for line in lines),
            f"    }} -> ({', '.join(one.name for one in outputs)});",
            "}\n",
        ]
    )


def _spelled_type(element: str, shape: Shape) -> str:
    return f"tensor<{element}, [{', '.join(map(str, shape))}]>" if shape else element


def _spelled_values(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_spelled_values, values))}]"
    if isinstance(values, str):
        return '"' + re.sub(r'["\\]', r"\\\g<0>", values) + '"'
    if isinstance(values, float):
        return re.sub(r"\.?0*p", "p", values.hex()).replace("0xp", "0x0p")
    return str(values).lower()
