"""Walk a model's nodes. Those that depend on no input are computed here, which also does the arithmetic of shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from anefw import AnefwError, FormatError, UnsupportedError, UsageError
from anefw.graph import Fault, Graph, Node, placeholder, refusal
from anefw_network.onnx.call import Call, Value, as_node, evaluate
from anefw_network.onnx.operators import OPERATORS

_SHAPE_OPERATORS = ("Shape", "Size")


def load_model(path: Path) -> Any:
    try:
        model = onnx.load(path, format="protobuf")
    except OSError:
        raise
    except Exception as error:  # From protobuf, or from the files of its weights.
        raise FormatError(f"it is no ONNX model that can be read: {error}", 0) from None
    if not model.graph.output:
        raise FormatError("it is no ONNX model, or one without outputs", 0)
    return model


def read_model(
    model: Any, shapes: Mapping[str, Sequence[int]], inputs: Sequence[str] = (), outputs: Sequence[str] = ()
) -> Graph:
    """`shapes` has sizes by the name of a tensor or of a dynamic axis. `inputs` and `outputs` cut the model."""
    graph, outputs = model.graph, outputs or [one.name for one in model.graph.output]
    values: dict[str, Value] = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
    own_inputs = [one.name for one in graph.input if one.name not in values]
    known = {*values, *own_inputs, *(name for node in graph.node for name in node.output)}
    for name in (name for name in (*inputs, *outputs) if name not in known):
        raise UsageError(f"the model has no tensor {name!r}")
    nodes, needed = _needed(graph.node, {*inputs, *values}, outputs)
    wanted = [name for name in dict.fromkeys((*inputs, *own_inputs)) if name in needed]
    placeholders = _placeholders(model, wanted, shapes)
    values |= placeholders
    opset = next((one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), 1)
    faults = []
    for node in nodes:
        try:
            values |= {
                name: value
                for name, value in _translated(node, values, opset, needed).items()
                if name not in placeholders
            }
        except AnefwError as error:
            faults.append(Fault(node=node.name or node.output[0], operator=node.op_type, cause=error.message))
    if faults:
        raise refusal(faults)
    if lost := [name for name in outputs if name not in values or name in placeholders]:
        raise UsageError(f"the output {lost[0]!r} is an input too, or no node before it computes it")
    results = {name: as_node(values[name]) for name in outputs}
    used = set(Graph.of((), results).nodes)
    return Graph.of([one for one in placeholders.values() if one in used], results)


def _needed(nodes: Sequence[Any], given: set[str], outputs: Sequence[str]) -> tuple[list[Any], set[str]]:
    names, chosen = set(outputs), []
    for node in reversed(nodes):
        if (names - given).intersection(node.output):
            chosen.append(node)
            names.update(filter(None, node.input))
    return chosen[::-1], names


def _placeholders(model: Any, names: Sequence[str], shapes: Mapping[str, Sequence[int]]) -> dict[str, Node]:
    declared = {one.name: one.type.tensor_type for one in (*model.graph.value_info, *model.graph.input)}
    if not all(name in shapes or name in declared for name in names):
        declared |= {
            one.name: one.type.tensor_type for one in onnx.shape_inference.infer_shapes(model).graph.value_info
        }
    axes = {dim.dim_param for kind in declared.values() for dim in kind.shape.dim}
    for name in shapes.keys() - axes - set(names):
        raise UsageError(f"--shape names {name!r}, which is neither an input ({', '.join(names)}) nor a dynamic axis")
    found = {}
    for name in names:
        dims = declared[name].shape.dim if name in declared and declared[name].HasField("shape") else None
        shape = shapes.get(name) or [
            dim.dim_value if dim.HasField("dim_value") else shapes.get(dim.dim_param, [-1])[0] for dim in dims or ()
        ]
        if name not in shapes and (dims is None or -1 in shape):
            text = ",".join(str(dim.dim_param or dim.dim_value or "?") for dim in dims or ()) or "N,C,H,W"
            raise UsageError(f"the input {name!r} has no fixed shape; give --shape {name}={text} in numbers")
        if (
            name in shapes
            and dims
            and (len(dims) != len(shape) or any(d.dim_value not in (0, n) for d, n in zip(dims, shape, strict=True)))
        ):
            raise UsageError(
                f"the input {name!r} is {[d.dim_param or d.dim_value for d in dims]}, and cannot be {list(shape)}"
            )
        if 0 in shape:
            raise UnsupportedError(f"the input {name!r} is empty")
        found[name] = placeholder(name, shape)
    return found


def _translated(node: Any, values: Mapping[str, Value], opset: int, needed: set[str]) -> dict[str, Value]:
    """Nothing, if it follows a node that was refused. Its operator is then still checked."""
    is_known = node.domain in ("", "ai.onnx") and node.op_type in (*OPERATORS, *_SHAPE_OPERATORS)
    inputs = [values.get(name) if name else None for name in node.input]
    is_blocked = any(name and name not in values for name in node.input)
    if not is_blocked and node.op_type in _SHAPE_OPERATORS:
        inputs = [np.broadcast_to(0.0, getattr(inputs[0], "shape", ()))]
    if not is_blocked and not any(isinstance(value, Node) for value in inputs):
        return dict(zip(node.output, evaluate(node, inputs, opset), strict=False))
    if not is_known:
        raise UnsupportedError("the compiler has no such operator")
    if is_blocked:
        return {}
    attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    try:
        made = OPERATORS[node.op_type](Call(node, inputs, attributes, opset))
    except (ValueError, IndexError, KeyError, TypeError, ZeroDivisionError) as error:
        raise UsageError(f"its inputs or attributes do not fit together ({error})") from None
    results = made if isinstance(made, list) else [made]
    if needed.intersection(node.output[len(results) :]):
        raise UnsupportedError(f"only its first {len(results)} of {len(node.output)} outputs can be computed")
    return dict(zip(node.output, _named(results, node.name or node.output[0], inputs), strict=False))


def _named(results: list[Node], name: str, inputs: Sequence[Value | None]) -> list[Node]:
    """Give a layer's name to all the nodes that it became."""
    named = {value: value for value in inputs if isinstance(value, Node)}

    def visit(node: Node) -> Node:
        if node not in named:
            named[node] = replace(node, inputs=tuple(map(visit, node.inputs)), name=name) if node.inputs else node
        return named[node]

    return list(map(visit, results))
