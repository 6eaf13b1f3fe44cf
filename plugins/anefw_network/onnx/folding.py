"""Compute a node whose inputs are all constants, with onnx's reference.

That reference is wrong or missing for several old opsets. So an older node is first put in the form of opset 21, with
its own opset's defaults. An operator whose meaning has changed otherwise is not computed here.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from anefw import UnsupportedError
from anefw.graph import Array
from anefw_network.onnx.call import Call, find_schema
from anefw_network.onnx.quantised import dequantised_weights
from anefw_network.translating import QuantisedArray

_FIRST_SOUND_OPSET = 21
_CHANGED_IN = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), 13),
    "GridSample": 20,
    "OneHot": 11,
    "PRelu": 7,
    "RoiAlign": 16,
    "Tile": 6,
}
"""The opset from which each has today's meaning."""
_UNSOUND = {
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Dropout", "GroupNormalization"),
    *("LpPool", "LRN", "MaxPool", "Resize", "Upsample"),
}
"""For some attributes the reference fails, differs from onnxruntime, or draws random numbers."""
_RENAMED = {"Pad": {"paddings": "pads", "value": "constant_value"}, "TopK": {"k": "K"}}
"""Attributes that became inputs of another name."""


def can_fold(call: Call) -> bool:
    operator = call.node.op_type
    return operator not in _UNSOUND and call.opset >= _CHANGED_IN.get(operator, 0)


def element_type(call: Call) -> int:
    """That of a Cast. Opset 1 spells it out."""
    to = call.setting("to")
    return int(TensorProto.DataType.Value(to.upper()) if isinstance(to, str) else to)


def folded(call: Call, first: Array | None = None) -> list[Any]:
    """`first` stands in for the first input."""
    if call.node.op_type == "DequantizeLinear" and (weights := dequantised_weights(call)) is not None:
        return [weights]
    operator = call.node.op_type
    inputs = call.values()
    if first is not None:
        inputs[0] = first
    attributes = call.settings()
    if operator == "Cast":
        attributes["to"] = element_type(call)
    opset = max(call.opset, _FIRST_SOUND_OPSET)
    schema = find_schema(operator, opset)
    positions = {one.name: position for position, one in enumerate(schema.inputs)}
    for name in attributes.keys() - schema.attributes.keys():
        if (position := positions.get(_RENAMED.get(operator, {}).get(name, name))) is None:
            raise UnsupportedError(f"the compiler does not know what its attribute {name} does")
        inputs += [None] * (position + 1 - len(inputs))
        inputs[position] = _as_input(attributes.pop(name), inputs[0], is_vector=name == "k")
    if operator == "Concat":
        attributes.setdefault("axis", 1)
    if operator == "Split" and not any(value is not None for value in inputs[1:]):
        attributes.setdefault("num_outputs", len(call.node.output))
    results = _evaluated(operator, opset, inputs, attributes, len(call.node.output))
    quantisation = next((value.quantisation for value in inputs if isinstance(value, QuantisedArray)), None)
    return [QuantisedArray.of(one, quantisation) if quantisation and _is_real(one) else one for one in results]


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _as_input(value: Any, data: Any, *, is_vector: bool) -> Array:
    array = np.array(value, data.dtype if isinstance(value, float) else np.int64)
    return array.reshape(1) if is_vector else array


def _evaluated(operator: str, opset: int, inputs: Sequence[Any], attributes: dict[str, Any], outputs: int) -> list[Any]:
    names = ["" if value is None else f"x{position}" for position, value in enumerate(inputs)]
    node = helper.make_node(operator, names, [f"y{position}" for position in range(outputs)])
    declared = find_schema(operator, opset).attributes
    for name, value in sorted(attributes.items()):
        node.attribute.append(helper.make_attribute(name, value, attr_type=int(declared[name].type)))
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    try:
        with np.errstate(all="ignore"):
            results = _evaluator(node.SerializeToString(), opset, tuple(map(_type_of, given.values()))).run(None, given)
    except MemoryError:
        raise
    except Exception as error:  # Each operator raises its own.
        raise UnsupportedError(f"onnx cannot compute it: {str(error).partition(chr(10))[0]}") from None
    return [result if isinstance(result, list) else np.asarray(result) for result in results]


def _type_of(value: Any) -> int:
    """An operator that is defined as a function of others needs its inputs' types."""
    return int(helper.np_dtype_to_tensor_dtype(value.dtype)) if isinstance(value, np.ndarray) else TensorProto.UNDEFINED


@lru_cache(maxsize=256)
def _evaluator(serialized: bytes, opset: int, types: tuple[int, ...]) -> Any:
    """A model's thousands of constant nodes have only some dozen forms."""
    from onnx.reference import ReferenceEvaluator

    node = NodeProto.FromString(serialized)
    typed = zip(filter(None, node.input), types, strict=True)
    inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in typed]
    graph = helper.make_graph([node], "node", inputs, list(map(helper.make_empty_tensor_value_info, node.output)))
    return ReferenceEvaluator(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]))
