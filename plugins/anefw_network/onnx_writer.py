"""Write a network in ONNX's own operators."""

from collections.abc import Callable, Sequence
from itertools import count
from math import prod
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from anefw import UnsupportedError, __version__
from anefw.graph import REDUCTIONS, Network, Node, is_known

_OPSET, _OPSET_WITH_RMS_NORM, _IR_VERSION = 20, 23, 10
_LARGEST_MODEL = 2**31 - 2**20
"""Protocol buffers hold no more."""

_SAME = "add sub mul div min max abs relu sigmoid tanh gelu exp log sqrt reciprocal erf atan sin cos sign elu selu mish"
_PLAIN = {op: op.capitalize() for op in (*_SAME.split(), "softplus", "softsign")} | {"hard_swish": "HardSwish"}
_COMPARISONS = {
    "step": "Greater",
    "is_zero": "Equal",
    "negative": "Less",
    "not_negative": "GreaterOrEqual",
    "not_positive": "LessOrEqual",
}

Operand = str | float | Sequence[int] | np.ndarray[Any, Any]


def to_onnx(network: Network, name: str) -> ModelProto:
    graph = network.graph
    if (size := sum(4 * node.value.size for node in graph.nodes if is_known(node))) > _LARGEST_MODEL:
        raise UnsupportedError(f"its weights take {size} bytes in float32, more than one ONNX file holds")
    writer = _Writer({*graph.outputs, *(node.name for node in graph.inputs)})
    names = {node: node.name for node in graph.inputs}
    inputs = [_described(node.name, node.shape) for node in graph.inputs]
    matrices = {node.inputs[1] for node in graph.nodes if node.op == "linear"}
    labels = {layer.node: layer.name for layer in network.layers}
    for node in reversed(graph.nodes):
        labels |= {source: labels[node] for source in node.inputs if node in labels and source not in labels}
    for node in graph.nodes:
        writer.label = labels.get(node, "output")
        if node.inputs:
            names[node] = writer.translate(node, [names[source] for source in node.inputs])
        elif is_known(node):
            names[node] = writer.operand((node.value.T if node in matrices else node.value).astype(np.float32))
        elif node.op == "constant":
            names[node] = writer.new_name("weights")
            inputs.append(_described(names[node], node.shape[::-1] if node in matrices else node.shape))
    for output, node in graph.outputs.items():
        writer.nodes.append(helper.make_node("Identity", [names[node]], [output]))
    outputs = [_described(output, node.shape) for output, node in graph.outputs.items()]
    opset = _OPSET_WITH_RMS_NORM if any(node.op_type == "RMSNormalization" for node in writer.nodes) else _OPSET
    return helper.make_model(
        helper.make_graph(writer.nodes, name, inputs, outputs, writer.constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=_IR_VERSION + (opset > _OPSET),
        producer_name="anefw",
        producer_version=__version__,
    )


def _described(name: str, shape: Sequence[int]) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


class _Writer:
    """A method `_OP` writes the operation of that name, from the node and the names of its inputs."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.label, self._taken = "", taken

    def new_name(self, kind: str) -> str:
        names = (f"{self.label}/{kind}{f'_{number}' if number else ''}" for number in count())
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def operand(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        array = (
            value
            if isinstance(value, np.ndarray)
            else np.array(value, np.float32 if isinstance(value, float) else np.int64)
        )
        self.constants.append(numpy_helper.from_array(array, self.new_name("constant")))
        return str(self.constants[-1].name)

    def emit(self, op: str, *operands: Operand, **attributes: Any) -> str:
        inputs, output = list(map(self.operand, operands)), self.new_name(op)
        self.nodes.append(helper.make_node(op, inputs, [output], output, **attributes))
        return output

    def translate(self, node: Node, inputs: list[str]) -> str:
        result = self._function(node.op, inputs, node)
        return (
            self._function(activation, [result], node) if (activation := node.attributes.get("activation")) else result
        )

    def _function(self, op: str, inputs: list[str], node: Node) -> str:
        emit, x, attributes = self.emit, inputs[0], node.attributes
        if op in _PLAIN:
            return emit(_PLAIN[op], *inputs)
        if op in _COMPARISONS:
            return emit("Cast", emit(_COMPARISONS[op], x, 0.0), to=TensorProto.FLOAT)
        if op in REDUCTIONS:
            return emit(f"Reduce{REDUCTIONS[op].capitalize()}", x, attributes["axes"])
        short: dict[str, Callable[[], str]] = {
            "square": lambda: emit("Mul", x, x),
            "rsqrt": lambda: emit("Reciprocal", emit("Sqrt", x)),
            "exp2": lambda: emit("Pow", 2.0, x),
            "log2": lambda: emit("Div", emit("Log", x), float(np.log(2))),
            "silu": lambda: emit("Mul", x, emit("Sigmoid", x)),
            "quick_gelu": lambda: emit("Mul", x, emit("Sigmoid", emit("Mul", x, 1.702))),
            "nonzero": lambda: emit("Abs", emit("Sign", x)),
            "trunc": lambda: emit("Mul", emit("Sign", x), emit("Floor", emit("Abs", x))),
            "round": lambda: emit("Mul", emit("Sign", x), emit("Floor", emit("Add", emit("Abs", x), 0.5))),
            "frac": lambda: emit("Mod", x, 1.0, fmod=1),
            "leaky_relu": lambda: emit("LeakyRelu", x, alpha=float(attributes["slope"])),
            "clip": lambda: emit("Clip", x, float(attributes["low"]), float(attributes["high"])),
            "select": lambda: emit("Where", emit("Cast", x, to=TensorProto.BOOL), *inputs[1:]),
            "softmax": lambda: emit("Softmax", x, axis=attributes["axis"]),
            "reshape": lambda: emit("Reshape", x, node.shape),
            "transpose": lambda: emit("Transpose", x, perm=attributes["order"]),
            "concat": lambda: emit("Concat", *inputs, axis=attributes["axis"]),
            "broadcast": lambda: emit("Expand", x, node.shape),
            "gather": lambda: emit("Gather", emit("Reshape", x, [-1]), attributes["indices"]),
            "max_pool": lambda: emit("MaxPool", x, kernel_shape=attributes["kernel"], **_window(node)),
            "conv": lambda: emit("Conv", *inputs, group=attributes["groups"], **_window(node)),
        }
        return short[op]() if op in short else str(getattr(self, f"_{op}")(node, *inputs))

    def _slice(self, node: Node, x: str) -> str:
        starts, stops, steps = zip(*node.attributes["ranges"], strict=True)
        return self.emit("Slice", x, starts, stops, range(len(starts)), steps)

    def _average_pool(self, node: Node, x: str) -> str:
        counted = int(node.attributes["counts_padding"])
        return self.emit(
            "AveragePool", x, kernel_shape=node.attributes["kernel"], count_include_pad=counted, **_window(node)
        )

    def _linear(self, node: Node, x: str, weights: str, biases: str = "") -> str:
        """Its weights were written transposed."""
        product = self.emit("MatMul", x, weights)
        return self.emit("Add", product, biases) if biases else product

    def _matmul(self, node: Node, a: str, b: str) -> str:
        product, scale = self.emit("MatMul", a, b), float(node.attributes["scale"])
        return product if scale == 1 else self.emit("Mul", product, scale)

    def _upsample(self, node: Node, x: str) -> str:
        scales = np.array([1, 1, *node.attributes["factor"]], np.float32)
        return self.emit("Resize", x, "", scales, mode="nearest" if node.attributes["mode"] == "nearest" else "linear")

    def _layer_norm(self, node: Node, x: str, *affine: str) -> str:
        return self._normalization("LayerNormalization", node, x, affine)

    def _rms_norm(self, node: Node, x: str, *affine: str) -> str:
        if not node.attributes["is_relative"]:
            return self._normalization("RMSNormalization", node, x, affine)
        # Divided by its largest magnitude, x has an ordinary epsilon.
        largest = self.emit("ReduceMax", self.emit("Abs", x), node.attributes["axes"])
        return self._normalization("RMSNormalization", node, self.emit("Div", x, largest), affine)

    def _normalization(self, op: str, node: Node, x: str, affine: Sequence[str]) -> str:
        """ONNX normalises the last axes, so others are moved there and back."""
        axes, rank = node.attributes["axes"], len(node.shape)
        order = [*(axis for axis in range(rank) if axis not in axes), *axes]
        is_moved, sizes = order != sorted(order), [node.shape[axis] for axis in axes]
        is_own = not is_moved and all(
            prod(one.shape) == prod(one.shape[-len(axes) :]) == prod(sizes) for one in node.inputs[1:]
        )
        own = affine[: 2 if op == "LayerNormalization" else 1] if is_own else ()
        x = self.emit("Transpose", x, perm=order) if is_moved else x
        scales: list[Operand] = [self.emit("Reshape", one, sizes) for one in own] or [np.ones(sizes, np.float32)]
        x = self.emit(op, x, *scales, axis=rank - len(axes), epsilon=float(node.attributes["epsilon"]))
        x = self.emit("Transpose", x, perm=np.argsort(order).tolist()) if is_moved else x
        for step, operand in list(zip(("Mul", "Add"), affine, strict=False))[len(own) :]:
            x = self.emit(step, x, operand)
        return x

    def _lookup(self, node: Node, x: str, inputs: str, results: str) -> str:
        """A binary search for the last input that is not above x."""
        size, emit = node.inputs[1].shape[0], self.emit
        position = self.operand(np.zeros([1] * len(node.shape), np.int64))
        for bit in reversed(range(size.bit_length())):
            further = emit("Min", emit("Add", position, [1 << bit]), [size - 1])
            position = emit("Where", emit("LessOrEqual", emit("Gather", inputs, further), x), further, position)
        return emit("Gather", results, position)


def _window(node: Node) -> dict[str, Any]:
    return {"strides": node.attributes["stride"], "pads": node.attributes["pad"]}
