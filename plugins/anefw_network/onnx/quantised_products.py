"""Spell onnxruntime's quantised products as plain ones with quantised weights, before the model is read.

MatMulNBits becomes a MatMul. So does dynamic quantisation, whose input then stays in fp16 and is not rounded:

    codes, scale, zero = DynamicQuantizeLinear(x)
    y = Cast(MatMulInteger(codes, w, zero, w_zero)) * (scale * w_scale)    gives    MatMul(x, (w - w_zero) * w_scale)
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from anefw import AnefwError, UnsupportedError
from anefw.graph import Array, Fault, affine_constant, refusal
from anefw_network.onnx.files import read_tensor
from anefw_network.translating import QuantisedArray

_RUNTIME_DOMAIN = "com.microsoft"
_PLAIN = {"MatMulInteger": "MatMul", "ConvInteger": "Conv"}
_PACKED_WIDTHS = (2, 4, 8)
_NOT_ROUNDED = "the activations that the model quantises dynamically stay in fp16, and are not rounded to 8 bits"


def check_not_on_codes(operator: str) -> None:
    """Refuse what is left of the operators that compute on codes."""
    if operator in _PLAIN or operator == "QGemm" or operator.startswith(("QLinear", "DynamicQuantize")):
        raise UnsupportedError("it computes on integer codes; quantise the model in the QDQ format")


def with_plain_products(graph: Any, weights: dict[str, Any], path: Path) -> Any:
    """The graph with other nodes, whose weights are added to `weights`. The nodes that they replace stay, unused."""
    if not any(node.op_type in _PLAIN or node.domain == _RUNTIME_DOMAIN for node in graph.node):
        return graph
    speller = _Speller(graph, weights, path)
    nodes = []
    faults = []
    for node in graph.node:
        try:
            nodes += speller.plain(node)
        except (AnefwError, ValueError, IndexError, KeyError, TypeError, ZeroDivisionError) as error:
            cause = error.message if isinstance(error, AnefwError) else f"its inputs or attributes do not fit ({error})"
            faults.append(Fault(node=node.name or next(iter(node.output), ""), operator=node.op_type, cause=cause))
    if faults:
        raise refusal(faults)
    return helper.make_graph(nodes, graph.name, graph.input, graph.output)


class _Speller:
    def __init__(self, graph: Any, weights: dict[str, Any], path: Path) -> None:
        self._weights, self._path = weights, path
        self._makers = {name: node for node in graph.node for name in node.output}

    def plain(self, node: Any) -> list[Any]:
        if node.domain == _RUNTIME_DOMAIN and node.op_type == "MatMulNBits":
            return list(self._packed_product(node))
        if node.domain == _RUNTIME_DOMAIN and node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            # They bring codes of 4 and 16 bits to older opsets.
            return [_like(node, node.op_type, node.input, node.output[0])]
        return [(node.op_type == "Mul" and self._dynamic_product(node)) or node]

    def _array(self, name: str) -> Array:
        if name not in self._weights:
            raise UnsupportedError(f"its input {name!r} must be among the model's weights")
        return read_tensor(self._weights[name], name, self._path)

    def _new_name(self, node: Any) -> str:
        name = f"{node.output[0]}/plain"
        while name in self._weights or name in self._makers:
            name += "'"
        return name

    def _added(self, node: Any, values: Array) -> str:
        self._weights[name := self._new_name(node)] = values
        return name

    def _packed_product(self, node: Any) -> Iterator[Any]:
        given = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        inputs = given["K"]
        outputs = given["N"]
        block = given["block_size"]
        bits = given.get("bits", 4)
        x, codes_name, scales_name, zero_name, order, bias = (*node.input, "", "", "")[:6]
        if bits not in _PACKED_WIDTHS or order or given.get("weight_prepacked"):
            raise UnsupportedError("its codes must have 2, 4 or 8 bits, and lie in their own order")
        codes = _unpacked(self._array(codes_name).reshape(outputs, -1), bits)[:, :inputs]
        scales = self._array(scales_name).reshape(outputs, -(-inputs // block))
        zero_points = self._array(zero_name).reshape(outputs, -1) if zero_name else np.array(1 << bits - 1)
        if zero_points.dtype == np.uint8:
            zero_points = _unpacked(zero_points, bits)[:, : scales.shape[1]]
        matrix = affine_constant(codes.T, scales.T, zero_points.T, bits=bits, block=(block, 1))
        name = self._added(node, QuantisedArray.of(matrix.value, matrix.quantisation))
        product = self._new_name(node) if bias else node.output[0]
        yield helper.make_node("MatMul", [x, name], [product], node.name or node.output[0])
        if bias:
            yield helper.make_node("Add", [product, bias], node.output, node.name)

    def _made_by(self, name: str, *operators: str) -> Any:
        node = self._makers.get(name)
        return node if node is not None and node.op_type in operators else None

    def _dynamic_product(self, node: Any) -> Any:
        """What takes the place of the Mul that ends the pattern, or None."""
        for sums, factor in (node.input, node.input[::-1]):
            cast, scaling = self._made_by(sums, "Cast"), self._made_by(factor, "Mul")
            product = cast and scaling and self._made_by(cast.input[0], *_PLAIN)
            if not product:
                continue
            for scales in (scaling.input, scaling.input[::-1]):
                zero_points = (*product.input[2:], "", "")[:2]
                first, second = zip(product.input[:2], scales, zero_points, strict=True)
                x = self._unquantised(*first)
                if z := x and (self._unquantised(*second) or self._kept(product, *second)):
                    warnings.warn(_NOT_ROUNDED, RuntimeWarning, 2)
                    return _like(product, _PLAIN[product.op_type], [x, z], node.output[0])
        return None

    def _unquantised(self, *names: str) -> str | None:
        """The tensor that has these codes, scale and zero point."""
        node = self._made_by(names[0], "DynamicQuantizeLinear")
        return str(node.input[0]) if node and tuple(node.output) == names else None

    def _kept(self, product: Any, codes_name: str, scales_name: str, zero_name: str) -> str | None:
        if not {codes_name, scales_name, *filter(None, [zero_name])} <= self._weights.keys():
            return None
        codes, scales = self._array(codes_name), self._array(scales_name)
        zero_points = self._array(zero_name) if zero_name else np.zeros(1)
        by_output = [1] * codes.ndim
        by_output[0 if product.op_type == "ConvInteger" else -1] = -1
        axes_after = codes.ndim - 2 if product.op_type == "ConvInteger" else 0
        if scales.size > 1 and scales.shape[-1 - axes_after :] != (scales.size, *(1,) * axes_after):
            return None  # They would broadcast along another axis than the channels.
        weights = affine_constant(codes, scales.reshape(by_output), zero_points.reshape(by_output), bits=8)
        return self._added(product, QuantisedArray.of(weights.value, weights.quantisation))


def _like(node: Any, operator: str, inputs: Any, output: str) -> Any:
    """Another operator, with the node's name and attributes."""
    return NodeProto(op_type=operator, input=inputs, output=[output], name=node.name, attribute=node.attribute)


def _unpacked(rows: Array, bits: int) -> Array:
    """The codes in each row's bytes, the low bits first."""
    codes = rows[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return np.asarray(codes.reshape(len(rows), -1))
