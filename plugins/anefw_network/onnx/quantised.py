"""QuantizeLinear and DequantizeLinear, of weights and of activations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from anefw import UnsupportedError
from anefw.graph import Array, Node, affine_constant, constant, dequantised, make_node
from anefw_network.onnx.call import Call
from anefw_network.translating import QuantisedArray

_WIDEST_CODES = 8
"""Wider ones, such as those of biases, are smaller in fp16."""


def _width(dtype: np.dtype[Any]) -> int | None:
    """The bits of an integer type."""
    return int(dtype.name.rpartition("int")[2]) if dtype.name.startswith(("int", "uint")) else None


def code_type(call: Call) -> np.dtype[Any]:
    """That of a QuantizeLinear's result."""
    declared = helper.tensor_dtype_to_np_dtype(call.setting("output_dtype") or TensorProto.UINT8)
    return call.array(2).dtype if call.has(2) else np.dtype(declared)


def _parameters(call: Call) -> tuple[Array, Array]:
    """The scales and the zero points, with the tensor's axes."""
    scales = call.array(1).astype(np.float32)
    zero_points = call.array(2).astype(np.float32) if call.has(2) else np.zeros_like(scales)
    if scales.size == 1:
        call.ignore("axis", "block_size")
        return scales.reshape(()), zero_points.reshape(())
    axis = call.axis(1)
    shape = call.value(0).shape
    if size := call.setting("block_size"):
        blocks = np.arange(shape[axis]) // size
        return scales.take(blocks, axis), zero_points.take(blocks, axis)
    along_axis = [length if other == axis else 1 for other, length in enumerate(shape)]
    return scales.reshape(along_axis), zero_points.reshape(along_axis)


def dequantised_weights(call: Call) -> Array | None:
    """None unless the codes are narrow integers. The result is float32 whatever the scales' type."""
    codes = call.array(0)
    if (bits := _width(codes.dtype)) is None or bits > _WIDEST_CODES:
        return None
    call.ignore("output_dtype")
    weights = affine_constant(codes.astype(np.int16), *_parameters(call), bits=bits)
    return QuantisedArray.of(weights.value, weights.quantisation)


def _quantise(call: Call) -> Node:
    dtype = code_type(call)
    if (bits := _width(dtype)) is None:
        raise UnsupportedError(f"the compiler cannot round to {dtype.name}")
    call.ignore("saturate", "precision")  # The first is for float8, and the second for the division.
    low = 0 if dtype.name.startswith("u") else -(1 << bits - 1)
    return make_node("quantise", call.x, *map(constant, _parameters(call)), low=low, high=low + (1 << bits) - 1)


def _dequantise(call: Call) -> Node:
    call.ignore("output_dtype")
    return dequantised(call.x, *map(constant, _parameters(call)))


OPERATORS: dict[str, Callable[[Call], Node]] = {"QuantizeLinear": _quantise, "DequantizeLinear": _dequantise}
