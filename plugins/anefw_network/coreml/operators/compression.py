"""MIL's compressed weights, before and after iOS 18, and its quantised activations."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from anefw import UsageError
from anefw.graph import Array, Node, affine_constant, dequantised, make_node, palette_constant
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.coreml.elements import find_element, unpacked
from anefw_network.translating import Value, as_node


def _by_axis(call: MilCall, name: str, rank: int) -> Array:
    """A scale or a zero point: one number, or one for each place along the axis."""
    values = call.array(name) if call.has(name) or name == "scale" else np.zeros((), np.int8)
    call.ignore("axis")
    if values.size == 1:
        return values.reshape(())
    axis = call.axis(rank=rank)
    return values.reshape([-1 if other == axis else 1 for other in range(rank)])


def _affine(call: MilCall, name: str, codes: Array, scales: Array, offsets: Array) -> Node:
    """Codes that are real numbers, such as the entries of a table, are not quantised by it."""
    weights = affine_constant(codes, scales, offsets, bits=find_element(call.elements[name]).bits)
    source = call.value(name)
    if isinstance(source, Node):
        return source.with_value(weights.value)
    return weights if codes.dtype.kind in "iu" else replace(weights, quantisation=None)


def _dequantized(call: MilCall, name: str) -> Node:
    codes = call.array(name)
    return _affine(call, name, codes, _by_axis(call, "scale", codes.ndim), _by_axis(call, "zero_point", codes.ndim))


def _shifted_and_scaled(call: MilCall, name: str, codes: Array) -> Node:
    offsets = call.array("offset") if call.has("offset") else np.zeros((), np.int8)
    return _affine(call, name, codes, call.array("scale"), offsets)


def _looked_up(call: MilCall, indices: Array) -> Node:
    """The table's last axis holds a vector for each entry, which takes the index's place along `vector_axis`."""
    tables = call.array("lut")
    if tables.ndim != indices.ndim + 2:
        raise UsageError(f"tables of shape {tables.shape} do not fit indices of shape {indices.shape}")
    call.ignore("vector_axis")
    parts = [palette_constant(indices, tables[..., place]) for place in range(tables.shape[-1])]
    if len(parts) == 1:
        return parts[0]
    axis = range(indices.ndim)[call.setting("vector_axis")]
    shape = (*indices.shape[:axis], -1, *indices.shape[axis + 1 :])
    return as_node(np.stack([one.value for one in parts], axis + 1).reshape(shape))


def _lut_to_dense(call: MilCall) -> Node:
    """Before iOS 18 there is one table, and the indices are packed into bytes."""
    if not call.has("shape"):
        return _looked_up(call, call.array("indices"))
    table = call.array("lut")
    shape = call.listed("shape")
    indices = unpacked(call.array("indices"), f"uint{(table.size - 1).bit_length()}", prod(shape))
    return palette_constant(indices.reshape(shape), table)


def _dense(mask: Array, values: Array) -> Array:
    if values.shape != (count := np.count_nonzero(mask),):
        raise UsageError(f"its mask has {count} places, for values of shape {values.shape}")
    dense = np.zeros(mask.shape, values.dtype)
    dense[mask != 0] = values
    return dense


def _sparse_to_dense(call: MilCall) -> Value:
    """Before iOS 18 the mask is packed into bytes."""
    mask = call.array("mask")
    values = call.value("nonzero_data")
    if call.has("shape"):
        mask = unpacked(mask, "uint1", prod(shape := call.listed("shape"))).reshape(shape)
    dense = _dense(mask, call.array("nonzero_data"))
    return values.with_value(dense) if isinstance(values, Node) else dense


def _still_sparse(call: MilCall, mask_name: str, name: str, expand: Callable[[Array], Node]) -> list[Value]:
    """Expand the values that are not 0, and give them with their mask again."""
    mask = call.array(mask_name)
    weights = expand(_dense(mask, call.array(name)))
    for axis, size in enumerate(weights.shape):
        mask = mask.repeat(size // mask.shape[axis], axis)
    return [mask, weights.with_value(weights.value[mask != 0])]


def _lut_to_sparse(call: MilCall) -> list[Value]:
    return _still_sparse(call, "indices_mask", "indices_nonzero_data", lambda indices: _looked_up(call, indices))


def _sparse_shift_scale(call: MilCall) -> list[Value]:
    name = "nonzero_data"
    return _still_sparse(call, "data_mask", name, lambda codes: _shifted_and_scaled(call, name, codes))


def _constexpr_cast(call: MilCall) -> Value:
    call.choice("output_dtype", call.result_types[0].element)
    return call.value("source_val")


def _steps(call: MilCall, x: Node) -> list[Node]:
    return [as_node(_by_axis(call, name, len(x.shape)).astype(np.float32)) for name in ("scale", "zero_point")]


def _quantize(call: MilCall) -> Node:
    x = call.tensor("input")
    limits = np.iinfo(call.choice("output_dtype", call.result_types[0].element))
    return make_node("quantise", x, *_steps(call, x), low=limits.min, high=limits.max)


def _dequantize(call: MilCall) -> Node:
    if not isinstance(codes := call.value("input"), Node):
        return _dequantized(call, "input")
    return dequantised(codes, *_steps(call, codes))


OPERATORS: dict[str, Translate] = {
    "constexpr_affine_dequantize": lambda call: _dequantized(call, "quantized_data"),
    "constexpr_blockwise_shift_scale": lambda call: _shifted_and_scaled(call, "data", call.array("data")),
    "constexpr_lut_to_dense": _lut_to_dense,
    "constexpr_sparse_to_dense": _sparse_to_dense,
    "constexpr_lut_to_sparse": _lut_to_sparse,
    "constexpr_sparse_blockwise_shift_scale": _sparse_shift_scale,
    "constexpr_cast": _constexpr_cast,
    "quantize": _quantize,
    "dequantize": _dequantize,
}
