"""The shapes and types of a graph's inputs, from the model and from what the user gives."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from onnx import TensorProto, helper, shape_inference

from anefw import ShapeError, UnsupportedError, UsageError
from anefw.graph import Node, placeholder
from anefw_network.translating import node_type

Shapes = Mapping[str, Sequence[int]]

_LARGEST_SETTING = 1024
"""In values. A larger constant holds weights, on whose values no shape depends."""


def placeholders(model: Any, names: Sequence[str], shapes: Shapes) -> dict[str, Node]:
    declared = _types(model.graph)
    if not all(name in declared for name in names):
        declared = _inferred(model) | declared
    axes = {dim.dim_param for kind in declared.values() for dim in kind.tensor_type.shape.dim}
    axes |= {term for axis in axes for term in _terms(axis)}
    for name in shapes.keys() - axes - {*names, *(one.name for one in model.graph.input), "*"}:
        cause = f"--shape names {name!r}, which is neither an input ({', '.join(names)}) nor a dynamic axis"
        raise ShapeError(cause, unknown=name)
    unknown = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    return {name: _placeholder(name, declared.get(name, unknown), shapes) for name in names}


def _types(graph: Any) -> dict[str, Any]:
    return {one.name: one.type for one in (*graph.output, *graph.value_info, *graph.input) if one.type.ByteSize()}


def _inferred(model: Any) -> dict[str, Any]:
    """onnx's inference copies the model, so it gets one without the weights."""
    graph = model.graph
    settings, weights = [], []
    for one in graph.initializer:
        if prod(one.dims) <= _LARGEST_SETTING and one.data_location != TensorProto.EXTERNAL:
            settings.append(one)
        else:
            weights.append(helper.make_tensor_value_info(one.name, one.data_type, one.dims))
    light = helper.make_graph(graph.node, "light", [*graph.input, *weights], [], settings, value_info=graph.value_info)
    try:
        inferred = shape_inference.infer_shapes(
            helper.make_model(light, opset_imports=model.opset_import), data_prop=True
        )
    except (shape_inference.InferenceError, ValueError):  # The user is then asked for the shape.
        return {}
    return _types(inferred.graph)


def _placeholder(name: str, kind: Any, shapes: Shapes) -> Node:
    try:
        dtype = node_type(np.dtype(helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type)), "fp16")
    except (KeyError, UnsupportedError):
        raise UnsupportedError(f"the input {name!r} is no tensor of real numbers or booleans") from None
    dims = kind.tensor_type.shape.dim if kind.tensor_type.HasField("shape") else None
    if name in shapes:
        shape = list(shapes[name])
        if dims and (len(dims) != len(shape) or any(0 < d.dim_value != n for d, n in zip(dims, shape, strict=True))):
            raise UsageError(f"the input {name!r} is {_spelled(dims)}, and cannot be {','.join(map(str, shape))}")
    else:
        shape = [_size(dim, shapes) for dim in dims or ()]
        if dims is None or min(shape, default=1) < 0:
            sizes = _spelled(dims) if dims else "N,C,H,W"
            raise ShapeError(f"the input {name!r} has no fixed shape; give --shape {name}={sizes} in numbers")
    if min(shape, default=1) < 1:
        raise UnsupportedError(f"the input {name!r} is empty")
    return placeholder(name, shape, dtype)


def _size(dim: Any, shapes: Shapes) -> int:
    """Negative if it is not known."""
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return int(dim.dim_value)
    terms = [dim.dim_param] if dim.dim_param in shapes else _terms(dim.dim_param)
    sizes = [int(term) if term.isdecimal() else shapes.get(term, shapes.get("*", [-1]))[0] for term in terms]
    return sum(sizes) if min(sizes) >= 0 else -1


def _terms(axis: str) -> list[str]:
    """An axis may be named as a sum, such as `past_sequence_length + 1`."""
    return [term.strip() for term in axis.split("+")]


def _spelled(dims: Sequence[Any]) -> str:
    """Some exporters write -1 for a dynamic axis."""
    return ",".join(str(dim.dim_value) if dim.dim_value > 0 else dim.dim_param or "?" for dim in dims)
