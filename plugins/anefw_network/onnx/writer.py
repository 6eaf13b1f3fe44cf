"""Write a network in ONNX's own operators."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from anefw import UnsupportedError, __version__
from anefw.graph import OPERATIONS, Graph, Node, factorise, is_known
from anefw_network.translating import layer_labels

_OPSET, _IR_VERSION = 20, 10
_LATER_OPSET = 23
"""It has RMSNormalization, and the right shapes for `ceil_mode`."""
_LARGEST_MODEL = 2**31 - 2**20
"""Protocol buffers hold no more."""


def to_onnx(graph: Graph, name: str, layer_names: Mapping[Node, str] | None = None) -> ModelProto:
    """`layer_names` has the last node of each layer. The operators that it takes are named for it."""
    if (size := sum(4 * node.value.size for node in graph.nodes if is_known(node))) > _LARGEST_MODEL:
        raise UnsupportedError(f"its weights take {size} bytes in float32, more than one ONNX file holds")
    labels = layer_labels(graph, layer_names or {})
    writer = _Writer(graph)
    for node in (node for node in graph.nodes if node.inputs):
        writer.label = labels.get(node, "output")
        writer.names[node] = OPERATIONS[node.op].onnx(writer, *node.inputs, **node.attributes)
    for output, node in graph.outputs.items():
        writer.nodes.append(helper.make_node("Identity", [writer.operand(node)], [output]))
    outputs = [_described(output, node.shape) for output, node in graph.outputs.items()]
    needs_later = any(node.op == "rms_norm" or node.attributes.get("ceil_mode") for node in graph.nodes)
    opset = _LATER_OPSET if needs_later else _OPSET
    return helper.make_model(
        helper.make_graph(writer.nodes, name, writer.inputs, outputs, writer.constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=_IR_VERSION + (opset > _OPSET),
        producer_name="anefw",
        producer_version=__version__,
    )


def _described(name: str, shape: Sequence[int]) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


class _Writer:
    """The `Emit` that the operations' ONNX forms are given."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs = [_described(node.name, node.shape) for node in graph.inputs]
        self.names = {node: node.name for node in graph.inputs}
        self.label = ""
        self._transposed: dict[Node, str] = {}
        self._taken = {*graph.outputs, *self.names.values()}

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        inputs = list(map(self.operand, operands))
        output = self._new_name(operator)
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def transposed(self, matrix: Node) -> str:
        if matrix.op != "constant":
            return self("Transpose", matrix)
        if matrix not in self._transposed:
            self._transposed[matrix] = self._constant(matrix, is_transposed=True)
        return self._transposed[matrix]

    def operand(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Node):
            if value not in self.names:
                self.names[value] = self._constant(value)
            return self.names[value]
        if not isinstance(value, np.ndarray):
            value = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        self.constants.append(numpy_helper.from_array(value, self._new_name("constant")))
        return str(self.constants[-1].name)

    def _constant(self, node: Node, *, is_transposed: bool = False) -> str:
        """Weights that did not come with the program become an input."""
        values = node.value.T if is_transposed else node.value
        if is_known(node):
            return self._dequantised(node, is_transposed) or self.operand(values.astype(np.float32))
        self.inputs.append(_described(self._new_name("weights"), values.shape))
        return str(self.inputs[-1].name)

    def _dequantised(self, node: Node, is_transposed: bool) -> str | None:
        """Whole codes with a scale for each output channel. ONNX has no form for palettes."""
        is_whole = node.quantisation and node.quantisation.tables is None and len(node.shape) > 1
        factors = factorise(node.value, node.quantisation) if node.quantisation and is_whole else None
        if factors is None:
            return None
        zero_points = factors.zero_points(8)
        if zero_points is None:
            zero_points = np.zeros(len(factors.scales), np.int8)
        codes = (factors.levels + zero_points[:, None]).astype(zero_points.dtype).reshape(node.shape)
        operands = (codes.T if is_transposed else codes, factors.scales.astype(np.float32), zero_points)
        return self("DequantizeLinear", *operands, axis=int(is_transposed))

    def _new_name(self, kind: str) -> str:
        names = (f"{self.label}/{kind}{f'_{number}' if number else ''}" for number in count())
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name
